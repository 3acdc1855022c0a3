//! The half of the monitor thread that others see: starting it, and waking it.
//!
//! While every worker is idle the monitor has only its timers to watch, and is *dormant*. It says
//! so, fences, and looks at the workers once more. A worker that stops being idle fences, and wakes
//! it if it is dormant.

use std::io;

use crate::os;
use crate::sync::thread::{JoinHandle, Thread};
use crate::sync::{AtomicBool, Deadline, Mutex, Ordering, fence, thread};

#[derive(Default)]
pub struct MonitorHandle {
    is_started: AtomicBool,
    is_dormant: AtomicBool,
    is_woken: AtomicBool,
    thread: Mutex<Option<Thread>>,
}

impl MonitorHandle {
    pub fn is_started(&self) -> bool {
        self.is_started.load(Ordering::Relaxed)
    }

    /// Gives `None` if it had been started.
    pub fn start(
        &self,
        name: String,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<Option<JoinHandle<()>>> {
        let mut thread = self.thread.lock();
        if thread.is_some() {
            return Ok(None);
        }
        let handle = thread::Builder::new().name(name.clone()).spawn(move || {
            os::keep_number_in_name(&name);
            main();
        })?;
        *thread = Some(handle.thread().clone());
        self.is_started.store(true, Ordering::Relaxed);
        Ok(Some(handle))
    }

    /// Has it look at the pool again, if it exists.
    pub fn wake(&self) {
        let thread = self.thread.lock();
        // Release: pairs with `sleep`.
        self.is_woken.store(true, Ordering::Release);
        thread.iter().for_each(Thread::unpark);
    }

    /// The caller has fenced since it stopped being idle.
    #[inline]
    pub fn wake_if_dormant(&self) {
        if self.is_dormant.load(Ordering::Relaxed) {
            self.is_dormant.store(false, Ordering::Relaxed);
            self.wake();
        }
    }

    /// For the monitor: becomes dormant if the pool `is_idle`, and tells whether it did.
    pub fn become_dormant(&self, is_idle: impl FnOnce() -> bool) -> bool {
        self.is_dormant.store(true, Ordering::Relaxed);
        fence();
        is_idle()
    }

    /// For the monitor. User code that runs on it may use up an `unpark`, but not the flag.
    pub fn sleep(&self, deadline: Deadline) {
        while !self.is_woken.swap(false, Ordering::Acquire) && deadline.park() {}
        self.is_dormant.store(false, Ordering::Relaxed);
    }
}
