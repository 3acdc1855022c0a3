//! How each contender's pool is built.

use std::{num::NonZero, time::Duration};

use millpond::{Builder, Growth, Pool, Rejection};
use paralight::threads::{CpuPinningPolicy, RangeStrategy, ThreadCount};

use crate::sample::Load;

pub fn millpond(workers: usize) -> Pool {
    millpond_with_capacity(workers, Load::USUAL_CAPACITY)
}

pub fn millpond_with_capacity(workers: usize, capacity: usize) -> Pool {
    fixed_size(workers, capacity).build().unwrap()
}

pub fn millpond_for(load: Load) -> Pool {
    let builder = fixed_size(load.workers, load.capacity);
    let pool = builder.timing(load.timing).build().unwrap();
    if load.tick {
        pool.task().every(Duration::from_millis(1), || ()).unwrap();
    }
    pool
}

pub fn millpond_with_timers(workers: usize, timers: usize) -> Pool {
    let builder = fixed_size(workers, Load::USUAL_CAPACITY);
    builder.timer_capacity(timers).build().unwrap()
}

fn fixed_size(workers: usize, capacity: usize) -> Builder {
    Pool::builder()
        .core_size(workers)
        .max_size(workers)
        .queue_capacity(capacity)
        .rejection(Rejection::Block)
}

pub fn elastic_millpond(max_workers: usize) -> Pool {
    Pool::builder()
        .core_size(2)
        .max_size(max_workers)
        .growth(Growth::Eager)
        .queue_capacity(Load::USUAL_CAPACITY)
        .rejection(Rejection::Block)
        .build()
        .unwrap()
}

pub fn rayon(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()
        .unwrap()
}

pub fn paralight(workers: usize, range_strategy: RangeStrategy) -> paralight::threads::ThreadPool {
    paralight::threads::ThreadPoolBuilder {
        num_threads: ThreadCount::try_from(workers).unwrap(),
        range_strategy,
        cpu_pinning: CpuPinningPolicy::No,
    }
    .build()
}

/// chili counts the calling thread, which works too, as one of `workers`.
pub fn chili(workers: usize) -> chili::ThreadPool {
    chili::ThreadPool::with_config(chili::Config {
        thread_count: NonZero::new(workers),
        ..Default::default()
    })
}

/// A runtime with no threads but those of its blocking pool, kept as long as millpond's are.
pub fn tokio(workers: usize) -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(workers)
        .thread_keep_alive(Duration::from_secs(60))
        .build()
        .unwrap()
}
