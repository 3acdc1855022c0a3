//! How far a map works ahead of its consumer, from how fast its items, its input and the
//! consumer itself are.

use std::time::Duration;

use millpond_core::scheduler::Scheduler;
use millpond_core::sync::MODELLED;

/// Items or pulls that take this long are slow.
pub(super) const SLOW: Duration = Duration::from_micros(100);
/// The default window's start is at most this.
const WIDEST_START: usize = 4096;
/// A widened window holds about this much work for each worker that has a CPU.
const HORIZON: Duration = Duration::from_millis(6);
/// Nor more results than the consumer uses in this time, which is enough to outlast a wake-up. Any
/// more would only wait, and results may be large.
const CONSUMER_HORIZON: Duration = Duration::from_micros(250);
/// A window holds no more items than were yielded before, or than take this long.
const EARLY_WORK: Duration = Duration::from_nanos(if MODELLED { 8 } else { 500_000 });
const WIDEST_BYTES: usize = 1 << 20;
/// Pulls are timed in groups that take about this long, since the clock costs more than some.
const TIMING_PERIOD: Duration = Duration::from_micros(25);
const LARGEST_GROUP: usize = 256;
const LONGEST_GRACE: Duration = Duration::from_millis(50);

/// How many times `part` goes into `whole`.
pub(super) fn fits(part: Duration, whole: Duration) -> usize {
    (whole.as_nanos() as u64 / (part.as_nanos() as u64).max(1)) as usize
}

/// What one item, pull or use of a result has taken lately.
#[derive(Default)]
pub(super) struct Average {
    nanos: f64,
    count: f64,
}

impl Average {
    /// Long enough that one large item, or one time slice lost, moves the average little.
    const MEMORY_NANOS: f64 = 10e6;

    pub(super) fn record(&mut self, count: usize, spent: Duration) {
        self.nanos += spent.as_nanos() as f64;
        self.count = (self.count + count as f64) * (Self::MEMORY_NANOS / self.nanos).min(1.0);
        self.nanos = self.nanos.min(Self::MEMORY_NANOS);
    }

    /// Slow until there is a record.
    pub(super) fn get(&self) -> Duration {
        match self.count > 0.0 {
            true => Duration::from_nanos((self.nanos / self.count) as u64),
            false => SLOW,
        }
    }
}

/// The default window for items that take `item_time`, from an input that costs nothing.
pub(super) fn for_items(pool: &Scheduler, item_time: Duration) -> usize {
    let workers = pool.limits().max().min(pool.cpus());
    let wide = if item_time < SLOW {
        fits(item_time, HORIZON)
    } else {
        0
    };
    wide.saturating_mul(workers).max(narrowest(pool))
}

fn narrowest(pool: &Scheduler) -> usize {
    pool.limits().max().saturating_mul(2).min(WIDEST_START)
}

#[derive(Default)]
pub(super) struct Window {
    /// The size that the user set.
    limit: Option<usize>,
    pull_time: Average,
    /// What the consumer spends on one result.
    use_time: Average,
    /// What the next pull may take: as long as the whole last group, since one pull may be to
    /// blame for that, or the average, since a quick pull may be part of a short burst.
    next_pull: Duration,
}

impl Window {
    pub(super) fn set_limit(&mut self, items: usize) {
        self.limit = Some(items.max(1));
    }

    pub(super) fn limit(&self) -> Option<usize> {
        self.limit
    }

    pub(super) fn is_input_slow(&self) -> bool {
        self.next_pull >= SLOW
    }

    pub(super) fn record(&mut self, pulls: usize, spent: Duration) {
        self.pull_time.record(pulls, spent);
        self.next_pull = spent.max(self.pull_time.get());
    }

    pub(super) fn record_consumer(&mut self, results: usize, spent: Duration) {
        self.use_time.record(results, spent);
    }

    /// How many pulls to time together next, after a group of `last`.
    pub(super) fn group_after(&self, last: usize, item_time: Duration) -> usize {
        fits(self.pull_time.get().max(item_time), TIMING_PERIOD)
            .clamp(1, LARGEST_GROUP.min(2 * last))
    }

    /// How many items to keep pulled and not yet yielded.
    pub(super) fn size(
        &self,
        pool: &Scheduler,
        item_time: Duration,
        slot_bytes: usize,
        yielded: u64,
    ) -> usize {
        let pull_time = self.pull_time.get();
        let for_input = if pull_time < SLOW {
            fits(pull_time, HORIZON)
        } else {
            0
        };
        // A map that is dropped early has then wasted little.
        let early = if item_time < SLOW {
            fits(item_time, EARLY_WORK)
        } else {
            0
        };
        let earned = yielded
            .max(early as u64)
            .min((WIDEST_BYTES / slot_bytes) as u64) as usize;
        let for_consumer = fits(self.use_time.get(), CONSUMER_HORIZON);
        let size = for_items(pool, item_time).min(for_input).min(earned);
        let size = size.min(for_consumer);
        size.max(narrowest(pool))
            .min(self.limit.unwrap_or(usize::MAX))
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
        let mut window = Window::default();
        window.record(1, Duration::from_secs(1));
        let mut is_slow_after = |quick_pulls| {
            (0..quick_pulls).for_each(|_| window.record(1, Duration::from_micros(1)));
            window.is_input_slow()
        };
        assert!(is_slow_after(10));
        assert!(!is_slow_after(1000));
    }
}
