//! Tasks that were handed back can fork on their pool, even if every worker waits for them.

use std::sync::mpsc::{self, Receiver};
use std::thread;

use millpond::{Pool, Task, TaskError};

use crate::support::*;

/// Ways to get 6 from forks.
const SUMS: [fn(&Pool) -> u32; 7] = [
    |pool| pool.install(|| 6),
    |pool| pool.join(|| 6, || ()).0,
    |pool| pool.install(|| millpond::fold(0..4, || 0, |a, b| a + b, |a, b| a + b)),
    |pool| pool.fold(0..4, || 0, |a, b| a + b, |a, b| a + b),
    |pool| pool.map(0..4, |n| n).sum(),
    |pool| pool.scope(|s| s.map_unordered(0..4, |n| n).sum()),
    in_a_task_taken_from_another_pool,
];

fn in_a_task_taken_from_another_pool(pool: &Pool) -> u32 {
    let other = sized(1, 1, 0).rejection_handler(|overflow, _| overflow.take().run());
    let other = other.build().unwrap();
    let worker = occupy(&other, 1);
    let sum = other.submit(with!(pool => move || pool.install(|| 6)));
    worker.open();
    sum.unwrap().join().unwrap()
}

/// A pool, and the tasks that its rejection handler takes.
fn spilling(workers: usize, capacity: usize) -> (Pool, Receiver<Task>) {
    let (spill, spilled) = mpsc::channel();
    let builder = sized(workers, workers, capacity)
        .rejection_handler(move |overflow, _| spill.send(overflow.take()).unwrap());
    (builder.build().unwrap(), spilled)
}

#[test]
fn a_returned_task_can_fork_while_the_only_worker_waits_for_it() {
    let from_other_threads: [fn(&Pool) -> u32; 2] = [
        |pool| millpond::join(|| pool.install(|| 6), || ()).0,
        |pool| thread::scope(|threads| threads.spawn(|| pool.install(|| 6)).join().unwrap()),
    ];
    watched(move || {
        for sum in SUMS.into_iter().chain(from_other_threads) {
            let pool = pool(1, 1, 4);
            let worker = occupy(&pool, 1);
            let task = pool.submit(with!(pool => move || sum(&pool))).unwrap();
            pool.shutdown_now().into_iter().for_each(|task| task.run());
            assert_eq!(task.join().unwrap(), 6);
            worker.open();
        }
    });
}

#[test]
fn a_returned_task_can_fork_as_it_is_dropped() {
    watched(|| {
        for by_handle in [false, true] {
            let (pool, forks) = (pool(1, 1, 4), Counter::new());
            let worker = occupy(&pool, 1);
            let capture = OnDrop(with!(pool, forks => move || pool.install(forks.task())));
            let task = pool.submit(holding(capture)).unwrap();
            let returned = pool.shutdown_now();
            if by_handle {
                assert!(task.cancel());
            }
            drop(returned);
            assert!(matches!(task.join(), Err(TaskError::Cancelled)));
            assert_eq!(forks.get(), 1);
            worker.open();
        }
    });
}

#[test]
fn a_worker_of_another_pool_that_already_waits_is_freed_for_a_returned_task() {
    watched(|| {
        for waits_before_the_start in [false, true] {
            let (own, other) = (pool(1, 1, 4), pool(1, 1, 0));
            let [wait, start, call] = [(); 3].map(|()| Gate::new());
            let inner = with!(other, call => move || (call.wait(), other.install(|| 1)).1);
            let outer = own.submit(with!(own, wait => move || {
                let inner = own.submit(inner).unwrap();
                wait.wait();
                inner.wait_timeout(HOUR)
            }));
            wait.await_arrivals(1);
            let call_own = with!(own => move || own.install(|| 2));
            let caller = blocked(&other, |other| other.install(call_own));
            let returned = own.shutdown_now();
            let run = with!(start => move |own: &Pool| {
                // All threads' first frames have one label, which would wake the caller by luck.
                (0..5).for_each(|_| own.scope(|_| ()));
                start.wait();
                returned.into_iter().for_each(Task::run);
            });
            let runner = blocked(&own, run);
            let order = match waits_before_the_start {
                true => [wait, start, call],
                false => [start, wait, call],
            };
            for gate in order {
                stays(|| !runner.is_finished());
                gate.open();
            }
            runner.join().unwrap();
            assert!(outer.unwrap().join().unwrap());
            assert_eq!(caller.join().unwrap(), 2);
        }
    });
}

