//! Which threads do a loop's work, and loops inside loops.

use std::collections::HashSet;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use millpond::Pool;

use crate::case::{Caller, for_all_cases};
use crate::ledger::{Ledger, Planned};
use crate::support::{Overlap, current_pool_name, eventually, pool, sized, thread_id, watched};

/// How many threads ran the items in `slow`, out of `len` that otherwise cost nothing.
fn threads_on_slow_items(pool: &Pool, len: usize, slow: Range<usize>) -> usize {
    let threads = pool.map_vec(0..len, |index| {
        slow.contains(&index).then(|| {
            thread::sleep(Duration::from_millis(2));
            thread_id()
        })
    });
    HashSet::<_>::from_iter(threads.into_iter().flatten()).len()
}

#[test]
fn a_few_slow_items_spread_wherever_they_lie() {
    watched(|| {
        let pool = pool(2, 2, 8);
        for (len, slow) in [
            (2, 0..2),
            (1000, 0..10),
            (1000, 600..610),
            (1000, 990..1000),
        ] {
            let spreads = || threads_on_slow_items(&pool, len, slow.clone()) > 1;
            // A busy machine can keep the second thread away from any one attempt.
            eventually(spreads);
            eventually(|| pool.install(spreads));
        }
    });
}

#[test]
fn max_size_bounds_the_threads_at_work() {
    for_all_cases(|case| {
        let overlap = Overlap::default();
        case.collect(case.any_loop(), 0..12, |_| {
            overlap.during(|| thread::sleep(Duration::from_micros(50)));
        });
        assert!(overlap.peak() <= case.workers());
    });
}

#[test]
fn a_closed_pool_runs_every_item_on_the_caller() {
    for_all_cases(|case| {
        if case.caller() == Caller::AfterClose {
            let (caller, len) = (thread_id(), case.any_len());
            case.assert_gives(0..len, |_| thread_id() == caller, vec![true; len]);
        }
    });
}

#[test]
fn the_free_functions_use_the_current_workers_pool() {
    watched(|| {
        let pool = sized(2, 2, 8).name("own").build().unwrap();
        let on_own = |_| {
            thread::sleep(Duration::from_micros(100));
            current_pool_name() == "own"
        };
        pool.install(|| {
            millpond::for_each(0..20, |n| assert!(on_own(n)));
            let checked = millpond::try_for_each(0..20, |n| on_own(n).then_some(()).ok_or(n));
            assert_eq!(checked, Ok(()));
            assert_eq!(millpond::map_vec(0..20, on_own), [true; 20]);
            let count = |count, n| count + u32::from(on_own(n));
            assert_eq!(millpond::fold(0..20, || 0, count, |a, b| a + b), 20);
        });
    });
}

#[test]
fn loops_nest() {
    for_all_cases(|case| {
        let rows = case.rng().usize(..12);
        let row = |y: usize| {
            let mut cells = case.collect(case.any_loop(), 0..y, |x| {
                case.pool()
                    .fold(0..=x, || 0, |sum, n| sum + n, |a, b| a + b)
            });
            cells.sort();
            cells
        };
        let plain_row = |y| Vec::from_iter((0..y).map(|x| x * (x + 1) / 2));
        case.assert_gives(0..rows, row, (0..rows).map(plain_row));
    });
}

#[test]
fn a_panic_in_an_inner_loop_ends_the_outer_one() {
    for_all_cases(|case| {
        let (ledger, mut rng) = (Ledger::default(), case.rng());
        let (rows, columns) = (rng.usize(1..10), rng.usize(1..20));
        let place = (rng.usize(..rows), rng.usize(..columns));
        let grid = Vec::from_iter((0..rows).map(|_| ledger.items(columns)));
        let outcome = Planned::catch(|| {
            case.collect(case.any_loop(), (0..rows, grid), |(y, row)| {
                case.collect(case.any_loop(), (0..columns, row), |(x, item)| {
                    if (y, x) == place {
                        Planned::Closure(x).raise();
                    }
                    item
                })
            })
        });
        assert_eq!(outcome.err(), Some(Planned::Closure(place.1)));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn several_callers_share_one_pool() {
    for_all_cases(|case| {
        // A worker that blocked on these threads could hold the only place there is to work in.
        if matches!(case.caller(), Caller::Outside | Caller::AfterClose) {
            thread::scope(|threads| {
                for len in [(); 3].map(|()| case.any_len()) {
                    threads.spawn(move || case.assert_gives(0..len, |n| n, 0..len));
                }
            });
        }
    });
}
