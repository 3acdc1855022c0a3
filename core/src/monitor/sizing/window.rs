//! Measuring a pool's rate at one size.

use std::mem;
use std::time::Duration;

use super::Sample;

/// The fewest rounds among which one can be told to be unusual.
const LEAST_ROUNDS: usize = 3;

/// Samples in which as many tasks finished as there are workers. Tasks that start together finish
/// together, so a shorter stretch says little about the rate.
#[derive(Clone, Copy, Debug, Default)]
struct Round {
    seconds: f64,
    finished: f64,
    cpu_seconds: f64,
}

impl Round {
    fn plus(self, other: Round) -> Round {
        Round {
            seconds: self.seconds + other.seconds,
            finished: self.finished + other.finished,
            cpu_seconds: self.cpu_seconds + other.cpu_seconds,
        }
    }

    fn rate(self) -> f64 {
        self.finished / self.seconds
    }
}

/// The samples since the last measurement.
#[derive(Debug, Default)]
pub(super) struct Window {
    rounds: Vec<Round>,
    current: Round,
    total: Round,
    is_cpu_unknown: bool,
    lacked_workers: bool,
}

impl Window {
    pub(super) fn add(&mut self, sample: &Sample, size: usize) {
        let seconds = sample.elapsed.as_secs_f64();
        let part = Round {
            seconds,
            finished: sample.finished as f64,
            cpu_seconds: sample.cpu.unwrap_or(0.0) * seconds,
        };
        self.is_cpu_unknown |= sample.cpu.is_none();
        self.lacked_workers |= sample.lacks_workers();
        self.total = self.total.plus(part);
        self.current = self.current.plus(part);
        if self.current.finished >= size as f64 && self.current.seconds > 0.0 {
            self.rounds.push(mem::take(&mut self.current));
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.total.seconds)
    }

    /// The CPUs' worth used so far.
    pub(super) fn cpu(&self) -> Option<f64> {
        (!self.is_cpu_unknown).then(|| self.total.cpu_seconds / self.total.seconds)
    }

    /// Seconds of CPU a task, if each of `size` workers were to finish its task now.
    pub(super) fn least_cost(&self, size: usize) -> f64 {
        self.total.cpu_seconds / (self.total.finished + size as f64)
    }

    /// Empties the window into a measurement, once it has enough rounds and lasts `length`.
    pub(super) fn take(&mut self, length: Duration, size: usize) -> Option<Measurement> {
        if self.rounds.len() <= LEAST_ROUNDS || self.elapsed() < length {
            return None;
        }
        let mut window = mem::take(self);
        // The first round holds tasks that began at the previous size.
        let rounds = &mut window.rounds[1..];
        rounds.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
        // A pause of the whole machine says nothing about the size.
        let least_rate = rounds[rounds.len() / 2].rate() / 2.0;
        let sum = rounds
            .iter()
            .filter(|round| round.rate() >= least_rate)
            .fold(Round::default(), |sum, round| sum.plus(*round));
        Some(Measurement {
            size,
            rate: sum.rate(),
            cpu: (!window.is_cpu_unknown).then(|| sum.cpu_seconds / sum.seconds),
            lacked_workers: window.lacked_workers,
        })
    }
}

/// How a pool did at one size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    size: usize,
    rate: f64,
    cpu: Option<f64>,
    lacked_workers: bool,
}

impl Measurement {
    pub(super) fn size(self) -> usize {
        self.size
    }

    /// Tasks a second.
    pub(super) fn rate(self) -> f64 {
        self.rate
    }

    /// The CPUs' worth used.
    pub(super) fn cpu(self) -> Option<f64> {
        self.cpu
    }

    /// Seconds of CPU a task.
    pub(super) fn cost(self) -> Option<f64> {
        self.cpu.map(|cpu| cpu / self.rate)
    }

    pub(super) fn lacked_workers(self) -> bool {
        self.lacked_workers
    }

    /// Whether the rate has doubled or halved at the same size.
    pub(super) fn is_another_load(self, earlier: Measurement) -> bool {
        self.size == earlier.size && !(0.5..2.0).contains(&(self.rate / earlier.rate))
    }

    /// What each extra worker added, as a share of what each worker of `smaller` did.
    pub(super) fn gain_over(self, smaller: Measurement) -> f64 {
        (self.rate / smaller.rate - 1.0) / (self.size as f64 / smaller.size as f64 - 1.0)
    }
}
