//! `invoke_all` and `invoke_any`.

use std::time::Instant;

use millpond::{InvokeError, RejectReason, Rejection, TaskError, is_cancelled};

use crate::support::*;

type Job = Box<dyn FnOnce() -> usize + Send>;

fn returning(value: usize) -> Job {
    Box::new(move || value)
}

fn panicking() -> Job {
    Box::new(|| panic!("boom"))
}

/// Runs until it is cancelled. Adds one to `progress` as it starts, and one as it ends.
fn until_cancelled(progress: &Counter) -> Job {
    Box::new(with!(progress => move || {
        progress.bump();
        eventually(is_cancelled);
        progress.bump()
    }))
}

#[test]
fn invoke_all_returns_each_outcome_in_order() {
    watched(|| {
        let outcomes = pool(2, 2, 4).invoke_all([returning(1), panicking(), returning(3)], None);
        assert!(
            matches!(
                outcomes[..],
                [Ok(1), Err(InvokeError::Task(TaskError::Panicked(_))), Ok(3)]
            ),
            "{outcomes:?}"
        );
    });
}

#[test]
fn no_tasks_give_no_outcomes() {
    watched(|| {
        let pool = pool(1, 1, 1);
        assert!(pool.invoke_all(Vec::<Job>::new(), None).is_empty());
        assert!(matches!(
            pool.invoke_any(Vec::<Job>::new(), None),
            Err(InvokeError::NoTasks)
        ));
    });
}

#[test]
fn both_wait_for_room_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
            let gate = saturate(&pool);
            let all = blocked(&pool, |pool| pool.invoke_all((0..100).map(returning), None));
            let any = blocked(&pool, |pool| pool.invoke_any([current_pool_name], None));
            gate.open();
            assert!(
                all.join()
                    .unwrap()
                    .into_iter()
                    .map(Result::unwrap)
                    .eq(0..100)
            );
            assert_eq!(any.join().unwrap().unwrap(), "millpond");
            assert_eq!(stats_at_rest(&pool).rejected, 0);
        }
    });
}

#[test]
fn both_work_from_the_only_worker() {
    watched(|| {
        for capacity in [0, 2, 100] {
            in_task(&pool(1, 1, capacity), |pool| {
                for deadline in [None, Some(Instant::now() + HOUR)] {
                    assert!(
                        pool.invoke_all((0..10).map(returning), deadline)
                            .into_iter()
                            .map(Result::unwrap)
                            .eq(0..10)
                    );
                    assert_eq!(
                        pool.invoke_any([panicking(), returning(7)], deadline)
                            .unwrap(),
                        7
                    );
                }
            });
        }
    });
}

#[test]
fn invoke_all_keeps_what_finished_and_cancels_the_rest_at_its_deadline() {
    watched(|| {
        // A slow machine may not reach the second task in time, so the deadline grows until it does.
        for wait in (0..).map(|doublings| BRIEF * (1 << doublings)) {
            let (pool, progress, unwanted) = (pool(1, 1, 1), Counter::new(), Counter::new());
            let deadline = Instant::now() + wait;
            let late = || -> Job { Box::new(with!(unwanted => move || unwanted.bump())) };
            let outcomes = pool.invoke_all(
                [returning(1), until_cancelled(&progress), late(), late()],
                Some(deadline),
            );
            assert!(Instant::now() >= deadline);
            stats_at_rest(&pool);
            if progress.get() > 0 && outcomes[0].is_ok() {
                use InvokeError::TimedOut;
                assert!(
                    matches!(
                        outcomes[..],
                        [Ok(1), Err(TimedOut), Err(TimedOut), Err(TimedOut)]
                    ),
                    "{outcomes:?}"
                );
                assert_eq!((progress.get(), unwanted.get()), (2, 0));
                break;
            }
        }
    });
}

#[test]
fn invoke_any_returns_the_first_success_and_cancels_the_rest() {
    watched(|| {
        let (pool, progress) = (pool(3, 3, 4), Counter::new());
        let winner: Job = Box::new(with!(progress => move || {
            progress.await_count(1);
            7
        }));
        assert_eq!(
            pool.invoke_any([until_cancelled(&progress), panicking(), winner], None)
                .unwrap(),
            7
        );
        stats_at_rest(&pool);
        assert_eq!(progress.get(), 2);
    });
}

#[test]
fn invoke_any_stops_waiting_for_room_once_it_has_a_result() {
    watched(|| {
        let (pool, progress) = (pool(2, 2, 0), Counter::new());
        let losers = (0..10).map(|_| until_cancelled(&progress));
        assert_eq!(
            pool.invoke_any([returning(7)].into_iter().chain(losers), None)
                .unwrap(),
            7
        );
        assert_eq!(stats_at_rest(&pool).panicked, 0);
    });
}

