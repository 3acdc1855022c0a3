//! What one item, or one pull, has taken lately.

use std::time::Duration;

/// Items or pulls that take this long are slow.
pub(super) const SLOW: Duration = Duration::from_micros(100);

/// Long enough that one large item, or one time slice lost, moves the average little.
const MEMORY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Average {
    spent: Duration,
    count: f64,
}

impl Average {
    pub(super) fn record(&mut self, count: usize, spent: Duration) {
        self.count += count as f64;
        self.spent += spent;
        if self.spent > MEMORY {
            self.count *= MEMORY.div_duration_f64(self.spent);
            self.spent = MEMORY;
        }
    }

    /// Slow until there is a record.
    pub(super) fn get(&self) -> Duration {
        match self.count > 0.0 {
            true => Duration::from_nanos((self.spent.as_nanos() as f64 / self.count) as u64),
            false => SLOW,
        }
    }
}

/// How many times `part` goes into `whole`.
pub(super) fn fits(part: Duration, whole: Duration) -> usize {
    (whole.as_nanos() / part.as_nanos().max(1)) as usize
}
