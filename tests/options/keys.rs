//! Tasks with equal keys run one at a time, in order, and hold no worker while they wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use millpond::{Pool, RejectReason, Rejection, TaskError, TaskHandle};

use crate::{outcomes::*, support::*};

/// Blocks a task with this key at a new gate.
pub fn hold_key(pool: &Pool, key: &str) -> Gate {
    let gate = Gate::new();
    pool.task().key(key).execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    gate
}

#[test]
fn each_task_sees_the_writes_of_the_one_before() {
    watched(|| {
        let pool = sized(4, 4, 16).rejection(Rejection::Block).build().unwrap();
        let turns = Arc::new([const { AtomicUsize::new(0) }; 6]);
        thread::scope(|threads| {
            for keys in [0..3, 3..6] {
                let (pool, turns) = (&pool, &turns);
                threads.spawn(move || {
                    for turn in 0..500 {
                        for key in keys.clone() {
                            let task = with!(turns => move || {
                                assert_eq!(turns[key].load(Relaxed), turn);
                                turns[key].store(turn + 1, Relaxed);
                            });
                            pool.task().key(key).execute(task).unwrap();
                        }
                    }
                });
            }
        });
        let stats = settled(&pool);
        assert_eq!((stats.completed, stats.panicked), (3000, 0));
    });
}

#[test]
fn equal_integers_are_one_key_whatever_their_types() {
    watched(|| {
        let (pool, gate, log) = (pool(2, 2, 8), Gate::new(), Log::new());
        pool.task()
            .key(("id", -1_i32))
            .execute(gate.task())
            .unwrap();
        gate.await_arrivals(1);
        let same = pool.task().key(("id", -1_i64));
        same.execute(log.task("same")).unwrap();
        let other = pool.task().key(("id", u32::MAX));
        other.submit(log.task("other")).unwrap().join().unwrap();
        assert_eq!(log.entries(), ["other"]);
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), ["other", "same"]);
    });
}

#[test]
fn submitters_that_share_a_key_never_overlap() {
    watched(|| {
        let pool = sized(4, 4, 4).rejection(Rejection::Block).build().unwrap();
        let overlap = Arc::new(Overlap::default());
        thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    for _ in 0..100 {
                        let task = with!(overlap => move || overlap.during(thread::yield_now));
                        pool.task().key(7).execute(task).unwrap();
                    }
                });
            }
        });
        assert_eq!((settled(&pool).completed, overlap.peak()), (300, 1));
    });
}

