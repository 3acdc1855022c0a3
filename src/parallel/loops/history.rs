//! What a thread remembers of the loops that it has called with one closure.
//!
//! A check after each item lets slow items spread, but keeps the compiler from vectorising a
//! trivial closure. That cost adds up only over many items. So steps grow with the number of items
//! that the closure has been given, and shrink again once some have turned out slow.

use std::cell::Cell;

use millpond_core::sync::MODELLED;

use super::piece::ALIGNMENT;

/// Closures that share a place share their history, which only costs time.
const PLACES: usize = 256;
/// A step may have one item for each so many.
const ITEMS_A_STEP: usize = 8192;
/// Beside a loop that takes longer, offering it to other workers costs little.
const SHORT_NANOS: u64 = 8_000;

const WAS_SHORT: u32 = 1;
const ITEM: u32 = 2;
const MOST_ITEMS: usize = 1 << 30;

thread_local! {
    static WORDS: [Cell<u32>; PLACES] = const { [const { Cell::new(0) }; PLACES] };
}

#[derive(Clone, Copy)]
pub(super) struct History {
    place: usize,
    /// With those of the loop that is about to run.
    items: usize,
    was_short: bool,
}

impl History {
    /// For a loop of `len` items, whose code is at `address`.
    #[inline]
    pub(super) fn recall(address: usize, len: usize) -> Self {
        let place = ((address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize;
        // A model must take the same course each time.
        let word = WORDS.with(|words| if MODELLED { 0 } else { words[place].get() });
        Self {
            place,
            items: ((word / ITEM) as usize + len.min(MOST_ITEMS)).min(MOST_ITEMS),
            was_short: word & WAS_SHORT != 0,
        }
    }

    #[inline]
    pub(super) fn was_short(self) -> bool {
        self.was_short
    }

    #[inline]
    pub(super) fn longest_step(self, len: usize) -> usize {
        (self.items / ITEMS_A_STEP).min(len / 8)
    }

    /// Longer than a shared loop's, since the checks between steps cost more and can gain less.
    #[inline]
    pub(super) fn step_alone(self, len: usize) -> usize {
        match self.is_always_short(len) && len >= 2 * ALIGNMENT {
            true => (len / 4).max(ALIGNMENT),
            false => self.longest_step(len).max(4),
        }
    }

    /// Whether so many loops of `len` items have been short that the next can do without help. Among
    /// very few items, one that is slow after all would hold up too much.
    #[inline]
    pub(super) fn is_always_short(self, len: usize) -> bool {
        len >= 8 && self.items / ITEMS_A_STEP >= len / 8
    }

    #[inline]
    pub(super) fn is_long(nanos: u64) -> bool {
        nanos >= SHORT_NANOS
    }

    /// For a loop that ran alone, for so many `nanos` of it while another worker could have helped.
    #[inline]
    pub(super) fn record_alone(mut self, nanos: Option<u64>) -> Self {
        // Less may be an interrupt's doing.
        if nanos.is_some_and(|it| it >= 16 * SHORT_NANOS) {
            self.items = 0;
        }
        self.store(self.items, !nanos.is_some_and(Self::is_long));
        self
    }

    /// For a loop on which the threads worked for so many `nanos` in all.
    pub(super) fn record(self, nanos: u64, met_slow_items: bool) {
        let items = if met_slow_items { 0 } else { self.items };
        self.store(items, !Self::is_long(nanos));
    }

    #[inline]
    fn store(self, items: usize, was_short: bool) {
        WORDS.with(|words| words[self.place].set(items as u32 * ITEM + u32::from(was_short)));
    }
}
