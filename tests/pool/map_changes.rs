//! Maps whose items, task or pool change while they run.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use millpond::is_cancelled;

use crate::support::*;

#[test]
fn the_panic_of_an_item_that_is_never_reached_is_reported() {
    watched(|| {
        for panics_after_the_drop in [false, true] {
            let (reports, gate, started) = (Log::new(), Gate::new(), Counter::new());
            let pool =
                sized(1, 1, 0).on_panic(with!(reports => move |it| reports.push(text_of(it))));
            let pool = pool.build().unwrap();
            let pulled = Counter::new();
            let item = with!(gate, started, pulled => move |n| {
                started.bump();
                // If a pull happened to be slow, a ready result would be yielded before the next.
                pulled.await_count(3);
                if n == 1 {
                    gate.wait();
                    boom();
                }
            });
            let input = (0..3).inspect(|_| _ = pulled.bump());
            let mut results = pool.map(input, item).window(3);
            results.next();
            gate.await_arrivals(1);
            if !panics_after_the_drop {
                gate.open();
                started.await_count(3);
            }
            drop(results);
            gate.open();
            pool.close();
            assert_eq!(
                (reports.entries(), pool.stats().panicked),
                (vec!["boom".into()], 1)
            );
        }
    });
}

#[test]
fn raising_max_size_helps_a_map_that_is_stalled_for_want_of_workers() {
    watched(|| {
        // With five, the first window is too narrow as well.
        for workers in [2, 5] {
            let (pool, meeting) = (pool(1, 1, 0), Arc::new(Barrier::new(workers)));
            let meet = move |_| usize::from(meeting.wait().is_leader());
            let consumer = blocked(&pool, move |pool| pool.map(0..workers, meet).sum::<usize>());
            pool.reconfigure(|config| config.max_size = workers)
                .unwrap();
            assert_eq!(consumer.join().unwrap(), 1);
        }
    });
}

#[test]
fn few_results_are_held_once_items_turn_slow() {
    watched(|| {
        const FAST: usize = 300_000;
        let most_held = |ordered| {
            let (pool, made) = (pool(2, 2, 0), Counter::new());
            let item = with!(made => move |n| {
                (n >= FAST).then(|| {
                    thread::sleep(Duration::from_micros(300));
                    made.bump()
                })
            });
            let results: Box<dyn Iterator<Item = _>> = match ordered {
                true => Box::new(pool.map(0.., item)),
                false => Box::new(pool.map_unordered(0.., item)),
            };
            let slow_consumer = results.flatten().zip(1..=300).map(|(_, yielded)| {
                thread::sleep(Duration::from_millis(1));
                made.get() - yielded
            });
            slow_consumer.max().unwrap()
        };
        for ordered in [true, false] {
            // Each worker runs a few dozen before it notices. Workers are not held back while the
            // input is pulled, so a consumer that loses its CPU just then spoils one attempt.
            assert!((0..3).any(|_| most_held(ordered) < 150));
        }
    });
}

#[test]
fn every_item_sees_its_task_cancelled() {
    watched(|| {
        for borrowing in [false, true] {
            let (pool, started) = (pool(3, 3, 0), Counter::new());
            let item = with!(started => move |_| {
                let before = is_cancelled();
                started.bump();
                !before && comes_true(is_cancelled)
            });
            let task = pool.submit(with!(pool => move || match borrowing {
                true => pool.scope(|s| Vec::from_iter(s.map(0..3, &item))),
                false => Vec::from_iter(pool.map(0..3, item)),
            }));
            let task = task.unwrap();
            started.await_count(3);
            task.cancel();
            assert_eq!(task.join().unwrap(), [true; 3]);
        }
    });
}

#[test]
fn no_item_sees_the_cancellation_of_a_task_that_merely_consumes_its_map() {
    watched(|| {
        let (pool, gate) = (pool(2, 2, 0), Gate::new());
        let results = pool.map(0..100, |_| is_cancelled());
        let task =
            pool.submit(with!(gate => move || (gate.wait(), results.filter(|it| *it).count()).1));
        let task = task.unwrap();
        gate.await_arrivals(1);
        task.cancel();
        gate.open();
        assert_eq!(task.join().unwrap(), 0);
    });
}

#[test]
fn a_map_may_outlive_the_task_that_made_it() {
    watched(|| {
        let pool = pool(2, 2, 0);
        let results = in_task(&pool, |pool| {
            pool.join(|| (), || pool.map(0..100, |_| is_cancelled())).1
        });
        assert_eq!(Vec::from_iter(results), [false; 100]);
    });
}

#[test]
fn the_default_window_stays_narrow_while_the_consumer_is_the_slow_side() {
    watched(|| {
        for form in 0..3 {
            let (pool, made) = (pool(2, 2, 0), Counter::new());
            let item = with!(made => move |_: u64| made.bump());
            let results: Box<dyn Iterator<Item = _>> = match form {
                0 => Box::new(pool.map(0.., item)),
                1 => Box::new(pool.map_unordered(0.., item)),
                _ => Box::new(pool.map(0.., item).live()),
            };
            for (_, yielded) in results.zip(1..=50) {
                thread::sleep(Duration::from_millis(1));
                assert!(made.get() - yielded <= 4);
            }
        }
    });
}

#[test]
fn very_many_maps_can_be_open_on_one_worker() {
    watched(|| {
        let total = pool(1, 1, 0).install(|| {
            let mut maps = Vec::from_iter((0..30_000).map(|_| millpond::map(0..3, |n| n)));
            // Each leaves its driver in the fork list, where a scan would take minutes in all.
            let firsts: usize = maps.iter_mut().flat_map(Iterator::next).sum();
            firsts + maps.into_iter().flatten().sum::<usize>()
        });
        assert_eq!(total, 90_000);
    });
}

#[test]
fn the_free_maps_use_the_current_pool() {
    watched(|| {
        let pool = sized(2, 2, 0).name("own").build().unwrap();
        let name = |_| current_pool_name();
        let (ordered, unordered) = pool.install(|| {
            (
                millpond::map(0..9, name),
                millpond::map_unordered(0..9, name),
            )
        });
        assert_eq!(Vec::from_iter(ordered.chain(unordered)), ["own"; 18]);
    });
}
