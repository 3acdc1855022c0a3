//! The list of workers, and what others can see of each.

use std::sync::Arc;

use super::shared::Shared;
use super::tally::{Tally, Totals};
use crate::control::steal;
use crate::sync::{AtomicU32, CachePadded, Ordering, Stealer};
use crate::work::{Entry, Fork};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Starting or leaving.
    Away,
    /// May take a task at any moment. A worker fences between entering this phase and doing so.
    Free,
    Busy,
}

/// A worker as other threads see it.
pub(super) struct Peer {
    pub(super) tasks: Stealer<Entry>,
    pub(super) forks: Stealer<Fork>,
    /// Which of the gate's stripes takes its offers.
    pub(super) stripe: usize,
    phase: CachePadded<AtomicU32>,
    pub(super) tally: Tally,
}

impl Peer {
    #[inline]
    pub(super) fn set_phase(&self, phase: Phase) {
        self.phase.store(phase as u32, Ordering::Relaxed);
    }

    pub(super) fn phase(&self) -> Phase {
        [Phase::Away, Phase::Free, Phase::Busy][self.phase.load(Ordering::Relaxed) as usize]
    }
}

/// What the staff lock guards.
pub(super) struct Staff {
    /// Every worker from its start to the end of its `on_thread_stop`.
    pub(super) peers: Vec<Arc<Peer>>,
    stripe_users: Vec<usize>,
    pub(super) threads_named: u64,
    pub(super) largest: usize,
    /// Tasks given straight to a new worker, which the gate never sees.
    pub(super) first_tasks: u64,
    pub(super) most_admitted: u64,
    /// The counters of workers that have left.
    pub(super) retired: Totals,
}

impl Staff {
    pub(super) fn new(stripes: usize) -> Self {
        Self {
            peers: Vec::new(),
            stripe_users: vec![0; stripes],
            threads_named: 0,
            largest: 0,
            first_tasks: 0,
            most_admitted: 0,
            retired: Totals::default(),
        }
    }
}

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
        let users = &mut staff.stripe_users;
        let stripe = (0..users.len())
            .min_by_key(|stripe| users[*stripe])
            .unwrap_or(0);
        users[stripe] += 1;
        let peer = Arc::new(Peer {
            tasks,
            forks,
            stripe,
            phase: CachePadded::new(AtomicU32::new(Phase::Away as u32)),
            tally: Tally::default(),
        });
        staff.peers.push(peer.clone());
        self.roster.replace(staff.peers.clone());
        peer
    }

    /// The peer's deques must be empty, so that no old snapshot owns user code.
    pub(super) fn strike_off(&self, peer: &Arc<Peer>) {
        let mut staff = self.staff.lock();
        staff.peers.retain(|other| !Arc::ptr_eq(other, peer));
        staff.stripe_users[peer.stripe] -= 1;
        staff.retired.add(&peer.tally, true);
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
