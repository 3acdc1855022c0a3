//! The totals of the runs that threads have finished.
//!
//! Neighbours are merged at once, so each total here is followed by items that are being worked on
//! or are in the backlog. There are then about as many as threads, however long the loop runs.

use millpond_core::sync::Mutex;

use super::piece::Position;
use crate::contained::Contained;

/// Boxed, because a total may be large. `None` before the first item.
pub(super) type Slot<A> = Box<Option<A>>;

/// The total of some neighbouring items.
pub(super) struct Run<A> {
    pub(super) start: Position,
    pub(super) end: Position,
    pub(super) total: Contained<Slot<A>>,
}

impl<A> Run<A> {
    #[inline(never)]
    pub(super) fn empty(start: Position) -> Self {
        Self {
            start,
            end: start,
            total: Contained::new(Box::default()),
        }
    }
}

pub(super) struct Totals<A>(Mutex<Vec<Run<A>>>);

impl<A> Totals<A> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The run that ends at `start`, or else an empty one.
    pub(super) fn resume(&self, start: Position) -> Run<A> {
        let mut runs = self.0.lock();
        let index = runs.iter().position(|it| it.end == start);
        index.map_or_else(|| Run::empty(start), |index| runs.swap_remove(index))
    }

    /// Merges `run` with its neighbours, with no lock held, and keeps the result.
    pub(super) fn add(&self, mut run: Run<A>, merge: impl Fn(&mut Option<A>, &mut Option<A>)) {
        while run.total.is_some() {
            let mut runs = self.0.lock();
            let touches = |it: &Run<A>| it.end == run.start || it.start == run.end;
            let Some(index) = runs.iter().position(touches) else {
                return runs.push(run);
            };
            let mut right = runs.swap_remove(index);
            drop(runs);
            if right.end == run.start {
                std::mem::swap(&mut run, &mut right);
            }
            merge(&mut run.total, &mut right.total);
            run.end = right.end;
        }
    }

    /// The total of all items, once a loop has succeeded.
    pub(super) fn take_total(&self) -> Option<Slot<A>> {
        let mut runs = std::mem::take(&mut *self.0.lock());
        assert!(runs.len() <= 1, "a `Split` disagrees with its own length");
        runs.pop().map(|run| run.total.into_inner())
    }
}
