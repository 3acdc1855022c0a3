//! A panicking task costs no worker and no other task, and the `on_panic` hook hears of it even
//! when nobody holds its handle.
//!
//! ```text
//! cargo run --example panics
//! ```

use std::{any::Any, panic};

use millpond::{Pool, TaskError};

fn main() -> anyhow::Result<()> {
    // Rust prints every panic itself. Silence that, so that all that shows is the pool's doing.
    panic::set_hook(Box::new(|_| {}));

    let pool = Pool::builder()
        .core_size(1)
        .on_panic(|payload| println!("on_panic:   {}", message(payload)))
        .build()?;

    for record in ["7", "seven", "8"] {
        pool.execute(move || println!("parsed:     {}", parse(record)))?;
    }

    let handle = pool.submit(|| parse("nine"))?;
    pool.wait_idle();
    if let Err(TaskError::Panicked(panic)) = handle.join() {
        println!("its handle: {}", panic.message().unwrap_or_default());
    }

    let stats = pool.stats();
    println!(
        "{} tasks ran and {} of them panicked; threads: {}",
        stats.completed, stats.panicked, stats.pool_size
    );
    Ok(())
}

fn parse(record: &str) -> u32 {
    record
        .parse()
        .unwrap_or_else(|_| panic!("{record:?} is not a number"))
}

/// `panic!` throws a `&str` or a `String`, and `panic_any` may throw anything.
fn message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let literal = payload.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("no message")
}
