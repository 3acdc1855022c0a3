//! What each rejection policy does with a task that finds the pool full.

use std::cell::Cell;
use std::sync::mpsc;
use std::thread;

use millpond::{Pool, RejectReason, Rejection, TaskError};

use crate::support::*;

fn one_worker(capacity: usize, policy: Rejection) -> Pool {
    sized(1, 1, capacity).rejection(policy).build().unwrap()
}

/// Submits `remaining` tasks, each from inside the last, and logs how deep each is on its stack.
fn nest(pool: &Pool, remaining: usize, depths: &Log<usize>) {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    if remaining > 0 {
        pool.execute(with!(pool, depths => move || {
            DEPTH.set(DEPTH.get() + 1);
            depths.push(DEPTH.get());
            nest(&pool, remaining - 1, &depths);
            DEPTH.set(DEPTH.get() - 1);
        }))
        .unwrap();
    }
}

#[test]
fn abort_refuses_the_task() {
    watched(|| {
        let pool = one_worker(1, Rejection::Abort);
        let gate = saturate(&pool);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        assert_eq!(refusal(pool.submit(|| ())), Some(RejectReason::Full));
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!(
            (stats.accepted, stats.rejected, stats.rejected_by.full),
            (2, 2, 2)
        );
    });
}

#[test]
fn the_error_for_a_full_pool_names_the_settings_to_change() {
    watched(|| {
        let pool = one_worker(0, Rejection::Abort);
        let gate = saturate(&pool);
        let message = pool.execute(|| ()).unwrap_err().to_string();
        gate.open();
        for setting in ["queue_capacity", "rejection"] {
            assert!(message.contains(setting), "{message}");
        }
    });
}

#[test]
fn caller_runs_runs_the_task_on_the_submitter() {
    watched(|| {
        let (pool, probe) = (one_worker(1, Rejection::CallerRuns), Probe::new());
        let gate = saturate(&pool);
        pool.execute(probe.task()).unwrap();
        assert_eq!(probe.runs_and_drops(), (1, 1));
        let handle = pool.submit(thread_id).unwrap();
        assert!(handle.is_finished());
        assert_eq!(handle.join().unwrap(), thread_id());
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!(
            (stats.completed, stats.caller_ran, stats.rejected),
            (2, 2, 2)
        );
    });
}

#[test]
fn discard_drops_the_new_task() {
    watched(|| {
        let (pool, probe) = (one_worker(1, Rejection::Discard), Probe::new());
        let gate = saturate(&pool);
        pool.execute(probe.task()).unwrap();
        let handle = pool.submit(probe.task()).unwrap();
        assert!(matches!(handle.join(), Err(TaskError::Discarded)));
        assert_eq!(probe.runs_and_drops(), (0, 2));
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!(
            (stats.completed, stats.discarded, stats.rejected),
            (2, 2, 2)
        );
    });
}

#[test]
fn discard_oldest_drops_the_head_of_the_queue() {
    watched(|| {
        let (pool, log) = (one_worker(3, Rejection::DiscardOldest), Log::new());
        let gate = occupy(&pool, 1);
        let handles = Vec::from_iter((0..5).map(|n| pool.submit(log.task(n)).unwrap()));
        for evicted in handles.into_iter().take(2) {
            assert!(matches!(evicted.join(), Err(TaskError::Discarded)));
        }
        assert_eq!(pool.stats().queued, 3);
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!(log.entries(), [2, 3, 4]);
        assert_eq!((stats.discarded, stats.rejected), (2, 2));
    });
}

#[test]
fn discard_oldest_reaches_tasks_that_a_worker_submitted() {
    watched(|| {
        let (pool, log, gate) = (
            one_worker(2, Rejection::DiscardOldest),
            Log::new(),
            Gate::new(),
        );
        pool.execute(with!(pool, log, gate => move || {
            (0..3).for_each(|n| pool.execute(log.task(n)).unwrap());
            gate.wait();
        }))
        .unwrap();
        gate.await_arrivals(1);
        pool.execute(log.task(3)).unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), [2, 3]);
    });
}

