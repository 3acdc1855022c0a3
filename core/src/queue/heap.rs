//! Tasks in order of a rank.
//!
//! A task that someone has claimed is *dead*. It is not searched for, but dropped when it comes to
//! the top, when the heap has doubled, or when half of it is known to have died. So the dead never
//! outnumber the living by much.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::task::QueueRef;

/// A heap this small is not worth compacting or shrinking.
pub(super) const FEW: usize = 64;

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

pub(super) struct TaskHeap<R> {
    tasks: BinaryHeap<Ranked<R>>,
    living_at_compaction: usize,
    deaths: usize,
}

impl<R: Ord> Default for TaskHeap<R> {
    fn default() -> Self {
        Self {
            tasks: BinaryHeap::new(),
            living_at_compaction: 0,
            deaths: 0,
        }
    }
}

impl<R: Ord + Copy> TaskHeap<R> {
    /// The dead count too.
    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn push(&mut self, rank: R, task: QueueRef) {
        if self.tasks.len() >= FEW.max(2 * self.living_at_compaction) {
            self.compact();
        }
        self.push_counting_deaths(rank, task);
    }

    /// For a heap that is told of every death, and so need not look for them as it grows.
    pub(super) fn push_counting_deaths(&mut self, rank: R, task: QueueRef) {
        self.tasks.push(Ranked(rank, task));
    }

    /// The living task of the lowest rank.
    pub(super) fn first(&mut self) -> Option<(R, &QueueRef)> {
        while self.tasks.peek()?.1.is_dead() {
            self.pop();
        }
        self.tasks.peek().map(|first| (first.0, &first.1))
    }

    /// Takes the task that `first` gave.
    pub(super) fn pop(&mut self) -> Option<QueueRef> {
        let first = self.tasks.pop()?;
        if self.tasks.capacity() > (16 * FEW).max(8 * self.tasks.len()) {
            self.tasks.shrink_to(2 * self.tasks.len());
        }
        Some(first.1)
    }

    pub(super) fn pop_if(&mut self, is_wanted: impl FnOnce(R) -> bool) -> Option<QueueRef> {
        is_wanted(self.first()?.0).then(|| self.pop())?
    }

    /// Frees the dead soon, even if nothing is pushed any more.
    pub(super) fn count_death(&mut self) {
        self.deaths += 1;
        if self.deaths > FEW.max(self.tasks.len() / 2) {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.tasks.retain(|task| !task.1.is_dead());
        self.tasks.shrink_to(FEW.max(2 * self.tasks.len()));
        (self.living_at_compaction, self.deaths) = (self.tasks.len(), 0);
    }

    pub(super) fn take_if(&mut self, is_wanted: impl Fn(&QueueRef) -> bool) -> Vec<QueueRef> {
        let taken = self
            .iter()
            .filter(|task| is_wanted(task))
            .cloned()
            .collect();
        self.tasks.retain(|task| !is_wanted(&task.1));
        taken
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &QueueRef> {
        self.tasks.iter().map(|task| &task.1)
    }

    /// In no order.
    pub(super) fn ranked(&self) -> impl Iterator<Item = (R, &QueueRef)> {
        self.tasks.iter().map(|task| (task.0, &task.1))
    }

    /// Lowest rank first.
    pub(super) fn into_sorted(self) -> impl Iterator<Item = QueueRef> {
        let highest_first = self.tasks.into_sorted_vec();
        highest_first.into_iter().rev().map(|task| task.1)
    }
}
