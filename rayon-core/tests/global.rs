//! The one global pool. Each test runs again in a process of its own, with its own variables.

use std::process::Command;
use std::sync::Barrier;
use std::{env, thread};

use millpond::Pool;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

#[path = "../../tests/pool/support.rs"]
mod support;
use support::*;

/// Tells whether the process that ran `test` succeeded.
fn succeeds_alone(variables: &[(&str, &str)], test: fn()) -> bool {
    if env::var_os("IS_ALONE").is_some() {
        watched(test);
        std::process::exit(0);
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut again = Command::new(env::current_exe().unwrap());
    again
        .args(["--exact", &name, "--nocapture"])
        .env_clear()
        .env("IS_ALONE", "1");
    let output = again.envs(variables.iter().copied()).output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

fn meet(count: usize) {
    let meeting = Barrier::new(count);
    (0..count)
        .into_par_iter()
        .with_max_len(1)
        .for_each(|_| _ = meeting.wait());
    millpond::for_each(0..count, |_| _ = meeting.wait());
}

#[test]
fn both_crates_use_it_and_it_reads_rayons_variable() {
    assert!(succeeds_alone(&[("RAYON_NUM_THREADS", "5")], || {
        meet(5);
        let pool = rayon::scope(|_| Pool::current().unwrap());
        assert_eq!(
            (rayon::current_num_threads(), pool.stats().largest_pool_size),
            (5, 5)
        );
        assert!(pool.set_global().is_err() && ThreadPoolBuilder::new().build_global().is_err());
    }));
}

#[test]
fn our_variables_outrank_rayons() {
    let variables = [("RAYON_NUM_THREADS", "5"), ("MILLPOND_MAX_SIZE", "3")];
    assert!(succeeds_alone(&variables, || assert_eq!(
        rayon::current_num_threads(),
        3
    )));
}

#[test]
fn a_count_that_is_no_number_means_the_default() {
    assert!(succeeds_alone(&[("RAYON_NUM_THREADS", "many")], || {
        let default = Pool::builder().build().unwrap().config().max_size;
        assert_eq!(rayon::current_num_threads(), default);
    }));
}

#[test]
fn rayon_code_obeys_the_pool_that_is_set() {
    assert!(succeeds_alone(&[("RAYON_NUM_THREADS", "1")], || {
        let pool = pool(3, 7, 0);
        pool.set_global().unwrap();
        meet(3);
        assert_eq!(
            (rayon::current_num_threads(), pool.stats().largest_pool_size),
            (7, 3)
        );
    }));
}

#[test]
#[cfg_attr(
    millpond_sanitized,
    ignore = "the current thread's worker is never freed"
)]
fn millponds_loops_use_the_pool_that_rayon_builds() {
    assert!(succeeds_alone(&[], || {
        ThreadPoolBuilder::new()
            .num_threads(5)
            .use_current_thread()
            .build_global()
            .unwrap();
        meet(5);
        assert_eq!(rayon::current_thread_index(), Some(0));
    }));
}

#[test]
fn the_panic_of_a_spawn_ends_the_process() {
    assert!(!succeeds_alone(&[("RAYON_NUM_THREADS", "1")], || {
        rayon::scope(|_| (rayon::spawn(boom), rayon::yield_local()));
    }));
}

#[test]
fn a_thread_that_uses_rayon_while_the_pool_is_being_built_gets_that_pool() {
    assert!(succeeds_alone(&[], || {
        let (started, seen) = (Counter::new(), Log::new());
        let spawn = |worker: rayon::ThreadBuilder| {
            let count = worker.index() + 1;
            thread::spawn(with!(started, seen => move || {
                started.bump();
                seen.push(rayon::current_num_threads());
                worker.run();
            }));
            started.await_count(count);
            Ok(())
        };
        ThreadPoolBuilder::new()
            .num_threads(5)
            .spawn_handler(spawn)
            .build_global()
            .unwrap();
        eventually(|| seen.entries() == [5; 5]);
    }));
}
