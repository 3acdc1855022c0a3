//! Joining, waiting for and cancelling a task.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use millpond::{Pool, RejectReason, Rejection, TaskError, UNBOUNDED, is_cancelled};

use crate::support::*;

/// A task that waits at `gate`, then says whether it has been cancelled.
fn reports_cancellation(gate: &Gate) -> impl FnOnce() -> bool + Send + use<> {
    let gate = gate.clone();
    move || {
        gate.wait();
        is_cancelled()
    }
}

#[test]
fn wait_timeout_is_true_once_the_task_has_finished() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 1), Gate::new());
        let handle = pool.submit(gate.task()).unwrap();
        let start = Instant::now();
        assert!(!handle.wait_timeout(BRIEF) && !handle.is_finished());
        assert!(start.elapsed() >= BRIEF);
        gate.open();
        assert!(handle.wait_timeout(Duration::MAX));
        assert!(handle.wait_timeout(Duration::ZERO) && handle.is_finished());
        handle.join().unwrap();
    });
}

#[test]
fn several_threads_can_wait_on_one_handle() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 1), Gate::new());
        let handle = Arc::new(pool.submit(gate.task()).unwrap());
        let waiters =
            [(); 3].map(|()| blocked(&pool, with!(handle => move |_| handle.wait_timeout(HOUR))));
        gate.open();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 3]);
    });
}

#[test]
fn dropping_a_handle_lets_the_task_run() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 1), Probe::new());
        let gate = occupy(&pool, 1);
        drop(pool.submit(probe.task()).unwrap());
        gate.open();
        pool.wait_idle();
        assert_eq!(probe.runs_and_drops(), (1, 1));
    });
}

#[test]
fn a_handle_outlives_its_pool() {
    watched(|| {
        let handle = pool(1, 1, 1).submit(|| 7).unwrap();
        assert!(handle.is_finished() && !handle.cancel());
        assert_eq!(handle.join().unwrap(), 7);
    });
}

#[test]
fn a_worker_runs_the_task_it_joins_and_no_other() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 4), Log::new());
        in_task(
            &pool,
            with!(log => move |pool| {
                let [_, joined, _] = ["earlier", "joined", "later"].map(|name| pool.submit(log.task(name)).unwrap());
                joined.join().unwrap();
                assert_eq!(pool.stats().queued, 2);
                log.push("returned");
            }),
        );
        assert_eq!(stats_at_rest(&pool).completed, 4);
        assert_eq!(log.entries(), ["joined", "returned", "earlier", "later"]);
    });
}

#[test]
fn a_worker_runs_an_outside_task_that_it_joins() {
    watched(|| {
        let (pool, (send, receive)) = (
            pool(1, 1, 4),
            std::sync::mpsc::channel::<millpond::TaskHandle<u8>>(),
        );
        let joiner = pool
            .submit(move || receive.recv().unwrap().join().unwrap())
            .unwrap();
        send.send(pool.submit(|| 7).unwrap()).unwrap();
        assert_eq!(joiner.join().unwrap(), 7);
    });
}

#[test]
fn a_worker_joining_a_started_task_only_waits() {
    watched(|| {
        let (pool, gate, runs) = (pool(2, 2, 4), Gate::new(), Counter::new());
        let started = pool.submit(gate.task()).unwrap();
        gate.await_arrivals(1);
        let joiner = pool
            .submit(with!(pool, runs => move || {
                pool.execute(runs.task()).unwrap();
                started.join().unwrap();
            }))
            .unwrap();
        pool.execute(runs.task()).unwrap();
        stays(|| runs.get() == 0 && !joiner.is_finished());
        gate.open();
        joiner.join().unwrap();
    });
}

#[test]
fn join_from_outside_or_from_another_pool_never_runs_the_task() {
    watched(|| {
        let (owner, other) = (sized(1, 1, 4).name("owner").build().unwrap(), pool(1, 1, 1));
        let gate = occupy(&owner, 1);
        let run = |pool: &Pool| in_task(pool, |_| current_pool_name());
        let outsider = blocked(&owner, run);
        let foreigner = other.submit(with!(owner => move || run(&owner))).unwrap();
        stays(|| !foreigner.is_finished());
        gate.open();
        assert_eq!(outsider.join().unwrap(), "owner");
        assert_eq!(foreigner.join().unwrap(), "owner");
    });
}

#[test]
fn nested_submit_and_join_works_on_any_number_of_threads() {
    watched(|| {
        fn fibonacci(pool: &Pool, n: u32) -> u32 {
            if n < 2 {
                return n;
            }
            let left = pool
                .submit(with!(pool => move || fibonacci(&pool, n - 1)))
                .unwrap();
            fibonacci(pool, n - 2) + left.join().unwrap()
        }
        for workers in [1, 3] {
            let pool = pool(workers, workers, UNBOUNDED);
            assert_eq!(in_task(&pool, |pool| fibonacci(pool, 16)), 987);
            stats_at_rest(&pool);
        }
    });
}

#[test]
fn a_worker_can_join_while_holding_a_mutex_that_queued_tasks_want() {
    watched(|| {
        let (pool, total) = (pool(1, 1, 4), Arc::new(Mutex::new(0)));
        in_task(
            &pool,
            with!(total => move |pool| {
                let mut held = total.lock().unwrap();
                pool.execute(with!(total => move || *total.lock().unwrap() *= 2)).unwrap();
                *held = in_task(pool, |_| 7);
            }),
        );
        pool.wait_idle();
        assert_eq!(*total.lock().unwrap(), 14);
    });
}

