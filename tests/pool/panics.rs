//! A panic costs no worker and no other task, and is always counted and reported.

use std::panic::panic_any;

use millpond::{Builder, Pool, Rejection, RunState, TaskError};

use crate::support::*;

/// A pool that logs the message of every panic reported to it.
fn reporting(builder: Builder) -> (Pool, Log<String>) {
    let reports = Log::new();
    let pool = builder
        .on_panic(with!(reports => move |payload| reports.push(text_of(payload))))
        .build()
        .unwrap();
    (pool, reports)
}

#[track_caller]
fn assert_reported(pool: &Pool, reports: &Log<String>, expected: &[&str]) {
    assert_eq!(stats_at_rest(pool).panicked, expected.len() as u64);
    assert_eq!(reports.entries(), expected);
}

#[test]
fn a_panicking_task_keeps_its_worker_and_the_tasks_behind_it() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 8));
        let worker = in_task(&pool, |_| thread_id());
        let gate = occupy(&pool, 1);
        pool.execute(boom).unwrap();
        let next = pool.submit(thread_id).unwrap();
        gate.open();
        assert_eq!(next.join().unwrap(), worker);
        assert_reported(&pool, &reports, &["boom"]);
        assert_eq!(pool.stats().completed, 4);
    });
}

#[test]
fn the_handle_gets_the_panic_and_so_does_the_hook() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 8));
        let panic_of = |task: fn()| match pool.submit(task).unwrap().join() {
            Err(TaskError::Panicked(panic)) => panic,
            other => panic!("{other:?}"),
        };
        assert_eq!(panic_of(boom).message(), Some("boom"));
        assert_eq!(
            panic_of(|| panic_any(String::from("owned"))).message(),
            Some("owned")
        );
        let number = panic_of(|| panic_any(7_u8));
        assert_eq!(number.message(), None);
        assert_eq!(number.into_payload().downcast_ref::<u8>(), Some(&7));
        assert_reported(&pool, &reports, &["boom", "owned", ""]);
    });
}

#[test]
fn a_panic_is_reported_even_if_the_handle_was_dropped() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 8));
        let gate = occupy(&pool, 1);
        drop(pool.submit(boom).unwrap());
        gate.open();
        assert_reported(&pool, &reports, &["boom"]);
    });
}

#[test]
fn a_panic_drops_the_captures_once() {
    watched(|| {
        let (pool, drops) = (pool(1, 1, 8), Counter::new());
        let token = drops.token();
        pool.execute(move || {
            let _owned = token;
            boom();
        })
        .unwrap();
        pool.wait_idle();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_panic_under_caller_runs_does_not_unwind_into_the_submitter() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 0).rejection(Rejection::CallerRuns));
        let gate = saturate(&pool);
        pool.execute(boom).unwrap();
        assert!(matches!(
            pool.submit(boom).unwrap().join(),
            Err(TaskError::Panicked(_))
        ));
        gate.open();
        assert_reported(&pool, &reports, &["boom", "boom"]);
    });
}

#[test]
fn a_panic_in_a_task_run_by_join_spares_the_joining_task() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 8));
        let inner = in_task(&pool, |pool| pool.submit(boom).unwrap().join());
        assert!(matches!(inner, Err(TaskError::Panicked(_))));
        assert_reported(&pool, &reports, &["boom"]);
    });
}

#[test]
fn a_panic_in_a_returned_task_reaches_its_handle() {
    watched(|| {
        let pool = pool(1, 1, 8);
        let gate = occupy(&pool, 1);
        let handle = pool.submit(boom).unwrap();
        pool.shutdown_now().into_iter().for_each(|task| task.run());
        assert!(matches!(handle.join(), Err(TaskError::Panicked(_))));
        gate.open();
    });
}

#[test]
fn an_unwanted_result_that_panics_on_drop_keeps_the_worker() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 8));
        let worker = in_task(&pool, |_| thread_id());
        let gate = occupy(&pool, 1);
        drop(pool.submit(|| Bomb).unwrap());
        gate.open();
        assert_eq!(in_task(&pool, |_| thread_id()), worker);
        assert_reported(&pool, &reports, &["bomb"]);
    });
}

#[test]
fn a_payload_that_panics_on_drop_keeps_the_worker() {
    watched(|| {
        let pool = pool(1, 1, 8);
        let worker = in_task(&pool, |_| thread_id());
        let gate = occupy(&pool, 1);
        pool.execute(|| panic_any(Bomb)).unwrap();
        drop(pool.submit(|| -> () { panic_any(Bomb) }).unwrap());
        gate.open();
        assert_eq!(in_task(&pool, |_| thread_id()), worker);
        assert!(stats_at_rest(&pool).panicked >= 2);
    });
}

#[test]
fn a_discarded_task_that_panics_on_drop_spares_the_submitter() {
    watched(|| {
        for policy in [Rejection::Discard, Rejection::DiscardOldest] {
            let (pool, reports) = reporting(sized(1, 1, 1).rejection(policy));
            let gate = occupy(&pool, 1);
            let handles = [(); 2].map(|()| pool.submit(holding(Bomb)).unwrap());
            assert_eq!(reports.entries(), ["bomb"]);
            gate.open();
            let discarded =
                handles.map(|handle| matches!(handle.join(), Err(TaskError::Discarded)));
            assert_eq!(
                discarded,
                [
                    policy == Rejection::DiscardOldest,
                    policy == Rejection::Discard
                ]
            );
            assert_reported(&pool, &reports, &["bomb", "bomb"]);
        }
    });
}

