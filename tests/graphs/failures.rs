//! A failed dependency ends its dependents unrun, and every value is dropped once.

use std::panic::panic_any;

use millpond::{Rejection, TaskError, first, settled};

use crate::{outcomes::*, support::*};

#[test]
fn each_kind_of_failure_is_the_cause_however_far_away() {
    watched(|| {
        let pool = sized(1, 1, 0)
            .rejection(Rejection::Discard)
            .build()
            .unwrap();
        let panicked = pool.submit(boom).unwrap();
        pool.wait_idle();
        let (busy, cancelled) = (occupy(&pool, 1), never(&pool));
        let discarded = pool.submit(|| ()).unwrap();
        let soon = std::time::Instant::now() + BRIEF;
        let expired = pool
            .task()
            .delay(HOUR)
            .deadline(soon)
            .submit(|| ())
            .unwrap();
        cancelled.cancel();
        let (probe, causes) = (Probe::new(), ["boom", "Cancelled", "Discarded", "Expired"]);
        for (mut handle, cause) in [panicked, cancelled, discarded, expired]
            .into_iter()
            .zip(causes)
        {
            for task in [probe.task(), probe.task()] {
                handle = pool.after(handle).submit(|()| task()).unwrap();
            }
            assert_eq!(failure(handle), format!("after {cause}"));
        }
        assert_eq!(probe.runs_and_drops(), (0, 8));
        busy.open();
        assert_eq!(at_rest(&pool).cancelled, 9);
    });
}

#[test]
fn a_group_fails_without_waiting_for_the_rest() {
    watched(|| {
        let (pool, drops) = (pool(1, 1, 4), Counter::new());
        let (done, doomed) = (finished(&pool, drops.token()), never::<()>(&pool).share());
        let slow = never::<()>(&pool).cancel_on_drop();
        let child = pool
            .after((done, slow, vec![doomed.clone()]))
            .submit(drop)
            .unwrap();
        assert!(doomed.cancel());
        assert_eq!((child.is_finished(), drops.get()), (true, 1));
        assert_eq!(failure(child), "after Cancelled");
        assert_eq!(at_rest(&pool).cancelled, 3);
    });
}

#[test]
fn first_fails_with_the_earliest_cause_once_all_have_failed() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let (late, early) = (never(&pool).share(), pool.submit(boom).unwrap().share());
        let child = pool
            .after(first(vec![late.clone(), early.clone()]))
            .submit(drop)
            .unwrap();
        early.join().unwrap_err();
        stays(|| !child.is_finished());
        late.cancel();
        assert_eq!(failure(child), "after boom");
    });
}

#[test]
fn settled_is_given_the_error_that_join_would_give() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let parent = pool.submit(boom).unwrap().share();
        let child = pool.after(parent.clone()).submit(drop).unwrap();
        let both = pool
            .after((settled(parent), settled(child)))
            .submit(|both| both);
        let (parent, child) = outcome(both.unwrap()).unwrap();
        assert_eq!(name_of(&parent.unwrap_err()), "boom");
        let error = child.unwrap_err();
        assert_eq!(
            error.to_string(),
            "a dependency failed: the task panicked: boom"
        );
    });
}

#[test]
fn one_reader_of_a_shared_panic_gets_its_payload() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let shared = pool.submit(|| panic_any(7u8)).unwrap().share();
        let payloads = [(); 2].map(|()| match shared.join() {
            Err(TaskError::Panicked(panic)) => panic.into_payload(),
            _ => panic!("it did not panic"),
        });
        assert_eq!(payloads[0].downcast_ref(), Some(&7u8));
        assert!(payloads[1].is::<String>());
    });
}

#[test]
fn destructors_may_all_panic() {
    watched(|| {
        let pool = pool(1, 1, 8);
        let bombs = || vec![finished(&pool, Bomb), finished(&pool, Bomb)];
        let thrown = || settled(pool.submit(|| panic_any(Bomb)).unwrap());
        let (doomed, bomb) = (never::<()>(&pool).share(), Bomb);
        let on = (bombs(), first(bombs()), thrown(), thrown(), doomed.clone());
        let child = pool.after(on).submit(|_| drop(bomb)).unwrap();
        let grandchild = pool.after(child).submit(drop).unwrap();
        // A task counts as completed before its dependents are told, but the worker's next starts after.
        finished(&pool, ());
        doomed.cancel();
        assert_eq!(failure(grandchild), "after Cancelled");
        // Two tasks, four results and the closure.
        assert_eq!(at_rest(&pool).panicked, 7);
        pool.shutdown();
        assert!(pool.after(vec![doomed]).submit(drop).is_err());
    });
}

#[test]
fn a_handle_that_has_given_its_result_counts_as_cancelled() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let mut spent = finished(&pool, 1);
        assert!(poll(&mut spent).is_ready());
        assert_eq!(
            failure(pool.after(spent).submit(drop).unwrap()),
            "after Cancelled"
        );
    });
}
