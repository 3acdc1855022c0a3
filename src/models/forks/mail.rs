//! Broadcasts against workers that park, wait, start and retire, and those workers' indexes.

use std::sync::{Arc, Mutex};

use millpond_core::spawn::detached;
use millpond_core::sync::check;
use millpond_core::worker::Worker;

use super::make_waiter;
use crate::Pool;
use crate::models::support::*;

fn own_index() -> Option<usize> {
    Worker::with_current(|worker| Some(worker?.core().handle().index()))
}

/// Counts the calls that are made on the worker that they were meant for.
fn broadcast(pool: &Pool, ran: &Counter) {
    let ran = ran.clone();
    detached::broadcast(pool.scheduler(), move |index, _| {
        if own_index() == Some(index) {
            ran.add();
        }
    });
}

#[test]
fn mail_against_park() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let worker = occupy(&pool);
        race(|| {
            worker.open();
            broadcast(&pool, &ran);
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn mail_against_its_worker_retiring() {
    model(2, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let ran = Counter::default();
        race(|| {
            expire_keep_alive();
            broadcast(&pool, &ran);
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn mail_against_a_waiter_parking() {
    model(2, 1, || {
        let (pool, start, ran) = (one_worker(), Door::shut(), Counter::default());
        let awaited = make_waiter(&pool, &start, || ());
        race(|| {
            start.open();
            broadcast(&pool, &ran);
        });
        let count = ran.get();
        awaited.run();
        assert_eq!(count, 1);
    });
}

#[test]
fn mail_against_a_worker_parking_for_a_task() {
    model(2, 1, || {
        let (pool, other, ran) = (one_worker(), one_worker(), Counter::default());
        let end = Door::shut();
        let awaited = other.submit(end.waiter()).unwrap();
        let start = occupy_then(&pool, |_| awaited.join().unwrap());
        race(|| {
            start.open();
            broadcast(&pool, &ran);
        });
        let count = ran.get();
        end.open();
        assert_eq!(count, 1);
    });
}

#[test]
fn mail_against_a_start_for_a_task() {
    model(1, 1, || {
        let (pool, ran) = (sized(1, 1).build().unwrap(), Counter::default());
        let (other, end) = (one_worker(), Door::shut());
        // A worker that waits for a task runs mail, but not a fork that the mail was turned into.
        let awaited = other.submit(end.waiter()).unwrap();
        settle();
        race(|| {
            let task = move || awaited.join().unwrap();
            let submitter = beside(&pool, |pool| pool.execute(task).unwrap());
            broadcast(&pool, &ran);
            submitter.join();
        });
        let count = ran.get();
        end.open();
        assert_eq!(count, 1);
    });
}

#[test]
fn mail_against_a_borrower() {
    model(1, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        race(|| {
            let borrower = beside(&pool, |pool| pool.for_each(0..1, drop));
            broadcast(&pool, &ran);
            borrower.join();
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn two_broadcasts_grow_a_pool_whose_workers_retire() {
    check::sample(500, || {
        let (pool, ran) = (sized(0, 3).build().unwrap(), Counter::default());
        race(|| {
            let other = beside(&(pool.clone(), ran.clone()), |(pool, ran)| {
                broadcast(pool, ran)
            });
            expire_keep_alive();
            broadcast(&pool, &ran);
            other.join();
        });
        assert_eq!(ran.get(), 6);
    });
}

#[test]
fn workers_that_replace_retiring_ones_have_indexes_of_their_own() {
    check::sample(500, || {
        let pool = prestarted(2).allow_core_timeout(true).build().unwrap();
        let (seen, end) = (Arc::new(Mutex::new(Vec::new())), Door::shut());
        race(|| {
            expire_keep_alive();
            for (seen, wait) in [(); 2].map(|()| (seen.clone(), end.waiter())) {
                let task = move || {
                    let index = own_index();
                    seen.lock().unwrap().push(index);
                    wait();
                };
                pool.execute(task).unwrap();
            }
        });
        let mut seen = seen.lock().unwrap().clone();
        end.open();
        seen.sort();
        // The second task may be queued behind the first.
        assert!(
            matches!(seen[..], [Some(0 | 1)] | [Some(0), Some(1)]),
            "{seen:?}"
        );
    });
}

#[test]
fn the_count_of_indexes_follows_a_lowered_maximum() {
    check::sample(300, || {
        let pool = prestarted(2).build().unwrap();
        race(|| {
            pool.reconfigure(|it| (it.core_size, it.max_size) = (1, 1))
                .unwrap()
        });
        assert_eq!(
            (pool.scheduler().index_count(), pool.install(own_index)),
            (1, Some(0))
        );
    });
}
