//! A million tasks, under the default `timer_capacity`. Recursion would overflow a stack, and more
//! than linear work would meet the watchdog.

use millpond::{Pool, Task, TaskHandle, UNBOUNDED, first};

use crate::{outcomes::*, support::*};

/// The sanitizer makes each task many times as costly.
const MANY: usize = if cfg!(millpond_sanitized) {
    100_000
} else {
    1_000_000
};

/// Enough to show either fault, for the tests that cost more for each task.
const FEWER: usize = 100_000;

fn chain(pool: &Pool, length: usize, start: TaskHandle<usize>) -> TaskHandle<usize> {
    (0..length).fold(start, |last, _| pool.after(last).submit(|n| n + 1).unwrap())
}

#[test]
fn a_chain_runs() {
    watched(|| {
        let pool = pool(2, 2, 4);
        let (gate, start) = gated(&pool, 0);
        let last = chain(&pool, MANY, start);
        gate.open();
        assert_eq!(outcome(last).unwrap(), MANY);
    });
}

#[test]
fn the_only_worker_joins_a_chain() {
    watched(|| {
        let join = |pool: &Pool| chain(pool, FEWER, pool.submit(|| 0).unwrap()).join();
        assert_eq!(in_task(&pool(1, 1, 4), join).unwrap(), FEWER);
    });
}

#[test]
fn a_chain_fails() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 4), Gate::new());
        let start = pool.submit(with!(gate => move || (gate.wait(), boom(), 0).2));
        let last = chain(&pool, MANY, start.unwrap());
        gate.open();
        assert_eq!(failure(last), "after boom");
        assert_eq!(at_rest(&pool).cancelled, MANY as u64);
    });
}

#[test]
fn a_chain_is_cancelled_from_its_end() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let next = |last: TaskHandle<()>, _| {
            pool.after(last.cancel_on_drop().share())
                .submit(drop)
                .unwrap()
        };
        assert!((0..FEWER).fold(never(&pool), next).cancel());
        assert_eq!(at_rest(&pool).cancelled, FEWER as u64 + 1);
    });
}

#[test]
fn a_chain_is_handed_back_and_dropped() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let last = chain(&pool, FEWER, never(&pool));
        let tasks: Vec<Task> = pool.shutdown_now();
        assert_eq!(tasks.len(), FEWER + 1);
        drop(tasks);
        assert_eq!(failure(last), "after Cancelled");
    });
}

#[test]
fn one_task_has_many_children_and_one_has_many_parents() {
    watched(|| {
        let pool = pool(2, 2, 1024);
        let (gate, root) = gated(&pool, 1);
        let root = root.share();
        let child = |_| pool.after(root.clone()).submit(|n| *n).unwrap();
        let sum = pool.after(Vec::from_iter((0..MANY).map(child)));
        let sum = sum.submit(|all| all.into_iter().sum::<usize>()).unwrap();
        gate.open();
        assert_eq!(outcome(sum).unwrap(), MANY);
    });
}

#[test]
fn the_only_worker_joins_the_last_of_many_choices() {
    watched(|| {
        let chosen = in_task(&pool(1, 1, UNBOUNDED), |pool| {
            let choices = Vec::from_iter((1..=FEWER).map(|n| {
                let fail_unless_last =
                    move || (n < FEWER).then(|| std::panic::resume_unwind(Box::new(())));
                pool.task()
                    .key(n % 3)
                    .submit(move || (fail_unless_last(), n).1)
                    .unwrap()
            }));
            pool.after(first(choices)).submit(|n| n).unwrap().join()
        });
        assert_eq!(chosen.unwrap(), FEWER);
    });
}
