//! `current_thread_index` and `current_num_threads`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use millpond::Growth;
use rayon::prelude::*;

use crate::support::*;

/// Runs a `par_iter` whose items each take their thread's place in a table.
fn use_table(in_use: &[AtomicBool]) {
    (0..64).into_par_iter().for_each(|_| {
        let index = rayon::current_thread_index().unwrap();
        assert!(index < rayon::current_num_threads());
        assert!(
            !in_use[index].swap(true, SeqCst),
            "two threads have {index}"
        );
        thread::yield_now();
        in_use[index].store(false, SeqCst);
    });
}

#[test]
fn no_two_threads_have_one_index_while_workers_come_and_go() {
    watched(|| {
        let pool = sized(0, 4, 8).growth(Growth::Eager).keep_alive(BRIEF / 200);
        let (pool, in_use) = (pool.build().unwrap(), [const { AtomicBool::new(false) }; 4]);
        let call = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..150 {
                match random.u8(..4) {
                    0 => pool.install(|| millpond::blocking(|| use_table(&in_use))),
                    1 => pool.for_each(0..2, |_| use_table(&in_use)),
                    2 => _ = pool.execute(thread::yield_now),
                    _ => pool.scope(|_| use_table(&in_use)),
                }
                assert_eq!(pool.scope(|_| rayon::current_num_threads()), 4);
            }
        };
        thread::scope(|threads| (0..5).for_each(|seed| _ = threads.spawn(move || call(seed))));
    });
}

#[test]
fn the_count_covers_a_busy_worker_above_a_lowered_maximum_and_then_follows_it() {
    watched(|| {
        let (pool, gate) = (pool(4, 4, 0), Gate::new());
        let count = || pool.scope(|_| rayon::current_num_threads());
        let hold_the_last = with!(gate => move |it: rayon::BroadcastContext<'_>| {
            if it.index() == 3 {
                gate.wait();
            }
        });
        pool.scope(|_| rayon::spawn_broadcast(hold_the_last));
        gate.await_arrivals(1);
        pool.reconfigure(|it| (it.core_size, it.max_size) = (1, 1))
            .unwrap();
        eventually(|| pool.stats().pool_size == 1);
        assert_eq!(count(), 4);
        gate.open();
        eventually(|| count() == 1);
        assert_eq!(pool.install(rayon::current_thread_index), Some(0));
    });
}

#[test]
fn a_huge_maximum_counts_as_the_most_that_rayon_allows() {
    watched(|| {
        let count = pool(1, 1 << 20, 0).install(rayon::current_num_threads);
        assert_eq!(count, rayon::max_num_threads());
    });
}
