//! What other threads can see of each worker, and the list of them.

use std::sync::Arc;

use super::tally::{Tally, Totals};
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

    /// Gives the new peer the stripe with the fewest users.
    pub(super) fn add(&mut self, tasks: Stealer<Entry>, forks: Stealer<Fork>) -> Arc<Peer> {
        let users = &mut self.stripe_users;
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
        self.peers.push(peer.clone());
        peer
    }

    pub(super) fn remove(&mut self, peer: &Arc<Peer>) {
        self.peers.retain(|other| !Arc::ptr_eq(other, peer));
        self.stripe_users[peer.stripe] -= 1;
        self.retired.add(&peer.tally, true);
    }
}
