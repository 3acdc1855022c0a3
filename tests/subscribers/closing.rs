//! A span that outlives its submitter closes under its own subscriber, and costs no result.

use std::time::Instant;

use millpond::{Pool, Rejection};
use tracing::dispatcher::with_default;
use tracing::info_span;

use crate::{spy::*, support::*};

/// Hands work to a busy pool under a scoped subscriber, and ends it under the global one.
fn closes_both_spans<T: 'static>(hand_over: fn(&Pool) -> T, end: fn(&Pool, T, &Gate)) {
    alone(move |global| {
        let _unrelated = info_span!("unrelated");
        let (scoped, open) = (Spy::default(), global.open_spans());
        let pool = sized(1, 1, 1).rejection(Rejection::DiscardOldest);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool, 1);
        let work = with_default(&scoped.dispatch(), || in_two_spans(|| hand_over(&pool)));
        end(&pool, work, &gate);
        gate.open();
        eventually(|| scoped.open_spans() == 0);
        assert_eq!(stats_at_rest(&pool).panicked, 0);
        assert_eq!(global.open_spans(), open);
    });
}

#[test]
fn a_task_that_runs() {
    closes_both_spans(
        |pool| pool.submit(|| 42).unwrap(),
        |_, handle, gate| {
            gate.open();
            assert_eq!(handle.join().unwrap(), 42);
        },
    );
}

#[test]
fn a_task_that_is_cancelled_evicted_handed_back_or_expired() {
    let submit = |pool: &Pool| pool.submit(boom).unwrap();
    closes_both_spans(submit, |_, handle, _| _ = handle.cancel());
    closes_both_spans(submit, |pool, _, _| pool.execute(|| ()).unwrap());
    closes_both_spans(submit, |pool, _, _| drop(pool.shutdown_now()));
    closes_both_spans(
        |pool| pool.task().deadline(Instant::now() + BRIEF).submit(boom),
        |_, handle, _| assert!(handle.unwrap().join().is_err()),
    );
}

#[test]
fn a_series_and_a_map() {
    closes_both_spans(
        |pool| pool.task().every(BRIEF, || ()).unwrap(),
        |_, series, _| series.cancel(),
    );
    closes_both_spans(
        |pool| pool.map(0..4, |n| n),
        |_, map, gate| {
            gate.open();
            assert_eq!(map.sum::<i32>(), 6);
        },
    );
}

#[test]
fn a_fork() {
    alone(|_| {
        let (scoped, left) = (Spy::default(), Gate::new());
        pool(2, 2, 1).scope(|s| {
            let spawn = || in_two_spans(|| s.spawn(|_| left.wait()));
            with_default(&scoped.dispatch(), spawn);
            left.open();
        });
        assert_eq!(scoped.open_spans(), 0);
    });
}

#[test]
fn a_subscribers_panic_loses_no_task_and_no_result() {
    for callback in ["enter", "exit", "close"] {
        alone(move |global| {
            let pool = pool(1, 1, 4);
            let gate = occupy(&pool, 1);
            // No parents: a registry aborts if a span and its parent both panic on closing.
            let good = info_span!("good").in_scope(|| pool.submit(|| 42).unwrap());
            let bad = info_span!("bad").in_scope(|| pool.submit(boom).unwrap());
            global.on_call(move |what| assert_ne!(what, callback));
            gate.open();
            assert_eq!(good.join().unwrap(), 42);
            assert!(bad.join().is_err());
            assert_eq!(in_task(&pool, |_| current_span()), None);
            assert_eq!(stats_at_rest(&pool).panicked, 1);
        });
    }
}
