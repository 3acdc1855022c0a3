//! A thread that cannot be started costs no task.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use millpond::{Growth, Pool, RejectReason, Rejection, TaskHandle, WorkerThread};

use crate::support::*;

#[test]
fn with_no_worker_the_submitter_is_told_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            for (core, growth) in [
                (0, Growth::QueueFirst),
                (2, Growth::QueueFirst),
                (0, Growth::Eager),
            ] {
                let spawner = Spawner::failing();
                let pool = sized(core, 2, 4)
                    .rejection(policy)
                    .growth(growth)
                    .thread_factory(spawner.factory())
                    .build()
                    .unwrap();
                assert_eq!(
                    refusal(pool.execute(|| ())),
                    Some(RejectReason::SpawnFailed)
                );
                let stats = stats_at_rest(&pool);
                assert_eq!(
                    (stats.pool_size, stats.largest_pool_size, stats.accepted),
                    (0, 0, 0)
                );
                assert_eq!(stats.rejected_by.spawn_failed, 1);
                assert!(stats.spawn_failures >= 1);
            }
        }
    });
}

#[test]
fn a_task_whose_worker_fails_to_start_queues_for_a_live_one() {
    watched(|| {
        for growth in [Growth::QueueFirst, Growth::Eager] {
            let spawner = Spawner::working();
            let pool = sized(3, 3, 4)
                .growth(growth)
                .thread_factory(spawner.factory())
                .build()
                .unwrap();
            let gate = occupy(&pool, 1);
            spawner.set_failing(true);
            let handle = pool.submit(|| 7).unwrap();
            assert_eq!((pool.stats().pool_size, pool.stats().queued), (1, 1));
            gate.open();
            assert_eq!(handle.join().unwrap(), 7);
            assert_eq!(stats_at_rest(&pool).rejected, 0);
        }
    });
}

#[test]
fn a_full_queue_that_cannot_grow_goes_to_the_policy() {
    watched(|| {
        let spawner = Spawner::working();
        let pool = sized(1, 3, 1)
            .rejection(Rejection::CallerRuns)
            .thread_factory(spawner.factory())
            .build()
            .unwrap();
        let gate = occupy(&pool, 1);
        spawner.set_failing(true);
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.submit(thread_id).unwrap().join().unwrap(), thread_id());
        gate.open();
        assert_eq!(stats_at_rest(&pool).largest_pool_size, 1);
    });
}

#[test]
fn a_blocked_submitter_that_cannot_grow_the_pool_waits_for_the_live_worker() {
    watched(|| {
        let spawner = Spawner::working();
        let pool = sized(1, 3, 0)
            .rejection(Rejection::Block)
            .thread_factory(spawner.factory())
            .build()
            .unwrap();
        let gate = occupy(&pool, 1);
        spawner.set_failing(true);
        let submitter = blocked(&pool, |pool| pool.submit(|| 7).unwrap());
        assert!(
            pool.stats().spawn_failures < 100,
            "the submitter spins on the factory"
        );
        gate.open();
        assert_eq!(submitter.join().unwrap().join().unwrap(), 7);
    });
}

#[test]
fn the_pool_grows_to_its_exact_bound_once_threads_start_again() {
    watched(|| {
        let spawner = Spawner::failing();
        let pool = sized(1, 3, 2)
            .thread_factory(spawner.factory())
            .build()
            .unwrap();
        for _ in 0..20 {
            assert_eq!(
                refusal(pool.execute(|| ())),
                Some(RejectReason::SpawnFailed)
            );
        }
        assert_eq!(pool.prestart_core_threads(), 0);
        spawner.set_failing(false);
        let gate = saturate(&pool);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
        assert_eq!(stats_at_rest(&pool).completed, 5);
    });
}

#[test]
fn a_task_does_not_queue_behind_a_start_that_then_fails() {
    watched(|| {
        for (core, capacity) in [(0, 4), (1, 4), (1, 0)] {
            let factory = Gate::new();
            let pool = sized(core, 1, capacity)
                .rejection(Rejection::Block)
                .thread_factory(with!(factory => move |_| {
                    factory.wait();
                    Err(io::ErrorKind::WouldBlock.into())
                }))
                .build()
                .unwrap();
            let submitters = [(); 3].map(|()| blocked(&pool, |pool| refusal(pool.execute(|| ()))));
            factory.open();
            for submitter in submitters {
                assert_eq!(submitter.join().unwrap(), Some(RejectReason::SpawnFailed));
            }
            assert_eq!(stats_at_rest(&pool).pool_size, 0);
        }
    });
}

