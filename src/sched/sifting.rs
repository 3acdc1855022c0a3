//! Keeping dead entries bounded.
//!
//! A task that is cancelled or run early leaves its entry in the queue, where a free worker drops
//! it. When no worker is free they pile up, and whoever adds one too many sifts them out.

use super::peer::{Phase, Staff};
use super::shared::Shared;
use crate::control::steal;
use crate::sync::thread;
use crate::work::Entry;

impl Shared {
    pub(super) fn note_dead_entry(&self) {
        if self.dead.add_one() && !self.sift() {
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
            self.dead.allow_for(front.len());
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
