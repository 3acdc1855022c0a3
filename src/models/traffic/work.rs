//! The kinds of work that are counted.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use millpond::{Pool, Priority, Scope};
use millpond_core::sync::{machine, thread};

pub struct Kind {
    /// For the command line.
    pub name: &'static str,
    /// For the table.
    pub title: &'static str,
    /// How many operations are counted, given the number of workers.
    pub operations: fn(u64) -> u64,
    /// Does `operations` of them, each of which calls `work` once.
    pub run: fn(pool: &Pool, workers: u64, operations: u64),
}

// How long each works, in nanoseconds. A slow one can keep 64 workers busy through one queue.
const SLOW: u64 = 20_000;
const SHORT: u64 = 1_000;
const FAST: u64 = 200;

/// Enough that filling and draining the queue hardly counts.
const STREAM: fn(u64) -> u64 = |_| 16_384;
/// It grows with the pool, so a count stays level unless something scales badly.
const DIVIDED: fn(u64) -> u64 = |workers| workers * 4096;

pub const KINDS: &[Kind] = &[
    Kind {
        name: "plain",
        title: "A task",
        operations: STREAM,
        run: |pool, workers, operations| {
            from_threads(pool, workers.div_ceil(4), operations, plain::<SLOW>);
        },
    },
    Kind {
        name: "one-submitter",
        title: "A short task, all from one thread",
        operations: STREAM,
        run: |pool, _, operations| from_threads(pool, 1, operations, plain::<SHORT>),
    },
    Kind {
        name: "priority",
        title: "A task with a priority",
        operations: STREAM,
        run: |pool, workers, operations| {
            from_threads(pool, workers.div_ceil(4), operations, |pool, tasks| {
                for _ in 0..tasks {
                    let levels = [Priority::High, Priority::Normal, Priority::Low];
                    let task = pool.task().priority(levels[random(3) as usize]);
                    task.execute(|| work(SLOW)).unwrap();
                }
            });
        },
    },
    Kind {
        name: "key",
        title: "A task with one of 1,000 keys",
        operations: STREAM,
        run: |pool, workers, operations| {
            from_threads(pool, workers.div_ceil(4), operations, |pool, tasks| {
                for _ in 0..tasks {
                    let task = pool.task().key(random(1000));
                    task.execute(|| work(SLOW)).unwrap();
                }
            });
        },
    },
    Kind {
        name: "join",
        title: "A `join` in one tree",
        operations: DIVIDED,
        run: |pool, _, operations| pool.install(|| joins(operations)),
    },
    Kind {
        name: "many-joins",
        title: "A `join`, with a tree for every two workers",
        operations: DIVIDED,
        run: |pool, workers, operations| {
            from_threads(pool, workers.div_ceil(2), operations, |pool, leaves| {
                pool.install(|| joins(leaves));
            });
        },
    },
    Kind {
        name: "scope",
        title: "A spawn in a tree of spawns",
        operations: DIVIDED,
        run: |pool, _, operations| pool.scope(|scope| spawns(scope, operations)),
    },
    Kind {
        name: "flat-scope",
        title: "A spawn, all from one thread",
        operations: STREAM,
        run: |pool, _, operations| {
            pool.scope(|scope| (0..operations).for_each(|_| scope.spawn(|_| work(SHORT))));
        },
    },
    Kind {
        name: "loop",
        title: "An item of a loop",
        operations: DIVIDED,
        run: |pool, _, operations| pool.for_each(0..operations, |_| work(SHORT)),
    },
    Kind {
        name: "map",
        title: "A fast item of a map",
        operations: STREAM,
        run: |pool, _, operations| pool.map(0..operations, |_| work(FAST)).for_each(drop),
    },
    Kind {
        name: "slow-map",
        title: "A slow item of a map",
        operations: STREAM,
        run: |pool, _, operations| pool.map(0..operations, |_| work(SLOW)).for_each(drop),
    },
];

// The standard library's atomics, which are not counted.
pub static DONE: AtomicU64 = AtomicU64::new(0);
pub static NANOS_WORKED: AtomicU64 = AtomicU64::new(0);

/// The same sequence in every run.
fn random(below: u64) -> u64 {
    static STATE: AtomicU64 = AtomicU64::new(1);
    let state = STATE.load(Relaxed).wrapping_mul(6_364_136_223_846_793_005);
    STATE.store(state.wrapping_add(1), Relaxed);
    (state >> 33) % below
}

/// Lengths vary, or the workers would move in step.
fn work(mean_nanos: u64) {
    let nanos = mean_nanos / 2 + random(mean_nanos);
    machine::spend(nanos);
    DONE.fetch_add(1, Relaxed);
    NANOS_WORKED.fetch_add(nanos, Relaxed);
}

/// Shares the operations among threads outside the pool, and waits until all are done.
fn from_threads(pool: &Pool, threads: u64, operations: u64, submit: fn(&Pool, u64)) {
    let start = |index| {
        let pool = pool.clone();
        thread::spawn(move || submit(&pool, (operations + index) / threads))
    };
    let threads: Vec<_> = (0..threads).map(start).collect();
    threads.into_iter().for_each(|it| it.join().unwrap());
    pool.wait_idle();
}

fn plain<const NANOS: u64>(pool: &Pool, tasks: u64) {
    (0..tasks).for_each(|_| pool.execute(|| work(NANOS)).unwrap());
}

fn joins(leaves: u64) {
    if leaves == 1 {
        return work(SHORT);
    }
    millpond::join(|| joins(leaves / 2), || joins(leaves - leaves / 2));
}

fn spawns(scope: &Scope<'_>, nodes: u64) {
    for below in [nodes / 2, (nodes - 1) / 2] {
        if below > 0 {
            scope.spawn(move |scope| spawns(scope, below));
        }
    }
    work(SHORT);
}
