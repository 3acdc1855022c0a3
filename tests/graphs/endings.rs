//! Waiting tasks are accepted work when their pool ends.

use millpond::{Pool, RejectReason, Task, settled};

use crate::{outcomes::*, support::*};

#[test]
fn every_graceful_end_waits_for_a_waiting_task() {
    let shut_down = |pool: &Pool| _ = (pool.shutdown(), pool.await_termination(HOUR));
    for end in [Pool::wait_idle, Pool::close, shut_down] {
        watched(move || {
            let (other, pool) = (pool(1, 1, 1), pool(1, 1, 1));
            let (gate, parent) = gated(&other, 1);
            let child = pool.after(parent).submit(|n| n + 1).unwrap();
            let last = pool.after(child).submit(|n| n + 1).unwrap();
            let ending = blocked(&pool, end);
            gate.open();
            ending.join().unwrap();
            assert!(last.is_finished());
            assert_eq!(last.join().unwrap(), 3);
        });
    }
}

#[test]
fn a_pool_that_is_shut_down_ends_when_its_last_task_fails() {
    watched(|| {
        let (other, pool) = (pool(1, 1, 1), pool(1, 1, 1));
        let parent = never::<()>(&other);
        let child = pool.after(parent).submit(drop).unwrap();
        pool.shutdown();
        let late = pool.after(finished(&other, ())).submit(drop);
        assert_eq!(refusal(late), Some(RejectReason::ShutDown));
        drop(other.shutdown_now());
        assert_eq!(failure(child), "after Cancelled");
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn tasks_that_are_handed_back_run_in_any_order() {
    for is_reversed in [false, true] {
        watched(move || {
            let pool = pool(1, 1, 4);
            let busy = occupy(&pool, 1);
            let mut last = pool.task().name("0").submit(|| 0).unwrap();
            for name in ["1", "2", "3"] {
                last = pool
                    .task()
                    .name(name)
                    .after(last)
                    .submit(|n| n + 1)
                    .unwrap();
            }
            let mut tasks = pool.shutdown_now();
            assert_eq!(
                Vec::from_iter(tasks.iter().flat_map(Task::name)),
                ["0", "1", "2", "3"]
            );
            busy.open();
            assert!(pool.await_termination(PATIENCE));
            assert_eq!(at_rest(&pool).returned, 4);
            if is_reversed {
                tasks.reverse();
            }
            tasks.into_iter().for_each(Task::run);
            assert_eq!(outcome(last).unwrap(), 3);
        });
    }
}

#[test]
fn a_task_that_is_handed_back_waits_for_a_running_dependency() {
    for succeeds in [true, false] {
        watched(move || {
            let (pool, gate, ran) = (pool(1, 1, 4), Gate::new(), Counter::new());
            let parent = pool.submit(with!(gate => move || (gate.wait(), assert!(succeeds))));
            gate.await_arrivals(1);
            pool.after(parent.unwrap())
                .execute(with!(ran => move |_| _ = ran.bump()))
                .unwrap();
            let task = pool.shutdown_now().pop().unwrap();
            let owner = blocked(&pool, |_| task.run());
            gate.open();
            owner.join().unwrap();
            assert_eq!(ran.get(), usize::from(succeeds));
        });
    }
}

#[test]
fn dropping_what_was_handed_back_resolves_every_handle() {
    watched(|| {
        let (pool, other) = (pool(1, 1, 4), pool(1, 1, 4));
        let child = pool.after(never::<()>(&pool)).submit(drop).unwrap();
        let clean_up = other
            .after(settled(child))
            .submit(|it| name_of(&it.unwrap_err()));
        let left = pool.close_within(BRIEF).unwrap_err().into_unstarted();
        assert_eq!(left.len(), 2);
        drop(left);
        assert_eq!(outcome(clean_up.unwrap()).unwrap(), "after Cancelled");
    });
}
