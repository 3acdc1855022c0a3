//! When a thread that waits for work may do some of it itself.

use std::cell::Cell;
use std::hint::black_box;
use std::thread;
use std::time::Instant;

use millpond::{Builder, InvokeError, Pool};

use crate::support::*;

/// Whether a loop ever runs an item on a caller with this much stack.
fn caller_works(builder: Builder, stack: usize) -> bool {
    let pool = builder.prestart(true).build().unwrap();
    let run = move || (0..200).any(|_| pool.map_vec(0..8, |_| thread_id()).contains(&thread_id()));
    let caller = thread::Builder::new().stack_size(stack).spawn(run);
    caller.unwrap().join().unwrap()
}

#[test]
fn a_loop_stays_off_a_caller_that_lacks_what_workers_have() {
    watched(|| {
        let plain = || sized(2, 2, 4);
        assert!(caller_works(plain(), 8 << 20));
        assert!(!caller_works(plain().stack_size(1 << 20), 8 << 20));
        assert!(!caller_works(plain().on_thread_start(|| ()), 8 << 20));
        assert!(!caller_works(plain().on_thread_stop(|| ()), 8 << 20));
        assert!(!caller_works(
            plain().thread_factory(Spawner::working().factory()),
            8 << 20
        ));
        assert!(cfg!(millpond_sanitized) || !caller_works(plain(), 256 << 10));
    });
}

#[test]
fn every_item_sees_the_start_hook_on_a_busy_pool() {
    thread_local!(static IS_SET_UP: Cell<bool> = const { Cell::new(false) });
    watched(|| {
        let pool = sized(2, 2, 4)
            .on_thread_start(|| IS_SET_UP.set(true))
            .build()
            .unwrap();
        pool.task().every(BRIEF / 100, || ()).unwrap();
        for _ in 0..100 {
            pool.for_each(0..1000, |_| assert!(IS_SET_UP.get()));
        }
    });
}

#[test]
#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(millpond_sanitized)
))]
fn a_further_stack_is_no_smaller_than_the_workers_own() {
    #[inline(never)]
    fn level(depth: u32) -> u32 {
        let mut frame = std::mem::MaybeUninit::<[u8; 17 << 20]>::uninit();
        black_box(&mut frame);
        let below = || {
            Pool::current()
                .unwrap()
                .submit(move || level(depth - 1))
                .unwrap()
        };
        if depth == 0 {
            0
        } else {
            below().join().unwrap() + 1
        }
    }
    watched(|| {
        let roomy = |worker: millpond::WorkerThread| {
            thread::Builder::new()
                .stack_size(96 << 20)
                .spawn(|| worker.run())
        };
        let pool = sized(1, 1, 4).thread_factory(roomy).build().unwrap();
        assert_eq!(in_task(&pool, |_| level(5)), 5);
    });
}

#[test]
fn invoke_all_in_a_task_keeps_its_deadline_while_another_worker_has_a_member() {
    watched(|| {
        for capacity in [0, 1, 8] {
            let (pool, gate) = (
                sized(2, 2, capacity).prestart(true).build().unwrap(),
                Gate::new(),
            );
            let outcomes = in_task(
                &pool,
                with!(gate => move |pool| {
                    // The later members are pulled once the first is running.
                    let tasks = (0..4).map(|index| (gate.await_arrivals(index.min(1)), gate.task()).1);
                    pool.invoke_all(tasks, Some(Instant::now() + 50 * BRIEF))
                }),
            );
            assert!(
                outcomes
                    .iter()
                    .all(|it| matches!(it, Err(InvokeError::TimedOut)))
            );
            gate.open();
            assert_eq!((stats_at_rest(&pool).active, gate.arrivals()), (0, 1));
        }
    });
}

#[test]
fn invoke_any_in_a_task_returns_the_answer_of_another_worker_at_once() {
    watched(|| {
        for capacity in [0, 8] {
            let (pool, never) = (
                sized(2, 2, capacity).prestart(true).build().unwrap(),
                Gate::new(),
            );
            let answer = in_task(
                &pool,
                with!(never => move |pool| {
                    let task = |index| with!(never => move || {
                        if index == 0 { thread::sleep(3 * BRIEF) } else { never.wait() }
                        black_box(index)
                    });
                    pool.invoke_any((0..3).map(task), None)
                }),
            );
            assert_eq!(answer.unwrap(), 0);
            never.open();
        }
    });
}

#[test]
fn invoke_in_a_task_runs_its_members_when_no_other_worker_can() {
    watched(|| {
        let pool = pool(2, 2, 8);
        let gate = occupy(&pool, 1);
        in_task(&pool, |pool| {
            // Too many for each to wait for the other worker.
            for _ in 0..10_000 {
                assert_eq!(pool.invoke_any([thread_id], None).unwrap(), thread_id());
            }
        });
        gate.open();
    });
}
