//! The work behind the rows, for the contenders that run in this process.

pub mod fan_out;
pub mod forks;
pub mod hash_tree;
pub mod join_tree;
pub mod maps;
pub mod memory;
mod pools;
mod spin;
pub mod tasks;

#[derive(Clone, Copy)]
pub enum Workload {
    Tasks(TaskWork),
    FanOut,
    JoinTree,
    Forks(ForkWork),
    Map { item_nanos: u64 },
    HashTree,
    Memory,
}

/// Independent tasks, submitted from outside the pool.
#[derive(Clone, Copy)]
pub enum TaskWork {
    Flood,
    Futures,
    RoundTrip { percentile: usize },
    Burst { cold: bool },
    Trickle,
}

/// Coarse recursion through `join`.
#[derive(Clone, Copy)]
pub enum ForkWork {
    Quicksort,
    Skewed,
    LongLeaves,
}