#[test]
fn discard_oldest_passes_over_cancelled_tasks() {
    watched(|| {
        let (pool, log) = (one_worker(2, Rejection::DiscardOldest), Log::new());
        let gate = occupy(&pool, 1);
        assert!(pool.submit(log.task(0)).unwrap().cancel());
        (1..=3).for_each(|n| pool.execute(log.task(n)).unwrap());
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!(log.entries(), [2, 3]);
        assert_eq!((stats.cancelled, stats.discarded), (1, 1));
    });
}

#[test]
fn discard_oldest_needs_a_queue() {
    watched(|| {
        let error = sized(1, 1, 0)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap_err();
        assert!(error.to_string().contains("queue_capacity"), "{error}");
    });
}

#[test]
fn block_waits_for_room_and_is_not_counted_as_rejected() {
    watched(|| {
        for capacity in [0, 2] {
            let pool = one_worker(capacity, Rejection::Block);
            let gate = saturate(&pool);
            let submitter = blocked(&pool, |pool| pool.submit(current_pool_name).unwrap());
            gate.open();
            assert_eq!(submitter.join().unwrap().join().unwrap(), "millpond");
            assert_eq!(stats_at_rest(&pool).rejected, 0);
        }
    });
}

#[test]
fn one_free_place_lets_in_one_blocked_submitter_at_once() {
    watched(|| {
        let pool = one_worker(8, Rejection::Block);
        let (first, rest, admitted) = (occupy(&pool, 1), Gate::new(), Counter::new());
        (0..8).for_each(|_| pool.execute(rest.task()).unwrap());
        let submitters = [(); 3].map(|()| {
            blocked(
                &pool,
                with!(admitted => move |pool| {
                    pool.execute(|| ()).unwrap();
                    admitted.bump();
                }),
            )
        });
        first.open();
        admitted.await_count(1);
        stays(|| admitted.get() == 1);
        rest.open();
        for submitter in submitters {
            submitter.join().unwrap();
        }
    });
}

#[test]
fn block_loses_nothing_from_many_submitters() {
    watched(|| {
        for (max, capacity) in [(1, 0), (1, 1), (3, 0), (3, 16)] {
            let pool = sized(1, max, capacity)
                .rejection(Rejection::Block)
                .build()
                .unwrap();
            let probe = Probe::new();
            thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| (0..500).for_each(|_| pool.execute(probe.task()).unwrap()));
                }
            });
            assert_eq!(stats_at_rest(&pool).completed, 2000);
            assert_eq!(probe.runs_and_drops(), (2000, 2000));
        }
    });
}

#[test]
fn block_makes_the_pools_own_worker_run_the_task() {
    watched(|| {
        let pool = one_worker(0, Rejection::Block);
        in_task(&pool, |pool| {
            let handle = pool.submit(thread_id).unwrap();
            assert!(handle.is_finished());
            assert_eq!(handle.join().unwrap(), thread_id());
        });
        let stats = stats_at_rest(&pool);
        assert_eq!(
            (stats.completed, stats.caller_ran, stats.rejected),
            (2, 0, 1)
        );
    });
}

#[test]
fn block_parks_a_worker_of_another_pool() {
    watched(|| {
        let full = sized(1, 1, 0)
            .name("full")
            .rejection(Rejection::Block)
            .build()
            .unwrap();
        let (gate, other) = (saturate(&full), pool(1, 1, 0));
        let submitter = other
            .submit(with!(full => move || full.submit(current_pool_name).unwrap()))
            .unwrap();
        stays(|| !submitter.is_finished());
        gate.open();
        assert_eq!(submitter.join().unwrap().join().unwrap(), "full");
    });
}

#[test]
fn runs_on_a_submitting_worker_nest_at_most_32_deep() {
    watched(|| {
        for policy in [Rejection::Block, Rejection::CallerRuns] {
            let (pool, depths) = (one_worker(0, policy), Log::new());
            nest(&pool, 1000, &depths);
            stats_at_rest(&pool);
            assert_eq!(depths.entries().len(), 1000);
            // The outermost task is the worker's own, not a nested run.
            assert_eq!(depths.entries().into_iter().max(), Some(1 + 32));
        }
    });
}