#[test]
fn every_accepted_task_runs_while_starts_fail_and_workers_retire() {
    watched(|| {
        for growth in [Growth::QueueFirst, Growth::Eager] {
            let (attempts, spawn) = (Counter::new(), Spawner::working().factory());
            let pool = sized(0, 2, 2)
                .growth(growth)
                .keep_alive(Duration::ZERO)
                .thread_factory(move |worker| {
                    if attempts.bump() % 3 == 0 {
                        return spawn(worker);
                    }
                    thread::yield_now();
                    Err(io::ErrorKind::WouldBlock.into())
                })
                .build()
                .unwrap();
            thread::scope(|threads| {
                for _ in 0..3 {
                    threads.spawn(|| {
                        for handle in (0..300).filter_map(|_| pool.submit(|| ()).ok()) {
                            handle.join().unwrap();
                        }
                    });
                }
            });
            let stats = stats_at_rest(&pool);
            assert_eq!(stats.completed + stats.rejected, 900);
            assert!(stats.completed > 0 && stats.spawn_failures > 0, "{stats:?}");
        }
    });
}

#[test]
fn shutdown_during_a_failing_start_still_terminates() {
    watched(|| {
        let factory = Gate::new();
        let pool = sized(1, 1, 4)
            .thread_factory(with!(factory => move |_| {
                factory.wait();
                Err(io::ErrorKind::WouldBlock.into())
            }))
            .build()
            .unwrap();
        let submitter = blocked(&pool, |pool| pool.execute(|| ()).is_err());
        let closer = thread::spawn(with!(pool => move || pool.shutdown()));
        stays(|| !submitter.is_finished());
        factory.open();
        closer.join().unwrap();
        assert!(submitter.join().unwrap());
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn a_panicking_factory_is_a_failed_start() {
    watched(|| {
        let spawner = Spawner::failing();
        let spawn = spawner.factory();
        let pool = sized(1, 1, 4)
            .thread_factory(move |worker| Ok(spawn(worker).unwrap()))
            .build()
            .unwrap();
        assert_eq!(
            refusal(pool.execute(|| ())),
            Some(RejectReason::SpawnFailed)
        );
        spawner.set_failing(false);
        assert_eq!(in_task(&pool, |_| 7), 7);
        assert!(pool.stats().panicked >= 1);
    });
}

#[test]
fn a_factory_that_never_runs_its_worker_on_a_new_thread_fails_the_start() {
    watched(|| {
        let mistakes: [fn(WorkerThread); 2] = [drop, WorkerThread::run];
        for mistake in mistakes {
            let pool = sized(1, 1, 4)
                .thread_factory(move |worker| {
                    mistake(worker);
                    Ok(thread::spawn(|| ()))
                })
                .build()
                .unwrap();
            assert_eq!(
                refusal(pool.execute(|| ())),
                Some(RejectReason::SpawnFailed)
            );
        }
    });
}

#[test]
fn a_thread_that_gives_up_after_a_successful_start_strands_no_task() {
    watched(|| {
        let setup = Gate::new();
        let pool = sized(1, 1, 4)
            .thread_factory(
                with!(setup => move |worker| Ok(thread::spawn(with!(setup => move || {
                    setup.wait();
                    drop(worker);
                })))),
            )
            .build()
            .unwrap();
        let handles = [1, 2, 3].map(|n| pool.submit(move || n).unwrap());
        setup.open();
        assert_eq!(handles.map(|handle| handle.join().unwrap()), [1, 2, 3]);
        pool.close();
    });
}

#[test]
fn a_factory_that_parks_does_not_cost_a_blocked_submitter_its_wake_up() {
    watched(|| {
        let waits: [fn(&Pool) -> bool; 3] = [
            |pool| pool.execute(|| ()).is_ok(),
            |pool| pool.submit_timeout(HOUR, || ()).is_ok(),
            |pool| pool.invoke_all([|| ()], None)[0].is_ok(),
        ];
        for wait in waits {
            // While this holds the queued task, each start frees its place and fills it again.
            let queued = Arc::new(Mutex::new(None::<(Pool, TaskHandle<()>)>));
            let spawner = Spawner::working();
            let spawn = spawner.factory();
            let pool = sized(1, 2, 1)
                .rejection(Rejection::Block)
                .thread_factory(with!(queued => move |worker| {
                    if let Some((pool, handle)) = &mut *queued.lock().unwrap() {
                        handle.cancel();
                        *handle = pool.try_submit(|| ()).unwrap();
                        thread::park_timeout(Duration::from_millis(1));
                    }
                    spawn(worker)
                }))
                .build()
                .unwrap();
            let gate = occupy(&pool, 1);
            spawner.set_failing(true);
            let handle = pool.submit(|| ()).unwrap();
            *queued.lock().unwrap() = Some((pool.clone(), handle));
            let submitter = blocked(&pool, wait);
            queued.lock().unwrap().take();
            gate.open();
            assert!(submitter.join().unwrap());
        }
    });
}
