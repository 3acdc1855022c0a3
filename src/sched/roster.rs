//! Publishing the list of workers, and looking through their deques.

use std::sync::Arc;

use super::peer::{Peer, Staff};
use super::shared::Shared;
use crate::control::steal;
use crate::sync::{Ordering, Stealer};
use crate::work::{Entry, Fork};

impl Shared {
    #[inline]
    pub(super) fn live(&self) -> usize {
        self.live.load(Ordering::Relaxed)
    }

    pub(super) fn set_live(&self, staff: &mut Staff, live: usize) {
        self.live.store(live, Ordering::Relaxed);
        staff.largest = staff.largest.max(live);
        self.gate.set_staffed(live > 0);
    }

    pub(super) fn enrol(
        &self,
        staff: &mut Staff,
        tasks: Stealer<Entry>,
        forks: Stealer<Fork>,
    ) -> Arc<Peer> {
        let peer = staff.add(tasks, forks);
        self.roster.replace(staff.peers.clone());
        peer
    }

    /// The peer's deques must be empty, so that no old snapshot owns user code.
    pub(super) fn strike_off(&self, peer: &Arc<Peer>) {
        let mut staff = self.staff.lock();
        staff.remove(peer);
        self.roster.replace(staff.peers.clone());
    }

    /// Steals from the first deque that has something, beginning with the worker at `start`.
    pub(super) fn steal_from_peers<T>(
        &self,
        start: usize,
        thief: Option<&Peer>,
        deque: impl Fn(&Peer) -> &Stealer<T>,
    ) -> Option<T> {
        self.roster.read(|peers| {
            let (before, after) = peers.split_at(start.checked_rem(peers.len())?);
            let victims = after.iter().chain(before).map(|peer| &**peer);
            victims
                .filter(|victim| !thief.is_some_and(|thief| std::ptr::eq(thief, *victim)))
                .map(deque)
                .filter(|deque| !deque.is_empty())
                .find_map(|deque| steal(|| deque.steal()))
        })
    }

    fn any_peer(&self, test: impl Fn(&Peer) -> bool) -> bool {
        self.roster
            .read(|peers| peers.iter().any(|peer| test(peer)))
    }

    /// The deques come first here and in `has_forks`, because work moves from them to the queue.
    pub(super) fn has_tasks(&self) -> bool {
        (self.tasks.has_stocked_deques() && self.any_peer(|peer| !peer.tasks.is_empty()))
            || !self.tasks.is_empty()
    }

    pub(super) fn has_forks(&self) -> bool {
        (self.forks.has_stocked_deques() && self.any_peer(|peer| !peer.forks.is_empty()))
            || !self.forks.is_empty()
    }
}