#[test]
fn a_run_nested_too_deep_is_queued_past_the_bound() {
    watched(|| {
        let (pool, depths) = (one_worker(0, Rejection::CallerRuns), Log::new());
        let gate = saturate(&pool);
        nest(&pool, 33, &depths);
        assert_eq!(depths.entries(), Vec::from_iter(1..=32));
        assert_eq!(pool.stats().queued, 1);
        gate.open();
        assert_eq!(stats_at_rest(&pool).caller_ran, 32);
        assert_eq!(depths.entries().len(), 33);

        let gate = saturate(&pool);
        assert_eq!(refusal(pool.try_submit(|| ())), Some(RejectReason::Full));
        gate.open();
    });
}

#[test]
fn a_handler_that_takes_the_task_decides_its_fate() {
    watched(|| {
        let (spill, spilled) = mpsc::channel();
        let pool = sized(1, 1, 0)
            .rejection_handler(move |overflow, _| spill.send(overflow.take()).unwrap())
            .build()
            .unwrap();
        let gate = saturate(&pool);
        let (run, dropped) = (pool.submit(|| 7).unwrap(), pool.submit(|| 8).unwrap());
        assert!(!run.is_finished());
        spilled.recv().unwrap().run();
        drop(spilled.recv().unwrap());
        assert_eq!(run.join().unwrap(), 7);
        assert!(matches!(dropped.join(), Err(TaskError::Cancelled)));
        gate.open();
        let stats = stats_at_rest(&pool);
        assert_eq!((stats.completed, stats.returned, stats.rejected), (1, 2, 2));
    });
}

#[test]
fn a_handler_that_leaves_the_task_refuses_it_whatever_the_policy() {
    watched(|| {
        for policy in POLICIES {
            let (seen, probe) = (Log::new(), Probe::new());
            let pool = sized(1, 1, 1)
                .rejection(policy)
                .rejection_handler(with!(seen => move |_, pool| seen.push(pool.stats().queued)))
                .build()
                .unwrap();
            let gate = saturate(&pool);
            let rejected = pool.execute(probe.task()).unwrap_err();
            assert_eq!(rejected.reason(), RejectReason::Full);
            rejected.into_inner()();
            assert_eq!(probe.runs_and_drops(), (1, 1));
            assert_eq!(seen.entries(), [1]);
            gate.open();
            assert_eq!(stats_at_rest(&pool).rejected, 1);
        }
    });
}

#[test]
fn a_handler_can_grow_the_pool_and_resubmit() {
    watched(|| {
        let pool = sized(1, 1, 0)
            .rejection_handler(|overflow, pool| {
                pool.reconfigure(|config| config.max_size += 1).unwrap();
                let task = overflow.take();
                pool.execute(|| task.run()).unwrap();
            })
            .build()
            .unwrap();
        let gate = saturate(&pool);
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        assert_eq!(pool.stats().pool_size, 2);
        gate.open();
    });
}

#[test]
fn a_handler_is_not_called_by_try_submit_or_after_shutdown() {
    watched(|| {
        let calls = Counter::new();
        let pool = sized(1, 1, 0)
            .rejection_handler(with!(calls => move |_, _| { calls.bump(); }))
            .build()
            .unwrap();
        let gate = saturate(&pool);
        assert_eq!(refusal(pool.try_submit(|| ())), Some(RejectReason::Full));
        pool.shutdown();
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::ShutDown));
        assert_eq!(calls.get(), 0);
        gate.open();
    });
}

#[test]
fn evictions_do_not_keep_a_free_worker_from_the_queue() {
    watched(|| {
        let pool = sized(2, 2, 64)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap();
        let (gate, ran) = (Gate::new(), Counter::new());
        (0..50_000).for_each(|_| pool.execute(|| ()).unwrap());
        // The flood goes on until one worker is stuck, and then until the other has run a task.
        let started = Counter::new();
        while ran.get() == 0 {
            let task = with!(gate, ran, started => move || match started.bump() {
                1 => gate.wait(),
                _ => _ = ran.bump(),
            });
            pool.execute(task).unwrap();
        }
        gate.await_arrivals(1);
        gate.open();
    });
}
