//! What each rejection policy does with a task that finds the pool full.
//!
//! ```text
//! cargo run --example rejection
//! ```

use std::{sync::mpsc, thread, time::Duration};

use anyhow::Result;
use millpond::{Builder, Pool, Rejection, TaskHandle};

fn main() -> Result<()> {
    for policy in [
        Rejection::Abort,
        Rejection::CallerRuns,
        Rejection::Discard,
        Rejection::DiscardOldest,
        Rejection::Block,
    ] {
        println!("{policy:?}");
        overfill(Pool::builder().rejection(policy))?;
    }

    println!("A handler of your own, which passes the task to another pool");
    let spare = Pool::builder().name("spare").build()?;
    overfill(Pool::builder().rejection_handler(move |overflow, _pool| {
        let task = overflow.take();
        // If the spare pool refuses too, the task is dropped and its handle says `Cancelled`.
        _ = spare.execute(move || task.run());
    }))
}

/// Offers three tasks to a pool with one thread and one place in its queue.
fn overfill(builder: Builder) -> Result<()> {
    let pool = builder.core_size(1).max_size(1).queue_capacity(1).build()?;
    let (announce, started) = mpsc::channel();
    let running = pool.submit(move || {
        _ = announce.send(());
        thread::sleep(Duration::from_millis(200));
        thread_name()
    })?;
    started.recv()?;
    let queued = pool.submit(thread_name)?;
    let overflowing = pool.submit(thread_name);

    println!("  first:  {}", fate(running));
    println!("  second: {}", fate(queued));
    match overflowing {
        Ok(handle) => println!("  third:  {}", fate(handle)),
        // `rejected.into_inner()` would give the closure back, unrun.
        Err(rejected) => println!("  third:  refused: {rejected}"),
    }
    Ok(())
}

fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

fn fate(handle: TaskHandle<String>) -> String {
    match handle.join() {
        Ok(thread) => format!("ran on {thread}"),
        Err(error) => format!("never ran: {error}"),
    }
}
