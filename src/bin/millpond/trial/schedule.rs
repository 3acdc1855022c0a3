//! When each task is due, and how long it is. That never depends on how the pool is doing.

use std::iter;
use std::time::Duration;

use fastrand::Rng;

/// Fixed, so that two trials differ only in the pool.
const SEED: u64 = 1;

pub struct Schedule {
    /// Tasks a second, besides the bursts.
    pub rate: f64,
    /// Whether those are evenly spaced, rather than at random times.
    pub is_even: bool,
    /// Whether task lengths are exponentially distributed, rather than all the same.
    pub varies: bool,
    /// Tasks in each burst.
    pub burst: u64,
    pub burst_every: Duration,
    pub duration: Duration,
}

impl Schedule {
    pub fn total(&self) -> u64 {
        self.steady_tasks() + self.burst_tasks()
    }

    /// Tasks a second, were the load to go on.
    pub fn mean_rate(&self) -> f64 {
        self.rate + self.burst as f64 / self.burst_every.as_secs_f64()
    }

    /// Every task's due time, from the start of the trial, and its length. They are in order of
    /// time.
    pub fn tasks(&self, mean_length: Duration) -> impl Iterator<Item = (Duration, Duration)> {
        // Forked, because neighbouring seeds would tie lengths to the gaps between arrivals.
        let mut random = Rng::with_seed(SEED).fork();
        self.due_times().map(move |due| match self.varies {
            true => (due, mean_length.mul_f64(exponential(&mut random))),
            false => (due, mean_length),
        })
    }

    /// About how long the longest task is.
    pub fn longest(&self, mean_length: Duration) -> Duration {
        match self.varies {
            true => mean_length.mul_f64(1.0 + (self.total() as f64).ln()),
            false => mean_length,
        }
    }

    fn due_times(&self) -> impl Iterator<Item = Duration> {
        let mut steady = self.steady_times().peekable();
        let mut bursts = (0..self.burst_tasks())
            .map(|task| self.burst_every * (task / self.burst) as u32)
            .peekable();
        iter::from_fn(move || match (steady.peek(), bursts.peek()) {
            (Some(next), Some(burst)) if burst < next => bursts.next(),
            (Some(_), _) => steady.next(),
            (None, _) => bursts.next(),
        })
    }

    /// Random times are a Poisson process with a given count, so that even a short trial has the
    /// rate that was asked for. Each is the earliest of the uniform times that remain.
    fn steady_times(&self) -> impl Iterator<Item = Duration> {
        let (tasks, end) = (self.steady_tasks(), self.duration.as_secs_f64());
        let (mut random, mut due) = (Rng::with_seed(SEED), 0.0);
        (0..tasks).map(move |task| {
            if self.is_even {
                due = task as f64 / self.rate;
            } else {
                let gap = exponential(&mut random) / (tasks - task) as f64;
                due -= (end - due) * (-gap).exp_m1();
            }
            Duration::from_secs_f64(due)
        })
    }

    fn steady_tasks(&self) -> u64 {
        (self.rate * self.duration.as_nanos() as f64 / 1e9).ceil() as u64
    }

    fn burst_tasks(&self) -> u64 {
        self.burst
            * self
                .duration
                .as_nanos()
                .div_ceil(self.burst_every.as_nanos()) as u64
    }
}

/// With a mean of 1.
fn exponential(random: &mut Rng) -> f64 {
    (1.0 - random.f64()).ln().abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: Duration = Duration::from_millis(2);

    fn random(rate: f64, seconds: u64) -> Schedule {
        Schedule {
            rate,
            is_even: false,
            varies: false,
            burst: 0,
            burst_every: Duration::from_secs(1),
            duration: Duration::from_secs(seconds),
        }
    }

    /// In seconds, for ideal workers that take the tasks in order.
    fn mean_wait(schedule: &Schedule, workers: usize) -> f64 {
        let (mut free_at, mut waited) = (vec![Duration::ZERO; workers], Duration::ZERO);
        for (due, length) in schedule.tasks(LENGTH) {
            let first_free = free_at.iter_mut().min().unwrap();
            let start = due.max(*first_free);
            waited += start - due;
            *first_free = start + length;
        }
        waited.as_secs_f64() / schedule.total() as f64
    }

    #[track_caller]
    fn assert_near(seen: f64, theory: f64) {
        assert!((seen / theory - 1.0).abs() < 0.08, "{seen} for {theory}");
    }

    #[test]
    fn bursts_are_merged_into_the_steady_load() {
        let schedule = Schedule {
            is_even: true,
            burst: 2,
            burst_every: Duration::from_millis(600),
            ..random(4.0, 1)
        };
        let due: Vec<u128> = schedule.due_times().map(|due| due.as_millis()).collect();
        assert_eq!(due, [0, 0, 0, 250, 500, 600, 600, 750]);
        assert_eq!(schedule.total(), 8);
    }

    #[test]
    fn a_random_load_is_whole_in_order_and_the_same_each_time() {
        for (rate, total) in [(0.001, 3), (1.0, 5), (400.0, 1202)] {
            let schedule = Schedule {
                varies: true,
                burst: 1,
                burst_every: Duration::from_secs(2),
                ..random(rate, 3)
            };
            let tasks = Vec::from_iter(schedule.tasks(LENGTH));
            assert_eq!((tasks.len() as u64, schedule.total()), (total, total));
            assert!(tasks.is_sorted_by_key(|(due, _)| *due));
            assert!(tasks.iter().all(|(due, _)| *due <= schedule.duration));
            assert!(schedule.tasks(LENGTH).eq(tasks));
        }
    }

    #[test]
    fn tasks_of_one_length_wait_as_in_an_m_d_1_queue() {
        let length = LENGTH.as_secs_f64();
        for busy in [0.3, 0.5, 0.8] {
            // The Pollaczek-Khinchine formula.
            let theory = busy * length / (2.0 * (1.0 - busy));
            let mut schedule = random(busy / length, 300);
            assert_near(mean_wait(&schedule, 1), theory);
            schedule.is_even = true;
            assert_eq!(mean_wait(&schedule, 1), 0.0);
        }
    }

    #[test]
    fn tasks_that_vary_wait_as_in_an_m_m_c_queue() {
        let length = LENGTH.as_secs_f64();
        for (workers, demand) in [(1, 0.7), (2, 1.5), (4, 3.0), (8, 6.0)] {
            // Erlang's B formula, and from it his C formula: the share of tasks that wait.
            let lost = (1..=workers).fold(1.0, |b, n| demand * b / (n as f64 + demand * b));
            let waiting = lost / (1.0 - demand / workers as f64 * (1.0 - lost));
            let theory = waiting * length / (workers as f64 - demand);
            let schedule = Schedule {
                varies: true,
                ..random(demand / length, 200)
            };
            assert_near(mean_wait(&schedule, workers), theory);
        }
    }
}
