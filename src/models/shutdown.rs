//! Both shutdowns against everything that they must not lose or wait for in vain.

use std::time::Duration;

use super::support::*;
use crate::{Builder, Pool, Priority, Rejection, RunState, TaskError, TaskHandle};

fn submit_against_shutdown_of(builder: Builder) {
    let (terminated, ran) = (Counter::default(), Counter::default());
    let hook = terminated.clone();
    let pool = builder.on_terminated(move || hook.add()).build().unwrap();
    let accepted = race(|| {
        beside(&pool, Pool::shutdown);
        pool.execute(ran.task()).is_ok()
    });
    assert_eq!(ran.get(), usize::from(accepted));
    assert_eq!((pool.state(), terminated.get()), (RunState::Terminated, 1));
}

#[test]
fn submit_against_shutdown() {
    model(2, 1, || submit_against_shutdown_of(prestarted(1)));
}

#[test]
fn the_first_submit_against_shutdown() {
    model(2, 1, || submit_against_shutdown_of(sized(1, 1)));
}

#[test]
fn submit_against_shutdown_now() {
    model(2, 1, || {
        let (pool, ran) = (prestarted(1).build().unwrap(), Counter::default());
        let (accepted, returned) = race(|| {
            let stopper = beside(&pool, Pool::shutdown_now);
            (pool.execute(ran.task()).is_ok(), stopper.join())
        });
        assert_eq!(ran.get() + returned.len(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
    });
}

/// Submits a plain task, or one that waits in the side queues.
fn submit_as(pool: &Pool, priority: Option<Priority>, ran: &Counter) -> Option<TaskHandle<()>> {
    match priority {
        Some(priority) => pool.task().priority(priority).submit(ran.task()).ok(),
        None => pool.submit(ran.task()).ok(),
    }
}

fn evict_against_shutdown_now(priority: Option<Priority>) {
    let builder = prestarted(1).queue_capacity(1);
    let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
    let (worker, ran) = (occupy(&pool), Counter::default());
    let oldest = submit_as(&pool, priority, &ran).unwrap();
    let (newest, returned) = race(|| {
        let stopper = beside(&pool, Pool::shutdown_now);
        (submit_as(&pool, priority, &ran), stopper.join())
    });
    worker.open();
    assert!(pool.await_termination(Duration::MAX));
    let evicted = usize::from(newest.is_some());
    assert_eq!(ran.get() + returned.len(), 1);
    assert_eq!(pool.stats().discarded, evicted as u64);
    drop(returned);
    match oldest.join() {
        Err(TaskError::Discarded) => assert!(newest.unwrap().is_finished()),
        outcome => assert!(matches!(outcome, Err(TaskError::Cancelled)) && evicted == 0),
    }
    assert_eq!(ran.tasks_alive(), 0);
}

#[test]
fn eviction_against_shutdown_now() {
    model(2, 1, || evict_against_shutdown_now(None));
}

#[test]
fn eviction_of_a_low_task_against_shutdown_now() {
    model(2, 1, || evict_against_shutdown_now(Some(Priority::Low)));
}

fn evict_against_shutdown_and_the_worker_leaving(priority: Option<Priority>) {
    let builder = prestarted(1).queue_capacity(1);
    let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
    let (worker, ran) = (occupy(&pool), Counter::default());
    submit_as(&pool, priority, &ran).unwrap();
    let accepted = race(|| {
        beside(&pool, move |pool| (pool.shutdown(), worker.open()));
        submit_as(&pool, priority, &ran).is_some()
    });
    let discarded = pool.stats().discarded as usize;
    assert!(discarded <= usize::from(accepted));
    assert_eq!(ran.get() + discarded, 1 + usize::from(accepted));
    assert_eq!(pool.state(), RunState::Terminated);
}

#[test]
fn eviction_against_shutdown_and_the_worker_leaving() {
    model(2, 1, || evict_against_shutdown_and_the_worker_leaving(None));
}

#[test]
fn eviction_of_a_low_task_against_shutdown_and_the_worker_leaving() {
    model(1, 1, || {
        evict_against_shutdown_and_the_worker_leaving(Some(Priority::Low));
    });
}

#[test]
fn shutdown_now_leaves_no_gap_in_the_order() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let (worker, ran) = (occupy(&pool), [(); 3].map(|()| Counter::default()));
        ran.iter().for_each(|ran| pool.execute(ran.task()).unwrap());
        let returned = race(|| {
            worker.open();
            pool.shutdown_now()
        });
        let runs = ran.map(|ran| ran.get());
        assert!(runs.iter().rev().is_sorted(), "{runs:?}");
        assert_eq!(runs.iter().sum::<usize>() + returned.len(), 3);
    });
}

