//! Changing a running pool's settings.

use std::thread;

use millpond::{Builder, Config, Growth, RejectReason, Rejection};

use crate::support::*;

#[test]
fn every_field_changes_in_one_step() {
    watched(|| {
        let pool = pool(1, 2, 4);
        // Core passes the old max on the way, which is invalid only field by field.
        let edit = |config: &mut Config| {
            config.core_size = 5;
            config.max_size = 6;
            config.queue_capacity = 7;
            config.keep_alive = PATIENCE;
            config.rejection = Rejection::Block;
            config.growth = Growth::Eager;
            config.allow_core_timeout = true;
            config.stack_size = Some(1 << 20);
            config.queue_timeout = Some(HOUR);
            config.timing = true;
        };
        let mut expected = pool.config();
        edit(&mut expected);
        pool.reconfigure(edit).unwrap();
        assert_eq!(pool.config(), expected);
        assert_eq!(
            Builder::from(expected.clone()).build().unwrap().config(),
            expected
        );
    });
}

#[test]
fn an_invalid_edit_changes_nothing() {
    watched(|| {
        let pool = pool(2, 2, 4);
        let before = pool.config();
        let mistakes: [fn(&mut Config); 5] = [
            |config| config.core_size = 9,
            |config| (config.core_size, config.max_size) = (0, 0),
            |config| config.max_size = 1 << 29,
            |config| (config.allow_core_timeout, config.keep_alive) = (true, Default::default()),
            |config| (config.rejection, config.queue_capacity) = (Rejection::DiscardOldest, 0),
        ];
        for mistake in mistakes {
            let outcome = pool.reconfigure(|config| {
                config.queue_capacity = 100;
                mistake(config);
            });
            assert!(outcome.is_err());
            assert_eq!(pool.config(), before);
        }
        let gate = saturate(&pool);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
    });
}

#[test]
fn a_panicking_edit_changes_nothing() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let message = panic_message(|| {
            pool.reconfigure(|config| {
                config.max_size = 9;
                boom();
            })
        });
        assert_eq!((message.as_str(), pool.config().max_size), ("boom", 1));
        pool.reconfigure(|config| config.max_size = 2).unwrap();
        assert_eq!(pool.config().max_size, 2);
    });
}

#[test]
fn an_edit_may_read_the_pool() {
    watched(|| {
        let pool = pool(1, 1, 4);
        pool.reconfigure(|config| {
            config.max_size = pool.config().max_size + pool.stats().queued + 1
        })
        .unwrap();
        assert_eq!(pool.config().max_size, 2);
    });
}

#[test]
fn concurrent_edits_are_neither_lost_nor_seen_half_done() {
    watched(|| {
        let pool = pool(1, 1, 1);
        thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    for _ in 0..100 {
                        pool.reconfigure(|config| {
                            config.max_size += 1;
                            config.queue_capacity += 1;
                        })
                        .unwrap();
                        let seen = pool.config();
                        assert_eq!(seen.max_size, seen.queue_capacity);
                    }
                });
            }
        });
        assert_eq!(pool.config().max_size, 301);
    });
}

#[test]
fn raising_core_starts_a_worker_for_each_queued_task_and_no_more() {
    watched(|| {
        let pool = pool(1, 1, 2);
        let gate = saturate(&pool);
        pool.reconfigure(|config| (config.core_size, config.max_size) = (8, 8))
            .unwrap();
        gate.await_arrivals(3);
        stays(|| pool.stats().pool_size == 3);
        gate.open();
    });
}

#[test]
fn raising_max_under_eager_growth_starts_workers_for_queued_tasks() {
    watched(|| {
        let pool = sized(1, 1, 3).growth(Growth::Eager).build().unwrap();
        let gate = saturate(&pool);
        pool.reconfigure(|config| config.max_size = 3).unwrap();
        gate.await_arrivals(3);
        gate.open();
    });
}

#[test]
fn lowering_max_retires_idle_workers_at_once() {
    watched(|| {
        let pool = pool(1, 6, 0);
        saturate(&pool).open();
        pool.wait_idle();
        pool.reconfigure(|config| config.max_size = 2).unwrap();
        eventually(|| pool.stats().pool_size <= 2);
        stays(|| pool.stats().pool_size == 2);
    });
}

#[test]
fn lowering_max_retires_busy_workers_as_each_finishes() {
    watched(|| {
        let (pool, queued) = (pool(3, 3, 4), Gate::new());
        let gates = [(); 3].map(|()| occupy(&pool, 1));
        (0..4).for_each(|_| pool.execute(queued.task()).unwrap());
        pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
            .unwrap();
        stays(|| pool.stats().pool_size == 3);
        for (gate, size) in gates.iter().zip([2, 1]) {
            gate.open();
            eventually(|| pool.stats().pool_size == size);
            assert_eq!(queued.arrivals(), 0);
        }
        gates[2].open();
        queued.await_arrivals(1);
        queued.open();
        assert_eq!(stats_at_rest(&pool).completed, 7);
    });
}

