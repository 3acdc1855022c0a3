//! The work behind the rows, for the contenders that run in this process.

mod caller;
pub mod fan_out;
pub mod flat_scope;
pub mod forks;
pub mod graphs;
pub mod hash_tree;
pub mod join_tree;
pub mod loops;
pub mod maps;
pub mod memory;
pub mod nested_join;
pub mod option_floods;
mod pools;
pub mod priorities;
pub mod short_maps;
mod spin;
pub mod task_set;
pub mod tasks;
pub mod timers;
#[cfg(feature = "rayon")]
pub mod with_rayon;

#[derive(Clone, Copy)]
pub enum Workload {
    Tasks(TaskWork),
    FanOut,
    JoinTree,
    Forks(ForkWork),
    Map {
        item_nanos: u64,
    },
    Loop(LoopWork),
    LoopShape(LoopShape),
    ShortMap {
        items: usize,
        item_nanos: u64,
    },
    FlatScope,
    #[cfg(feature = "rayon")]
    WithRayon,
    TaskSet,
    NestedJoin {
        capacity: usize,
    },
    OptionFlood(TaskOption),
    UrgentWait,
    CancelledTimers,
    TimerLateness,
    Graph(graphs::Shape),
    HashTree,
    Memory,
}

/// Independent tasks, submitted from outside the pool.
#[derive(Clone, Copy)]
pub enum TaskWork {
    Flood,
    LargeClosures,
    OwnedStrings,
    Futures,
    RoundTrip { percentile: usize },
    Burst { cold: bool },
    Trickle,
}

/// What each task of a flood carries.
#[derive(Clone, Copy)]
pub enum TaskOption {
    Name,
    /// The three priorities in turn.
    Priority,
    /// This many keys in turn.
    Key(u64),
    Deadline,
}

/// Coarse recursion through `join`.
#[derive(Clone, Copy)]
pub enum ForkWork {
    Quicksort,
    Skewed,
    LongLeaves,
}

/// One loop over a slice of integers.
#[derive(Clone, Copy)]
pub struct LoopWork {
    pub kind: LoopKind,
    pub items: u64,
    pub cost: ItemCost,
}

#[derive(Clone, Copy)]
pub enum LoopKind {
    Fold,
    InPlace,
    MapVec,
}

/// A loop or a stream that only millpond and rayon are given.
#[derive(Clone, Copy)]
pub enum LoopShape {
    /// A fold of this many items inside a long one.
    Nested(usize),
    /// A fold of 16 items on the only worker.
    Alone,
    Histogram,
    /// With or without an error after 1% of the items.
    TryMap {
        items: usize,
        fails: bool,
    },
    FloatSum(usize),
    Lines,
}

/// What the items of a loop cost, in nanoseconds.
#[derive(Clone, Copy)]
pub enum ItemCost {
    /// About 1 ns: a few instructions, inlined.
    Cheap,
    Each(u64),
    /// From nothing at the first item to this at the last.
    RisingTo(u64),
    /// This in the first 1% of the items. The others are cheap.
    FirstPercent(u64),
    LastPercent(u64),
}