#[test]
fn invoke_any_reports_a_failure_if_every_task_fails() {
    watched(|| {
        let outcome = pool(2, 2, 4).invoke_any([panicking(), panicking()], None);
        assert!(
            matches!(outcome, Err(InvokeError::Task(TaskError::Panicked(_)))),
            "{outcome:?}"
        );
    });
}

#[test]
fn invoke_any_gives_up_at_its_deadline_and_leaves_nothing_queued() {
    watched(|| {
        for capacity in [1, 4] {
            let (pool, probe) = (pool(1, 1, capacity), Probe::new());
            let (gate, deadline) = (occupy(&pool, 1), Instant::now() + BRIEF);
            let outcome = pool.invoke_any([probe.task(), probe.task()], Some(deadline));
            assert!(matches!(outcome, Err(InvokeError::TimedOut)), "{outcome:?}");
            assert!(Instant::now() >= deadline);
            assert_eq!((pool.stats().queued, probe.runs_and_drops()), (0, (0, 2)));
            gate.open();
        }
    });
}

#[test]
fn both_report_a_pool_that_has_shut_down() {
    watched(|| {
        let pool = pool(1, 1, 1);
        pool.shutdown();
        let mut outcomes = pool.invoke_all([returning(1), returning(2)], None);
        outcomes.push(pool.invoke_any([returning(1)], None));
        assert_eq!(outcomes.len(), 3);
        for outcome in outcomes {
            assert!(
                matches!(outcome, Err(InvokeError::Rejected(RejectReason::ShutDown))),
                "{outcome:?}"
            );
        }
    });
}

#[test]
fn both_return_when_shutdown_now_drops_their_tasks() {
    watched(|| {
        let pool = pool(1, 1, 2);
        let gate = occupy(&pool, 1);
        let all = blocked(&pool, |pool| {
            pool.invoke_all([returning(1)], None).remove(0)
        });
        let any = blocked(&pool, |pool| pool.invoke_any([returning(1)], None));
        eventually(|| pool.stats().queued == 2);
        drop(pool.shutdown_now());
        for caller in [all, any] {
            assert!(matches!(
                caller.join().unwrap(),
                Err(InvokeError::Task(TaskError::Cancelled))
            ));
        }
        gate.open();
    });
}

#[test]
fn a_task_run_by_the_calling_worker_is_told_of_the_deadline_and_so_are_its_forks() {
    watched(|| {
        for capacity in [0, 4] {
            in_task(&pool(1, 1, capacity), |pool| {
                let endless = || millpond::join(|| eventually(is_cancelled), is_cancelled);
                let mut outcomes = pool.invoke_all([endless; 2], Some(Instant::now() + BRIEF));
                outcomes.push(pool.invoke_any([endless; 2], Some(Instant::now() + BRIEF)));
                let timed_out = |outcome: &_| matches!(outcome, Err(InvokeError::TimedOut));
                assert!(outcomes.iter().all(timed_out), "{outcomes:?}");
                assert!(!is_cancelled());
                assert_eq!(pool.stats().panicked, 0);
            });
        }
    });
}

#[test]
fn a_winner_elsewhere_stops_the_loser_that_the_calling_worker_runs() {
    watched(|| {
        for loser_first in [true, false] {
            let (pool, progress) = (pool(2, 2, 4), Counter::new());
            let winner: Job = Box::new(with!(progress => move || {
                progress.await_count(1);
                7
            }));
            let mut tasks = [winner, until_cancelled(&progress)];
            tasks.rotate_left(loser_first.into());
            assert_eq!(
                in_task(&pool, |pool| pool.invoke_any(tasks, None)).unwrap(),
                7
            );
            assert_eq!((stats_at_rest(&pool).panicked, progress.get()), (0, 2));
        }
    });
}

#[test]
fn a_calling_worker_leaves_its_tasks_to_free_workers() {
    watched(|| {
        let (pool, gate) = (sized(3, 3, 4).prestart(true).build().unwrap(), Gate::new());
        let stuck: Job = Box::new(with!(gate => move || {
            gate.wait();
            0
        }));
        let outcome = in_task(&pool, |pool| pool.invoke_any([stuck, returning(7)], None));
        assert_eq!(outcome.unwrap(), 7);
        gate.open();
    });
}

#[test]
fn the_only_worker_starts_its_tasks_in_order_when_the_queue_is_full() {
    watched(|| {
        let log = Log::new();
        let tasks: Vec<_> = (0..10).map(|n| log.task(n)).collect();
        in_task(&pool(1, 1, 2), |pool| pool.invoke_all(tasks, None));
        assert!(log.entries().into_iter().eq(0..10));
    });
}

