//! When idle workers retire.

use std::thread;
use std::time::{Duration, Instant};

use millpond::{Growth, Pool, UNBOUNDED};

use crate::support::*;

#[track_caller]
fn assert_settles_at(pool: &Pool, size: usize) {
    eventually(|| pool.stats().pool_size <= size);
    stays(|| pool.stats().pool_size == size);
}

#[test]
fn idle_workers_retire_down_to_core() {
    watched(|| {
        for core in [0, 2] {
            let stopped = Counter::new();
            let pool = sized(core, 5, 0)
                .keep_alive(BRIEF)
                .on_thread_stop(stopped.task())
                .build()
                .unwrap();
            saturate(&pool).open();
            assert_settles_at(&pool, core);
            stopped.await_count(5 - core);
            assert_eq!(pool.stats().largest_pool_size, 5);
        }
    });
}

#[test]
fn a_worker_stays_for_the_whole_keep_alive() {
    watched(|| {
        let keep_alive = Duration::from_millis(100);
        let pool = sized(0, 1, 0).keep_alive(keep_alive).build().unwrap();
        // Idleness counts from the end of the last task, not the first.
        in_task(&pool, |_| ());
        thread::sleep(keep_alive / 2);
        let last_busy = in_task(&pool, |_| Instant::now());
        eventually(|| pool.stats().pool_size == 0);
        assert!(last_busy.elapsed() >= keep_alive);
    });
}

#[test]
fn the_longest_keep_alive_means_never() {
    watched(|| {
        let pool = sized(0, 2, 0).keep_alive(Duration::MAX).build().unwrap();
        saturate(&pool).open();
        assert_settles_at(&pool, 2);
        assert_eq!(in_task(&pool, |_| 7), 7);
    });
}

#[test]
fn core_timeout_lets_the_pool_empty_and_refill() {
    watched(|| {
        let pool = sized(3, 3, 0)
            .keep_alive(BRIEF)
            .allow_core_timeout(true)
            .build()
            .unwrap();
        for _ in 0..2 {
            saturate(&pool).open();
            assert_settles_at(&pool, 0);
        }
        assert_eq!(stats_at_rest(&pool).completed, 6);
    });
}

#[test]
fn the_first_worker_retires_like_any_other() {
    watched(|| {
        let pool = sized(1, 2, 0).keep_alive(BRIEF).build().unwrap();
        let (first, second) = (occupy(&pool, 1), Gate::new());
        let extra = pool
            .submit(with!(second => move || {
                second.wait();
                thread_id()
            }))
            .unwrap();
        first.open();
        assert_settles_at(&pool, 1);
        second.open();
        let extra = extra.join().unwrap();
        assert_eq!(in_task(&pool, |_| thread_id()), extra);
    });
}

#[test]
fn simultaneous_timeouts_never_go_below_core() {
    watched(|| {
        let started = Counter::new();
        let pool = sized(3, 12, 0)
            .keep_alive(Duration::from_millis(1))
            .on_thread_start(started.task())
            .build()
            .unwrap();
        for round in 1..=30 {
            saturate(&pool).open();
            eventually(|| pool.stats().pool_size <= 3);
            assert_eq!(stats_at_rest(&pool).pool_size, 3);
            assert_eq!(
                started.get(),
                3 + 9 * round,
                "a core worker left and was replaced"
            );
        }
    });
}

#[test]
fn the_last_worker_never_leaves_a_task_behind() {
    watched(|| {
        for growth in [Growth::QueueFirst, Growth::Eager] {
            for (capacity, keep_alive) in [(0, 0), (UNBOUNDED, 0), (0, 30), (1, 30)] {
                let pool = sized(0, 1, capacity)
                    .growth(growth)
                    .keep_alive(Duration::from_micros(keep_alive))
                    .build()
                    .unwrap();
                for round in 0..200 {
                    assert_eq!(in_task(&pool, move |_| round), round);
                    // Sweeps the next submission across the moment of retirement.
                    let until = Instant::now() + Duration::from_micros(round);
                    while Instant::now() < until {}
                }
            }
        }
    });
}

#[test]
fn a_pool_that_grew_in_a_burst_shrinks_under_a_trickle() {
    watched(|| {
        // Taken in turn, each of the eight workers would see a task far within its keep-alive.
        let pool = sized(1, 8, 0)
            .keep_alive(Duration::from_millis(200))
            .build()
            .unwrap();
        saturate(&pool).open();
        pool.wait_idle();
        let start = Instant::now();
        while pool.stats().pool_size > 2 {
            assert!(start.elapsed() < PATIENCE, "{:?}", pool.stats());
            in_task(&pool, |_| ());
            thread::sleep(Duration::from_millis(1));
        }
    });
}
