//! Counting rare events, and reading all of a pool's counters.

use std::time::Duration;

use super::peer::Phase;
use super::shared::Shared;
use super::tally::{COUNTS, Count, Totals};
use crate::sync::{Instant, Ordering};

/// All that a pool counts, at about one moment.
pub(crate) struct Reading {
    pub(crate) live: usize,
    pub(crate) largest: usize,
    pub(crate) active: usize,
    pub(crate) queued: usize,
    pub(crate) accepted: u64,
    pub(crate) totals: Totals,
    pub(crate) timing: bool,
    pub(crate) oldest_running: Option<Duration>,
    counts: [u64; COUNTS],
}

impl Reading {
    pub(crate) fn get(&self, count: Count) -> u64 {
        self.counts[count as usize]
    }
}

impl Shared {
    pub(crate) fn count(&self, count: Count) {
        self.count_many(count, 1);
    }

    pub(super) fn count_many(&self, count: Count, many: u64) {
        // Release: pairs with `counted`.
        self.counts.0[count as usize].fetch_add(many, Ordering::Release);
    }

    pub(super) fn counted(&self, count: Count) -> u64 {
        self.counts.0[count as usize].load(Ordering::Acquire)
    }

    pub(crate) fn read_counters(&self) -> Reading {
        let mut staff = self.staff.lock();
        let timing = self.limits.is_timing();
        let mut totals = staff.retired.clone();
        staff
            .peers
            .iter()
            .for_each(|peer| totals.add(&peer.tally, timing));
        let counts = std::array::from_fn(|index| self.counts.0[index].load(Ordering::Acquire));
        // The gate's figure can dip for a moment, and a counter must not.
        staff.most_admitted = staff.most_admitted.max(self.gate.tasks_at_least());
        let starts = staff
            .peers
            .iter()
            .map(|peer| peer.tally.running_since.get());
        let oldest_start = starts
            .filter(|start| *start > 0)
            .min()
            .map(Duration::from_nanos);
        Reading {
            live: self.live(),
            largest: staff.largest,
            active: staff
                .peers
                .iter()
                .filter(|peer| peer.phase() == Phase::Busy)
                .count(),
            queued: self.gate.backlog().try_into().unwrap_or(0),
            accepted: staff.most_admitted + staff.first_tasks + counts[Count::Bypassed as usize],
            oldest_running: oldest_start
                .map(|start| self.age(Instant::now()).saturating_sub(start)),
            totals,
            timing,
            counts,
        }
    }

    pub(super) fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.born)
    }
}