#[test]
fn the_deadline_ends_a_wait_for_room_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
            let (gate, probe) = (saturate(&pool), Probe::new());
            let soon = || Some(Instant::now() + BRIEF);
            let mut outcomes = pool.invoke_all([probe.task(), probe.task()], soon());
            outcomes.push(pool.invoke_any([probe.task()], soon()));
            use InvokeError::TimedOut;
            assert!(
                matches!(outcomes[..], [Err(TimedOut), Err(TimedOut), Err(TimedOut)]),
                "{outcomes:?}"
            );
            assert_eq!(probe.runs_and_drops(), (0, 3));
            gate.open();
            assert_eq!(stats_at_rest(&pool).completed, 2);
        }
    });
}

#[test]
fn invoke_any_takes_no_more_from_an_endless_input_than_it_needs() {
    watched(|| {
        let tasks = || (0..).map(|n| move || n);
        let pool = pool(1, 1, 2);
        assert_eq!(pool.invoke_any(tasks(), None).unwrap(), 0);
        pool.shutdown();
        let outcome = pool.invoke_any(tasks(), None);
        assert!(matches!(outcome, Err(InvokeError::Rejected(_))));
    });
}

#[test]
fn a_panicking_input_cancels_the_tasks_before_it() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 4), Probe::new());
        let gate = occupy(&pool, 1);
        let tasks = (0..).inspect(|&n| assert!(n < 2, "boom"));
        let invoke = || pool.invoke_all(tasks.map(|_| probe.task()), None);
        assert_eq!(panic_message(invoke), "boom");
        assert_eq!((pool.stats().queued, probe.runs_and_drops()), (0, (0, 2)));
        gate.open();
    });
}

#[test]
fn the_error_converts_to_anyhow_and_says_what_happened() {
    watched(|| {
        let error = pool(1, 1, 1).invoke_any([panicking()], None).unwrap_err();
        let text = anyhow::Error::from(error).to_string();
        assert_eq!(text, "the task panicked: boom");
    });
}

#[test]
fn a_calling_worker_does_not_wait_for_tasks_that_shutdown_now_took() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 4), Gate::new());
        let pause = with!(gate => std::iter::from_fn(move || {
            gate.wait();
            None
        }));
        let tasks = [is_cancelled].into_iter().chain(pause);
        let caller = pool.submit(with!(pool => move || pool.invoke_all(tasks, None)));
        gate.await_arrivals(1);
        let kept = pool.shutdown_now();
        gate.open();
        assert!(matches!(caller.unwrap().join().unwrap()[..], [Ok(true)]));
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(kept.len(), 1);
    });
}

#[test]
fn a_calling_worker_does_not_wait_for_ever_for_one_that_only_counts_as_free() {
    watched(|| {
        let (gate, started) = (Gate::new(), Counter::new());
        let hold_the_second = with!(gate => move || {
            if started.bump() == 2 {
                gate.wait();
            }
        });
        let pool = sized(2, 2, 4)
            .prestart(true)
            .on_thread_start(hold_the_second);
        let pool = pool.build().unwrap();
        gate.await_arrivals(1);
        let outcome = in_task(&pool, |pool| pool.invoke_any([returning(7)], None));
        assert_eq!(outcome.unwrap(), 7);
        gate.open();
    });
}

#[test]
fn a_task_that_another_submitter_evicts_is_reported_as_discarded() {
    watched(|| {
        let pool = sized(1, 1, 2).rejection(Rejection::DiscardOldest);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool, 1);
        let caller = blocked(&pool, |pool| pool.invoke_all((0..2).map(returning), None));
        eventually(|| pool.stats().queued == 2);
        pool.execute(|| ()).unwrap();
        gate.open();
        assert!(matches!(
            caller.join().unwrap()[..],
            [Err(InvokeError::Task(TaskError::Discarded)), Ok(1)]
        ));
    });
}

#[test]
fn calls_that_race_each_other_and_shutdown_drop_every_task_once() {
    watched(|| {
        for (round, policy) in POLICIES.into_iter().cycle().take(60).enumerate() {
            let pool = sized(1, 1 + round % 3, 2).rejection(policy);
            let (pool, probe) = (pool.build().unwrap(), Probe::new());
            let call = with!(pool, probe => move || {
                let tasks = || [(); 4].map(|()| probe.task());
                let ran = pool.invoke_all(tasks(), None).iter().flatten().count();
                let soon = Instant::now() + BRIEF / 100;
                ran + usize::from(pool.invoke_any(tasks(), Some(soon)).is_ok())
            });
            let inside = pool.submit(call.clone()).unwrap();
            let outside = std::thread::spawn(call);
            while probe.runs_and_drops().1 < round % 8 {
                std::thread::yield_now();
            }
            match round % 2 {
                0 => pool.shutdown(),
                _ => drop(pool.shutdown_now()),
            }
            let results = [inside.join().ok(), Some(outside.join().unwrap())];
            assert!(pool.await_termination(PATIENCE));
            let (runs, drops) = probe.runs_and_drops();
            assert_eq!(drops, 8 * results.iter().flatten().count());
            assert!(runs >= results.iter().flatten().sum());
            assert_eq!(stats_at_rest(&pool).panicked, 0);
        }
    });
}