#[test]
fn a_waiting_task_holds_a_place_and_no_worker() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 2), Counter::new());
        let gate = hold_key(&pool, "a");
        // An owned key equals a borrowed one.
        let offer = || refusal(pool.task().key(String::from("a")).execute(ran.task()));
        assert_eq!(
            [offer(), offer(), offer()],
            [None, None, Some(RejectReason::Full)]
        );
        assert_eq!(pool.stats().queued, 2);
        // The queue is full, but these can start now.
        for _ in 0..3 {
            pool.task().key("b").submit(|| ()).unwrap().join().unwrap();
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        assert_eq!(ran.get(), 0);
        gate.open();
        settled(&pool);
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn a_key_is_free_before_its_result_is_visible() {
    watched(|| {
        let pool = pool(1, 1, 0);
        for number in 0..300 {
            let handle = pool.task().key("a").submit(move || number).unwrap();
            assert_eq!(handle.join().unwrap(), number);
        }
    });
}

#[test]
fn a_panic_a_cancel_and_an_expiry_pass_the_turn_on() {
    watched(|| {
        let (pool, log) = (pool(2, 2, 8), Log::new());
        let gate = hold_key(&pool, "a");
        let task = || pool.task().key("a");
        let panicking = task().submit(boom).unwrap();
        let cancelled = task().submit(log.task("cancelled")).unwrap();
        let expired = task()
            .deadline(Instant::now() + BRIEF)
            .submit(log.task("expired"))
            .unwrap();
        task().execute(log.task("last")).unwrap();
        assert!(cancelled.cancel());
        assert_eq!(ending(expired), Ending::Expired);
        // The turn is still the running task's.
        stays(|| log.entries().is_empty() && !panicking.is_finished());
        gate.open();
        assert_eq!(ending(panicking), Ending::Panicked);
        settled(&pool);
        assert_eq!(log.entries(), ["last"]);
    });
}

#[test]
fn a_task_that_ends_unrun_while_it_has_the_turn_passes_it_on() {
    watched(|| {
        for way in [Ending::Cancelled, Ending::Expired, Ending::Discarded] {
            let pool = sized(1, 1, 2)
                .rejection(Rejection::DiscardOldest)
                .build()
                .unwrap();
            let gate = occupy(&pool, 1);
            let limit = if way == Ending::Expired { BRIEF } else { HOUR };
            let first = pool
                .task()
                .key("a")
                .deadline(Instant::now() + limit)
                .submit(|| ())
                .unwrap();
            let second = pool.task().key("a").submit(|| ()).unwrap();
            match way {
                Ending::Cancelled => assert!(first.cancel()),
                Ending::Discarded => (0..2).for_each(|_| pool.execute(|| ()).unwrap()),
                _ => {}
            }
            assert_eq!(ending(first), way);
            gate.open();
            assert_eq!(ending(second), Ending::Ran, "after {way:?}");
            settled(&pool);
        }
    });
}

#[test]
fn discard_oldest_evicts_a_task_that_waits_for_its_key() {
    watched(|| {
        let pool = sized(1, 1, 2)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap();
        let (gate, log) = (hold_key(&pool, "a"), Log::new());
        (0..5).for_each(|n| pool.task().key("a").execute(log.task(n)).unwrap());
        gate.open();
        assert_eq!(settled(&pool).discarded, 3);
        assert_eq!(log.entries(), [3, 4]);
    });
}

#[test]
fn under_caller_runs_the_submitter_waits_instead_of_running_out_of_turn() {
    watched(|| {
        let pool = sized(1, 1, 1)
            .rejection(Rejection::CallerRuns)
            .build()
            .unwrap();
        let (gate, log) = (hold_key(&pool, "a"), Log::new());
        pool.task().key("a").execute(log.task(1)).unwrap();
        let second = log.task(2);
        let submitter = blocked(&pool, |pool| refusal(pool.task().key("a").execute(second)));
        assert!(log.entries().is_empty());
        gate.open();
        assert_eq!(submitter.join().unwrap(), None);
        assert_eq!(settled(&pool).caller_ran, 0);
        assert_eq!(log.entries(), [1, 2]);
    });
}

#[test]
fn a_worker_queues_past_the_bound_instead_of_running_out_of_turn() {
    watched(|| {
        for policy in [Rejection::CallerRuns, Rejection::Block] {
            let (pool, log) = (
                sized(1, 1, 1).rejection(policy).build().unwrap(),
                Log::new(),
            );
            let parent = with!(pool, log => move || {
                (1..5).for_each(|n| pool.task().key("a").execute(log.task(n)).unwrap());
                log.push(0);
            });
            pool.task().key("a").execute(parent).unwrap();
            settled(&pool);
            assert_eq!(log.entries(), [0, 1, 2, 3, 4], "{policy:?}");
        }
    });
}

#[test]
fn a_worker_that_joins_a_task_does_not_run_it_out_of_turn() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 4), Counter::new());
        let gate = hold_key(&pool, "a");
        let waiting = pool.task().key("a").submit(ran.task()).unwrap();
        let joiner = pool.submit(|| waiting.join().unwrap()).unwrap();
        stays(|| ran.get() == 0);
        gate.open();
        assert_eq!((ending(joiner), ran.get()), (Ending::Ran, 1));
    });
}

#[test]
fn the_only_worker_can_join_a_task_that_has_the_turn() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let answer = in_task(&pool, |pool| {
            pool.task().key("a").submit(|| 42).unwrap().join()
        });
        assert_eq!(answer.unwrap(), 42);
        assert_eq!(
            ending(pool.task().key("a").submit(|| ()).unwrap()),
            Ending::Ran
        );
    });
}

