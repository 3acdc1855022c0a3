//! The count of dead entries in the queue, and how many call for a sift.

use crate::sync::{AtomicIsize, MODELLED, Ordering::Relaxed};

/// Fewer dead entries than this are never worth a sift.
const FEW: isize = if MODELLED { 1 } else { 1024 };

pub(super) struct DeadEntries {
    /// Briefly negative if an entry is dropped before its death is noted.
    count: AtomicIsize,
    sift_at: AtomicIsize,
}

impl DeadEntries {
    pub(super) fn new() -> Self {
        Self {
            count: AtomicIsize::new(0),
            sift_at: AtomicIsize::new(FEW),
        }
    }

    /// Returns `true` if that makes too many.
    pub(super) fn add_one(&self) -> bool {
        self.count.fetch_add(1, Relaxed) >= self.sift_at.load(Relaxed)
    }

    pub(super) fn forget(&self, entries: usize) {
        self.count.fetch_sub(entries as isize, Relaxed);
    }

    /// Keeps the limit in step with the living, so that a sift's cost is spread over as many deaths.
    pub(super) fn allow_for(&self, living: usize) {
        self.sift_at.store(FEW.max(living as isize), Relaxed);
    }
}
