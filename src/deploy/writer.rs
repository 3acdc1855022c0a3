//! Whether someone has written to a file and not yet closed it. Only Linux tells, through inotify.
//!
//! A new modification time is reported as a write too, so one counts only while the file is open.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
pub(super) use linux::WriterWatch;

#[cfg(not(target_os = "linux"))]
pub(super) struct WriterWatch;

#[cfg(not(target_os = "linux"))]
impl WriterWatch {
    pub(super) fn new(_: &std::path::Path) -> Option<WriterWatch> {
        None
    }

    pub(super) fn is_writing(&mut self) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CString, OsStr, c_int};
    use std::fs::{self, File};
    use std::io::Read;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    pub(in crate::deploy) struct WriterWatch {
        path: CString,
        events: File,
        /// The watch on the file that the path named at the last look, or -1 if there was none.
        watch: c_int,
        /// How many have opened that file and not closed it, as far as the events tell.
        openers: usize,
        length: Option<u64>,
        writing: bool,
    }

    impl WriterWatch {
        /// `None` if the system has no inotify instance to spare.
        pub(in crate::deploy) fn new(path: &Path) -> Option<WriterWatch> {
            let path = CString::new(path.as_os_str().as_bytes()).ok()?;
            // SAFETY: the call takes no pointer.
            let descriptor = unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) };
            if descriptor < 0 {
                return None;
            }
            // SAFETY: the descriptor is open, and nothing else owns it.
            let events = unsafe { File::from_raw_fd(descriptor) };
            let mut watch = WriterWatch {
                path,
                events,
                watch: -1,
                openers: 0,
                length: None,
                writing: false,
            };
            watch.follow_path();
            Some(watch)
        }

        pub(in crate::deploy) fn is_writing(&mut self) -> bool {
            self.follow_path();
            let (length, mut was_closed) = (self.read_length(), false);
            // An event on a file carries no name, so all have one size.
            let mut event = [0; size_of::<libc::inotify_event>()];
            while self.events.read_exact(&mut event).is_ok() {
                let [w0, w1, w2, w3, m0, m1, m2, m3, ..] = event;
                let watch = c_int::from_ne_bytes([w0, w1, w2, w3]);
                let mask = u32::from_ne_bytes([m0, m1, m2, m3]);
                if watch != self.watch && mask != libc::IN_Q_OVERFLOW {
                    continue;
                }
                match mask {
                    libc::IN_OPEN => self.openers += 1,
                    libc::IN_CLOSE_NOWRITE => self.openers = self.openers.saturating_sub(1),
                    libc::IN_MODIFY => self.writing = true,
                    // The writer's close, or an overflow that may have lost it. Equal events in a
                    // row are merged, so the count starts afresh.
                    _ => (self.openers, self.writing, was_closed) = (0, false, true),
                }
            }
            // A writer that opened the file before the watch began shows only by what it adds.
            if self.writing && !was_closed && length != self.length {
                self.openers = self.openers.max(1);
            }
            self.length = length;
            self.writing &= self.openers > 0;
            self.writing
        }

        fn read_length(&self) -> Option<u64> {
            let metadata = fs::metadata(OsStr::from_bytes(self.path.as_bytes()));
            metadata.ok().map(|metadata| metadata.len())
        }

        /// A rename or a new symlink makes the path name another file.
        fn follow_path(&mut self) {
            let events = self.events.as_raw_fd();
            let mask = libc::IN_OPEN | libc::IN_MODIFY | libc::IN_CLOSE;
            // SAFETY: the path ends in NUL and outlives the call.
            let watch = unsafe { libc::inotify_add_watch(events, self.path.as_ptr(), mask) };
            if watch != self.watch {
                // SAFETY: the call takes no pointer, and only fails if the watch is gone.
                unsafe { libc::inotify_rm_watch(events, self.watch) };
                (self.watch, self.writing) = (watch, false);
                (self.openers, self.length) = (0, self.read_length());
            }
        }
    }

    #[cfg(test)]
    mod tests {
        use std::fs::{self, File};
        use std::io::Write;
        use std::time::SystemTime;

        use super::WriterWatch;

        #[test]
        fn a_new_modification_time_is_no_writer() {
            let folder = tempfile::tempdir().unwrap();
            let [path, draft] = ["pool.toml", "draft"].map(|name| folder.path().join(name));
            // Through a handle that cannot write, so that no writer's close follows.
            let touch = || {
                File::open(&path)
                    .unwrap()
                    .set_modified(SystemTime::now())
                    .unwrap()
            };
            fs::write(&path, "").unwrap();
            let mut watch = WriterWatch::new(&path).unwrap();
            fs::write(&path, "edited").unwrap();
            touch();
            assert!(!watch.is_writing());

            fs::write(&draft, "renamed").unwrap();
            fs::rename(&draft, &path).unwrap();
            assert!(!watch.is_writing());
            touch();
            assert!(!watch.is_writing());
        }

        #[test]
        fn a_writer_from_before_the_watch_counts_through_readings() {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("pool.toml");
            let mut writer = File::create(&path).unwrap();
            let mut watch = WriterWatch::new(&path).unwrap();
            writer.write_all(b"a").unwrap();
            for _ in 0..3 {
                assert!(watch.is_writing());
                fs::read(&path).unwrap();
            }
        }

        #[test]
        fn only_an_open_writer_of_the_current_file_counts() {
            let folder = tempfile::tempdir().unwrap();
            let [path, draft] = ["pool.toml", "draft"].map(|name| folder.path().join(name));
            fs::write(&path, "a").unwrap();
            let mut watch = WriterWatch::new(&path).unwrap();
            fs::write(&path, "b").unwrap();
            assert!(!watch.is_writing());

            let mut old = File::create(&path).unwrap();
            assert!(watch.is_writing());
            fs::write(&draft, "c").unwrap();
            fs::rename(&draft, &path).unwrap();
            old.write_all(b"d").unwrap();
            assert!(!watch.is_writing());

            let new = File::create(&path).unwrap();
            assert!(watch.is_writing());
            drop(new);
            assert!(!watch.is_writing());
        }
    }
}
