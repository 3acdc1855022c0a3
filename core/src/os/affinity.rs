//! The CPUs that a pool's threads may run on.
//!
//! A pool keeps the CPUs of the thread that built it, until the whole process is moved, as by
//! `taskset -a -p`. The system does not say who changed a thread's CPUs, so a move is told from a
//! thread that pinned itself by looking at the other threads.

#![allow(unsafe_code)]

use std::{array, fs};

/// A set of CPUs. Only Linux has threads inherit one, so elsewhere it is empty and does nothing.
#[derive(Clone, Copy, PartialEq)]
pub struct Affinity {
    thread: Option<Mask>,
    /// The CPUs of all the process's threads at that time.
    process: Option<Mask>,
}

/// Room for 8,192 CPUs, the most that Linux supports.
type Mask = [u64; 128];

const THIS_THREAD: i32 = 0;

/// Bounds the cost of starting a worker in a process with thousands of threads.
const MOST_THREADS_ASKED: usize = 256;

impl Affinity {
    pub fn of_this_thread() -> Self {
        let thread = get(THIS_THREAD);
        Self {
            thread,
            process: thread.map(|own| of_each_thread().fold(own, union)),
        }
    }

    /// Moves this thread to these CPUs while `run` runs. A thread that `run` starts inherits them,
    /// and a count of the usable CPUs counts them.
    pub fn apply<R>(&self, run: impl FnOnce() -> R) -> R {
        struct Restore {
            own: Mask,
            lent: Option<Mask>,
        }
        impl Drop for Restore {
            fn drop(&mut self) {
                // A move of the process in the meantime stands.
                if get(THIS_THREAD) == self.lent {
                    set(&self.own);
                }
            }
        }
        let _restore = self.thread.zip(get(THIS_THREAD)).and_then(|(first, own)| {
            let wanted = (first != own).then(|| self.moved_to().unwrap_or(first))?;
            (wanted != own).then(|| {
                set(&wanted);
                let lent = get(THIS_THREAD);
                Restore { own, lent }
            })
        });
        run()
    }

    /// The new CPUs of the process, if no thread is left where it was and one has the CPUs of all.
    /// Others may have pinned themselves since. A lone thread is taken to have done just that.
    fn moved_to(&self) -> Option<Mask> {
        let mut masks = Vec::new();
        for mask in of_each_thread() {
            if [self.thread, self.process].contains(&Some(mask)) {
                return None;
            }
            masks.push(mask);
        }
        let all = masks.iter().copied().reduce(union)?;
        (masks.len() > 1 && masks.contains(&all)).then_some(all)
    }
}

/// How many CPUs this thread may run on, where the system tells.
pub(super) fn count() -> Option<usize> {
    let mask = get(THIS_THREAD)?;
    let count = mask.iter().map(|word| word.count_ones() as usize).sum();
    (count > 0).then_some(count)
}

fn union(a: Mask, b: Mask) -> Mask {
    array::from_fn(|word| a[word] | b[word])
}

/// Oldest first. Without `/proc` there are none, and no move is seen.
fn of_each_thread() -> impl Iterator<Item = Mask> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
    threads
        .filter_map(|thread| get(thread.ok()?.file_name().to_str()?.parse().ok()?))
        .take(MOST_THREADS_ASKED)
}

#[cfg(all(target_os = "linux", not(any(millpond_models, millpond_traffic))))]
fn get(thread: i32) -> Option<Mask> {
    let mut mask: Mask = [0; 128];
    // SAFETY: the kernel writes at most the given number of bytes, which is the mask's size.
    let status =
        unsafe { libc::sched_getaffinity(thread, size_of::<Mask>(), (&raw mut mask).cast()) };
    (status == 0).then_some(mask)
}

/// A failure means that none of the CPUs is allowed any more, and leaves the thread where it is.
#[cfg(all(target_os = "linux", not(any(millpond_models, millpond_traffic))))]
fn set(mask: &Mask) {
    // SAFETY: the kernel reads at most the given number of bytes, which is the mask's size.
    unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), std::ptr::from_ref(mask).cast()) };
}

#[cfg(not(all(target_os = "linux", not(any(millpond_models, millpond_traffic)))))]
fn get(_: i32) -> Option<Mask> {
    None
}

#[cfg(not(all(target_os = "linux", not(any(millpond_models, millpond_traffic)))))]
fn set(_: &Mask) {}
