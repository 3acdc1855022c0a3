//! Which sizes a sweep tries.

use crate::trial::measurements::usable_cpus;
use crate::trial::schedule::Schedule;
use crate::trial::work::Work;

/// Well below the number of threads at which Linux aborts a process.
pub const LARGEST_SIZE: u16 = 4096;
const MULTIPLES: [f64; 8] = [0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0];

/// The sizes `given`, or else a range around what the load needs; ascending, and each once.
pub fn sizes(given: &[u16], schedule: &Schedule, work: Work) -> Vec<usize> {
    let mut sizes: Vec<usize> = if given.is_empty() {
        let (Work::Sleep(length) | Work::Cpu(length)) = work;
        let mut centre = (schedule.mean_rate() * length.as_secs_f64()).max(1.0);
        if let Work::Cpu(_) = work {
            centre = centre.min(usable_cpus() as f64);
        }
        let size = |multiple: f64| (centre * multiple).ceil().min(LARGEST_SIZE.into()) as usize;
        MULTIPLES.map(size).into()
    } else {
        given.iter().copied().map(usize::from).collect()
    };
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn sizes_surround_what_the_load_needs() {
        let second = Duration::from_secs(1);
        let at = |rate, work| {
            let schedule = Schedule {
                rate,
                is_even: false,
                varies: false,
                burst: 0,
                burst_every: second,
                duration: second,
            };
            sizes(&[], &schedule, work)
        };
        assert_eq!(at(8.0, Work::Sleep(second)), [4, 6, 8, 10, 12, 16, 24, 32]);
        assert_eq!(at(0.001, Work::Sleep(second)), [1, 2, 3, 4]);
        assert_eq!(at(1e7, Work::Sleep(second)), [4096]);
        assert_eq!(at(1e7, Work::Cpu(second)).pop(), Some(4 * usable_cpus()));
    }
}
