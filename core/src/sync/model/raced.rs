//! Which of a model's atomics are ever written during its race.
//!
//! Loom tries both orders of any two accesses to an atomic. For one that nobody writes, such as a
//! setting, that only multiplies the schedules. So those that a model makes before its race are
//! numbered, and a pass hides the loads of all that no earlier pass saw written. The passes go on
//! until one finds no more.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

std::thread_local! {
    /// `None` once the race has begun, after which the order of making varies.
    static NEXT: Cell<Option<usize>> = const { Cell::new(None) };
    static KNOWN: RefCell<BTreeSet<usize>> = const { RefCell::new(BTreeSet::new()) };
    static FOUND: RefCell<BTreeSet<usize>> = const { RefCell::new(BTreeSet::new()) };
}

/// An atomic that no race is known to write.
pub(super) struct Quiet(usize);

impl Quiet {
    /// Call once for each new atomic.
    pub(super) fn next() -> Option<Self> {
        let number = NEXT.replace(NEXT.get().map(|number| number + 1))?;
        KNOWN.with_borrow(|known| (!known.contains(&number)).then_some(Self(number)))
    }

    pub(super) fn note_raced(&self) {
        FOUND.with_borrow_mut(|found| found.insert(self.0));
    }
}

pub(super) fn start_schedule() {
    NEXT.set(Some(0));
}

pub(super) fn start_race() {
    NEXT.set(None);
}

/// Tells whether the pass hid an atomic that it should not have.
pub(super) fn end_pass() -> bool {
    let mut found = FOUND.take();
    let is_any = !found.is_empty();
    KNOWN.with_borrow_mut(|known| known.append(&mut found));
    is_any
}

pub(super) fn forget() {
    NEXT.set(None);
    KNOWN.take();
}
