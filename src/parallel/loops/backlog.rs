//! The pieces of a loop that no thread has: left by one that paused, or newly opened.
//!
//! They go earliest first, and before any range is split. So there are never many, and a short one
//! at the front is not left behind.

use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::{AtomicU64, Mutex, fence};

use super::piece::{Piece, Position};
use crate::parallel::split::Split;

const NONE: u64 = u64::MAX;

pub(crate) struct Backlog<P> {
    /// The earliest last.
    pieces: Mutex<Vec<Piece<P>>>,
    /// Where that one starts, so that a look takes no lock.
    earliest: AtomicU64,
}

fn word(position: Position) -> u64 {
    position.min((NONE - 1).into()) as u64
}

impl<P: Split<Part = P>> Backlog<P> {
    pub(crate) fn new() -> Self {
        Self {
            pieces: Mutex::new(Vec::new()),
            earliest: AtomicU64::new(NONE),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.earliest.load(Relaxed) == NONE
    }

    pub(super) fn has_before(&self, position: Position) -> bool {
        self.earliest.load(Relaxed) < word(position)
    }

    /// Ends with the fence that offering a driver needs.
    pub(crate) fn push(&self, piece: Piece<P>) {
        self.edit(|pieces| {
            let index = pieces.partition_point(|it| it.start() > piece.start());
            pieces.insert(index, piece);
        });
        fence();
    }

    pub(crate) fn take(&self) -> Option<Piece<P>> {
        (!self.is_empty()).then(|| self.edit(Vec::pop))?
    }

    /// Drops the pieces from `end` on.
    pub(super) fn cut_at(&self, end: Position) {
        let is_late = |it: &mut Piece<P>| it.start() >= end;
        drop(self.edit(|pieces| Vec::from_iter(pieces.extract_if(.., is_late))));
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Vec<Piece<P>>) -> R) -> R {
        let mut pieces = self.pieces.lock();
        let result = edit(&mut pieces);
        let earliest = pieces.last().map_or(NONE, |it| word(it.start()));
        self.earliest.store(earliest, Relaxed);
        result
    }
}
