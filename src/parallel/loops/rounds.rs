//! Keeping a loop that can fail near the front of its input.
//!
//! Work past the first error is wasted. So the input is opened in *rounds*, each when the last item
//! of those before it has been claimed. A round adds a quarter to what has been opened, which bounds
//! the waste and still makes for few rounds.

use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::{AtomicUsize, Mutex};

use super::piece::Piece;
use crate::parallel::split::Split;

pub(super) struct Rounds<P> {
    unopened: Mutex<Piece<P>>,
    /// Of the opened items.
    unclaimed: AtomicUsize,
}

impl<P: Split<Part = P>> Rounds<P> {
    pub(super) fn new(input: Piece<P>) -> Self {
        Self {
            unopened: Mutex::new(input),
            unclaimed: AtomicUsize::new(0),
        }
    }

    /// The next round, of at `least` so many items if there are as many.
    pub(super) fn open(&self, least: usize) -> Option<Piece<P>> {
        let mut unopened = self.unopened.lock();
        let quarter = (unopened.start() / 4).min(usize::MAX as u128 / 4) as usize;
        let round = unopened.claim(|_| quarter.max(least))?;
        self.unclaimed.fetch_add(round.len, Relaxed);
        Some(Piece::new(round.start, round.items))
    }

    /// Returns `true` if the caller has claimed the last item, and so has to open the next round.
    #[must_use]
    pub(super) fn count_claimed(&self, items: usize) -> bool {
        self.unclaimed.fetch_sub(items, Relaxed) == items
    }

    /// Call before the items can be claimed again.
    pub(super) fn count_returned(&self, items: usize) {
        self.unclaimed.fetch_add(items, Relaxed);
    }
}
