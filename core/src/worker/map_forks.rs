//! A map's forks, as its consumer sees them.
//!
//! They have a frame of their own, since a map may outlive the code that made it. Unlike other
//! forks they may grow the pool to its maximum, and may be taken back.

use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use super::current::Worker;
use super::wait;
use crate::forks::Fork;
use crate::scheduler::{Available, Scheduler, growth};
use crate::sync::Spin;
use crate::task::{FrameId, OwnedFrame};

pub struct MapForks {
    pool: Arc<Scheduler>,
    /// Also held by each of the job's forks, and by a worker that has run one until it is free.
    frame: Arc<OwnedFrame>,
}

impl MapForks {
    /// For a job that is part of the current task, and of `scope`.
    pub fn new(pool: &Arc<Scheduler>, scope: Option<FrameId>) -> Self {
        // A scope has decided already where its forks run.
        let frame = match scope {
            Some(_) => OwnedFrame::new(scope),
            None => wait::on_caller_if_ending(pool, || OwnedFrame::new(None)),
        };
        let pool = pool.clone();
        Self { pool, frame }
    }

    pub fn pool(&self) -> &Arc<Scheduler> {
        &self.pool
    }

    pub fn post(&self, make: impl FnOnce(&Arc<OwnedFrame>) -> Fork) {
        growth::push_fork(&self.pool, make(&self.frame));
    }

    /// Drops the fork if it is queued. Returns `true` if no worker is busy with one either.
    pub fn take_back(&self) -> bool {
        let is_unused = || Arc::strong_count(&self.frame) == 1;
        if !is_unused() {
            let (list, _) = self.pool.forks().list_for(self.frame.get(), self.pool.id());
            (list.take_of(self.frame.get().id()).into_iter()).for_each(Fork::discard);
        }
        is_unused()
    }

    /// Once the whole job is done, waits the moment it takes for its workers to be free.
    pub fn finish(&self) {
        Spin::wait_for(|| self.take_back());
        // Pairs with the release in the drop of each clone of the frame.
        atomic::fence(Ordering::Acquire);
    }

    /// Waits for `done`, as for any forks. `park` must return by then.
    pub fn wait_until(&self, done: impl Fn() -> bool, park: impl Fn()) {
        wait::until(&self.pool, self.frame.get(), done, park);
    }

    /// Whether this thread is one of the pool's workers, and another is idle or can be started.
    pub fn has_spare_worker(&self) -> bool {
        let pool = &*self.pool;
        // Another worker may be about to start one. With no other, this one has tried already.
        let may_grow = (2..pool.limits().max()).contains(&pool.workers());
        Worker::with_current_of(pool, |worker| worker.is_some())
            && (may_grow || growth::available(pool) != Available::Nobody)
    }
}