#[test]
fn a_busy_key_does_not_starve_other_tasks() {
    fn resubmit(pool: Pool, stop: Counter) {
        if stop.get() == 0 {
            let next = with!(pool => move || resubmit(pool, stop));
            pool.task().key("a").execute(next).unwrap();
        }
    }
    watched(|| {
        let (pool, stop) = (pool(1, 1, 4), Counter::new());
        resubmit(pool.clone(), stop.clone());
        assert_eq!(ending(pool.submit(stop.task()).unwrap()), Ending::Ran);
        assert_eq!(settled(&pool).panicked, 0);
    });
}

#[test]
fn shutdown_now_hands_a_keys_tasks_back_in_order() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 8), Log::new());
        let gate = occupy(&pool, 1);
        (0..5).for_each(|n| pool.task().key("a").execute(log.task(n)).unwrap());
        pool.shutdown_now().into_iter().for_each(|task| task.run());
        assert_eq!(log.entries(), [0, 1, 2, 3, 4]);
        gate.open();
        assert_eq!(settled(&pool).returned, 5);
    });
}

#[test]
fn one_worker_takes_keyed_and_plain_tasks_in_the_order_accepted() {
    watched(|| {
        for builder in [sized(1, 1, 8), sized(1, 1, 8).queue_timeout(HOUR)] {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            let parent = with!(pool, log => move || {
                for n in 0..6 {
                    match n % 3 {
                        1 => pool.task().key("a").execute(log.task(n)).unwrap(),
                        _ => pool.execute(log.task(n)).unwrap(),
                    }
                }
            });
            pool.task().key("a").execute(parent).unwrap();
            settled(&pool);
            assert_eq!(log.entries(), [0, 1, 2, 3, 4, 5]);
        }
    });
}

#[test]
fn a_cancelled_task_lets_no_younger_one_pass_a_keyed_task() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 8), Log::new());
        let first = hold_key(&pool, "a");
        let cancelled = pool.submit(log.task(0)).unwrap();
        pool.task().key("a").execute(log.task(1)).unwrap();
        pool.execute(log.task(2)).unwrap();
        assert!(cancelled.cancel());
        first.open();
        settled(&pool);
        assert_eq!(log.entries(), [1, 2]);
    });
}

#[test]
fn a_cancelled_task_lets_no_younger_one_pass_a_workers_own_task() {
    watched(|| {
        let (pool, log, gate) = (pool(1, 1, 8), Log::new(), Gate::new());
        let (own, wait) = (log.task(1), gate.task());
        let first = with!(pool => move || (pool.execute(own).unwrap(), wait()).0);
        pool.task().key("a").execute(first).unwrap();
        gate.await_arrivals(1);
        let cancelled = pool.submit(log.task(0)).unwrap();
        pool.execute(log.task(2)).unwrap();
        pool.task().key("a").execute(log.task(3)).unwrap();
        assert!(cancelled.cancel());
        gate.open();
        settled(&pool);
        assert_eq!(log.entries(), [1, 2, 3]);
    });
}

#[test]
fn a_joining_worker_leaves_the_returned_tasks_ahead_to_their_new_owner() {
    watched(|| {
        let (pool, log, gate) = (pool(1, 1, 8), Log::new(), Gate::new());
        let (send, last) = std::sync::mpsc::channel();
        let wait = gate.task();
        let joiner = pool.submit(move || (wait(), TaskHandle::join(last.recv().unwrap())).1);
        gate.await_arrivals(1);
        pool.task().key("a").execute(log.task(1)).unwrap();
        let second = pool.task().key("a").submit(log.task(2));
        send.send(second.unwrap()).unwrap();
        let returned = pool.shutdown_now();
        gate.open();
        let joined = joiner.unwrap().join();
        assert!(matches!(joined, Ok(Err(TaskError::Cancelled))));
        assert!(pool.await_termination(PATIENCE) && log.entries().is_empty());
        returned.into_iter().for_each(millpond::Task::run);
        assert_eq!(log.entries(), [1]);
    });
}
