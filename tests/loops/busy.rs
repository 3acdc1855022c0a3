//! Loops beside ticks, long tasks and other callers.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use millpond::Pool;

use crate::support::*;

fn ticking(workers: usize) -> Pool {
    let pool = pool(workers, workers, 8);
    (pool.task().every(Duration::from_micros(200), || ())).unwrap();
    pool
}

fn uneven(n: u64) {
    if n.is_multiple_of(1000) {
        thread::sleep(Duration::from_micros(200));
    }
}

#[test]
fn a_search_ends_beside_a_tick() {
    watched(|| {
        for wanted in (30_000..).step_by(1237).take(12) {
            let check = |n| {
                if (uneven(n), n).1 == wanted {
                    Err(n)
                } else {
                    Ok(())
                }
            };
            assert_eq!(ticking(2).try_for_each(0..u64::MAX, check), Err(wanted));
        }
    });
}

#[test]
fn a_search_ends_though_a_task_takes_the_worker_at_its_front() {
    watched(|| {
        for leave_at in [0, 10, 1000, 20_000] {
            let (pool, task) = (pool(2, 2, 8), Gate::new());
            let check = |n| {
                if n == leave_at {
                    pool.execute(task.task()).unwrap();
                }
                if n == 50_000 { Err(n) } else { Ok(()) }
            };
            assert_eq!(pool.try_for_each(0..u64::MAX, check), Err(50_000));
            task.open();
        }
    });
}

#[test]
fn every_worker_of_a_search_works_near_its_front() {
    watched(|| {
        let (pool, furthest) = (pool(8, 8, 0), AtomicUsize::new(0));
        let (early, found) = (Overlap::default(), Gate::new());
        let check = |n| {
            furthest.fetch_max(n, SeqCst);
            match n {
                ..400 => early.during(|| thread::sleep(Duration::from_micros(500))),
                400 => found.open(),
                // So that no thread gets ahead because another has lost its CPU.
                _ => found.wait(),
            }
            if n < 400 { Ok(()) } else { Err(n) }
        };
        assert_eq!(pool.try_for_each(0..usize::MAX, check), Err(400));
        assert!(furthest.into_inner() < 800 && early.peak() > 2);
    });
}

#[test]
fn a_fold_holds_a_few_totals_for_each_thread() {
    watched(|| {
        let (pool, made, dropped) = (ticking(2), Counter::new(), Counter::new());
        let most = AtomicUsize::new(0);
        let init = || {
            most.fetch_max(made.bump().saturating_sub(dropped.get()), SeqCst);
            (dropped.token(), 0)
        };
        let add = |(token, count), n| (uneven(n), (token, count + 1)).1;
        let merge = |a: (Token, u64), b: (Token, u64)| (a.0, a.1 + b.1);
        assert_eq!(pool.fold(0..600_000, init, add, merge).1, 600_000);
        let try_add = |total, n| Ok::<_, ()>(add(total, n));
        assert_eq!(
            pool.try_fold(0..600_000, init, try_add, merge).unwrap().1,
            600_000
        );
        assert!(most.load(SeqCst) <= 8, "{most:?}");
    });
}

#[test]
fn an_endless_loop_takes_turns_with_other_callers() {
    let calls: [fn(&Pool) -> usize; 5] = [
        |pool| pool.install(|| 3),
        |pool| pool.join(|| 3, || ()).0,
        |pool| pool.map_vec(0..3, drop).len(),
        |pool| pool.map(0..3, drop).count(),
        |pool| pool.scope(|s| (s.spawn(|_| ()), 3).1),
    ];
    watched(move || {
        for (workers, loops) in [(1, 1), (2, 1), (2, 3), (4, 1)] {
            let (pool, stop) = (pool(workers, workers, 4), Counter::new());
            let items = Vec::from_iter((0..loops).map(|_| Counter::new()));
            thread::scope(|threads| {
                for items in &items {
                    let item = |_| {
                        (items.bump() > 0 && stop.get() == 0)
                            .then_some(())
                            .ok_or(())
                    };
                    let pool = &pool;
                    threads.spawn(move || pool.try_for_each(0..u64::MAX, item));
                }
                for call in calls {
                    for items in &items {
                        let before = items.get();
                        eventually(|| items.get() > before + 1000);
                    }
                    assert_eq!(call(&pool), 3);
                }
                stop.bump();
            });
        }
    });
}

