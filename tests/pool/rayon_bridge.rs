//! `with_rayon`, on real parallel iterators.

use std::sync::Barrier;
use std::thread;

use millpond::{Growth, Pool};
use rayon::prelude::*;

use crate::support::*;

fn sum_and_sort() {
    let mut numbers: Vec<u64> = (0..20_011_u64)
        .into_par_iter()
        .map(|n| n * 7919 % 20_011)
        .collect();
    assert_eq!(numbers.par_iter().sum::<u64>(), 20_011 * 20_010 / 2);
    numbers.par_sort();
    assert!(numbers.into_iter().eq(0..20_011));
}

fn width(pool: &Pool) -> usize {
    pool.with_rayon(rayon::current_num_threads)
}

#[test]
fn parallel_iterators_run_on_the_pools_own_workers() {
    watched(|| {
        let started = Counter::new();
        let pool = sized(4, 4, 0)
            .name("lender")
            .on_thread_start(started.task())
            .build()
            .unwrap();
        let meeting = Barrier::new(4);
        let names: Vec<_> = pool.with_rayon(|| {
            sum_and_sort();
            rayon::broadcast(|_| {
                meeting.wait();
                current_pool_name()
            })
        });
        assert_eq!(names, ["lender"; 4]);
        assert_eq!(started.get(), 4);
    });
}

#[test]
fn workers_start_as_they_do_for_forks() {
    watched(|| {
        assert_eq!(width(&pool(0, 5, 0)), 1);
        assert_eq!(width(&pool(3, 5, 0)), 3);
        assert_eq!(
            width(&sized(1, 5, 0).growth(Growth::Eager).build().unwrap()),
            5
        );
    });
}

#[test]
fn lent_workers_come_back() {
    watched(|| {
        let pool = pool(3, 3, 0);
        for _ in 0..20 {
            assert_eq!(width(&pool), 3);
            assert_eq!(
                panic_message(|| pool.with_rayon(|| (0..100)
                    .into_par_iter()
                    .for_each(|n| assert!(n != 50, "boom")))),
                "boom"
            );
            occupy(&pool, 3).open();
            pool.wait_idle();
        }
        pool.close();
    });
}

#[test]
fn busy_workers_are_not_waited_for() {
    watched(|| {
        let pool = pool(3, 3, 0);
        let gate = occupy(&pool, 2);
        pool.with_rayon(sum_and_sort);
        gate.open();
    });
}

#[test]
fn busy_workers_join_in_as_they_come_free() {
    watched(|| {
        let (pool, spawned) = (pool(2, 2, 100), Counter::new());
        let gate = occupy(&pool, 1);
        pool.with_rayon(|| {
            let queued = pool.submit(|| ()).unwrap();
            rayon::spawn(spawned.task());
            gate.open();
            spawned.await_count(1);
            assert!(!queued.is_finished());
        });
    });
}

#[test]
fn max_size_bounds_the_items_of_many_callers() {
    watched(|| {
        for workers in [1, 3] {
            let (pool, overlap) = (pool(workers, workers, 0), Overlap::default());
            let item = |_| overlap.during(thread::yield_now);
            let call = || pool.with_rayon(|| (0..200).into_par_iter().for_each(item));
            thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(call)));
            assert!(overlap.peak() <= workers, "{}", overlap.peak());
        }
    });
}

#[test]
fn with_no_worker_to_lend_the_caller_alone_is_the_rayon_pool() {
    watched(|| {
        let terminated = pool(2, 2, 2);
        terminated.close();
        let threadless = sized(2, 2, 0)
            .thread_factory(Spawner::failing().factory())
            .build()
            .unwrap();
        for pool in [&terminated, &threadless] {
            let threads = pool.with_rayon(|| {
                sum_and_sort();
                rayon::broadcast(|_| thread_id())
            });
            assert_eq!(threads, [thread_id()]);
            assert_eq!(
                rayon::current_thread_index(),
                None,
                "the caller was left inside rayon"
            );
        }
    });
}

#[test]
fn a_thread_already_in_rayon_calls_the_closure_directly() {
    watched(|| {
        let (pool, other) = (pool(2, 2, 0), pool(2, 2, 0));
        let nested = || {
            (0..8).into_par_iter().for_each(|_| {
                assert_eq!(pool.with_rayon(thread_id), thread_id());
                assert_eq!(other.with_rayon(thread_id), thread_id());
            });
            pool.with_rayon(sum_and_sort);
        };
        pool.with_rayon(nested);
        rayon::ThreadPoolBuilder::new()
            .num_threads(2)
            .build()
            .unwrap()
            .install(nested);
        assert_eq!(other.stats().largest_pool_size, 0);
    });
}

