//! When a task starts a worker, when it queues, and when the pool is full.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use millpond::{Growth, Pool, RejectReason, UNBOUNDED};

use crate::support::*;

const GROWTHS: [Growth; 2] = [Growth::QueueFirst, Growth::Eager];

fn size_and_queued(pool: &Pool) -> (usize, usize) {
    let stats = pool.stats();
    (stats.pool_size, stats.queued)
}

/// Submits tasks blocked at `gate` until one is refused, and returns how many got in.
fn fill(pool: &Pool, gate: &Gate) -> usize {
    (0..1000)
        .take_while(|_| pool.execute(gate.task()).is_ok())
        .count()
}

#[test]
fn a_new_pool_has_no_threads() {
    watched(|| {
        let started = Counter::new();
        let pool = sized(3, 5, 8)
            .on_thread_start(started.task())
            .build()
            .unwrap();
        stays(|| started.get() == 0);
        assert_eq!(pool.stats().largest_pool_size, 0);
    });
}

#[test]
fn prestart_starts_the_core_workers() {
    watched(|| {
        let started = Counter::new();
        let pool = sized(3, 5, 8)
            .prestart(true)
            .on_thread_start(started.task())
            .build()
            .unwrap();
        assert_eq!(pool.stats().pool_size, 3);
        started.await_count(3);
    });
}

#[test]
fn prestart_core_threads_starts_only_the_missing_workers() {
    watched(|| {
        let pool = pool(3, 5, 8);
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.prestart_core_threads(), 2);
        assert_eq!(pool.prestart_core_threads(), 0);
        assert_eq!(pool.stats().pool_size, 3);
    });
}

#[test]
fn below_core_a_task_starts_a_worker_even_if_others_are_idle() {
    watched(|| {
        let pool = pool(3, 3, 8);
        let mut seen = Vec::new();
        for size in 1..=3 {
            let worker = in_task(&pool, |_| thread_id());
            assert!(
                !seen.contains(&worker),
                "the new worker runs the task that started it"
            );
            seen.push(worker);
            assert_eq!(stats_at_rest(&pool).pool_size, size);
        }
    });
}

#[test]
fn at_core_tasks_queue_before_the_pool_grows() {
    watched(|| {
        let pool = pool(2, 4, 3);
        let gate = occupy(&pool, 2);
        for queued in 1..=3 {
            pool.execute(|| ()).unwrap();
            assert_eq!(size_and_queued(&pool), (2, queued));
        }
        gate.open();
    });
}

#[test]
fn with_no_core_workers_one_starts_for_the_queue() {
    watched(|| {
        let (pool, gate) = (pool(0, 4, 8), Gate::new());
        for _ in 0..5 {
            pool.execute(gate.task()).unwrap();
        }
        gate.await_arrivals(1);
        assert_eq!(size_and_queued(&pool), (1, 4));
        gate.open();
    });
}

#[test]
fn a_full_queue_starts_a_worker_with_the_new_task() {
    watched(|| {
        let (pool, log) = (pool(1, 2, 2), Log::new());
        let gate = occupy(&pool, 1);
        for name in ["first", "second", "overflow"] {
            pool.execute(log.task(name)).unwrap();
        }
        eventually(|| log.entries().len() == 3);
        assert_eq!(log.entries(), ["overflow", "first", "second"]);
        assert_eq!(pool.stats().pool_size, 2);
        gate.open();
    });
}

#[test]
fn eager_growth_prefers_an_idle_worker() {
    watched(|| {
        let pool = sized(4, 8, 8).growth(Growth::Eager).build().unwrap();
        for _ in 0..200 {
            in_task(&pool, |_| ());
        }
        assert_eq!(pool.stats().largest_pool_size, 1);
    });
}

