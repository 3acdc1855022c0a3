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
fn a_huge_maximum_counts_as_the_most_that_rayon_allows() {
    watched(|| {
        let count = pool(1, 1 << 20, 0).install(rayon::current_num_threads);
        assert_eq!(count, rayon::max_num_threads());
    });
}