#[test]
fn tasks_forks_and_outside_threads_can_all_use_rayon_at_once() {
    watched(|| {
        for workers in [1, 3] {
            let pool = pool(workers, workers, 8);
            thread::scope(|threads| {
                threads.spawn(|| pool.with_rayon(sum_and_sort));
                threads.spawn(|| in_task(&pool, |pool| pool.with_rayon(sum_and_sort)));
                pool.join(
                    || pool.with_rayon(sum_and_sort),
                    || pool.with_rayon(sum_and_sort),
                );
            });
            assert_eq!(stats_at_rest(&pool).panicked, 0);
        }
    });
}

#[test]
fn rayon_code_can_use_the_pool_that_lent_it_every_worker() {
    watched(|| {
        let pool = pool(2, 2, 100);
        let total: usize = pool.with_rayon(|| {
            (0..20)
                .into_par_iter()
                .map(|_| {
                    let (left, right) = pool.join(|| 1, || 2);
                    left + right + in_task(&pool, |_| 3) + pool.map(0..4, |n| n).count()
                })
                .sum()
        });
        assert_eq!(total, 200);
    });
}

#[test]
fn shutdown_now_does_not_cut_a_rayon_job_short() {
    watched(|| {
        let pool = pool(2, 2, 0);
        pool.with_rayon(|| {
            assert!(pool.shutdown_now().is_empty());
            sum_and_sort();
        });
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn a_worker_that_waits_for_a_fork_is_not_lent() {
    watched(|| {
        let (pool, gate) = (pool(4, 4, 0), Gate::new());
        let task = with!(gate => move || {
            millpond::join(|| gate.await_arrivals(1), || gate.wait());
            thread_id()
        });
        let task = pool.submit(task).unwrap();
        gate.await_arrivals(1);
        pool.with_rayon(|| {
            let threads: Vec<_> = (0..100).into_par_iter().map(|_| thread_id()).collect();
            gate.open();
            assert!(!threads.contains(&task.join().unwrap()));
        });
    });
}

#[test]
fn one_call_takes_a_bounded_number_of_threads_from_a_huge_pool() {
    watched(|| {
        let pool = sized(0, 1 << 20, 0).growth(Growth::Eager).build().unwrap();
        let most = num_cpus::get().max(256).min(rayon::max_num_threads());
        assert_eq!(width(&pool), most);
    });
}

#[test]
fn the_workers_that_could_be_started_are_enough() {
    watched(|| {
        let spawner = Spawner::working();
        let pool = sized(4, 4, 0).thread_factory(spawner.factory());
        let pool = pool.build().unwrap();
        occupy(&pool, 2).open();
        pool.wait_idle();
        spawner.set_failing(true);
        assert_eq!(width(&pool), 2);
    });
}

#[test]
fn spawned_jobs_are_waited_for_and_their_panics_reported() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 0), Counter::new());
        pool.with_rayon(|| {
            rayon::spawn(boom);
            (0..100).for_each(|_| rayon::spawn(ran.task()));
        });
        assert_eq!((ran.get(), pool.stats().panicked), (100, 1));
    });
}

#[test]
fn rayon_code_sees_its_task_cancelled() {
    watched(|| {
        let (pool, started) = (pool(3, 3, 0), Counter::new());
        let task = with!(pool, started => move || pool.with_rayon(|| {
            started.bump();
            rayon::broadcast(|_| comes_true(millpond::is_cancelled))
        }));
        let task = pool.submit(task).unwrap();
        started.await_count(1);
        task.cancel();
        assert_eq!(task.join().unwrap(), [true; 3]);
    });
}

#[test]
fn rayon_code_can_call_back_into_the_pool_whose_only_worker_waits_for_it() {
    watched(|| {
        let lender = pool(2, 2, 0);
        let name = in_task(&sized(1, 1, 0).name("home").build().unwrap(), move |home| {
            lender.with_rayon(|| home.install(current_pool_name))
        });
        assert_eq!(name, "home");
    });
}

