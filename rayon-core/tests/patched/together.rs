//! Rayon code on millpond's pools, and millpond's on rayon's.

use std::collections::HashSet;
use std::sync::{Barrier, Mutex};
use std::thread;

use millpond::Pool;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::support::*;

/// Fails unless `count` items run at once, and gives the pools that they ran on.
fn meet(count: usize) -> HashSet<String> {
    let meeting = Barrier::new(count);
    let items = (0..count).into_par_iter().with_max_len(1);
    items
        .map(|_| (meeting.wait(), current_pool_name()).1)
        .collect()
}

#[test]
fn par_iter_in_a_task_a_fork_or_a_loop_uses_all_of_that_pool() {
    watched(|| {
        let pool = sized(5, 5, 1)
            .name("own")
            .stack_size(1 << 20)
            .build()
            .unwrap();
        let own = HashSet::from(["own".to_owned()]);
        assert_eq!(in_task(&pool, |_| meet(5)), own);
        assert_eq!(pool.install(|| meet(5)), own);
        assert_eq!(pool.scope(|_| meet(5)), own);
        assert_eq!(pool.with_rayon(|| meet(5)), own);
        assert_eq!(pool.map_vec(0..1, |_| meet(5)), [own]);
    });
}

#[test]
fn a_loop_inside_rayon_code_uses_every_thread() {
    watched(|| {
        let (pool, meeting) = (
            ThreadPoolBuilder::new().num_threads(4).build(),
            Barrier::new(4),
        );
        let item = |_| (meeting.wait(), rayon::current_thread_index()).1;
        let mut indexes = pool.unwrap().install(|| millpond::map_vec(0..4, item));
        indexes.sort();
        assert_eq!(indexes, [0, 1, 2, 3].map(Some));
    });
}

#[test]
fn with_rayon_is_install_even_from_another_pool() {
    watched(|| {
        let (outer, inner) = (pool(1, 1, 0), sized(1, 3, 0).name("inner").build().unwrap());
        let look = || (current_pool_name(), rayon::current_num_threads());
        assert_eq!(
            outer.with_rayon(|| inner.with_rayon(look)),
            ("inner".into(), 3)
        );
    });
}

#[test]
fn max_size_bounds_the_items_of_many_callers() {
    watched(|| {
        for workers in [1, 3] {
            let (pool, overlap) = (pool(workers, workers, 0), Overlap::default());
            let item = |_| overlap.during(thread::yield_now);
            let call = || pool.scope(|_| (0..200).into_par_iter().for_each(item));
            thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(call)));
            assert!(overlap.peak() <= workers, "{}", overlap.peak());
        }
    });
}

#[test]
fn a_lock_may_be_held_across_a_par_iter() {
    watched(|| {
        let total = Mutex::new(0);
        let inner = |n| (thread::yield_now(), n).1;
        let outer = |_| {
            let mut total = total.lock().unwrap();
            *total += (0..20).into_par_iter().map(inner).sum::<u32>();
        };
        let pool = ThreadPoolBuilder::new().num_threads(6).build().unwrap();
        pool.install(|| (0..500).into_par_iter().with_max_len(1).for_each(outer));
        assert_eq!(total.into_inner().unwrap(), 500 * 190);
    });
}

#[test]
fn migrated_tells_whether_a_half_has_changed_threads() {
    fn tree(depth: u32) {
        let home = thread_id();
        let half = |context: rayon::FnContext| {
            assert_eq!(context.migrated(), thread_id() != home);
            depth.checked_sub(1).into_iter().for_each(tree);
        };
        rayon::join_context(half, half);
    }
    watched(|| pool(4, 4, 0).install(|| tree(15)));
}

#[test]
fn a_long_loop_after_many_short_ones_still_spreads() {
    watched(|| {
        pool(4, 4, 0).install(|| {
            (0..20_000)
                .into_par_iter()
                .for_each(|_| (0..4).into_par_iter().for_each(drop));
            meet(4);
        });
    });
}

#[test]
fn rayon_code_sees_its_pool_and_its_task() {
    watched(|| {
        let (pool, started) = (pool(3, 3, 1), Counter::new());
        let task = with!(started => move || {
            started.bump();
            let sees = |_| Pool::current().is_some() && comes_true(millpond::is_cancelled);
            (0..9).into_par_iter().all(sees)
        });
        let task = pool.submit(task).unwrap();
        started.await_count(1);
        task.cancel();
        assert!(task.join().unwrap());
    });
}

/// Each of these would make Cargo refuse a cycle if the core depended on it.
#[test]
fn config_and_indexmap_can_use_rayon_too() {
    let map: indexmap::IndexMap<u32, u32> = (0..100).into_par_iter().map(|n| (n, n)).collect();
    assert_eq!(map.par_values().sum::<u32>(), 4950);
    assert!(config::Map::<u32, u32>::new().par_keys().count() == 0);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn an_outside_caller_works_in_the_place_of_an_idle_worker() {
    watched(|| {
        let pool = pool(2, 2, 0);
        eventually(|| pool.scope(|_| rayon::join(thread_id, || ()).0 == thread_id()));
    });
}
