//! Knowing when the workers' threads have exited, thread-local destructors included.
//!
//! A join has no timeout, so each thread holds a token in its oldest thread-local, and the wait is
//! for the tokens. No thread waits for another's exit.

use std::sync::Arc;

use crate::sync::thread::JoinHandle;
use crate::sync::{Deadline, MODELLED, Mutex, WaitList, thread, unwind};

#[derive(Default)]
pub struct Exits {
    tokens: Mutex<usize>,
    waiting: WaitList,
    /// The monitor, and the workers that left after the shutdown.
    to_join: Mutex<Vec<JoinHandle<()>>>,
}

/// Stands for a thread that has not exited.
pub struct Token(Arc<Exits>);

impl Drop for Token {
    fn drop(&mut self) {
        *self.0.tokens.lock() -= 1;
        self.0.waiting.notify_all();
    }
}

fn join(thread: JoinHandle<()>) {
    thread.join().unwrap_or_else(unwind::dispose);
}

impl Exits {
    pub fn token(self: &Arc<Self>) -> Token {
        *self.tokens.lock() += 1;
        Token(self.clone())
    }

    /// Takes the handle of a thread whose worker is leaving.
    ///
    /// A short-lived thread joins it, which frees its stack, and waits for thread-locals that a
    /// factory made before the token. If that cannot start, the thread is detached. After a
    /// shutdown, the pool's own threads are left to whoever waits for termination.
    pub fn leave(self: &Arc<Self>, thread: JoinHandle<()>, from_factory: bool, running: bool) {
        if (from_factory || running) && !MODELLED {
            let token = self.token();
            let builder = thread::Builder::new().name("millpond-reaper".into());
            drop(builder.spawn(move || (join(thread), drop(token)).0));
        } else if !running {
            self.join_at_termination(thread);
        }
    }

    pub fn join_at_termination(&self, thread: JoinHandle<()>) {
        self.to_join.lock().push(thread);
    }

    /// Waits for every thread to exit, and tells whether they did. Call after termination.
    pub fn wait(&self, deadline: Deadline) -> bool {
        let exited = self.wait_for_tokens(deadline);
        if exited {
            self.to_join.lock().drain(..).for_each(join);
        }
        exited
    }

    /// As `wait`, but without joining. The monitor's thread-locals may outlast this, because it
    /// drops its token as its main function ends.
    pub fn wait_for_tokens(&self, deadline: Deadline) -> bool {
        (self.waiting).wait_until(deadline, || *self.tokens.lock() == 0)
    }
}
