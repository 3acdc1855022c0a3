//! Forks against the threads that run them, and against those that wait for them.

use std::sync::mpsc;

use super::support::*;
use crate::Pool;
use crate::sync::Deadline;
use crate::sync::check::watching_frees;
use crate::work::Fork;

#[test]
fn a_latch_is_set_while_its_frame_is_freed() {
    model(4, 2, || {
        let ((), result) = watching_frees(|| {
            race(|| {
                Fork::lend(
                    || 42,
                    None,
                    |fork, latch| {
                        beside(&(), |_| fork.run());
                        while !latch.is_done() {
                            latch.park(Deadline::NEVER);
                        }
                    },
                )
            })
        });
        assert_eq!(result.unwrap(), 42);
    });
}

#[test]
fn a_fork_against_park() {
    model(3, 1, || {
        let pool = staffed(1).build().unwrap();
        let worker = occupy(&pool);
        let answer = race(|| {
            worker.open();
            pool.install(|| 42)
        });
        assert_eq!(answer, 42);
    });
}

#[test]
fn a_fork_against_a_task_for_one_worker() {
    model(2, 1, || {
        let (pool, ran) = (staffed(1).build().unwrap(), Counter::default());
        race(|| {
            pool.scope(|scope| {
                scope.spawn(|_| ran.add());
                pool.execute(ran.task()).unwrap();
            });
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn the_halves_of_a_join_meet() {
    model(1, 1, || {
        let (pool, met) = (staffed(2).build().unwrap(), Door::shut());
        let (wait, open) = (met.waiter(), met.opener());
        let owner = occupy_then(&pool, |pool| _ = pool.join(wait, open));
        let thief = occupy(&pool);
        race(|| [owner, thief].iter().for_each(Door::open));
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn a_scope_waits_for_the_forks_of_its_forks() {
    model(1, 1, || {
        let (pool, ran) = (staffed(2).build().unwrap(), Counter::default());
        race(|| {
            pool.scope(|scope| {
                scope.spawn(|scope| {
                    scope.spawn(|_| ran.add());
                    ran.add();
                });
            });
            assert_eq!(ran.get(), 2);
        });
    });
}

/// Has a worker of `pool` hand out a fork of `f`, wait for it once `start` is open, and then go on to
/// `afterwards`.
fn make_waiter(
    pool: &Pool,
    start: &Door,
    f: impl FnOnce() + Send + 'static,
    afterwards: impl FnOnce() + Send + 'static,
) -> Fork {
    let (sender, receiver) = mpsc::channel();
    let (shared, start) = (pool.shared().clone(), start.clone());
    let task = move || {
        let hand_out_and_wait = |fork, latch: &_| {
            sender.send(fork).unwrap();
            start.wait();
            shared.wait_for(latch);
        };
        Fork::lend(f, None, hand_out_and_wait).1.unwrap();
        afterwards();
    };
    pool.execute(task).unwrap();
    settle();
    receiver.try_recv().unwrap()
}

fn pool_of_one_deep_worker() -> Pool {
    staffed(1).stack_size(ALWAYS_DEEP).build().unwrap()
}

#[test]
fn a_helper_that_is_done_passes_on_its_wake_up() {
    model(2, 1, || {
        let (pool, end) = (staffed(2).build().unwrap(), Door::shut());
        let at_once = Door::shut();
        at_once.open();
        let leaving = make_waiter(&pool, &at_once, || (), end.waiter());
        let staying = make_waiter(&pool, &at_once, || (), || ());
        race(|| {
            leaving.run();
            pool.install(end.opener());
        });
        staying.run();
    });
}

#[test]
fn deep_waiters_of_two_pools_serve_each_other() {
    model(2, 1, || {
        let (left, right) = (pool_of_one_deep_worker(), pool_of_one_deep_worker());
        let ran = Counter::default();
        let workers = [(&left, &right), (&right, &left)].map(|(own, other)| {
            let (other, fork) = (other.clone(), ran.task());
            occupy_then(own, move |_| other.install(fork))
        });
        race(|| workers.iter().for_each(Door::open));
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn a_fork_against_a_deep_waiter_parking() {
    model(2, 1, || {
        let (pool, start) = (pool_of_one_deep_worker(), Door::shut());
        let own = pool.clone();
        let awaited = make_waiter(&pool, &start, move || own.install(|| ()), || ());
        race(|| {
            start.open();
            awaited.run();
        });
        assert_eq!(pool.stats().completed, 1);
    });
}

#[test]
fn a_plea_against_a_deep_waiter_parking() {
    model(2, 1, || {
        let (guest, host) = (pool_of_one_deep_worker(), pool_of_one_deep_worker());
        let (start, ran) = (Door::shut(), Counter::default());
        let awaited = make_waiter(&host, &start, || (), || ());
        let (other, fork) = (host.clone(), ran.task());
        let pleader = occupy_then(&guest, move |_| other.install(fork));
        race(|| [start, pleader].iter().for_each(Door::open));
        assert_eq!(ran.get(), 1);
        awaited.run();
    });
}