#[test]
fn a_task_that_a_handler_took_can_fork_while_the_only_worker_waits_for_it() {
    watched(|| {
        for (sum, in_set, on_spare_pool) in (SUMS.into_iter())
            .flat_map(|sum| [(sum, false, false), (sum, true, false), (sum, false, true)])
        {
            let ((pool, spilled), [started, join]) =
                (spilling(1, 0), [(); 2].map(|()| Gate::new()));
            let inner = with!(pool, started => move || (started.open(), sum(&pool)).1);
            let outer = pool.submit(with!(pool, join => move || match in_set {
                true => {
                    let mut set = pool.task_set();
                    set.submit(inner).unwrap();
                    (join.wait(), set.next().unwrap()).1
                }
                false => {
                    let inner = pool.submit(inner).unwrap();
                    (join.wait(), inner.join()).1
                }
            }));
            let task = spilled.recv().unwrap();
            let runner = thread::spawn(move || match on_spare_pool {
                true => sized(1, 1, 0).build().unwrap().install(|| task.run()),
                false => task.run(),
            });
            started.wait();
            join.open();
            assert_eq!(outer.unwrap().join().unwrap().unwrap(), 6);
            runner.join().unwrap();
        }
    });
}

#[test]
fn a_taken_task_runs_a_tree_of_forks_while_the_workers_wait_for_it() {
    watched(|| {
        // With two workers, one waits for the taken task and the other for the first one's task.
        for workers in [1, 2] {
            let ((pool, spilled), gate, forks) =
                (spilling(workers, 1), Gate::new(), Counter::new());
            let full = saturate(&pool);
            let taken = pool.submit(with!(pool, gate, forks => move || pool.scope(|s| {
                s.spawn(|s| {
                    gate.wait();
                    (0..1000).for_each(|_| s.spawn(|_| _ = forks.bump()));
                });
            })));
            full.open();
            pool.wait_idle();
            let runner = thread::spawn(move || spilled.recv().unwrap().run());
            gate.await_arrivals(1);
            let mut joiner = taken.unwrap();
            for started in 1..=workers {
                joiner = pool.submit(|| joiner.join().unwrap()).unwrap();
                eventually(|| pool.stats().active == started);
            }
            gate.open();
            joiner.join().unwrap();
            runner.join().unwrap();
            assert_eq!(forks.get(), 1000);
        }
    });
}

#[test]
fn a_taken_task_runs_its_forks_on_its_own_thread() {
    watched(|| {
        let ((pool, spilled), gate) = (spilling(3, 0), Gate::new());
        let full = saturate(&pool);
        let taken = pool.submit(with!(pool, gate => move || {
            gate.wait();
            let runners = (0..100).map(|_| pool.install(thread_id));
            runners.filter(|runner| *runner == thread_id()).count()
        }));
        full.open();
        pool.wait_idle();
        let runner = thread::spawn(move || spilled.recv().unwrap().run());
        gate.await_arrivals(1);
        let joiner = pool.submit(|| taken.unwrap().join().unwrap()).unwrap();
        stays(|| !joiner.is_finished());
        gate.open();
        assert_eq!(joiner.join().unwrap(), 100);
        runner.join().unwrap();
    });
}

#[test]
fn other_forks_stay_on_the_workers_while_one_waits_for_a_taken_task() {
    watched(|| {
        let ((pool, spilled), gate) = (spilling(1, 0), Gate::new());
        let outer = pool.submit(with!(pool, gate => move || {
            let inner = pool.submit(gate.task()).unwrap();
            gate.await_arrivals(1);
            inner.join().unwrap();
            thread_id()
        }));
        let runner = thread::spawn(move || spilled.recv().unwrap().run());
        gate.await_arrivals(1);
        let caller = blocked(&pool, |pool| pool.install(thread_id));
        gate.open();
        runner.join().unwrap();
        assert_eq!(caller.join().unwrap(), outer.unwrap().join().unwrap());
    });
}