#[test]
fn a_task_run_by_join_gives_its_place_back() {
    watched(|| {
        let pool = pool(1, 1, 1);
        let sum = in_task(&pool, |pool| {
            (0..1000).map(|n| in_task(pool, move |_| n)).sum::<u32>()
        });
        assert_eq!(sum, 499_500);
        // Running, the joined task is no longer queued, so its own child fits.
        assert_eq!(
            in_task(&pool, |pool| in_task(pool, |pool| in_task(pool, |_| 7))),
            7
        );
    });
}

#[test]
fn cancel_drops_an_unstarted_closure_and_gives_its_place_back() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 1), Probe::new());
        let gate = occupy(&pool, 1);
        let handle = pool.submit(probe.task()).unwrap();
        assert!(handle.cancel());
        assert_eq!(probe.runs_and_drops(), (0, 1));
        assert!(handle.is_finished());
        assert!(handle.cancel(), "it will still never start");
        assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
        pool.execute(|| ()).unwrap();
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
        assert_eq!(stats_at_rest(&pool).cancelled, 1);
        assert_eq!(probe.runs_and_drops(), (0, 1));
    });
}

#[test]
fn cancel_wakes_a_blocked_submitter() {
    watched(|| {
        let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
        let gate = occupy(&pool, 1);
        let queued = pool.submit(|| ()).unwrap();
        let submitter = blocked(&pool, |pool| refusal(pool.execute(|| ())));
        assert!(queued.cancel());
        assert_eq!(submitter.join().unwrap(), None);
        gate.open();
    });
}

#[test]
fn cancel_only_asks_a_started_task_to_stop() {
    watched(|| {
        let (pool, gate) = (pool(2, 2, 4), Gate::new());
        let [cancelled, neighbour] =
            [(); 2].map(|()| pool.submit(reports_cancellation(&gate)).unwrap());
        gate.await_arrivals(2);
        assert!(!cancelled.cancel());
        assert!(!cancelled.is_finished());
        gate.open();
        assert!(cancelled.join().unwrap());
        assert!(!neighbour.join().unwrap());
        assert_eq!(stats_at_rest(&pool).cancelled, 0);
    });
}

#[test]
fn cancellation_is_seen_by_its_own_task_only() {
    watched(|| {
        let (pool, gate, seen) = (pool(1, 1, 4), Gate::new(), Log::new());
        let outer = pool
            .submit(with!(pool, gate, seen => move || {
                gate.wait();
                seen.push(("nested", in_task(&pool, |_| is_cancelled())));
                seen.push(("own", is_cancelled()));
            }))
            .unwrap();
        pool.execute(with!(seen => move || seen.push(("next", is_cancelled()))))
            .unwrap();
        gate.await_arrivals(1);
        outer.cancel();
        gate.open();
        pool.wait_idle();
        assert_eq!(
            seen.entries(),
            [("nested", false), ("own", true), ("next", false)]
        );
        assert!(!is_cancelled());
    });
}

#[test]
fn running_tasks_are_cancelled_by_shutdown_now_but_not_by_shutdown() {
    watched(|| {
        for stop in [false, true] {
            let (pool, gate, executed) = (pool(2, 2, 0), Gate::new(), Log::new());
            let submitted = pool.submit(reports_cancellation(&gate)).unwrap();
            let report = reports_cancellation(&gate);
            pool.execute(with!(executed => move || executed.push(report())))
                .unwrap();
            gate.await_arrivals(2);
            pool.shutdown();
            if stop {
                pool.shutdown_now();
            }
            gate.open();
            assert_eq!(submitted.join().unwrap(), stop);
            pool.wait_idle();
            assert_eq!(executed.entries(), [stop]);
        }
    });
}

#[test]
fn a_task_on_its_submitter_still_sees_shutdown_now_once_the_workers_have_left() {
    watched(|| {
        for stop in [false, true] {
            let pool = sized(1, 1, 0)
                .rejection(Rejection::CallerRuns)
                .build()
                .unwrap();
            let (worker, caller) = (occupy(&pool, 1), Gate::new());
            let task = reports_cancellation(&caller);
            let submitter = thread::spawn(with!(pool => move || pool.submit(task).unwrap().join()));
            caller.await_arrivals(1);
            if stop {
                pool.shutdown_now();
            }
            pool.shutdown();
            worker.open();
            assert!(pool.await_termination(PATIENCE));
            caller.open();
            assert_eq!(submitter.join().unwrap().unwrap(), stop);
        }
    });
}

#[test]
fn a_task_sees_shutdown_now_inside_a_scope_of_another_pool() {
    watched(|| {
        let (own, other, gate) = (pool(1, 1, 0), pool(1, 1, 0), Gate::new());
        let report = reports_cancellation(&gate);
        let task = own.submit(move || other.scope(|_| report())).unwrap();
        gate.await_arrivals(1);
        own.shutdown_now();
        gate.open();
        assert!(task.join().unwrap());
    });
}

#[test]
fn cancel_racing_a_worker_tells_the_truth() {
    watched(|| {
        let pool = pool(2, 2, 2);
        for round in 0..2000 {
            let probe = Probe::new();
            let handle = pool.submit(probe.task()).unwrap();
            if round % 4 == 0 {
                thread::yield_now();
            }
            let cancelled = handle.cancel();
            assert_eq!(handle.join().is_err(), cancelled);
            assert_eq!(probe.runs_and_drops(), (usize::from(!cancelled), 1));
        }
        assert_eq!(stats_at_rest(&pool).accepted, 2000);
    });
}