#[test]
fn cancel_against_shutdown_now() {
    model(1, 1, || {
        let pool = prestarted(1).build().unwrap();
        let (worker, ran) = (occupy(&pool), Counter::default());
        let queued = pool.submit(ran.task()).unwrap();
        let (cancelled, returned) = race(|| {
            let stopper = beside(&pool, Pool::shutdown_now);
            worker.open();
            (queued.cancel(), stopper.join())
        });
        assert_eq!(ran.get(), usize::from(!cancelled));
        assert_eq!(pool.state(), RunState::Terminated);
        let stats = pool.stats();
        assert_eq!(stats.returned, returned.len() as u64);
        assert_eq!(stats.completed + stats.cancelled + stats.returned, 2);
    });
}

#[test]
fn shutdown_against_park() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let worker = occupy(&pool);
        race(|| {
            worker.open();
            pool.shutdown();
        });
        assert_eq!(pool.state(), RunState::Terminated);
    });
}

#[test]
fn shutdown_against_two_workers_finishing() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let workers = [occupy(&pool), occupy(&pool)];
        race(|| {
            workers.iter().for_each(Door::open);
            pool.shutdown();
        });
        assert_eq!(pool.state(), RunState::Terminated);
    });
}

#[test]
fn a_fork_against_shutdown() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let answer = race(|| {
            pool.shutdown();
            pool.install(|| 42)
        });
        assert_eq!((answer, pool.state()), (42, RunState::Terminated));
    });
}

#[test]
fn waiting_against_termination() {
    model(2, 1, || {
        let stopped = Counter::default();
        let hook = stopped.clone();
        let builder = prestarted(1).on_thread_stop(move || hook.add());
        let pool = builder.build().unwrap();
        race(|| {
            pool.close();
            assert_eq!((stopped.get(), pool.state()), (1, RunState::Terminated));
        });
    });
}

#[test]
fn two_waiters_join_one_thread() {
    model(3, 1, || {
        let pool = prestarted(1).build().unwrap();
        pool.shutdown();
        race(|| {
            let other = beside(&pool, |pool| pool.await_termination(Duration::MAX));
            assert!(pool.await_termination(Duration::MAX) && other.join());
        });
    });
}

#[test]
fn a_taken_task_forks_against_the_worker_that_joins_it() {
    model(2, 1, || {
        let (spill, spilled) = std::sync::mpsc::channel();
        let builder = (prestarted(1).queue_capacity(0))
            .rejection_handler(move |overflow, _| spill.send(overflow.take()).unwrap());
        let (pool, started) = (builder.build().unwrap(), Door::shut());
        let (own, open, wait) = (pool.clone(), started.opener(), started.waiter());
        let outer = pool.submit(move || {
            let forking = own.clone();
            let inner = own.submit(move || (open(), forking.install(|| 42)).1);
            wait();
            inner.unwrap().join().unwrap()
        });
        settle();
        race(|| spilled.try_recv().unwrap().run());
        assert_eq!(outer.unwrap().join().unwrap(), 42);
    });
}

#[test]
fn a_caller_whose_fork_has_no_worker_against_shutdown_now() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let (worker, fork) = (occupy(&pool), ran.task());
        race(|| {
            beside(&pool, |pool| pool.install(fork));
            pool.shutdown_now()
        });
        assert_eq!(ran.get(), 1);
        worker.open();
    });
}
