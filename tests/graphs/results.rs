//! What a dependent task is given, and when.

use std::sync::Arc;

use millpond::{RejectReason, TaskHandle, first, settled};

use crate::{outcomes::*, support::*};

#[test]
fn dependencies_nest_in_any_way() {
    watched(|| {
        let pool = pool(2, 2, 16);
        let number = |n: u32| pool.submit(move || n).unwrap();
        let shared = number(9).share();
        let on = (
            vec![(number(1), vec![]), (number(2), vec![number(3), number(4)])],
            first(vec![settled(shared.clone())]),
            (shared,),
        );
        let given = pool.after(on).submit(|given| given).unwrap();
        let (pairs, chosen, (single,)) = outcome(given).unwrap();
        assert_eq!(pairs, [(1, vec![]), (2, vec![3, 4])]);
        assert!(Arc::ptr_eq(&chosen.unwrap(), &single) && *single == 9);
    });
}

#[test]
fn all_of_nothing_succeeds_and_the_first_of_nothing_fails() {
    watched(|| {
        let (pool, none) = (pool(1, 1, 1), Vec::<TaskHandle<u8>>::new);
        assert_eq!(
            outcome(pool.after(none()).submit(|all| all.len()).unwrap()).unwrap(),
            0
        );
        assert_eq!(
            failure(pool.after(first(none())).submit(drop).unwrap()),
            "after Cancelled"
        );
        at_rest(&pool);
    });
}

#[test]
fn a_waiting_task_has_a_timers_place_and_no_worker() {
    watched(|| {
        let (other, pool) = (
            pool(1, 1, 1),
            sized(1, 1, 0).timer_capacity(1).build().unwrap(),
        );
        let (gate, parent) = gated(&other, 20);
        let parent = parent.share();
        let child = pool.after(parent.clone()).submit(|n| *n + 1).unwrap();
        assert_eq!((pool.stats().delayed, pool.stats().pool_size), (1, 0));
        let refused = pool.after(parent).submit(|n| *n + 2).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::Full);
        assert_eq!(refused.into_inner()(Arc::new(1)), 3);
        gate.open();
        assert_eq!(outcome(child).unwrap(), 21);
        assert_eq!(at_rest(&pool).completed, 1);
    });
}

#[test]
fn a_ready_task_is_never_rejected() {
    for policy in POLICIES {
        watched(move || {
            let (other, pool) = (
                pool(1, 1, 1),
                sized(1, 1, 1).rejection(policy).build().unwrap(),
            );
            let (busy, (gate, parent)) = (saturate(&pool), gated(&other, ()));
            let parent = parent.share();
            let child = || {
                pool.after(parent.clone())
                    .submit(|_| current_pool_name())
                    .unwrap()
            };
            let mut children = Vec::from_iter((0..10).map(|_| child()));
            gate.open();
            other.wait_idle();
            children.push(child());
            busy.open();
            children
                .into_iter()
                .for_each(|it| assert_eq!(outcome(it).unwrap(), "millpond"));
            assert_eq!(at_rest(&pool).rejected, 0);
        });
    }
}

#[test]
fn requests_go_from_one_pool_to_another_and_back() {
    watched(|| {
        let named = |name: &str| sized(1, 1, 8).name(name).build().unwrap();
        let (io, cpu) = (named("io"), named("cpu"));
        let step = |before: String| format!("{before} {}", current_pool_name());
        let requests = Vec::from_iter((0..8).map(|_| {
            let read = io.submit(current_pool_name).unwrap();
            io.after(cpu.after(read).submit(step).unwrap())
                .submit(step)
                .unwrap()
        }));
        requests
            .into_iter()
            .for_each(|it| assert_eq!(outcome(it).unwrap(), "io cpu io"));
    });
}

#[test]
fn a_dependency_may_be_on_a_pool_that_is_gone() {
    watched(|| {
        let parent = pool(1, 1, 1).submit(|| 2).unwrap();
        let pool = pool(1, 1, 1);
        assert_eq!(
            outcome(pool.after(parent).submit(|n| n * 2).unwrap()).unwrap(),
            4
        );
    });
}

#[test]
fn first_skips_failures_and_drops_the_losers_at_once() {
    watched(|| {
        let (pool, drops) = (pool(3, 3, 4), Counter::new());
        let ((winner_gate, winner), (last_gate, last)) =
            (gated(&pool, drops.token()), gated(&pool, ()));
        let failed = pool.submit(|| panic!("boom")).unwrap();
        let choices = vec![failed, never(&pool).cancel_on_drop(), winner];
        let child = pool.after((first(choices), last)).submit(drop).unwrap();
        winner_gate.open();
        eventually(|| pool.stats().cancelled == 1);
        assert_eq!(drops.get(), 0);
        last_gate.open();
        outcome(child).unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_shared_value_is_dropped_with_its_last_reader() {
    watched(|| {
        let (pool, drops) = (pool(2, 2, 4), Counter::new());
        let (shared, (gate, last)) = (finished(&pool, drops.token()).share(), gated(&pool, ()));
        let early = pool.after(shared.clone()).submit(drop).unwrap();
        let late = pool.after((shared, last)).submit(drop).unwrap();
        outcome(early).unwrap();
        assert_eq!(drops.get(), 0);
        gate.open();
        assert!(late.wait_timeout(PATIENCE));
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn every_clone_can_be_joined_or_awaited() {
    watched(|| {
        let pool = pool(1, 1, 1);
        let (gate, handle) = gated(&pool, 7);
        let shared = handle.share();
        let joiners = [(); 2].map(|()| blocked(&pool, with!(shared => move |_| shared.join())));
        assert!(poll(&mut shared.clone()).is_pending());
        runtime().block_on(async {
            let futures = [(); 3].map(|()| tokio::spawn(shared.clone()));
            tokio::task::yield_now().await;
            gate.open();
            for future in futures {
                assert_eq!(*future.await.unwrap().unwrap(), 7);
            }
        });
        joiners
            .into_iter()
            .for_each(|it| assert_eq!(*it.join().unwrap().unwrap(), 7));
    });
}

#[test]
fn execute_needs_no_handle() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 1), Log::new());
        let (gate, parent) = gated(&pool, 5);
        pool.after(parent)
            .execute(with!(log => move |n| log.push(n)))
            .unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), [5]);
    });
}
