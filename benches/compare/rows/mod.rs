//! The rows: what each one runs, who takes part, and its targets.

mod batch;
mod graphs;
mod shapes;
mod task_options;

use crate::{
    contender::Contender::{self, *},
    target::Target::{self, *},
    workloads::{ForkWork, TaskWork, Workload},
};

pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub workload: Workload,
    pub operations: u64,
    pub variation: Variation,
    pub contenders: &'static [Contender],
    /// The targets that millpond is expected to meet.
    pub reach: &'static [Target],
    /// The targets that it is being tuned toward.
    pub aim: &'static [Target],
}

/// How a row departs from the usual load: one producer, outside the pool, and as many workers as
/// the options say.
#[derive(Clone, Copy)]
pub enum Variation {
    Plain,
    ManyProducers,
    Inside,
    Tick { inside: bool },
    Workers(usize),
    TimesTheTasks(u64),
    Capacity(usize),
    Timing,
    OneWorkerAgainstTwo,
}

impl Variation {
    /// What the `baseline` contender runs under.
    pub fn baseline(self) -> Self {
        match self {
            Self::OneWorkerAgainstTwo => Self::Workers(2),
            _ => Self::Plain,
        }
    }
}

pub fn all() -> impl Iterator<Item = &'static Row> {
    ROWS.iter()
        .chain(batch::all())
        .chain(task_options::ROWS)
        .chain(graphs::ROWS)
        .chain(shapes::ROWS)
}

const TASK_POOLS: &[Contender] = &[
    Millpond, Rayon, Tokio, Threadpool, TpeArray, TpeLinked, ForkJoin,
];

const FLOOD: Row = Row {
    name: "flood",
    about: "empty tasks from one producer",
    workload: Workload::Tasks(TaskWork::Flood),
    operations: 1_000_000,
    variation: Variation::Plain,
    contenders: TASK_POOLS,
    reach: &[
        Times(3.0, "rayon"),
        Times(3.0, "tpe"),
        Times(10.0, "tokio"),
        Times(1.0, "forkjoin"),
    ],
    aim: &[Times(2.0, "peers")],
};

const SCALED_FLOOD: Row = Row {
    contenders: &[Millpond, Baseline, ForkJoin],
    reach: &[Times(0.8, "baseline")],
    aim: &[Times(1.0, "baseline")],
    ..FLOOD
};

const ROUND_TRIP: Row = Row {
    name: "round-trip-p50",
    about: "submit one task and wait for it: the median",
    workload: Workload::Tasks(TaskWork::RoundTrip { percentile: 50 }),
    operations: 5_000,
    variation: Variation::Plain,
    contenders: TASK_POOLS,
    reach: &[Times(3.0, "tpe"), Times(2.0, "rayon")],
    aim: &[Under(1e3, "1 us")],
};

const QUICKSORT: Row = Row {
    name: "coarse-quicksort",
    about: "quicksort of random integers, forking down to 4,096",
    workload: Workload::Forks(ForkWork::Quicksort),
    operations: 2_000_000,
    variation: Variation::Plain,
    contenders: &[Millpond, Rayon, Chili, Serial],
    reach: &[Times(0.95, "rayon")],
    aim: &[Times(1.1, "rayon")],
};

const MAP: Row = Row {
    name: "map-800ns",
    about: "ordered map over items of about 0.8 us",
    workload: Workload::Map { item_nanos: 800 },
    operations: 125_000,
    variation: Variation::Plain,
    contenders: &[Millpond, ParIter, ParBridge, Serial],
    reach: &[Times(0.9, "par_iter")],
    aim: &[Times(1.0, "par_iter")],
};

const BURST: Row = Row {
    name: "burst",
    about: "tasks that sleep 5 ms, on a pool that has grown to 64 threads",
    workload: Workload::Tasks(TaskWork::Burst { cold: false }),
    operations: 640,
    variation: Variation::Workers(64),
    contenders: &[Millpond, Tokio, TpeArray, TpeLinked],
    reach: &[Times(0.95, "tokio"), Times(0.95, "tpe")],
    aim: &[],
};

const MEMORY: Row = Row {
    name: "memory-10m",
    about: "peak memory of a process that floods a queue of 1,024",
    workload: Workload::Memory,
    operations: 10_000_000,
    variation: Variation::Plain,
    contenders: &[Millpond],
    reach: &[Under(10e6, "10 MB")],
    aim: &[],
};

