//! `retry` calls its closure again after each delay, and keeps its key's turn.

use std::iter::repeat;
use std::time::{Duration, Instant};

use millpond::{Pool, Priority, RejectReason, Task};

use crate::{outcomes::*, support::*};

/// Fails with the number of the attempt, until that is `last`.
fn failing_until(last: usize, tries: &Counter) -> impl FnMut() -> Result<usize, usize> + use<> {
    let tries = tries.clone();
    move || match tries.bump() {
        attempt if attempt == last => Ok(attempt),
        attempt => Err(attempt),
    }
}

fn always_failing() -> impl FnMut() -> Result<usize, usize> {
    failing_until(0, &Counter::new())
}

#[track_caller]
fn await_pause(pool: &Pool) {
    eventually(|| (pool.stats().completed, pool.stats().delayed) == (1, 1));
}

#[test]
fn it_gives_the_first_success_or_the_last_error() {
    watched(|| {
        let (pool, start) = (pool(1, 1, 0), Instant::now());
        let endless = pool
            .task()
            .retry(repeat(BRIEF), failing_until(3, &Counter::new()));
        assert_eq!(outcome(endless.unwrap()).unwrap(), Ok(3));
        assert!(start.elapsed() >= 2 * BRIEF);
        for delays in [0, 1, 10_000] {
            let handle = pool
                .task()
                .retry(vec![Duration::ZERO; delays], always_failing());
            assert_eq!(outcome(handle.unwrap()).unwrap(), Err(delays + 1));
        }
        assert_eq!(at_rest(&pool).completed, 10_007);
    });
}

#[test]
fn it_holds_its_keys_turn_and_no_worker() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 4), Log::new());
        let retried = pool.task().key(1).retry([HOUR], always_failing()).unwrap();
        await_pause(&pool);
        pool.task()
            .key(1)
            .priority(Priority::High)
            .execute(log.task("same key"))
            .unwrap();
        outcome(pool.task().key(2).submit(log.task("other key")).unwrap()).unwrap();
        stays(|| log.entries() == ["other key"] && !retried.is_finished());
        assert!(!retried.cancel());
        assert_eq!(outcome(retried).unwrap(), Err(1));
        at_rest(&pool);
        assert_eq!(log.entries(), ["other key", "same key"]);
    });
}

#[test]
fn tasks_of_one_key_keep_their_order() {
    watched(|| {
        let (pool, log) = (pool(2, 2, 200), Log::new());
        for n in 0..200 {
            let (note, mut attempt) = (log.task(n), failing_until(3, &Counter::new()));
            let task = pool
                .task()
                .key(1)
                .priority([Priority::Low, Priority::High][n % 2]);
            let delays = [Duration::ZERO, Duration::from_micros(50)];
            task.retry(delays, move || (note(), attempt()).1).unwrap();
        }
        at_rest(&pool);
        assert_eq!(log.entries(), Vec::from_iter((0..600).map(|n| n / 3)));
    });
}

#[test]
fn a_later_attempt_outwaits_queue_timeout_on_a_full_pool() {
    watched(|| {
        let (pool, gate, tries) = (pool(1, 1, 1), Gate::new(), Counter::new());
        let (wait, mut attempt) = (gate.task(), failing_until(2, &tries));
        let retried = pool
            .task()
            .retry([BRIEF], move || (wait(), attempt()).1)
            .unwrap();
        gate.await_arrivals(1);
        let busy = Gate::new();
        pool.execute(busy.task()).unwrap();
        gate.open();
        busy.await_arrivals(1);
        pool.reconfigure(|config| config.queue_timeout = Some(BRIEF / 10))
            .unwrap();
        stays(|| !retried.is_finished());
        busy.open();
        assert_eq!(outcome(retried).unwrap(), Ok(2));
    });
}

#[test]
fn cancel_stops_it_before_it_starts_or_as_it_runs() {
    watched(|| {
        let (pool, started) = (pool(1, 1, 4), Counter::new());
        let running = pool.task().retry(
            repeat(Duration::ZERO),
            with!(started => move || {
                let attempt = started.bump();
                eventually(|| attempt < 2 || millpond::is_cancelled());
                Err::<(), _>(attempt)
            }),
        );
        started.await_count(2);
        let (running, queued) = (
            running.unwrap(),
            pool.task().retry([BRIEF], always_failing()).unwrap(),
        );
        assert_eq!((queued.cancel(), running.cancel()), (true, false));
        assert_eq!(failure(queued), "Cancelled");
        assert_eq!(outcome(running).unwrap(), Err(2));
        at_rest(&pool);
    });
}

#[test]
fn it_does_not_wait_for_an_attempt_past_its_deadline() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let timely = pool.task().deadline(Instant::now() + HOUR);
        let handle = timely.retry([BRIEF, HOUR], always_failing()).unwrap();
        assert_eq!(outcome(handle).unwrap(), Err(2));
        let late = pool.task().deadline(Instant::now());
        assert_eq!(
            failure(late.retry([BRIEF], always_failing()).unwrap()),
            "Expired"
        );
    });
}

#[test]
fn a_panic_ends_it_and_each_value_is_dropped_once() {
    watched(|| {
        let (pool, drops, tries) = (pool(1, 1, 4), Counter::new(), Counter::new());
        let handle = pool.task().key(1).retry(
            repeat(Duration::ZERO),
            with!(drops => move || {
                assert!(tries.bump() < 3, "third");
                Err::<(), _>(drops.token())
            }),
        );
        let child = pool
            .task()
            .key(1)
            .after(handle.unwrap())
            .submit(drop)
            .unwrap();
        assert_eq!(failure(child), "after third");
        assert_eq!((at_rest(&pool).panicked, drops.get()), (1, 2));
    });
}

#[test]
fn it_goes_on_after_shutdown_and_ends_at_shutdown_now() {
    watched(|| {
        let (graceful, abrupt) = (pool(1, 1, 4), pool(1, 1, 4));
        let handle = graceful
            .task()
            .retry([BRIEF; 3], failing_until(4, &Counter::new()));
        graceful.shutdown();
        assert!(graceful.await_termination(PATIENCE));
        assert_eq!(outcome(handle.unwrap()).unwrap(), Ok(4));

        let handle = abrupt.task().retry(repeat(HOUR), always_failing()).unwrap();
        await_pause(&abrupt);
        abrupt.shutdown_now().into_iter().for_each(Task::run);
        assert_eq!(outcome(handle).unwrap(), Err(2));
    });
}

#[test]
fn it_is_refused_when_timer_capacity_is_used_up() {
    watched(|| {
        let pool = sized(1, 1, 4).timer_capacity(1).build().unwrap();
        let _waiting = pool
            .task()
            .retry([HOUR], always_failing())
            .unwrap()
            .cancel_on_drop();
        await_pause(&pool);
        let refused = pool.task().retry([HOUR], always_failing()).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::Full);
        assert_eq!(refused.into_inner()(), Err(1));
    });
}
