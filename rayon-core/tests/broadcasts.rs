//! Broadcasts on pools that are elastic and busy.

use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

use millpond::{Growth, Pool};
use rayon::prelude::*;

#[path = "../../tests/pool/support.rs"]
mod support;
use support::*;

/// Fails unless the broadcast is on `count` threads at once, each with its own index.
fn meet(pool: &Pool, count: usize) -> HashSet<thread::ThreadId> {
    let meeting = Barrier::new(count);
    let op = |it: rayon::BroadcastContext<'_>| {
        assert_eq!(
            (Some(it.index()), it.num_threads()),
            (rayon::current_thread_index(), count)
        );
        (meeting.wait(), thread_id()).1
    };
    pool.scope(|_| rayon::broadcast(op)).into_iter().collect()
}

#[test]
fn a_pool_grows_to_its_maximum_for_one() {
    watched(|| {
        for growth in [Growth::default(), Growth::Eager, Growth::Adaptive] {
            let pool = sized(1, 5, 8)
                .growth(growth)
                .keep_alive(BRIEF / 100)
                .build()
                .unwrap();
            (0..20).for_each(|_| assert_eq!(meet(&pool, 5).len(), 5));
            eventually(|| pool.stats().pool_size == 1);
        }
    });
}

#[test]
fn one_gets_past_tasks_that_never_run_out() {
    fn again() {
        _ = Pool::current().unwrap().execute(again);
    }
    watched(|| {
        let pool = pool(3, 3, 100);
        (0..9).for_each(|_| pool.execute(again).unwrap());
        (0..20).for_each(|_| assert_eq!(meet(&pool, 3).len(), 3));
        pool.shutdown();
    });
}

#[test]
fn a_worker_that_waits_for_a_fork_takes_part() {
    watched(|| {
        let (pool, stolen) = (pool(2, 2, 0), Counter::new());
        pool.join(|| stolen.await_count(1), || (stolen.bump(), meet(&pool, 2)));
    });
}

#[test]
fn the_workers_that_could_be_started_run_the_rest() {
    watched(|| {
        let spawner = Spawner::working();
        let pool = sized(1, 4, 0)
            .thread_factory(spawner.factory())
            .prestart(true)
            .build()
            .unwrap();
        spawner.set_failing(true);
        assert_eq!(
            pool.install(|| rayon::broadcast(|it| it.index())),
            [0, 1, 2, 3]
        );
    });
}

#[test]
fn those_that_race_tasks_resizing_and_shutdown_all_finish() {
    watched(|| {
        for round in 0..60 {
            let pool = sized(0, 4, 2).growth(Growth::Eager).keep_alive(BRIEF / 100);
            let (pool, calls) = (pool.build().unwrap(), Counter::new());
            let call = || {
                let seen = rayon::broadcast(|it| (it.index(), it.num_threads()));
                let count = seen.len();
                assert!(seen.into_iter().eq((0..count).map(|index| (index, count))));
                calls.bump();
            };
            thread::scope(|threads| {
                threads.spawn(|| (0..10).for_each(|_| pool.scope(|_| call())));
                threads.spawn(|| (0..5).for_each(|_| _ = pool.join(call, call)));
                while calls.get() < round % 20 {
                    _ = pool.execute(|| ());
                    pool.reconfigure(|it| it.max_size = 1 + calls.get() % 4)
                        .unwrap();
                    thread::yield_now();
                }
                pool.shutdown();
            });
            assert!(pool.await_termination(PATIENCE));
        }
    });
}

#[test]
fn rayon_code_runs_on_the_caller_once_the_pool_has_ended() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 0), Counter::new());
        pool.close();
        pool.scope(|_| {
            assert_eq!((0..1000).into_par_iter().sum::<u32>(), 499_500);
            assert_eq!(rayon::broadcast(|it| it.index()), [0, 1]);
            rayon::spawn(ran.task());
            rayon::spawn_broadcast(with!(ran => move |_| _ = ran.bump()));
        });
        assert_eq!(ran.get(), 3);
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
fn a_worker_that_waits_for_a_task_takes_part() {
    watched(|| {
        let (pool, started) = (pool(2, 2, 2), Counter::new());
        let inner = with!(pool, started => move || (started.bump(), meet(&pool, 2).len()).1);
        let outer = move |pool: &Pool| {
            let (handle, mut set) = (pool.submit(inner.clone()).unwrap(), pool.task_set());
            started.await_count(1);
            let first = handle.join().unwrap();
            set.submit(inner).unwrap();
            started.await_count(2);
            (first, set.next().unwrap().unwrap())
        };
        assert_eq!(in_task(&pool, outer), (2, 2));
    });
}

#[test]
fn two_at_once_on_a_pool_that_has_ended_each_run_their_own() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 0), Counter::new());
        pool.close();
        thread::scope(|threads| {
            threads
                .spawn(|| (0..20_000).for_each(|_| _ = pool.scope(|_| rayon::broadcast(|_| ()))));
            for round in 1..=20_000 {
                pool.scope(|_| rayon::spawn_broadcast(with!(ran => move |_| _ = ran.bump())));
                assert_eq!(ran.get(), 2 * round);
            }
        });
    });
}

#[test]
fn an_endless_loop_pauses_for_one() {
    watched(|| {
        for workers in [1, 3] {
            let (pool, items, stop) = (pool(workers, workers, 0), Counter::new(), Counter::new());
            let item = |_| {
                (items.bump() > 0 && stop.get() == 0)
                    .then_some(())
                    .ok_or(())
            };
            thread::scope(|threads| {
                threads.spawn(|| pool.try_for_each(0..u64::MAX, item));
                eventually(|| items.get() > 10_000);
                assert_eq!(meet(&pool, workers).len(), workers);
                stop.bump();
            });
        }
    });
}
