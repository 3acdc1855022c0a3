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
    /// What the last group of pulls took. If that was long, one of them is to blame.
    last_group: Duration,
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
        self.last_group >= SLOW
    }

    pub(super) fn record(&mut self, pulls: usize, spent: Duration) {
        self.pull_time.record(pulls, spent);
        self.last_group = spent;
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
        Some(LONGEST_GRACE.min(self.last_group / 8)).filter(|&grace| item_time < grace)
    }
}
