//! How long an urgent task waits behind others.

use std::{
    hint, thread,
    time::{Duration, Instant},
};

use millpond::{Pool, Priority};

use super::pools;
use crate::{
    sample::{Load, Runner, time},
    tally::{Tally, tick},
};

const LOW_TASK_TIME: Duration = Duration::from_micros(100);

/// One thread both refills the queue and probes it: a second would compete with the workers.
pub fn urgent_wait(load: Load) -> Runner {
    let pool = pools::millpond_for(load);
    Box::new(move || {
        let (tally, mut low_tasks) = (Tally::start(), 0);
        let probe = |number| {
            low_tasks += fill_with_low_tasks(&pool, load.capacity);
            // Uneven pauses make the probes arrive at every stage of a low task.
            thread::sleep(Duration::from_micros(100 + number % 100));
            wait_of_a_high_task(&pool)
        };
        let probes = load.operations;
        let (sample, waits) = time(probes, || (0..probes).map(probe).collect());
        tally.wait_for(low_tasks);
        sample.with_percentile(99, waits)
    })
}

/// Returns how many it added. It stops at `capacity`, since many workers could keep up for ever.
fn fill_with_low_tasks(pool: &Pool, capacity: usize) -> u64 {
    let add = |_: &usize| {
        let task = pool.task().priority(Priority::Low);
        task.try_submit(low_task).is_ok()
    };
    (0..capacity).take_while(add).count() as u64
}

/// Watches the clock, because the row's target is a multiple of this task's time.
fn low_task() {
    let start = Instant::now();
    while start.elapsed() < LOW_TASK_TIME {
        hint::spin_loop();
    }
    tick();
}

fn wait_of_a_high_task(pool: &Pool) -> Duration {
    let start = Instant::now();
    let task = pool.task().priority(Priority::High);
    let handle = task.submit(move || start.elapsed()).unwrap();
    handle.join().unwrap()
}
