//! The pool's own nesting never overflows a stack.

use std::cell::Cell;
use std::hint::black_box;
use std::thread;

use millpond::{Builder, Pool, Rejection, UNBOUNDED};

use crate::support::*;

thread_local!(static IS_SET_UP: Cell<bool> = const { Cell::new(false) });

fn one_worker() -> Builder {
    sized(1, 1, UNBOUNDED).on_thread_start(|| IS_SET_UP.set(true))
}

/// Each task joins the one before it, and the last is joined first.
fn chain(pool: &Pool, length: usize) -> usize {
    let mut last = pool.submit(|| 0).unwrap();
    for _ in 0..length {
        let next = move || last.join().unwrap() + usize::from(IS_SET_UP.get());
        last = pool.submit(next).unwrap();
    }
    last.join().unwrap()
}

#[test]
fn a_chain_of_joined_handles_finishes_on_one_worker() {
    watched(|| {
        let small = thread::Builder::stack_size;
        let smaller_than_asked = one_worker()
            .stack_size(64 << 20)
            .thread_factory(move |worker| {
                small(thread::Builder::new(), 128 << 10).spawn(|| worker.run())
            });
        let mut builders = vec![one_worker(), one_worker().stack_size(64 << 10)];
        // Only Linux is asked for the stack's true size.
        builders.extend(cfg!(target_os = "linux").then_some(smaller_than_asked));
        for builder in builders {
            let pool = builder.build().unwrap();
            assert_eq!(in_task(&pool, |pool| chain(pool, 30_000)), 30_000);
            let stats = stats_at_rest(&pool);
            assert_eq!((stats.completed, stats.largest_pool_size), (30_002, 1));
        }
    });
}

#[test]
fn a_chain_that_shutdown_now_handed_back_finishes_too() {
    watched(|| {
        let length = in_task(&one_worker().build().unwrap(), |pool| {
            let mut last = pool.submit(|| 0).unwrap();
            for _ in 0..10_000 {
                last = pool.submit(move || last.join().unwrap() + 1).unwrap();
            }
            let _returned = pool.shutdown_now();
            last.join().unwrap()
        });
        assert_eq!(length, 10_000);
    });
}

#[test]
fn a_tiny_stack_size_is_raised() {
    watched(|| {
        for bytes in [1, 16 << 10] {
            let pool = sized(2, 2, 4).stack_size(bytes).build().unwrap();
            let use_stack = |_| black_box(&[black_box(1_u8); 12 << 10]).len();
            let total = in_task(&pool, move |pool| pool.map(0..9, use_stack).sum::<usize>());
            assert_eq!(total, 9 * (12 << 10));
        }
    });
}

#[test]
#[cfg_attr(
    millpond_sanitized,
    ignore = "padded frames do not fit in half of 64 KiB"
)]
fn refused_tasks_nest_only_as_deep_as_the_stack_allows() {
    watched(|| {
        fn relay<const BYTES: usize>(pool: Pool, runs: Counter) {
            black_box(&[black_box(1_u8); BYTES]);
            if runs.bump() < 1000 {
                let next = with!(pool => move || relay::<BYTES>(pool, runs));
                pool.execute(next).unwrap();
            }
        }
        for policy in [Rejection::Block, Rejection::CallerRuns] {
            for relay in [relay::<{ 2 << 10 }>, relay::<{ 14 << 10 }>] {
                let builder = sized(1, 1, 0).stack_size(64 << 10).rejection(policy);
                let (pool, runs) = (builder.build().unwrap(), Counter::new());
                in_task(&pool, with!(runs => move |pool| relay(pool.clone(), runs)));
                runs.await_count(1000);
            }
        }
    });
}
