//! Tasks in order of a rank.
//!
//! A dead task is not searched for. It is dropped when it comes to the top, or in a sweep once the
//! dead must outnumber the living.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::task::QueueRef;

/// A heap this small is not worth sweeping or shrinking.
pub(super) const FEW: usize = 256;

struct Ranked<R>(R, QueueRef);

impl<R: Ord> Ord for Ranked<R> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl<R: Ord> PartialOrd for Ranked<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Ord> PartialEq for Ranked<R> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<R: Ord> Eq for Ranked<R> {}

pub(super) struct TaskHeap<R>(BinaryHeap<Ranked<R>>);

impl<R: Ord> Default for TaskHeap<R> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<R: Ord + Copy> TaskHeap<R> {
    /// The dead count too.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, rank: R, task: QueueRef) {
        self.0.push(Ranked(rank, task));
    }

    /// The lowest rank of a living task.
    pub(super) fn first(&mut self) -> Option<R> {
        while self.0.peek()?.1.is_dead() {
            self.pop();
        }
        Some(self.0.peek()?.0)
    }

    fn pop(&mut self) -> Option<QueueRef> {
        let first = self.0.pop()?;
        if self.0.capacity() > FEW.max(8 * self.len()) {
            self.0.shrink_to(2 * self.len());
        }
        Some(first.1)
    }

    /// Looks into no task's cell unless its rank is wanted.
    pub(super) fn pop_if(&mut self, is_wanted: impl Fn(R) -> bool) -> Option<QueueRef> {
        while is_wanted(self.0.peek()?.0) {
            if let Some(task) = self.pop().filter(|task| !task.is_dead()) {
                return Some(task);
            }
        }
        None
    }

    /// Drops the dead, if they are more than the `living`, of which there are at most that many.
    pub(super) fn sweep(&mut self, living: usize) {
        if self.len() > FEW.max(2 * living) {
            self.0.retain(|task| !task.1.is_dead());
            self.0.shrink_to(2 * self.len());
        }
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (R, &QueueRef)> {
        self.0.iter().map(|task| (task.0, &task.1))
    }

    /// Lowest rank first.
    pub(super) fn into_sorted(self) -> impl Iterator<Item = QueueRef> {
        let highest_first = self.0.into_sorted_vec();
        highest_first.into_iter().rev().map(|task| task.1)
    }
}
