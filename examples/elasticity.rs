//! A pool grows for a burst of blocking tasks, then shrinks back to its core size.
//!
//! ```text
//! cargo run --example elasticity
//! ```

use std::{
    thread,
    time::{Duration, Instant},
};

use millpond::{Growth, Pool};

const CORE_SIZE: usize = 2;
const TASK_TIME: Duration = Duration::from_millis(200);

fn main() -> anyhow::Result<()> {
    println!("Queue-first growth, as in Java, adds threads only once the queue is full:");
    show_a_burst(Growth::QueueFirst)?;
    println!("\nEager growth adds threads first, and queues only at the maximum:");
    show_a_burst(Growth::Eager)
}

fn show_a_burst(growth: Growth) -> anyhow::Result<()> {
    let pool = Pool::builder()
        .core_size(CORE_SIZE)
        .max_size(8)
        .queue_capacity(4)
        .keep_alive(Duration::from_millis(500))
        .growth(growth)
        .build()?;
    let start = Instant::now();
    let show = |moment: &str| {
        let stats = pool.stats();
        println!(
            "{:>6} ms  {moment:<16} threads {:<8} queued {}",
            start.elapsed().as_millis(),
            "#".repeat(stats.pool_size),
            stats.queued
        );
    };

    show("new pool");
    for submitted in (2..=12).step_by(2) {
        pool.execute(|| thread::sleep(TASK_TIME))?;
        pool.execute(|| thread::sleep(TASK_TIME))?;
        show(&format!("{submitted} submitted"));
    }
    pool.wait_idle();
    show("all done");
    while pool.stats().pool_size > CORE_SIZE {
        thread::sleep(Duration::from_millis(10));
    }
    show("after keep-alive");
    Ok(())
}
