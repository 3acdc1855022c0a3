//! The counts add up at rest and never fall.

use std::thread;
use std::time::Duration;

use millpond::{Rejection, Stats};

use crate::support::*;

fn totals(stats: &Stats) -> [u64; 12] {
    [
        stats.largest_pool_size as u64,
        stats.accepted,
        stats.completed,
        stats.panicked,
        stats.cancelled,
        stats.discarded,
        stats.expired,
        stats.returned,
        stats.caller_ran,
        stats.rejected,
        stats.steals,
        stats.spawn_failures,
    ]
}

#[test]
fn a_new_pool_has_counted_nothing() {
    watched(|| {
        assert_eq!(totals(&pool(2, 2, 2).stats()), [0; 12]);
    });
}

#[test]
fn gauges_show_busy_workers_and_waiting_tasks() {
    watched(|| {
        let pool = sized(3, 3, 4).prestart(true).build().unwrap();
        let gauges = || {
            let stats = pool.stats();
            (stats.pool_size, stats.active, stats.queued)
        };
        assert_eq!(gauges(), (3, 0, 0));
        let first = occupy(&pool, 2);
        assert_eq!(gauges(), (3, 2, 0));
        let second = occupy(&pool, 1);
        (0..4).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(gauges(), (3, 3, 4));
        first.open();
        second.open();
        pool.wait_idle();
        assert_eq!(gauges(), (3, 0, 0));
    });
}

#[test]
fn a_worker_running_a_task_inside_a_task_is_active_once() {
    watched(|| {
        let stats = in_task(&pool(1, 1, 4), |pool| in_task(pool, |pool| pool.stats()));
        assert_eq!((stats.active, stats.queued), (1, 0));
    });
}

#[test]
fn every_ending_has_its_own_count() {
    watched(|| {
        let pool = pool(1, 1, 8);
        let execute = |count| (0..count).for_each(|_| drop(pool.execute(|| ())));
        let set_policy = |policy| {
            pool.reconfigure(|config| config.rejection = policy)
                .unwrap()
        };

        pool.submit(boom).unwrap().join().unwrap_err();
        let gate = occupy(&pool, 1);
        pool.reconfigure(|config| config.queue_timeout = Some(BRIEF))
            .unwrap();
        execute(7);
        thread::sleep(2 * BRIEF);
        gate.open();
        pool.wait_idle();
        pool.reconfigure(|config| config.queue_timeout = None)
            .unwrap();

        let gate = occupy(&pool, 1);
        (0..2).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
        execute(8 + 6);
        set_policy(Rejection::Discard);
        execute(4);
        set_policy(Rejection::CallerRuns);
        execute(5);
        pool.submit_timeout(BRIEF, || ()).unwrap_err();
        pool.shutdown_now()
            .into_iter()
            .take(3)
            .for_each(|task| task.run());
        execute(2);
        gate.open();

        let stats = stats_at_rest(&pool);
        assert_eq!((stats.completed, stats.panicked, stats.expired), (3, 1, 7));
        assert_eq!(
            (
                stats.cancelled,
                stats.discarded,
                stats.caller_ran,
                stats.returned
            ),
            (2, 4, 5, 8)
        );
        let by = stats.rejected_by;
        assert_eq!((by.full, by.timed_out, by.shut_down), (6 + 4 + 5, 1, 2));
    });
}

#[test]
fn counts_survive_retirement_and_termination() {
    watched(|| {
        let pool = sized(0, 4, 0).keep_alive(BRIEF).build().unwrap();
        saturate(&pool).open();
        let busy = totals(&stats_at_rest(&pool));
        eventually(|| pool.stats().pool_size == 0);
        assert_eq!(totals(&pool.stats()), busy);
        pool.close();
        assert_eq!(totals(&pool.stats()), busy);
        assert_eq!(pool.stats().completed, 4);
    });
}

#[test]
fn no_count_falls_while_workers_come_and_go() {
    watched(|| {
        for policy in POLICIES {
            let pool = sized(0, 4, 2)
                .keep_alive(Duration::ZERO)
                .rejection(policy)
                .build()
                .unwrap();
            let accepted = Counter::new();
            let submit_many = || {
                for n in 0..500 {
                    let Ok(handle) = pool.submit(|| ()) else {
                        continue;
                    };
                    accepted.bump();
                    match n % 16 {
                        0 => drop(handle.join()),
                        1 => _ = handle.cancel(),
                        _ => {}
                    }
                }
            };
            thread::scope(|threads| {
                let submitters = [threads.spawn(submit_many), threads.spawn(submit_many)];
                let mut last = pool.stats();
                while !submitters.iter().all(|submitter| submitter.is_finished()) {
                    let now = pool.stats();
                    let fell = totals(&last)
                        .into_iter()
                        .zip(totals(&now))
                        .any(|(before, after)| after < before);
                    assert!(!fell, "from {last:?}\nto {now:?}");
                    assert!(
                        now.pool_size <= 4 && now.active <= 4 && now.queued <= 1000,
                        "{now:?}"
                    );
                    last = now;
                    thread::yield_now();
                }
            });
            assert_eq!(stats_at_rest(&pool).accepted, accepted.get() as u64);
        }
    });
}

#[test]
fn a_worker_whose_first_task_was_cancelled_is_not_active() {
    watched(|| {
        let starting = Gate::new();
        let pool = sized(1, 1, 0)
            .on_thread_start(starting.task())
            .build()
            .unwrap();
        assert!(pool.submit(|| ()).unwrap().cancel());
        assert_eq!(stats_at_rest(&pool).cancelled, 1);
        starting.open();
    });
}
