//! What a round is given and what it yields.

use std::time::{Duration, Instant};

use crate::usage;

/// The size of one round.
#[derive(Clone, Copy)]
pub struct Load {
    /// Tasks, joins, items, leaves or whole loops: whatever the row counts.
    pub operations: u64,
    pub workers: usize,
    pub producers: usize,
    /// Whether the calls are made on one of the pool's own workers.
    pub inside: bool,
    /// Whether millpond also has a task that repeats every millisecond.
    pub tick: bool,
    /// Places in the queue, for the pools that bound it.
    pub capacity: usize,
    /// Whether millpond measures how long its tasks take.
    pub timing: bool,
}

impl Load {
    pub const USUAL_CAPACITY: usize = 8192;

    pub fn usual(operations: u64, workers: usize) -> Self {
        Self {
            operations,
            workers,
            producers: 1,
            inside: false,
            tick: false,
            capacity: Self::USUAL_CAPACITY,
            timing: false,
        }
    }
}

/// One round's result. What this platform cannot measure is NaN.
#[derive(Clone, Copy)]
pub struct Sample {
    /// What the row compares: nanoseconds an operation, or bytes in the memory rows.
    pub value: f64,
    /// Nanoseconds of CPU time an operation, over every thread.
    pub cpu: f64,
}

impl Sample {
    /// Compares a percentile of `durations` in place of the time an operation.
    pub fn with_percentile(self, percentile: usize, mut durations: Vec<Duration>) -> Self {
        durations.sort_unstable();
        let value = durations[durations.len() * percentile / 100].as_nanos() as f64;
        Self { value, ..self }
    }
}

/// A contender with its pool built. Each call runs one round and checks its results.
pub type Runner = Box<dyn FnMut() -> Sample>;

/// Times `work`, which does `operations` of something.
pub fn time<R>(operations: u64, work: impl FnOnce() -> R) -> (Sample, R) {
    let cpu_before = usage::own_cpu_nanos();
    let start = Instant::now();
    let result = work();
    let sample = Sample {
        value: start.elapsed().as_nanos() as f64 / operations as f64,
        cpu: (usage::own_cpu_nanos() - cpu_before) / operations as f64,
    };
    (sample, result)
}
