//! How far ahead a map pulls, from how fast its items and its input are.

use std::time::Duration;

use super::average::{Average, SLOW, fits};

/// The default window's start is at most this.
const WIDEST_START: usize = 4096;
/// A widened window holds about this much work for each worker that has a CPU.
const HORIZON: Duration = Duration::from_millis(6);
const WIDEST_BYTES: usize = 1 << 20;
/// Pulls are timed in groups that take about this long, since the clock costs more than some.
const TIMING_PERIOD: Duration = Duration::from_micros(25);
const LARGEST_GROUP: usize = 256;
const LONGEST_GRACE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Pace {
    /// The window that the user set.
    pub(super) limit: Option<usize>,
    pull_time: Average,
    /// What the next pull may take: as long as the whole last group, since one pull may be to
    /// blame for that, or the average, since a quick pull may be part of a short burst.
    next_pull: Duration,
}

/// What a window is worked out from.
pub(super) struct Conditions {
    pub(super) max_size: usize,
    pub(super) cpus: usize,
    pub(super) item_time: Duration,
    pub(super) slot_bytes: usize,
    pub(super) yielded: u64,
}

impl Pace {
    pub(super) fn is_input_slow(&self) -> bool {
        self.next_pull >= SLOW
    }

    pub(super) fn record(&mut self, pulls: usize, spent: Duration) {
        self.pull_time.record(pulls, spent);
        self.next_pull = spent.max(self.pull_time.get());
    }

    /// How many pulls to time together next, after a group of `last`.
    pub(super) fn group_after(&self, last: usize, item_time: Duration) -> usize {
        fits(self.pull_time.get().max(item_time), TIMING_PERIOD)
            .clamp(1, LARGEST_GROUP.min(2 * last))
    }

    /// How many items to keep pulled and not yet yielded.
    pub(super) fn window(&self, now: &Conditions) -> usize {
        let mut window = now.max_size.saturating_mul(2).min(WIDEST_START);
        let pull_time = self.pull_time.get();
        if now.item_time < SLOW && pull_time < SLOW {
            let interval = now.item_time / now.max_size.min(now.cpus) as u32;
            let wide = fits(interval.max(pull_time), HORIZON);
            // No wider than the count yielded, so that a map dropped early has wasted little.
            let earned = now.yielded.min((WIDEST_BYTES / now.slot_bytes) as u64);
            window = window.max(wide.min(earned as usize));
        }
        window.min(self.limit.unwrap_or(usize::MAX))
    }

    /// How long to wait for a result before blocking on a slow input again, if that is worth it.
    pub(super) fn grace(&self, item_time: Duration) -> Option<Duration> {
        Some(LONGEST_GRACE.min(self.next_pull / 8)).filter(|&grace| item_time < grace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_is_slow_through_a_short_burst_but_not_a_long_one() {
        let mut pace = Pace::default();
        pace.record(1, Duration::from_secs(1));
        let mut is_slow_after = |quick_pulls| {
            (0..quick_pulls).for_each(|_| pace.record(1, Duration::from_micros(1)));
            pace.is_input_slow()
        };
        assert!(is_slow_after(10));
        assert!(!is_slow_after(1000));
    }
}
