//! Joining the threads of workers that have left.
//!
//! Each leaving worker joins the earlier ones that have exited, which frees their stacks. It waits
//! for no other: threads would pile up behind a slow one, and a thread-local destructor might be
//! waiting for the leaver's own.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, mem};

use crate::control::WaitList;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Deadline, Mutex};
use crate::work::unwind;

/// The least time that a new reaper is given, so that it can find threads that are long gone.
const REAPER_GRACE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Exits {
    threads: Mutex<Threads>,
    waiting: WaitList,
}

#[derive(Default)]
struct Threads {
    unjoined: Departed,
    /// Someone in `wait` has taken the last of them, and is not done.
    joining: bool,
    reaper: Option<JoinHandle<()>>,
}

/// A worker's thread, and how far its exit has come.
pub(super) struct Watched {
    handle: JoinHandle<()>,
    destructors: Weak<()>,
}

impl Watched {
    /// Call on the worker's thread, before it runs a hook or a task.
    pub(super) fn new(handle: JoinHandle<()>) -> Self {
        Self {
            destructors: thread::watch_destructors(&handle),
            handle,
        }
    }

    /// A thread is "finished" before its thread-local destructors run, and a join waits for those.
    fn has_exited(&self) -> bool {
        self.handle.is_finished() && self.destructors.strong_count() == 0
    }
}

#[derive(Default)]
#[must_use]
pub(super) struct Departed(Vec<Watched>);

impl Departed {
    pub(super) fn join(self) {
        for thread in self.0 {
            thread.handle.join().unwrap_or_else(unwind::dispose);
        }
    }
}

impl Exits {
    /// Records a worker's thread. If it `will_join` others, returns those that have exited.
    pub(super) fn leave(&self, thread: Watched, will_join: bool) -> Departed {
        let mut threads = self.threads.lock();
        let unjoined = &mut threads.unjoined.0;
        let exited = unjoined.extract_if(.., |earlier| will_join && earlier.has_exited());
        let exited = Departed(exited.collect());
        unjoined.push(thread);
        exited
    }

    /// Waits for every thread to exit, and tells whether they did. Call after termination.
    ///
    /// A join has no timeout and a thread-local destructor can take any time, so a wait with a
    /// deadline leaves the joining to a short-lived thread.
    pub(super) fn wait(self: &Arc<Self>, mut deadline: Deadline) -> bool {
        match (!deadline.is_never()).then(|| self.start_reaper()) {
            None | Some(Err(_)) => self.reap(),
            Some(Ok(true)) => deadline = deadline.or_later(Deadline::after(REAPER_GRACE)),
            Some(Ok(false)) => {}
        }
        let all_joined = || {
            let threads = self.threads.lock();
            threads.unjoined.0.is_empty() && !threads.joining
        };
        if !self.waiting.wait_until(deadline, all_joined) {
            return false;
        }
        let reaper = self.threads.lock().reaper.take();
        if let Some(reaper) = reaper {
            reaper.join().unwrap_or_else(unwind::dispose);
        }
        true
    }

    /// Returns `false` if no new one is needed.
    fn start_reaper(self: &Arc<Self>) -> io::Result<bool> {
        let mut threads = self.threads.lock();
        if threads.unjoined.0.is_empty() || threads.reaper.is_some() {
            return Ok(false);
        }
        let exits = self.clone();
        let builder = thread::Builder::new().name("millpond-reaper".into());
        threads.reaper = Some(builder.spawn(move || exits.reap())?);
        Ok(true)
    }

    fn reap(&self) {
        let mut threads = self.threads.lock();
        let departed = mem::take(&mut threads.unjoined);
        if departed.0.is_empty() {
            return;
        }
        threads.joining = true;
        drop(threads);
        departed.join();
        self.threads.lock().joining = false;
        self.waiting.wake_all();
    }
}
