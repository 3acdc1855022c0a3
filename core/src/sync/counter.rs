//! A counter with one writer, which therefore needs no read-modify-write.

use super::{AtomicU64, Ordering};

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.0.load(Ordering::Relaxed).wrapping_add(amount));
    }

    #[inline]
    pub fn set(&self, value: u64) {
        // Release: pairs with `get`, so that a counted task's effects are visible.
        self.0.store(value, Ordering::Release);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }
}
