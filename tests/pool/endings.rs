//! Every task ends in exactly one way, and whatever it owns is dropped once.

use std::cell::Cell;
use std::thread;

use millpond::{Pool, Rejected, Rejection, TaskHandle};

use crate::support::*;

#[track_caller]
fn assert_handed_back<T>(submission: Result<T, Rejected<impl FnOnce()>>, probe: &Probe) {
    let (runs, drops) = probe.runs_and_drops();
    assert_eq!(runs, drops);
    let Err(rejected) = submission else {
        panic!("the task was accepted")
    };
    rejected.into_inner()();
    assert_eq!(probe.runs_and_drops(), (runs + 1, drops + 1));
}

#[test]
fn every_refusal_hands_the_closure_back_unrun() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 0), Probe::new());
        let try_every_way = |pool: &Pool| {
            assert_handed_back(pool.execute(probe.task()), &probe);
            assert_handed_back(pool.submit(probe.task()), &probe);
            assert_handed_back(pool.try_submit(probe.task()), &probe);
            assert_handed_back(pool.submit_timeout(BRIEF, probe.task()), &probe);
        };
        let gate = saturate(&pool);
        try_every_way(&pool);
        gate.open();
        pool.close();
        try_every_way(&pool);
        try_every_way(
            &sized(1, 1, 1)
                .thread_factory(Spawner::failing().factory())
                .build()
                .unwrap(),
        );
        assert_eq!(probe.runs_and_drops(), (12, 12));
    });
}

#[test]
fn errors_cross_threads_whatever_the_closure_captures() {
    watched(|| {
        fn count(pool: &Pool) -> anyhow::Result<u8> {
            let not_sync = Cell::new(7);
            Ok(pool.submit(move || not_sync.get())?.join()?)
        }
        let pool = pool(1, 1, 0);
        assert_eq!(count(&pool).unwrap(), 7);
        pool.close();
        assert!(count(&pool).unwrap_err().to_string().contains("shut"));
    });
}

#[test]
fn captures_are_dropped_before_the_handle_resolves() {
    watched(|| {
        let (pool, drops) = (pool(2, 2, 2), Counter::new());
        for round in 1..=500 {
            let token = drops.token();
            pool.submit(move || {
                let _borrowed = &token;
            })
            .unwrap()
            .join()
            .unwrap();
            assert_eq!(drops.get(), round);
        }
    });
}

#[test]
fn a_result_is_dropped_once_whenever_its_handle_goes() {
    watched(|| {
        let (pool, drops) = (pool(1, 1, 4), Counter::new());
        let submit = || pool.submit(with!(drops => move || drops.token())).unwrap();
        let gate = occupy(&pool, 1);
        drop(submit());
        let (unread, read) = (submit(), submit());
        gate.open();
        pool.wait_idle();
        assert_eq!(drops.get(), 1);
        drop(unread);
        assert_eq!(drops.get(), 2);
        let result = read.join().unwrap();
        assert_eq!(drops.get(), 2);
        drop(result);
        assert_eq!(drops.get(), 3);
    });
}

#[test]
fn a_destructor_may_call_back_into_the_pool() {
    watched(|| {
        let pool = sized(1, 1, 1)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap();
        let calls = Counter::new();
        let reentrant = || {
            holding(OnDrop(with!(pool, calls => move || {
                pool.stats();
                pool.reconfigure(|config| config.keep_alive += BRIEF).unwrap();
                drop(pool.try_submit(|| ()).map(|handle| handle.cancel()));
                calls.bump();
            })))
        };
        pool.submit(reentrant()).unwrap().join().unwrap();
        let gate = occupy(&pool, 1);
        assert!(pool.submit(reentrant()).unwrap().cancel());
        pool.execute(reentrant()).unwrap();
        pool.execute(reentrant()).unwrap();
        drop(pool.shutdown_now());
        gate.open();
        assert_eq!(calls.get(), 4);
    });
}

#[test]
fn racing_cancel_eviction_and_shutdown_now_end_each_task_once() {
    watched(|| {
        for round in 0..40 {
            let pool = sized(2, 2, 4)
                .rejection(Rejection::DiscardOldest)
                .build()
                .unwrap();
            let probe = Probe::new();
            let submit_many = || -> Vec<TaskHandle<()>> {
                let handles = (0..200).filter_map(|n| {
                    let handle = pool.submit(probe.task()).ok()?;
                    if n % 3 == 0 {
                        handle.cancel();
                    }
                    Some(handle)
                });
                handles.collect()
            };
            let handles = thread::scope(|threads| {
                let submitters = [threads.spawn(submit_many), threads.spawn(submit_many)];
                while pool.stats().accepted < round * 8 {
                    thread::yield_now();
                }
                pool.shutdown_now()
                    .into_iter()
                    .step_by(2)
                    .for_each(|task| task.run());
                submitters.map(|submitter| submitter.join().unwrap())
            });
            let succeeded = handles
                .into_iter()
                .flatten()
                .filter_map(|handle| handle.join().ok())
                .count();
            assert!(pool.await_termination(PATIENCE));
            assert_eq!(probe.runs_and_drops(), (succeeded, 400));
            stats_at_rest(&pool);
        }
    });
}