#[test]
fn eager_growth_reaches_max_before_it_queues() {
    watched(|| {
        let (pool, gate) = (
            sized(1, 3, 2).growth(Growth::Eager).build().unwrap(),
            Gate::new(),
        );
        for expected in [(1, 0), (2, 0), (3, 0), (3, 1), (3, 2)] {
            pool.execute(gate.task()).unwrap();
            gate.await_arrivals(expected.0);
            assert_eq!(size_and_queued(&pool), expected);
        }
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
    });
}

#[test]
fn eager_tasks_sent_from_many_threads_always_meet() {
    watched(|| {
        const PARTIES: usize = 6;
        // The short keep-alives have workers retiring just as the next round arrives.
        for keep_alive in [HOUR, Duration::from_micros(100), Duration::ZERO] {
            let pool = sized(0, PARTIES, UNBOUNDED)
                .growth(Growth::Eager)
                .keep_alive(keep_alive)
                .build()
                .unwrap();
            let meeting = Arc::new(Barrier::new(PARTIES));
            thread::scope(|threads| {
                for _ in 0..PARTIES {
                    threads.spawn(|| {
                        for _ in 0..100 {
                            in_task(&pool, with!(meeting => move |_| meeting.wait()));
                        }
                    });
                }
            });
            assert_eq!(stats_at_rest(&pool).largest_pool_size, PARTIES);
        }
    });
}

#[test]
fn blocked_tasks_fill_exactly_max_plus_capacity() {
    watched(|| {
        for growth in GROWTHS {
            for (core, max, capacity) in [
                (0, 1, 0),
                (1, 1, 1),
                (0, 3, 2),
                (2, 5, 0),
                (2, 5, 7),
                (4, 4, 200),
            ] {
                let (pool, gate) = (
                    sized(core, max, capacity).growth(growth).build().unwrap(),
                    Gate::new(),
                );
                assert_eq!(fill(&pool, &gate), max + capacity, "{:?}", pool.config());
                gate.await_arrivals(max);
                assert_eq!(size_and_queued(&pool), (max, capacity));
                gate.open();
            }
        }
    });
}

#[test]
fn the_bound_is_exact_when_submitters_race() {
    watched(|| {
        for growth in GROWTHS {
            for round in 0..60 {
                let (core, capacity) = (round % 4, round % 5);
                let pool = sized(core, 3, capacity).growth(growth).build().unwrap();
                let (gate, start) = (Gate::new(), Barrier::new(4));
                let accepted: usize = thread::scope(|threads| {
                    let submitters = [(); 4].map(|()| {
                        threads.spawn(|| {
                            start.wait();
                            fill(&pool, &gate)
                        })
                    });
                    submitters
                        .into_iter()
                        .map(|submitter| submitter.join().unwrap())
                        .sum()
                });
                assert_eq!(accepted, 3 + capacity, "{:?}", pool.config());
                gate.await_arrivals(3);
                gate.open();
            }
        }
    });
}

#[test]
fn the_bound_is_still_exact_after_heavy_use() {
    watched(|| {
        let pool = pool(2, 3, 5);
        for _ in 0..5000 {
            while pool.execute(|| ()).is_err() {
                thread::yield_now();
            }
        }
        pool.wait_idle();
        let gate = Gate::new();
        assert_eq!(fill(&pool, &gate), 3 + 5);
        gate.open();
    });
}

#[test]
fn tasks_submitted_by_a_worker_hold_places_too() {
    watched(|| {
        let (pool, gate, accepted) = (pool(1, 1, 4), Gate::new(), Log::new());
        pool.execute(with!(pool, gate, accepted => move || {
            accepted.push(fill(&pool, &gate));
            gate.wait();
        }))
        .unwrap();
        gate.await_arrivals(1);
        assert_eq!(accepted.entries(), [4]);
        assert_eq!(pool.stats().queued, 4);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
    });
}

#[test]
fn a_task_gives_up_its_place_when_it_starts() {
    watched(|| {
        let pool = pool(1, 1, 2);
        let (first, rest) = (occupy(&pool, 1), Gate::new());
        assert_eq!(fill(&pool, &rest), 2);
        first.open();
        rest.await_arrivals(1);
        assert_eq!(fill(&pool, &rest), 1);
        rest.open();
    });
}

