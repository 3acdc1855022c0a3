//! Telling when a pool is stalled: work waits, nothing finishes and no CPU is used.

use std::time::Duration;

use super::{INTERVAL, Sample};

/// The share of the CPUs open to the workers that counts as none.
const NO_CPU: f64 = 0.15;

/// How long a gap must last to be a stall, and the time between reports while it goes on.
const PATIENCE: Duration = Duration::from_millis(60);
const REPEAT: Duration = Duration::from_millis(20);
/// Both of those without CPU readings, when the workers may as well be computing.
const PATIENCE_WITHOUT_CPU: Duration = Duration::from_millis(250);
const LONGEST_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stall {
    /// Time without CPU use since a task last finished.
    gap: Duration,
    /// The length of `gap` when it was last reported.
    reported: Duration,
    /// The longest gap of the last window, and of this one. Slow tasks leave such gaps at any size.
    longest: [Duration; 2],
}

impl Stall {
    /// Whether the pool should grow now.
    pub(super) fn observe(&mut self, sample: &Sample) -> bool {
        if sample.finished > 0 || !sample.lacks_workers() {
            if sample.finished > 0 {
                self.longest[1] = self.longest[1].max(self.gap);
            }
            (self.gap, self.reported) = (Duration::ZERO, Duration::ZERO);
            return false;
        }
        // A late sample may mean that the whole process was paused.
        let elapsed = sample.elapsed.min(2 * INTERVAL);
        let open_cpus = sample.workers.min(sample.cpus) as f64;
        let (patience, repeat) = match sample.cpu {
            Some(cpu) if cpu > NO_CPU * open_cpus => {
                self.gap = self.gap.saturating_sub(elapsed);
                return false;
            }
            Some(_) => (PATIENCE, REPEAT),
            None => (PATIENCE_WITHOUT_CPU, PATIENCE_WITHOUT_CPU),
        };
        self.gap += elapsed;
        let usual = self.longest[0].max(self.longest[1]);
        let is_due = self.gap >= (2 * usual).clamp(patience, LONGEST_PATIENCE)
            && self.gap >= self.reported + repeat;
        if is_due {
            self.reported = self.gap;
        }
        is_due
    }

    /// Call at the end of each window.
    pub(super) fn forget_old_gaps(&mut self) {
        self.longest = [self.longest[1], Duration::ZERO];
    }
}
