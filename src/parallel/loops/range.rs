//! Where one thread keeps its piece of a loop, so that others can split it.
//!
//! Only the owner and the worker that has taken the range's driver use its lock.

use millpond_core::forks::Driver;
use millpond_core::sync::Ordering::{Acquire, Relaxed, Release};
use millpond_core::sync::{AtomicBool, Mutex};

use super::piece::{Batch, Piece, Position};
use crate::parallel::split::Split;

pub(super) struct Range<P> {
    piece: Mutex<Option<Piece<P>>>,
    is_owned: AtomicBool,
    driver: Driver,
}

impl<P: Split<Part = P>> Range<P> {
    /// An empty range that nobody owns.
    pub(super) fn new() -> Self {
        Self {
            piece: Mutex::new(None),
            is_owned: AtomicBool::new(false),
            driver: Driver::default(),
        }
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.driver
    }

    pub(super) fn is_owned(&self) -> bool {
        self.is_owned.load(Relaxed)
    }

    pub(super) fn try_own(&self) -> bool {
        // Acquire: pairs with `release`.
        !self.is_owned.swap(true, Acquire)
    }

    /// The owner has taken out the piece.
    pub(super) fn release(&self) {
        self.is_owned.store(false, Release);
    }

    /// For the owner.
    pub(super) fn replace(&self, piece: Option<Piece<P>>) -> Option<Piece<P>> {
        std::mem::replace(&mut self.piece.lock(), piece)
    }

    /// For the owner: a batch that starts before `end`, and whether items are left after it.
    pub(super) fn claim(
        &self,
        end: Position,
        size: impl FnOnce(usize) -> usize,
    ) -> Option<(Batch<P>, bool)> {
        let mut piece = self.piece.lock();
        let piece = piece.as_mut().filter(|it| it.start() < end)?;
        Some((piece.claim(size)?, !piece.is_empty()))
    }

    /// For the owner.
    pub(super) fn give_back(&self, batch: Batch<P>) {
        let mut piece = self.piece.lock();
        (piece.as_mut().expect("the batch came from it")).give_back(batch);
    }

    /// For any other thread: the later items, if they lie before `end`.
    pub(super) fn split_off(&self, end: Position) -> Option<Piece<P>> {
        let mut piece = self.piece.lock();
        piece.as_mut().filter(|it| it.start() < end)?.split_off()
    }
}
