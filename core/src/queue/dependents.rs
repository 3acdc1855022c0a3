//! The tasks that wait for other tasks, so that `shutdown_now` can find them.
//!
//! A task that starts or ends stays in the list, dead, until a later one comes. So a worker that
//! ends a task takes no lock here.

use std::collections::VecDeque;
use std::mem;

use super::heap::FEW;
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicUsize, Mutex};
use crate::task::QueueRef;

#[derive(Default)]
pub struct Dependents {
    /// Oldest first, so that each comes after those that it waits for.
    tasks: Mutex<VecDeque<QueueRef>>,
    /// How many the list has memory for.
    room: AtomicUsize,
}

impl Dependents {
    #[inline]
    pub(super) fn add(&self, task: QueueRef) {
        let mut tasks = self.tasks.lock();
        // One for one, so that its memory serves for the next task and never goes to the allocator.
        if tasks.front().is_some_and(QueueRef::is_dead) {
            tasks.pop_front();
            tasks.get(4).inspect(|soon| soon.prefetch());
        } else if tasks.len() == tasks.capacity() {
            self.sweep(&mut tasks);
        }
        tasks.push_back(task);
    }

    /// Leaves room for as many again, so that the next sweep is that many tasks away.
    fn sweep(&self, tasks: &mut VecDeque<QueueRef>) {
        tasks.retain(|task| !task.is_dead());
        let room = FEW.max(2 * tasks.len());
        tasks.shrink_to(room);
        tasks.reserve_exact(room - tasks.len());
        self.room.store(room, Relaxed);
    }

    /// Sweeps if that would free much, given that at most `living` tasks are unstarted.
    pub fn sweep_if_due(&self, living: impl FnOnce() -> usize) {
        let room = self.room.load(Relaxed);
        if room > FEW && room > 8 * living() {
            self.sweep(&mut self.tasks.lock());
        }
    }

    pub(super) fn take_all(&self) -> VecDeque<QueueRef> {
        mem::take(&mut self.tasks.lock())
    }
}
