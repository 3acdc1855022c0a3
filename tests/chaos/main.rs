//! Producers race every kind of trouble on one random pool after another. Each task must end
//! once, each capture drop once, and each pool terminate. In two rounds of three, tasks have options.
//!
//! `CHAOS_TASKS` sets how many tasks to run, and `CHAOS_SEED` the first round's seed. A seed fixes
//! what each thread tries, but not how the threads interleave. For a long run:
//!
//! ```sh
//! CHAOS_TASKS=1000000000 cargo test --release --test chaos -- --nocapture
//! ```

mod forks;
mod graphs;
mod keys;
mod ledger;
mod live;
mod loops;
mod options;
mod producer;
mod random;
mod round;
mod series;
#[path = "../pool/support.rs"]
mod support;
mod task_set;

use std::sync::mpsc;
use std::time::{Instant, SystemTime};
use std::{env, panic};

use round::Weather;
use support::{PATIENCE, watched_for};

fn setting(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")),
    )
}

#[test]
fn every_task_ends_once_and_every_pool_terminates() {
    let goal = setting("CHAOS_TASKS").unwrap_or(200_000);
    let first_seed = setting("CHAOS_SEED")
        .unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64);
    let flood = (goal as usize / 50).clamp(1000, ledger::CAPACITY);
    let (start, mut rounds, mut tasks, mut in_storms, mut most_workers) =
        (Instant::now(), 0, 0, 0, 0);

    while tasks < goal {
        let seed = first_seed.wrapping_add(rounds);
        let weather = match seed % 4 {
            // A watcher is slow to act, so few rounds wait for one.
            _ if rounds % 1000 == 5 => Weather::Watched,
            0 => Weather::Flood(flood),
            _ => Weather::Storm,
        };
        let (report, reports) = mpsc::channel();
        let played = panic::catch_unwind(|| {
            watched_for(4 * PATIENCE, move || {
                report.send(round::play(seed, weather)).unwrap()
            })
        });
        assert!(
            played.is_ok(),
            "round {rounds} ({weather:?}, seed {seed}) of CHAOS_SEED={first_seed} CHAOS_TASKS={goal} failed"
        );

        let stats = reports.recv().unwrap();
        let ran = stats.completed + stats.caller_ran;
        rounds += 1;
        tasks += ran;
        in_storms += if matches!(weather, Weather::Flood(_)) {
            0
        } else {
            ran
        };
        most_workers = most_workers.max(stats.largest_pool_size);
    }
    println!(
        "CHAOS_SEED={first_seed}: {tasks} tasks run ({in_storms} in storms, the rest in floods) on {rounds} pools of up to {most_workers} workers in {:.1?}",
        start.elapsed()
    );
}