#[test]
fn a_large_scope_takes_turns_with_other_callers() {
    const SPAWNS: usize = 5000;
    watched(|| {
        let (pool, ran, first) = (pool(1, 1, 0), Counter::new(), Gate::new());
        let other = pool.scope(|s| {
            let busy = occupy(&pool, 1);
            for n in 0..SPAWNS {
                let (ran, first) = (&ran, &first);
                s.spawn(move |_| _ = ((n == 1000).then(|| first.wait()), ran.bump()));
            }
            busy.open();
            first.await_arrivals(1);
            let other = blocked(&pool, with!(ran => move |pool| pool.install(|| ran.get())));
            first.open();
            other
        });
        assert!(other.join().unwrap() < SPAWNS / 2);
    });
}

#[test]
fn slow_neighbours_among_many_trivial_items_spread() {
    watched(|| {
        let pool = pool(8, 8, 0);
        pool.prestart_core_threads();
        for (len, slow) in [(20_000, 7777..7785), (100_000, 99_900..100_000)] {
            // A busy machine can keep the other threads away from any one attempt.
            eventually(|| {
                let overlap = Overlap::default();
                pool.for_each(0..len, |n| {
                    if slow.contains(&n) {
                        overlap.during(|| thread::sleep(BRIEF));
                    }
                });
                overlap.peak() >= 7
            });
        }
    });
}

#[test]
fn a_short_loop_that_began_alone_is_shared_with_a_worker_that_comes_free() {
    watched(|| {
        let pool = pool(2, 2, 0);
        // A busy machine can keep the other thread away from any one attempt.
        eventually(|| {
            let other = occupy(&pool, 1);
            let is_shared = |is_slow: bool| {
                let threads = pool.map_vec(0..16, |_| {
                    if is_slow {
                        other.open();
                        thread::sleep(BRIEF / 5);
                    }
                    thread_id()
                });
                assert_eq!(threads.len(), 16);
                threads.iter().any(|it| *it != thread_id())
            };
            pool.install(|| (0..=100).filter(|round| is_shared(*round == 100)).eq([100]))
        });
    });
}

#[test]
fn a_loop_whose_worker_goes_to_a_task_gets_a_turn_on_one_that_is_in_another_loop() {
    watched(|| {
        for _ in 0..10 {
            let (pool, stop, task) = (pool(2, 2, 4), Counter::new(), Gate::new());
            let loops = [Counter::new(), Counter::new()];
            let all_go_on = || {
                for items in &loops {
                    let before = items.get();
                    eventually(|| items.get() > before + 5000);
                }
            };
            thread::scope(|threads| {
                let _stop = OnDrop(|| _ = (stop.bump(), task.open()));
                for (pool, stop, items) in loops.iter().map(|it| (&pool, &stop, it)) {
                    let item = |_| {
                        (items.bump() > 0 && stop.get() == 0)
                            .then_some(())
                            .ok_or(())
                    };
                    threads.spawn(move || pool.try_for_each(0..u64::MAX, item));
                }
                all_go_on();
                pool.execute(task.task()).unwrap();
                task.await_arrivals(1);
                all_go_on();
            });
        }
    });
}

#[test]
fn a_loop_gets_a_share_of_a_pool_that_is_full_of_long_tasks() {
    const TASKS: usize = 400;
    watched(|| {
        let (pool, ran) = (pool(1, 1, TASKS), Counter::new());
        for _ in 0..TASKS {
            let task = with!(ran => move || _ = (thread::sleep(BRIEF), ran.bump()));
            pool.execute(task).unwrap();
        }
        // One item for each task would outlast them all.
        pool.for_each(0..TASKS, |_| thread::sleep(Duration::from_micros(50)));
        assert!(ran.get() < TASKS / 2);
        drop(pool.shutdown_now());
    });
}

#[test]
fn a_loop_that_has_always_been_short_is_shared_when_it_turns_slow() {
    watched(|| {
        let pool = pool(2, 2, 0);
        pool.prestart_core_threads();
        let is_shared = |is_slow: bool| {
            let item = |_| (is_slow.then(|| thread::sleep(BRIEF / 5)), thread_id()).1;
            pool.map_vec(0..16, item)
                .iter()
                .any(|it| *it != thread_id())
        };
        // A busy machine can keep the other thread away from any one attempt.
        eventually(|| {
            pool.install(|| {
                (0..=3000)
                    .map(|n| is_shared(n == 3000))
                    .fold(false, |_, it| it)
            })
        });
    });
}