#[test]
fn an_unbounded_queue_is_never_full() {
    watched(|| {
        let (pool, runs) = (pool(1, 4, UNBOUNDED), Counter::new());
        let gate = occupy(&pool, 1);
        for _ in 0..20_000 {
            pool.execute(runs.task()).unwrap();
        }
        assert_eq!(size_and_queued(&pool), (1, 20_000));
        gate.open();
        pool.wait_idle();
        assert_eq!(runs.get(), 20_000);
    });
}

#[test]
fn with_no_queue_every_idle_worker_takes_a_task() {
    watched(|| {
        let pool = sized(4, 4, 0).prestart(true).build().unwrap();
        for _ in 0..50 {
            let gate = Gate::new();
            assert_eq!(fill(&pool, &gate), 4);
            gate.await_arrivals(4);
            gate.open();
            pool.wait_idle();
        }
    });
}

#[test]
fn a_worker_is_idle_before_its_result_is_visible() {
    watched(|| {
        let pool = pool(1, 1, 0);
        for n in 0..1000 {
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
            let polled = pool.submit(|| ()).unwrap();
            while !polled.is_finished() {
                thread::yield_now();
            }
        }
    });
}

#[test]
fn a_worker_is_idle_before_its_task_counts_as_completed() {
    watched(|| {
        let (pool, start, dropping) = (pool(1, 1, 0), Gate::new(), Gate::new());
        let unwanted = OnDrop(dropping.task());
        let task = with!(start => move || {
            start.wait();
            unwanted
        });
        drop(pool.submit(task).unwrap());
        start.open();
        dropping.await_arrivals(1);
        assert_eq!(pool.stats().completed, 0);
        dropping.open();
        eventually(|| pool.stats().completed == 1);
        assert_eq!(refusal(pool.submit(|| ())), None);
    });
}

#[test]
fn a_worker_is_idle_before_its_panic_is_visible() {
    watched(|| {
        let pool = sized(1, 1, 0)
            .after_task(|_| thread::yield_now())
            .on_panic(|_| thread::yield_now())
            .build()
            .unwrap();
        for _ in 0..100 {
            let handle = pool
                .submit(|| std::panic::resume_unwind(Box::new(())))
                .unwrap();
            assert!(handle.join().is_err());
        }
    });
}

#[test]
fn try_submit_refuses_a_full_pool_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let (pool, probe) = (
                sized(1, 1, 1).rejection(policy).build().unwrap(),
                Probe::new(),
            );
            let gate = saturate(&pool);
            assert_eq!(
                refusal(pool.try_submit(probe.task())),
                Some(RejectReason::Full)
            );
            gate.open();
            let stats = stats_at_rest(&pool);
            assert_eq!((stats.completed, stats.rejected_by.full), (2, 1));
            assert_eq!(probe.runs_and_drops(), (0, 1));
        }
    });
}

#[test]
fn submit_timeout_gives_up_after_its_wait_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
            let gate = saturate(&pool);
            for wait in [Duration::ZERO, BRIEF] {
                let start = Instant::now();
                assert_eq!(
                    refusal(pool.submit_timeout(wait, || ())),
                    Some(RejectReason::TimedOut)
                );
                assert!(start.elapsed() >= wait);
            }
            gate.open();
            let stats = stats_at_rest(&pool);
            assert_eq!((stats.completed, stats.rejected_by.timed_out), (2, 2));
        }
    });
}

#[test]
fn submit_timeout_gets_in_when_room_appears() {
    watched(|| {
        for wait in [HOUR, Duration::MAX] {
            let pool = pool(1, 1, 1);
            let gate = saturate(&pool);
            let submitter = blocked(&pool, move |pool| pool.submit_timeout(wait, || 7).unwrap());
            gate.open();
            assert_eq!(submitter.join().unwrap().join().unwrap(), 7);
            assert_eq!(stats_at_rest(&pool).rejected, 0);
        }
    });
}