#[test]
fn calls_that_race_tasks_resizing_and_shutdown_all_finish() {
    watched(|| {
        for round in 0..40 {
            let pool = sized(0, 4, 2).growth(Growth::Eager);
            let pool = pool.keep_alive(BRIEF / 100).build().unwrap();
            let calls = Counter::new();
            let call = || {
                let sum = pool.with_rayon(|| {
                    let seats = rayon::broadcast(|_| pool.join(|| 1, || 2));
                    assert!(seats.len() <= 4);
                    (0..1000).into_par_iter().sum::<u32>()
                });
                assert_eq!(sum, 499_500);
                calls.bump();
            };
            thread::scope(|threads| {
                threads.spawn(|| (0..10).for_each(|_| call()));
                threads.spawn(|| (0..5).for_each(|_| _ = pool.join(call, call)));
                while calls.get() < round % 20 {
                    _ = pool.execute(|| ());
                    let max = 1 + calls.get() % 4;
                    pool.reconfigure(|config| config.max_size = max).unwrap();
                    thread::yield_now();
                }
                pool.shutdown();
            });
            assert!(pool.await_termination(PATIENCE));
        }
    });
}

#[test]
fn rayons_global_pool_is_never_started() {
    watched(|| {
        let pool = pool(2, 2, 0);
        pool.with_rayon(|| pool.with_rayon(sum_and_sort));
        in_task(&pool, |pool| pool.with_rayon(sum_and_sort));
        pool.close();
        pool.with_rayon(sum_and_sort);
        let global = rayon::ThreadPoolBuilder::new().num_threads(1);
        global.build_global().expect("it has not been started");
    });
}

#[test]
fn a_panic_on_the_caller_alone_resumes_and_leaves_it_outside_rayon() {
    watched(|| {
        let pool = pool(1, 1, 0);
        pool.close();
        let job = || (0..100).into_par_iter().for_each(|_| boom());
        assert_eq!(panic_message(|| pool.with_rayon(job)), "boom");
        assert_eq!(rayon::current_thread_index(), None);
        pool.with_rayon(sum_and_sort);
    });
}

#[test]
fn workers_that_are_just_starting_or_looking_for_forks_are_not_missed() {
    watched(|| {
        for _ in 0..200 {
            let pool = pool(3, 3, 0);
            assert_eq!([width(&pool), width(&pool)], [3, 3]);
        }
    });
}

#[test]
fn a_worker_held_up_in_its_start_hook_is_not_waited_for() {
    watched(|| {
        let (gate, started) = (Gate::new(), Counter::new());
        let hold_the_second = with!(gate => move || {
            if started.bump() == 2 {
                gate.wait();
            }
        });
        let pool = sized(2, 2, 0)
            .on_thread_start(hold_the_second)
            .build()
            .unwrap();
        pool.with_rayon(sum_and_sort);
        gate.open();
    });
}

#[test]
fn a_worker_whose_thread_is_already_in_rayon_calls_the_closure_directly() {
    watched(|| {
        let host = rayon::ThreadPoolBuilder::new().num_threads(3);
        let host = std::sync::Arc::new(host.build().unwrap());
        let pool = sized(1, 1, 0).thread_factory(move |worker| {
            thread::Builder::new().spawn(with!(host => move || host.install(|| worker.run())))
        });
        assert_eq!(width(&pool.build().unwrap()), 3);
    });
}

#[test]
fn a_worker_that_waits_for_a_map_is_not_lent() {
    watched(|| {
        let (pool, gate) = (pool(4, 4, 0), Gate::new());
        let task = with!(pool, gate => move || {
            let consumer = thread_id();
            let turns = Counter::new();
            let item = move |()| match thread_id() != consumer && turns.bump() == 1 {
                true => gate.wait(),
                false => gate.await_arrivals(1),
            };
            pool.map([(); 2], item).count()
        });
        let task = pool.submit(task).unwrap();
        gate.await_arrivals(1);
        // One worker is stuck in an item, and one waits for it.
        (0..5).for_each(|_| pool.with_rayon(sum_and_sort));
        gate.open();
        assert_eq!(task.join().unwrap(), 2);
    });
}

#[test]
fn a_worker_that_joins_the_calling_task_takes_part_in_a_broadcast() {
    watched(|| {
        let (pool, started) = (pool(2, 2, 2), Counter::new());
        let inner = with!(pool, started => move || {
            started.bump();
            pool.with_rayon(|| rayon::broadcast(|it| it.index()))
        });
        let outer = move |pool: &Pool| {
            let handle = pool.submit(inner).unwrap();
            started.await_count(1);
            handle.join().unwrap()
        };
        assert_eq!(in_task(&pool, outer), [0, 1]);
    });
}
