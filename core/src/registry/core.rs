//! What a worker owns.
//!
//! Whichever thread has the core is that worker. Its own thread leaves it with `Idle` while it is
//! parked, where a caller can borrow it.

use std::cell::Cell;
use std::sync::Arc;

use super::handle::WorkerHandle;
use super::metrics::WorkerMetrics;
use super::tuning::SpinBudget;
use crate::forks::{Forks, LocalForks};
use crate::queue::{Local, Queue};
use crate::sync::{Deque, Pinned};
use crate::task::Entry;

pub struct Core {
    handle: Arc<WorkerHandle>,
    metrics: Arc<WorkerMetrics>,
    tasks: Local<Entry>,
    forks: LocalForks,
    tasks_run: Cell<usize>,
    spin_budget: SpinBudget,
}

impl Core {
    pub fn new(
        handle: Arc<WorkerHandle>,
        metrics: Arc<WorkerMetrics>,
        queue: &Queue,
        forks: &Forks,
    ) -> Box<Self> {
        Box::new(Self {
            handle,
            metrics,
            tasks: queue.ready().deques().register(Deque::new_fifo()),
            forks: forks.register(),
            tasks_run: Cell::new(0),
            spin_budget: SpinBudget::default(),
        })
    }

    /// Moves what is on its deques to where any worker finds it.
    pub fn hand_over(&self, queue: &Queue, forks: &Forks, pinned: &Pinned) {
        queue.ready().hand_over(&self.tasks, pinned);
        forks.spill(&self.forks, usize::MAX, pinned);
    }

    /// Call after `hand_over`.
    pub fn deregister(&self, queue: &Queue, forks: &Forks) {
        queue.ready().deques().deregister(&self.tasks);
        forks.deregister(&self.forks);
    }

    #[inline]
    pub fn handle(&self) -> &Arc<WorkerHandle> {
        &self.handle
    }

    #[inline]
    pub fn metrics(&self) -> &Arc<WorkerMetrics> {
        &self.metrics
    }

    #[inline]
    pub fn tasks(&self) -> &Local<Entry> {
        &self.tasks
    }

    #[inline]
    pub fn forks(&self) -> &LocalForks {
        &self.forks
    }

    #[inline]
    pub fn count_task(&self) {
        self.tasks_run.set(self.tasks_run.get().wrapping_add(1));
    }

    #[inline]
    pub fn tasks_run(&self) -> usize {
        self.tasks_run.get()
    }

    pub fn spin_budget(&self) -> &SpinBudget {
        &self.spin_budget
    }
}
