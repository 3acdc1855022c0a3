//! The bound on the queue, and submitters that wait for room.

use std::task::{Context, Waker};

use millpond_core::sync::thread;

use super::support::*;
use crate::{Pool, RejectReason, Rejection, TaskHandle};

/// A blocking pool of one busy worker, with a task in each of its `places`.
fn full_pool(places: usize) -> (Pool, Door, Vec<TaskHandle<()>>) {
    let builder = prestarted(1).queue_capacity(places);
    let pool = builder.rejection(Rejection::Block).build().unwrap();
    let worker = occupy(&pool);
    let queued = (0..places).map(|_| pool.submit(|| ()).unwrap()).collect();
    (pool, worker, queued)
}

fn submit_beside(pool: &Pool) -> Beside<()> {
    beside(pool, |pool| pool.execute(|| ()).unwrap())
}

#[test]
fn the_last_free_place() {
    model(3, 2, || {
        let pool = prestarted(1).queue_capacity(1).build().unwrap();
        let worker = occupy(&pool);
        let accepted = race(|| {
            let other = beside(&pool, |pool| pool.execute(|| ()).is_ok());
            [pool.execute(|| ()).is_ok(), other.join()]
        });
        assert_ne!(accepted[0], accepted[1]);
        worker.open();
    });
}

#[test]
fn a_worker_is_free_before_its_result_shows() {
    model(2, 1, || {
        let pool = prestarted(1).queue_capacity(0).build().unwrap();
        race(|| {
            pool.submit(|| ()).unwrap().join().unwrap();
            pool.execute(|| ()).expect("the worker is free");
        });
    });
}

#[test]
fn a_blocked_submitter_against_a_task_ending() {
    model(2, 1, || {
        let (pool, worker, _) = full_pool(0);
        race(|| {
            worker.open();
            pool.execute(|| ()).unwrap();
        });
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn a_blocked_submitter_against_a_worker_that_stays_busy() {
    model(2, 1, || {
        let pool = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let (pool, second) = (pool.build().unwrap(), Door::shut());
        let first = occupy(&pool);
        pool.execute(second.waiter()).unwrap();
        race(|| {
            first.open();
            pool.execute(|| ()).unwrap();
        });
        assert_eq!(pool.stats().queued, 1);
        second.open();
    });
}

#[test]
fn an_async_submitter_against_a_task_ending() {
    model(2, 1, || {
        let (pool, worker, _) = full_pool(0);
        let answer = race(|| {
            worker.open();
            block_on(async { pool.submit_async(|| 42).await.unwrap().await })
        });
        assert_eq!(answer.unwrap(), 42);
    });
}

#[test]
fn a_blocked_and_an_async_submitter_against_two_cancels() {
    model(1, 1, || {
        let (pool, worker, queued) = full_pool(2);
        race(|| {
            submit_beside(&pool);
            beside(&pool, |pool| block_on(pool.submit_async(|| ())).unwrap());
            assert!(queued.iter().all(TaskHandle::cancel));
        });
        assert_eq!(pool.stats().queued, 2);
        worker.open();
    });
}

#[test]
fn a_dropped_future_passes_on_its_wake_up() {
    model(2, 1, || {
        // A worker that stays busy wakes just one submitter. One that parks, or a cancel, wakes more.
        let pool = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let (pool, second) = (pool.build().unwrap(), Door::shut());
        let first = occupy(&pool);
        pool.execute(second.waiter()).unwrap();
        let mut future = Box::pin(pool.submit_async(|| ()));
        let context = &mut Context::from_waker(Waker::noop());
        assert!(future.as_mut().poll(context).is_pending());
        submit_beside(&pool);
        race(|| {
            first.open();
            drop(future);
        });
        assert_eq!(pool.stats().queued, 1);
        second.open();
    });
}

#[test]
fn a_forgotten_future_holds_up_nobody() {
    model(2, 1, || {
        let (pool, worker, _) = full_pool(0);
        let mut future = Box::pin(pool.submit_async(|| ()));
        let context = &mut Context::from_waker(Waker::noop());
        assert!(future.as_mut().poll(context).is_pending());
        race(|| {
            worker.open();
            pool.execute(|| ()).unwrap();
        });
    });
}

#[test]
fn a_thread_factory_uses_up_a_wake_up() {
    model(1, 1, || {
        let factory = failing(|earlier| {
            thread::current().unpark();
            thread::park();
            earlier > 0
        });
        let builder = sized(2, 2).queue_capacity(1).thread_factory(factory);
        let pool = builder.rejection(Rejection::Block).build().unwrap();
        let worker = occupy(&pool);
        let queued = pool.submit(|| ()).unwrap();
        let barger = race(|| {
            submit_beside(&pool);
            queued.cancel();
            pool.try_submit(|| ())
        });
        assert!(barger.iter().all(TaskHandle::cancel));
        settle();
        assert_eq!(pool.stats().queued, 1);
        worker.open();
    });
}

#[test]
fn a_blocked_submitter_against_a_larger_queue() {
    model(3, 1, || {
        let (pool, worker, _) = full_pool(0);
        race(|| {
            submit_beside(&pool);
            pool.reconfigure(|config| config.queue_capacity = 1)
                .unwrap();
        });
        assert_eq!(pool.stats().queued, 1);
        worker.open();
    });
}

#[test]
fn a_blocked_submitter_against_shutdown() {
    model(3, 1, || {
        let (pool, worker, _) = full_pool(0);
        let refusal = race(|| {
            beside(&pool, Pool::shutdown);
            pool.execute(|| ()).unwrap_err()
        });
        assert_eq!(refusal.reason(), RejectReason::ShutDown);
        worker.open();
    });
}

#[test]
fn a_submitter_never_sees_half_of_a_change() {
    model(3, 1, || {
        let builder = prestarted(1)
            .queue_capacity(0)
            .rejection(Rejection::Discard);
        let pool = builder.build().unwrap();
        let worker = occupy(&pool);
        race(|| {
            beside(&pool, |pool| {
                pool.execute(|| ()).expect("neither setting refuses");
            });
            pool.reconfigure(|config| {
                (config.queue_capacity, config.rejection) = (1, Rejection::Abort);
            })
            .unwrap();
        });
        worker.open();
    });
}
