//! `queue_timeout` and `timing`. Sleeps here are the thing measured, and give lower bounds only.

use std::thread;
use std::time::{Duration, Instant};

use millpond::{Pool, TaskError, Timing};

use crate::support::*;

fn timing(pool: &Pool) -> Timing {
    pool.stats().timing.expect("timing is on")
}

#[test]
fn a_task_that_waited_too_long_expires_unrun() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 4), Probe::new());
        let gate = occupy(&pool, 1);
        pool.reconfigure(|config| config.queue_timeout = Some(BRIEF))
            .unwrap();
        pool.execute(probe.task()).unwrap();
        let stale = pool.submit(probe.task()).unwrap();
        thread::sleep(2 * BRIEF);
        gate.open();
        assert!(matches!(stale.join(), Err(TaskError::Expired)));
        let stats = stats_at_rest(&pool);
        assert_eq!((stats.completed, stats.expired, stats.rejected), (1, 2, 0));
        assert_eq!(probe.runs_and_drops(), (0, 2));
    });
}

#[test]
fn a_task_within_its_timeout_runs() {
    watched(|| {
        for timeout in [HOUR, Duration::MAX] {
            let pool = sized(1, 1, 4).queue_timeout(timeout).build().unwrap();
            let gate = occupy(&pool, 1);
            let queued = pool.submit(|| 7).unwrap();
            stays(|| !queued.is_finished());
            gate.open();
            assert_eq!(queued.join().unwrap(), 7);
        }
    });
}

#[test]
fn a_stale_task_expires_even_when_a_worker_joins_it() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let outcome = in_task(&pool, |pool| {
            pool.reconfigure(|config| config.queue_timeout = Some(BRIEF))
                .unwrap();
            let stale = pool.submit(|| ()).unwrap();
            thread::sleep(2 * BRIEF);
            stale.join()
        });
        assert!(matches!(outcome, Err(TaskError::Expired)));
        assert_eq!(stats_at_rest(&pool).expired, 1);
    });
}

#[test]
fn turning_the_clock_on_does_not_make_queued_tasks_ancient() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let gate = occupy(&pool, 1);
        thread::sleep(5 * BRIEF);
        let start = Instant::now();
        let queued = pool.submit(|| 7).unwrap();
        pool.reconfigure(|config| (config.queue_timeout, config.timing) = (Some(HOUR), true))
            .unwrap();
        gate.open();
        assert_eq!(queued.join().unwrap(), 7);
        pool.wait_idle();
        assert!(timing(&pool).queue_wait.sum() <= start.elapsed());
    });
}

#[test]
fn timing_is_off_until_asked_for() {
    watched(|| {
        let pool = pool(1, 1, 4);
        in_task(&pool, |_| ());
        assert!(stats_at_rest(&pool).timing.is_none());
        pool.reconfigure(|config| config.timing = true).unwrap();
        in_task(&pool, |_| ());
        pool.wait_idle();
        assert_eq!(timing(&pool).run_time.count(), 1);
    });
}

#[test]
fn histograms_separate_waiting_from_running() {
    watched(|| {
        let (pool, start) = (sized(1, 1, 9).timing(true).build().unwrap(), Instant::now());
        let (gate, held) = (occupy(&pool, 1), 4 * BRIEF);
        (0..9).for_each(|_| pool.execute(|| ()).unwrap());
        thread::sleep(held);
        gate.open();
        pool.wait_idle();
        let Timing {
            queue_wait,
            run_time,
            ..
        } = timing(&pool);
        assert_eq!((queue_wait.count(), run_time.count()), (10, 10));
        assert!(queue_wait.sum() >= 9 * held && queue_wait.sum() <= 10 * start.elapsed());
        assert!(run_time.sum() >= held && run_time.sum() <= start.elapsed());
        // A quantile is only as exact as its bucket.
        assert!(queue_wait.quantile(0.5) >= Some(held / 2));
        assert!(run_time.quantile(1.0) >= Some(held / 2));
        assert!(run_time.quantile(0.1) < run_time.quantile(1.0));
    });
}

#[test]
fn histograms_keep_the_tasks_of_retired_workers() {
    watched(|| {
        let pool = sized(0, 4, 0)
            .keep_alive(BRIEF)
            .timing(true)
            .build()
            .unwrap();
        saturate(&pool).open();
        eventually(|| pool.stats().pool_size == 0);
        assert_eq!(timing(&pool).run_time.count(), 4);
    });
}

#[test]
fn a_hung_task_shows_while_it_hangs() {
    watched(|| {
        let (pool, start) = (sized(2, 2, 4).timing(true).build().unwrap(), Instant::now());
        assert_eq!(timing(&pool).oldest_running, None);
        let hung = occupy(&pool, 1);
        thread::sleep(2 * BRIEF);
        let younger = occupy(&pool, 1);
        let age = timing(&pool).oldest_running.unwrap();
        assert!(age >= 2 * BRIEF && age <= start.elapsed(), "{age:?}");
        hung.open();
        younger.open();
        pool.wait_idle();
        assert_eq!(timing(&pool).oldest_running, None);
    });
}

#[test]
fn a_nested_task_does_not_hide_the_age_of_the_one_that_joined_it() {
    watched(|| {
        let pool = sized(1, 1, 4).timing(true).build().unwrap();
        let ages = in_task(&pool, |pool| {
            thread::sleep(2 * BRIEF);
            [
                in_task(pool, |pool| timing(pool).oldest_running),
                timing(pool).oldest_running,
            ]
        });
        assert!(ages.iter().all(|&age| age >= Some(2 * BRIEF)), "{ages:?}");
    });
}
