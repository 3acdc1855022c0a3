//! Workers that run on threads which the application provides.

use std::sync::Arc;

use super::current::Worker;
use super::life;
use crate::os::Stack;
use crate::registry::{Core, Seat, WorkerState};
use crate::scheduler::{Scheduler, growth, retirement};
use crate::task::Context;

/// A live worker with no thread yet. Dropping it does the work that counted on it, and retires it.
pub struct Hosted {
    pool: Arc<Scheduler>,
    core: Option<Box<Core>>,
}

impl Hosted {
    /// `pool` must be new, and have room for one more. Its workers get their indexes in order.
    pub fn new(pool: &Arc<Scheduler>) -> Self {
        let name = format!(
            "{}-{}",
            pool.settings().name,
            pool.registry().next_thread_number()
        );
        let core = Some(growth::add_hosted(pool, name));
        let pool = pool.clone();
        Self { pool, core }
    }

    /// Works until the pool ends. `on_start` runs as the worker, and `on_stop` once it has retired.
    pub fn run(mut self, on_start: impl FnOnce(), on_stop: impl FnOnce()) {
        self.work(true, on_start, on_stop);
    }

    fn work(&mut self, stays: bool, on_start: impl FnOnce(), on_stop: impl FnOnce()) {
        let Some(core) = self.core.take() else { return };
        let (pool, user_code) = (&self.pool, self.pool.user_code());
        let seat = stays.then(|| Seat::for_this_thread(core.handle().clone()));
        let worker = Worker::new(pool.clone(), core, Stack::new(None), false);
        let core = Context::inside(pool.id(), || {
            worker.enter(|| user_code.run_detached(on_start));
            let core = life::live(worker, seat, None);
            Worker::using(pool, || user_code.run_detached(on_stop));
            core
        });
        retirement::remove_worker(pool, &core, None);
    }

    /// Makes this thread the worker for good, and returns. It then runs forks only when it waits or
    /// yields. No other worker of the pool may have begun.
    pub fn adopt(mut self) {
        let Some(core) = self.core.take() else { return };
        let pool = &self.pool;
        assert!(pool.gate().reacquire(0), "a new pool has no tasks");
        core.handle().set_state(WorkerState::Busy);
        pool.registry().lock().count_adopted();
        pool.idle().finish_starting();
        Worker::new(pool.clone(), core, Stack::new(None), false).enter_for_good();
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        self.work(false, || (), || ());
    }
}
