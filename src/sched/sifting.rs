//! Keeping dead entries bounded.
//!
//! A task that is cancelled or run early leaves its entry in the queue, where a free worker drops
//! it. When no worker is free they pile up, and whoever adds one too many sifts them out.

use super::roster::{Phase, Staff};
use super::shared::Shared;
use crate::control::steal;
use crate::sync::{AtomicIsize, MODELLED, Ordering::Relaxed, thread};
use crate::work::Entry;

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

    pub(super) fn forget(&self, entries: usize) {
        self.count.fetch_sub(entries as isize, Relaxed);
    }
}

impl Shared {
    pub(super) fn note_dead_entry(&self) {
        if self.dead.count.fetch_add(1, Relaxed) >= self.dead.sift_at.load(Relaxed) && !self.sift()
        {
            // A free worker is dropping them: let it keep up.
            thread::yield_now();
        }
    }

    /// Moves the living to the front list. Declines while a worker is free, because it could take
    /// a task from the middle of the move, out of turn.
    #[cold]
    fn sift(&self) -> bool {
        let staff = self.staff.lock();
        self.tasks.edit_front(|front| {
            if staff.peers.iter().any(|peer| peer.phase() == Phase::Free) {
                return false;
            }
            front.extend(self.drain_behind_front(&staff));
            let before = front.len();
            front.retain(|entry| !entry.is_dead());
            self.dead.forget(before - front.len());
            // In step with the living, so that the cost of a sift is spread over as many deaths.
            self.dead
                .sift_at
                .store(FEW.max(front.len() as isize), Relaxed);
            true
        })
    }

    /// What the deques and then the injector hold now, each oldest first.
    pub(super) fn drain_behind_front(&self, staff: &Staff) -> impl Iterator<Item = Entry> {
        let deques = staff.peers.iter().flat_map(|peer| {
            std::iter::from_fn(|| steal(|| peer.tasks.steal())).take(peer.tasks.len())
        });
        deques.chain(self.tasks.drain_injector())
    }
}
