//! Forks against the threads that run them, and against those that wait for them.

mod detached;
mod loops;
mod mail;

use std::sync::mpsc;

use millpond_core::forks::Fork;
use millpond_core::sync::check::watching_frees;
use millpond_core::worker::wait;

use super::support::*;
use crate::Pool;

#[test]
fn a_latch_is_set_while_its_frame_is_freed() {
    model(4, 2, || {
        let ((), result) = watching_frees(|| {
            race(|| {
                Fork::on_stack(
                    || 42,
                    None,
                    |fork, latch| {
                        beside(&(), |_| fork.run());
                        while !latch.is_done() {
                            latch.park();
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
        let pool = prestarted(1).build().unwrap();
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
        let (pool, ran) = (prestarted(1).build().unwrap(), Counter::default());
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
        let (pool, met) = (prestarted(2).build().unwrap(), Door::shut());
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
        let (pool, ran) = (prestarted(2).build().unwrap(), Counter::default());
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

/// Has a worker of `pool` hand out a fork of `f`, and wait for it once `start` is open.
fn make_waiter(pool: &Pool, start: &Door, f: impl FnOnce() + Send + 'static) -> Fork {
    make_waiter_after(|| (), pool, start, f)
}

/// As `make_waiter`, with something for that worker to do `first`.
fn make_waiter_after(
    first: impl FnOnce() + Send + 'static,
    pool: &Pool,
    start: &Door,
    f: impl FnOnce() + Send + 'static,
) -> Fork {
    let (sender, receiver) = mpsc::channel();
    let (shared, start) = (pool.scheduler().clone(), start.clone());
    let task = move || {
        first();
        let hand_out_and_wait = |fork, latch: &_| {
            sender.send(fork).unwrap();
            start.wait();
            wait::for_latch(&shared, latch);
        };
        Fork::on_stack(f, None, hand_out_and_wait).1.unwrap();
    };
    pool.execute(task).unwrap();
    settle();
    receiver.try_recv().unwrap()
}

#[test]
fn a_fork_in_the_list_against_its_waiter_parking() {
    model(2, 1, || {
        let (pool, start) = (one_worker(), Door::shut());
        let own = pool.clone();
        let awaited = make_waiter(&pool, &start, move || own.install(|| ()));
        race(|| {
            start.open();
            awaited.run();
        });
        assert_eq!(pool.stats().completed, 1);
    });
}

#[test]
fn a_fork_on_a_thiefs_deque_against_its_waiter_parking() {
    model(2, 1, || {
        let pool = prestarted(2).build().unwrap();
        let [left, right, met] = [(); 3].map(|()| Door::shut());
        let (wait, open) = (met.waiter(), met.opener());
        let (first, second) = (left.waiter(), right.waiter());
        let stolen = move || (second(), crate::join(wait, open));
        pool.execute(|| _ = crate::join(first, stolen)).unwrap();
        race(|| [left, right].iter().for_each(Door::open));
        assert_eq!(pool.stats().completed, 1);
    });
}

#[test]
fn a_waiter_leaves_unrelated_forks_alone() {
    model(2, 1, || {
        let (pool, start, ran) = (one_worker(), Door::shut(), Counter::default());
        let (own, on_deque, fork) = (pool.scheduler().clone(), ran.task(), ran.task());
        let spawn = move || millpond_core::spawn::detached::spawn(&own, on_deque);
        let awaited = make_waiter_after(spawn, &pool, &start, || ());
        race(|| {
            start.open();
            beside(&pool, |pool| pool.install(fork));
        });
        assert_eq!(ran.get(), 0);
        awaited.run();
        settle();
        assert_eq!(ran.get(), 2);
    });
}

/// Has a worker of `from` call `to` once the door opens.
fn caller(from: &Pool, to: &Pool, fork: impl FnOnce() + Send + 'static) -> Door {
    let to = to.clone();
    occupy_then(from, move |_| to.install(fork))
}

#[test]
fn the_workers_of_two_pools_serve_each_other() {
    model(2, 1, || {
        let (left, right, ran) = (one_worker(), one_worker(), Counter::default());
        let workers = [
            caller(&left, &right, ran.task()),
            caller(&right, &left, ran.task()),
        ];
        race(|| workers.iter().for_each(Door::open));
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn a_new_cycle_wakes_a_waiter_whose_own_fork_is_running() {
    model(2, 1, || {
        let (left, right) = (one_worker(), prestarted(2).build().unwrap());
        let (began, end) = (Counter::default(), Door::shut());
        caller(&left, &right, end.waiter()).open();
        settle();
        race(caller(&right, &left, held(&began, &end)).opener());
        assert_eq!(began.get(), 1);
        end.open();
    });
}

#[test]
fn a_cycle_against_the_last_idle_worker_taking_a_task() {
    model(1, 1, || {
        let (left, right) = (prestarted(2).build().unwrap(), one_worker());
        let (began, busy) = (Counter::default(), Door::shut());
        // The first fork holds up the worker that serves it, so its end frees nobody for the second.
        let workers = [
            caller(&left, &right, busy.waiter()),
            caller(&right, &left, held(&began, &busy)),
        ];
        workers[0].open();
        race(|| {
            workers[1].open();
            left.execute(busy.waiter()).unwrap();
        });
        assert_eq!(began.get(), 1);
        busy.open();
    });
}

#[test]
fn a_borrower_against_a_task_and_wait_idle() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let task = ran.task();
        race(|| {
            beside(&pool, |pool| {
                pool.wait_idle();
                pool.execute(task).unwrap();
            });
            pool.for_each(0..1, |_| ran.add());
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn a_borrower_against_keep_alive_and_shutdown() {
    model(2, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let squares = race(|| {
            beside(&pool, Pool::shutdown);
            pool.map_vec(0..2, |n| (expire_keep_alive(), n * n).1)
        });
        assert_eq!(
            (squares, pool.state()),
            (vec![0, 1], crate::RunState::Terminated)
        );
    });
}

#[test]
fn the_two_items_of_a_loop_meet() {
    model(1, 1, || {
        let (pool, met) = (prestarted(2).build().unwrap(), Door::shut());
        race(|| pool.for_each(0..2, |n| if n == 0 { met.wait() } else { met.open() }));
        assert!(met.is_open());
    });
}

#[test]
fn a_handle_that_closes_a_cycle_against_a_waiter_parking() {
    model(2, 1, || {
        let (home, far) = (prestarted(2).build().unwrap(), one_worker());
        let [left, right, call, end] = [(); 4].map(|()| Door::shut());
        let began = Counter::default();
        let (back, fork, before_call) = (home.clone(), held(&began, &end), call.waiter());
        let task = far.submit(move || (before_call(), back.install(fork)));
        let (first, second) = (left.waiter(), right.waiter());
        let stolen = move || (second(), task.unwrap().join().unwrap());
        home.execute(|| _ = crate::join(first, stolen)).unwrap();
        settle();
        call.open();
        race(|| [left, right].iter().for_each(Door::open));
        assert_eq!(began.get(), 1);
        end.open();
    });
}
