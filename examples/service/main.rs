//! A tokio service that stays useful at twice the load it can carry.
//!
//! ```text
//! cargo run --release --example service
//! cargo run --release --example service -- --workers 12 --rate 1400 --seconds 10
//! ```
//!
//! `service.rs` is the part to copy. It has urgent and bulk requests and keeps each account's in
//! order. `journal.rs` flushes periodically, and retries with back-off. The rest sends the load and
//! checks what came of it. SIGTERM stops it early, and loses nothing.

mod accounts;
mod clients;
mod journal;
mod service;

use std::time::{Duration, Instant};

use anyhow::ensure;

use crate::service::{Service, TASK_TIME};

const OVERLOAD: f64 = 2.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut flags = pico_args::Arguments::from_env();
    let workers: usize = flags.opt_value_from_str("--workers")?.unwrap_or(8);
    let capacity = workers as f64 / TASK_TIME.as_secs_f64();
    let rate: f64 = flags
        .opt_value_from_str("--rate")?
        .unwrap_or(OVERLOAD * capacity);
    let seconds: u32 = flags.opt_value_from_str("--seconds")?.unwrap_or(3);
    let unexpected = flags.finish();
    ensure!(unexpected.is_empty(), "unexpected {unexpected:?}");
    ensure!(workers > 0, "--workers must be 1 or more");
    ensure!((1.0..=1e6).contains(&rate), "--rate must be 1 to 1000000");
    let service = Service::start(workers)?;

    #[cfg(unix)]
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut signal = tokio::signal::windows::ctrl_c()?;
    let stop = async {
        signal.recv().await;
        println!("told to stop");
    };
    println!("serving");

    let start = Instant::now();
    let time = Duration::from_secs(seconds.into());
    let [urgent, bulk] = clients::send(&service, rate, time, stop).await?;
    let possible = capacity * start.elapsed().as_secs_f64();
    // Stopping waits for the pool's threads: keep that off the runtime.
    let books = tokio::task::spawn_blocking(move || service.stop()).await??;

    println!("urgent: {urgent}");
    println!("bulk:   {bulk}");
    println!(
        "{} requests applied, {} out of turn; {} journal entries stored, with {} retries",
        books.applied, books.out_of_turn, books.stored, books.retries
    );
    let share = (urgent.answered() + bulk.answered()) as f64 / possible;
    println!("{:.1}% of capacity answered in time", 100.0 * share);

    ensure!(books.out_of_turn == 0, "an account's order was broken");
    ensure!(books.stored == books.applied, "journal entries were lost");
    Ok(())
}
