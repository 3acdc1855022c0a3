//! A pool's number.

use std::sync::atomic::{AtomicU64, Ordering};

/// Unique in the process, unlike an address, which a later pool may reuse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolId(u64);

impl PoolId {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn number(self) -> u64 {
        self.0
    }

    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
