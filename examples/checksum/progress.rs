//! Counts the work done, and shows it as a bar if standard error is a terminal.

use std::{
    fmt,
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::walk::Files;

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    files: Arc<AtomicU64>,
}

impl Progress {
    pub fn start(roots: &[PathBuf]) -> Self {
        let files = Arc::new(AtomicU64::new(0));
        let shown_files = files.clone();
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {files} files")
            .expect("the template is valid")
            .with_key(
                "files",
                move |_: &ProgressState, out: &mut dyn fmt::Write| {
                    _ = write!(out, "{}", shown_files.load(Relaxed));
                },
            );
        let bar = ProgressBar::no_length().with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
            // A second walk finds the total, so that the hashing need not wait for it.
            let (bar, all_files) = (bar.clone(), Files::under(roots.to_vec()));
            thread::spawn(move || {
                let sizes = all_files.flatten().filter_map(|path| path.metadata().ok());
                bar.set_length(sizes.map(|metadata| metadata.len()).sum());
            });
        }
        Self { bar, files }
    }

    pub fn add_bytes(&self, bytes: usize) {
        self.bar.inc(bytes as u64);
    }

    pub fn add_file(&self) {
        self.files.fetch_add(1, Relaxed);
    }

    pub fn files(&self) -> u64 {
        self.files.load(Relaxed)
    }

    pub fn elapsed(&self) -> Duration {
        self.bar.elapsed()
    }

    /// Takes the bar off the terminal while `print` runs.
    pub fn make_way<R>(&self, print: impl FnOnce() -> R) -> R {
        self.bar.suspend(print)
    }

    /// Writes a line to standard error. Unlike `eprintln!`, it survives a closed pipe.
    pub fn report(&self, message: fmt::Arguments<'_>) {
        _ = self.make_way(|| writeln!(io::stderr(), "checksum: {message}"));
    }

    /// Removes the bar, and returns the number of bytes hashed.
    pub fn finish(&self) -> u64 {
        let bytes = self.bar.position();
        self.bar.finish_and_clear();
        bytes
    }
}
