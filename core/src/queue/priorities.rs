//! The tasks that could start now, and which priority goes next.
//!
//! The highest priority that waits goes next, unless a lower one has been passed over too often.

use super::heap::TaskHeap;
use crate::sync::MODELLED;
use crate::task::{Priority, QueueRef};

/// How many tasks in a row may be taken ahead of a waiting one of lower priority.
const MOST_PASSES: u32 = if MODELLED { 2 } else { 16 };

#[derive(Default)]
pub(super) struct Priorities {
    ready: [TaskHeap<u64>; 3],
    passes: [u32; 3],
}

impl Priorities {
    /// Dead tasks may count, until `oldest` has been asked for.
    pub(super) fn is_empty(&self) -> bool {
        self.ready.iter().all(TaskHeap::is_empty)
    }

    pub(super) fn push(&mut self, task: QueueRef) {
        let record = task.record();
        self.ready[record.options().priority as usize].push(record.number(), task);
    }

    pub(super) fn oldest(&mut self, priority: Priority) -> Option<&QueueRef> {
        Some(self.ready[priority as usize].first()?.1)
    }

    /// Takes the task that `oldest` gave.
    pub(super) fn pop(&mut self, priority: Priority) -> Option<QueueRef> {
        self.ready[priority as usize].pop()
    }

    /// The priority that goes next, if any task is ready here or `normal_waits_elsewhere`.
    pub(super) fn next(&self, normal_waits_elsewhere: bool) -> Option<Priority> {
        let highest_first = Priority::ALL.into_iter().rev();
        let mut waiting = highest_first.filter(|it| self.waits(*it, normal_waits_elsewhere));
        let is_owed = |it: &Priority| self.passes[*it as usize] >= MOST_PASSES;
        waiting.clone().find(is_owed).or_else(|| waiting.next())
    }

    /// Notes that a task of the priority `taken` has gone next.
    pub(super) fn count_passes(&mut self, taken: Priority, normal_waits_elsewhere: bool) {
        for other in Priority::ALL {
            if other == taken || !self.waits(other, normal_waits_elsewhere) {
                self.passes[other as usize] = 0;
            } else if other < taken {
                self.passes[other as usize] += 1;
            }
        }
    }

    fn waits(&self, priority: Priority, normal_waits_elsewhere: bool) -> bool {
        !self.ready[priority as usize].is_empty()
            || (priority == Priority::Normal && normal_waits_elsewhere)
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &QueueRef> {
        self.ready.iter().flat_map(TaskHeap::iter)
    }
}