static ROWS: &[Row] = &[
    FLOOD,
    Row {
        name: "flood-producers",
        about: "empty tasks from several producers",
        variation: Variation::ManyProducers,
        reach: &[Times(3.0, "rayon"), Times(1.0, "tpe")],
        aim: &[Times(1.5, "peers")],
        ..FLOOD
    },
    Row {
        name: "futures",
        about: "submit 1,000 tasks, join them all, repeat",
        workload: Workload::Tasks(TaskWork::Futures),
        operations: 100_000,
        variation: Variation::Plain,
        contenders: TASK_POOLS,
        reach: &[Times(2.0, "tpe"), Times(3.0, "tokio")],
        aim: &[Times(2.0, "peers")],
    },
    ROUND_TRIP,
    Row {
        name: "round-trip-p99",
        about: "submit one task and wait for it: the 99th percentile",
        workload: Workload::Tasks(TaskWork::RoundTrip { percentile: 99 }),
        ..ROUND_TRIP
    },
    Row {
        name: "fan-out",
        about: "a binary tree of spawns in one scope",
        workload: Workload::FanOut,
        operations: 1 << 22,
        variation: Variation::Plain,
        contenders: &[Millpond, Rayon, ForkJoin],
        reach: &[Times(3.0, "rayon")],
        aim: &[Times(1.5, "forkjoin")],
    },
    Row {
        name: "join",
        about: "a binary tree of joins with no cut-off",
        workload: Workload::JoinTree,
        operations: 1 << 23,
        variation: Variation::Plain,
        contenders: &[Millpond, Rayon, Chili, ForkJoin, Serial],
        reach: &[Times(2.0, "rayon")],
        aim: &[Times(1.0, "chili")],
    },
    QUICKSORT,
    Row {
        name: "coarse-skewed",
        about: "joins that split one to nine, over leaves of about 20 us",
        workload: Workload::Forks(ForkWork::Skewed),
        operations: 4_000,
        ..QUICKSORT
    },
    Row {
        name: "coarse-leaves",
        about: "joins over a few leaves of about 10 ms",
        workload: Workload::Forks(ForkWork::LongLeaves),
        operations: 8,
        ..QUICKSORT
    },
    Row {
        name: "map-25ns",
        about: "ordered map over items of about 25 ns",
        workload: Workload::Map { item_nanos: 25 },
        operations: 3_000_000,
        reach: &[Times(1.5, "par_bridge"), Times(0.8, "par_iter")],
        ..MAP
    },
    MAP,
    Row {
        name: "map-16us",
        about: "ordered map over items of about 16 us",
        workload: Workload::Map { item_nanos: 16_000 },
        operations: 6_000,
        ..MAP
    },
    BURST,
    Row {
        name: "burst-cold",
        about: "tasks that sleep 5 ms, on a new pool with no threads yet",
        workload: Workload::Tasks(TaskWork::Burst { cold: true }),
        aim: &[Times(1.0, "peers")],
        ..BURST
    },
    Row {
        name: "trickle",
        about: "CPU time at one empty task a millisecond",
        workload: Workload::Tasks(TaskWork::Trickle),
        operations: 150,
        variation: Variation::Plain,
        contenders: &[
            Millpond, Rayon, Tokio, Threadpool, TpeArray, TpeLinked, ForkJoin, Serial,
        ],
        reach: &[Times(1.7, "rayon")],
        aim: &[Times(1.0, "tokio")],
    },
    Row {
        name: "hash-tree",
        about: "walk a tree of files and take the SHA-256 of each",
        workload: Workload::HashTree,
        operations: 4_000,
        variation: Variation::Plain,
        contenders: &[Millpond, ParIter, ParBridge, Xargs, Serial],
        reach: &[Times(0.95, "rayon"), Times(1.0, "xargs")],
        aim: &[Times(1.0, "peers")],
    },
    Row {
        name: "scale-64-workers",
        about: "flood on 64 workers",
        variation: Variation::Workers(64),
        contenders: &[Millpond, Baseline, Rayon, ForkJoin],
        ..SCALED_FLOOD
    },
    Row {
        name: "scale-512-workers",
        about: "flood on 512 workers",
        variation: Variation::Workers(512),
        ..SCALED_FLOOD
    },
    Row {
        name: "scale-10x-tasks",
        about: "flood with ten times the tasks",
        variation: Variation::TimesTheTasks(10),
        ..SCALED_FLOOD
    },
    MEMORY,
    Row {
        name: "memory-100m",
        operations: 100_000_000,
        ..MEMORY
    },
];