#[test]
fn a_cancelled_task_that_panics_on_drop_still_resolves_and_frees_its_place() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 1));
        let gate = occupy(&pool, 1);
        let handle = pool.submit(holding(Bomb)).unwrap();
        assert!(handle.cancel());
        assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
        pool.execute(|| ()).unwrap();
        gate.open();
        assert_reported(&pool, &reports, &["bomb"]);
    });
}

#[test]
fn an_expired_task_that_panics_on_drop_still_resolves() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 1));
        let gate = occupy(&pool, 1);
        pool.reconfigure(|config| config.queue_timeout = Some(BRIEF))
            .unwrap();
        let handle = pool.submit(holding(Bomb)).unwrap();
        std::thread::sleep(2 * BRIEF);
        gate.open();
        assert!(matches!(handle.join(), Err(TaskError::Expired)));
        assert_reported(&pool, &reports, &["bomb"]);
    });
}

#[test]
fn returned_tasks_that_panic_on_drop_all_resolve() {
    watched(|| {
        let pool = pool(1, 1, 8);
        let gate = occupy(&pool, 1);
        let handles = [(); 3].map(|()| pool.submit(holding(Bomb)).unwrap());
        drop(pool.shutdown_now());
        for handle in handles {
            assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
        }
        gate.open();
    });
}

#[test]
fn a_panicking_task_hook_neither_skips_the_task_nor_spoils_its_result() {
    watched(|| {
        for builder in [
            sized(1, 1, 8).before_task(|_| boom()),
            sized(1, 1, 8).after_task(|_| boom()),
        ] {
            let (pool, reports) = reporting(builder);
            assert_eq!(
                in_task(&pool, |_| thread_id()),
                in_task(&pool, |_| thread_id())
            );
            assert_reported(&pool, &reports, &["boom", "boom"]);
        }
    });
}

#[test]
fn panicking_thread_and_termination_hooks_do_not_stop_the_pool() {
    watched(|| {
        let (pool, reports) = reporting(
            sized(1, 1, 8)
                .on_thread_start(|| panic!("start"))
                .on_thread_stop(|| panic!("stop"))
                .on_terminated(|| panic!("terminated")),
        );
        assert_eq!(in_task(&pool, |_| 7), 7);
        pool.close();
        assert_eq!(pool.state(), RunState::Terminated);
        assert_reported(&pool, &reports, &["start", "stop", "terminated"]);
    });
}

#[test]
fn a_panicking_panic_hook_is_not_fed_its_own_panic_for_ever() {
    watched(|| {
        let pool = sized(1, 1, 8).on_panic(|_| panic!("hook")).build().unwrap();
        let worker = in_task(&pool, |_| thread_id());
        assert!(matches!(
            pool.submit(boom).unwrap().join(),
            Err(TaskError::Panicked(_))
        ));
        assert_eq!(in_task(&pool, |_| thread_id()), worker);
        assert_eq!(stats_at_rest(&pool).panicked, 2);
    });
}

#[test]
fn a_panicking_rejection_handler_leaves_the_task_refused() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 0).rejection_handler(|_, _| boom()));
        let (gate, probe) = (saturate(&pool), Probe::new());
        pool.execute(probe.task()).unwrap_err().into_inner()();
        assert_eq!(probe.runs_and_drops(), (1, 1));
        gate.open();
        assert_reported(&pool, &reports, &["boom"]);
    });
}

#[test]
fn the_destructors_of_what_a_dropped_map_leaves_are_reported() {
    watched(|| {
        let (pool, reports) = reporting(sized(1, 1, 0));
        let (busy, gate, function) = (occupy(&pool, 1), Gate::new(), Bomb);
        // Of the four items, one is yielded, one done, one running and one not started.
        let input = (0..4).map(|n| (n, Bomb)).inspect(|(n, _)| {
            if *n == 3 {
                busy.open();
            }
        });
        let item = with!(gate => move |(n, bomb)| {
            let _owned = &function;
            if n == 2 {
                gate.wait();
            }
            bomb
        });
        let mut results = pool.map(input, item).window(4);
        std::mem::forget(results.next());
        gate.await_arrivals(1);
        drop(results);
        assert_eq!(reports.entries(), ["bomb"; 2]);
        // The running item's result, and the function.
        gate.open();
        pool.close();
        assert_reported(&pool, &reports, &["bomb"; 4]);
    });
}

#[test]
fn the_destructors_of_what_a_forks_panic_leaves_are_reported() {
    let cases: [fn(&Pool); 5] = [
        |pool| drop(pool.join(boom, || Bomb)),
        |pool| drop(pool.join(|| Bomb, boom)),
        |pool| _ = pool.join(boom, || panic_any(Bomb)),
        |pool| {
            pool.scope(|s| {
                s.spawn(|_| boom());
                Bomb
            });
        },
        |pool| {
            pool.scope(|s| {
                s.spawn(|_| panic_any(Bomb));
                boom();
            });
        },
    ];
    watched(move || {
        for case in cases {
            let (pool, reports) = reporting(sized(1, 1, 0));
            assert_eq!(panic_message(|| case(&pool)), "boom");
            assert_reported(&pool, &reports, &["bomb"]);
        }
    });
}
