//! CPU use as a share of what the process is allowed.
//!
//! Under a quota, workers compute in a burst and are then throttled for the rest of the period.
//! Read as it comes, that is a pool that mostly uses no CPU, which is what a stall looks like.

use std::time::Duration;

/// The longest period of a quota on Linux, in seconds. No burst is paid for later than that.
const LONGEST_PERIOD: f64 = 1.0;

#[derive(Debug, Default)]
pub struct Allowance {
    cpus: usize,
    /// In CPUs, if it is what limits the process.
    quota: Option<f64>,
    /// Seconds of CPU used ahead of the quota.
    ahead: f64,
}

impl Allowance {
    /// `cpus` is the usable CPUs, which count a quota rounded up.
    pub fn set(&mut self, cpus: usize, quota: Option<f64>) {
        self.cpus = cpus;
        self.quota = quota.filter(|quota| *quota > 0.0 && *quota <= cpus as f64);
    }

    pub fn cpus(&self) -> usize {
        self.cpus
    }

    /// The CPUs' worth that `used` comes to, where all of a quota counts as all the CPUs. A burst
    /// is spread over the throttled time that pays for it.
    pub fn spend(&mut self, used: Duration, elapsed: Duration) -> f64 {
        let Some(quota) = self.quota else {
            return used.div_duration_f64(elapsed);
        };
        let allowed = quota * elapsed.as_secs_f64();
        let owed = self.ahead + used.as_secs_f64();
        self.ahead = (owed - allowed).clamp(0.0, quota * LONGEST_PERIOD);
        (owed / allowed).min(1.0) * self.cpus as f64
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Allowance;
    use crate::monitor::sizing::{Controller, Sample};

    /// The largest size of a pool that finishes nothing. Each pair is a sample's length and the CPU
    /// time used in it, in milliseconds.
    fn largest_size(quota: f64, samples: impl IntoIterator<Item = (u64, u64)>) -> usize {
        let (mut allowance, mut controller) = (Allowance::default(), Controller::new());
        allowance.set(quota.ceil() as usize, Some(quota));
        let mut size = allowance.cpus();
        let sizes = samples.into_iter().map(|(elapsed, used)| {
            let [elapsed, used] = [elapsed, used].map(Duration::from_millis);
            let sample = Sample {
                elapsed,
                finished: 0,
                workers: size,
                busy: size,
                is_work_waiting: true,
                cpu: Some(allowance.spend(used, elapsed)),
                cpus: allowance.cpus(),
                min: allowance.cpus(),
                max: 32,
            };
            size = controller.step(&sample).target;
            size
        });
        sizes.max().unwrap()
    }

    #[test]
    fn throttling_is_no_stall() {
        // The monitor may be throttled with the workers, or sample all through the period.
        let unthrottled = [vec![(10, 10)], vec![(10, 0); 9]].concat();
        for period in [vec![(100, 10)], vec![(10, 10), (90, 0)], unthrottled] {
            assert_eq!(largest_size(0.1, period.repeat(100)), 1, "{period:?}");
        }
        assert_eq!(largest_size(1.1, [(55, 110), (45, 0)].repeat(100)), 2);
    }

    #[test]
    fn a_stall_under_a_quota_is_still_one() {
        let samples = [[(10, 10), (90, 0)].repeat(100), vec![(10, 0); 50]].concat();
        assert_eq!(largest_size(0.1, samples), 32);
    }
}
