//! What a loop owes the rest of its pool: turns for tasks, and reports.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use millpond::{Pool, Split};

use crate::support::*;

/// Gives an item a least cost. A busy machine can only raise it.
fn work_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        hint::spin_loop();
    }
}

#[test]
fn a_task_does_not_wait_for_a_batch_whose_items_have_turned_slow() {
    watched(|| {
        let (pool, other) = (pool(1, 1, 1), pool(1, 1, 0));
        for first_slow in 5000..5020 {
            let (slow_items, task) = (Counter::new(), OnceLock::new());
            let item = |n| {
                if n < first_slow {
                    work_for(Duration::from_nanos(100));
                    return Ok(());
                }
                let count = || with!(slow_items => move || slow_items.get());
                if task
                    .get_or_init(|| pool.submit(count()).unwrap())
                    .is_finished()
                {
                    return Err(());
                }
                slow_items.bump();
                work_for(Duration::from_micros(200));
                Ok(())
            };
            let run = || pool.try_for_each(0..usize::MAX, item).unwrap_err();
            // In a worker's place, and by the loop's driver.
            match first_slow % 2 {
                0 => run(),
                _ => other.install(run),
            }
            // A batch is up to 400 of the cheap items, and a stretch is 64 or a step more.
            let waited_for = task.into_inner().unwrap().join().unwrap();
            assert!(waited_for <= 70, "{waited_for} slow items ran first");
        }
    });
}

#[test]
fn a_helper_that_ends_a_loop_finds_the_driver_that_the_caller_left() {
    const LEN: usize = 20_000;
    watched(|| {
        for held in 1000..1010 {
            let (pool, done, joined) = (pool(3, 3, 4), Counter::new(), Counter::new());
            let (caller, helper, tasks) = (Gate::new(), Gate::new(), Gate::new());
            let others = occupy(&pool, 2);
            let item = |n| {
                if n == held {
                    caller.wait();
                } else if caller.arrivals() == 1 && joined.bump() == 1 {
                    helper.wait();
                }
                if done.bump() == LEN {
                    pool.execute(tasks.task()).unwrap();
                }
            };
            thread::scope(|threads| {
                let run = threads.spawn(|| pool.for_each(0..LEN, item));
                caller.await_arrivals(1);
                // One helper is held. The other claims all that is left, and uses up the driver.
                others.open();
                helper.await_arrivals(1);
                eventually(|| pool.stats().active == 2);
                (0..2).for_each(|_| pool.execute(tasks.task()).unwrap());
                tasks.await_arrivals(1);
                // The caller gives back its batch, posts a driver, and leaves its worker to a task.
                caller.open();
                tasks.await_arrivals(2);
                helper.open();
                let has_ended = comes_true(|| run.is_finished());
                tasks.open();
                assert!(has_ended, "the loop waited for an unrelated task");
            });
        }
    });
}

/// How many panics are reported besides the "boom" that ends `run`, on a pool of one worker.
fn panics_reported(run: impl FnOnce(&Pool)) -> usize {
    let seen = Counter::new();
    let builder = sized(1, 1, 0).on_panic(with!(seen => move |_| _ = seen.bump()));
    let pool = builder.build().unwrap();
    assert_eq!(panic_message(|| run(&pool)), "boom");
    assert_eq!(pool.stats().panicked, seen.get() as u64);
    seen.get()
}

fn boom_at_10(n: usize) {
    assert!(n != 10, "boom");
}

#[test]
fn the_destructor_panics_of_abandoned_results_are_reported() {
    watched(|| {
        let item = |n| {
            boom_at_10(n);
            Bomb
        };
        assert_eq!(panics_reported(|pool| _ = pool.map_vec(0..99, item)), 10);
    });
}

#[test]
fn the_destructor_panics_of_a_vectors_skipped_items_are_reported() {
    watched(|| {
        let input = (0..99, Vec::from_iter((0..99).map(|_| Bomb)));
        let item = |(n, bomb)| {
            mem::forget(bomb);
            boom_at_10(n);
        };
        assert_eq!(panics_reported(|pool| pool.for_each(input, item)), 88);
    });
}

/// Panics, and counts that, if it is dropped with items left.
struct MustRun<'a>(Range<usize>, &'a Counter);

impl Drop for MustRun<'_> {
    fn drop(&mut self) {
        assert!(self.0.is_empty(), "panic number {}", self.1.bump());
    }
}

impl Split for MustRun<'_> {
    type Item = usize;
    type Part = Self;

    fn split_len(&self) -> usize {
        self.0.len()
    }

    fn split_into(mut self, mid: usize) -> (Self, Self) {
        let (front, back) = mem::take(&mut self.0).split_into(mid);
        (Self(front, self.1), Self(back, self.1))
    }

    fn into_items(mut self) -> impl Iterator<Item = usize> {
        mem::take(&mut self.0)
    }
}

#[test]
fn the_destructor_panics_of_a_users_skipped_parts_are_reported() {
    watched(|| {
        for _ in 0..5 {
            let raised = Counter::new();
            let run = |pool: &Pool| pool.for_each(MustRun(0..99, &raised), boom_at_10);
            assert_eq!(panics_reported(run), raised.get());
        }
    });
}

#[test]
fn the_items_of_loops_are_counted_by_the_time_they_return() {
    watched(|| {
        let pool = pool(3, 3, 0);
        pool.for_each(0..100_003, |_| ());
        assert_eq!(pool.stats().items, 100_003);
        pool.install(|| pool.map_vec(0..997, |n| n));
        assert_eq!(pool.stats().items, 101_000);
        pool.close();
        pool.for_each(0..7, |_| ());
        assert_eq!(pool.stats().items, 101_007);
    });
}

#[test]
fn a_failed_loop_counts_the_items_that_ran() {
    watched(|| {
        // So short an input is run an item at a time, and the count is exact.
        let pool = pool(1, 1, 0);
        let check = |n| if n == 10 { Err(n) } else { Ok(()) };
        assert_eq!(pool.try_for_each(0..99, check), Err(10));
        assert_eq!(pool.stats().items, 11);
        assert_eq!(panic_message(|| pool.for_each(0..99, boom_at_10)), "boom");
        assert_eq!(pool.stats().items, 22);
    });
}

#[test]
fn the_destructor_panic_of_a_zips_surplus_is_reported_however_the_loop_runs() {
    watched(|| {
        let pool = pool(1, 1, 0);
        let count = |len| {
            let bombs = Vec::from_iter((0..=len).map(|n| (n == len).then(|| Bomb)));
            pool.fold((bombs, 0..len), || 0, |count, _| count + 1, |a, b| a + b)
        };
        // Repeated on a worker, so that most of them run alone.
        pool.install(|| (0..100).for_each(|round| assert_eq!(count(round % 7), round % 7)));
        assert_eq!(pool.stats().panicked, 100);
    });
}