#[test]
fn a_retired_worker_leaves_the_tasks_it_submitted_to_the_others() {
    watched(|| {
        let (pool, runs, retiring) = (pool(2, 2, 100), Counter::new(), Gate::new());
        let staying = occupy(&pool, 1);
        pool.execute(with!(pool, runs, retiring => move || {
            (0..50).for_each(|_| pool.execute(runs.task()).unwrap());
            retiring.wait();
        }))
        .unwrap();
        retiring.await_arrivals(1);
        pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
            .unwrap();
        retiring.open();
        eventually(|| pool.stats().pool_size == 1);
        staying.open();
        runs.await_count(50);
    });
}

#[test]
fn lowering_core_retires_workers_only_after_keep_alive() {
    watched(|| {
        for (keep_alive, remaining) in [(HOUR, 4), (BRIEF, 1)] {
            let pool = sized(4, 4, 0)
                .keep_alive(keep_alive)
                .prestart(true)
                .build()
                .unwrap();
            stays(|| pool.stats().pool_size == 4);
            pool.reconfigure(|config| config.core_size = 1).unwrap();
            eventually(|| pool.stats().pool_size == remaining);
            stays(|| pool.stats().pool_size == remaining);
        }
    });
}

#[test]
fn new_timeout_settings_reach_workers_that_are_already_idle() {
    watched(|| {
        let pool = pool(2, 4, 0);
        saturate(&pool).open();
        stays(|| pool.stats().pool_size == 4);
        pool.reconfigure(|config| config.keep_alive = BRIEF)
            .unwrap();
        eventually(|| pool.stats().pool_size == 2);
        pool.reconfigure(|config| config.allow_core_timeout = true)
            .unwrap();
        eventually(|| pool.stats().pool_size == 0);
    });
}

#[test]
fn lowering_capacity_evicts_nothing_but_admits_no_more() {
    watched(|| {
        let pool = pool(1, 1, 5);
        let gate = saturate(&pool);
        pool.reconfigure(|config| config.queue_capacity = 1)
            .unwrap();
        assert_eq!(pool.stats().queued, 5);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
        assert_eq!(stats_at_rest(&pool).completed, 6);

        let gate = saturate(&pool);
        assert_eq!(refusal(pool.execute(|| ())), Some(RejectReason::Full));
        gate.open();
    });
}

#[test]
fn discard_oldest_evicts_one_for_one_from_a_queue_above_its_new_capacity() {
    watched(|| {
        let pool = sized(1, 1, 5)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap();
        let gate = saturate(&pool);
        pool.reconfigure(|config| config.queue_capacity = 1)
            .unwrap();
        pool.execute(|| ()).unwrap();
        gate.open();
        assert_eq!(stats_at_rest(&pool).discarded, 1);
    });
}

#[test]
fn new_room_wakes_every_submitter_it_can_hold() {
    watched(|| {
        let edits: [fn(&mut Config); 2] = [
            |config| config.queue_capacity += 2,
            |config| config.max_size += 2,
        ];
        for edit in edits {
            let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
            let gate = saturate(&pool);
            let submitters = [
                blocked(
                    &pool,
                    with!(gate => move |pool| refusal(pool.execute(gate.task()))),
                ),
                blocked(
                    &pool,
                    with!(gate => move |pool| refusal(pool.submit_timeout(HOUR, gate.task()))),
                ),
            ];
            pool.reconfigure(edit).unwrap();
            assert_eq!(
                submitters.map(|submitter| submitter.join().unwrap()),
                [None, None]
            );
            gate.open();
        }
    });
}

#[test]
fn a_new_policy_applies_to_the_next_submission() {
    watched(|| {
        let pool = pool(1, 1, 0);
        let gate = saturate(&pool);
        pool.reconfigure(|config| config.rejection = Rejection::CallerRuns)
            .unwrap();
        assert_eq!(in_task(&pool, |_| thread_id()), thread_id());
        gate.open();
    });
}

#[test]
fn switching_to_discard_oldest_reaches_tasks_a_worker_submitted_earlier() {
    watched(|| {
        let (pool, log, gate) = (pool(1, 1, 2), Log::new(), Gate::new());
        pool.execute(with!(pool, log, gate => move || {
            (0..2).for_each(|n| pool.execute(log.task(n)).unwrap());
            gate.wait();
        }))
        .unwrap();
        gate.await_arrivals(1);
        pool.reconfigure(|config| config.rejection = Rejection::DiscardOldest)
            .unwrap();
        pool.execute(log.task(2)).unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), [1, 2]);
    });
}
