//! What one option means for another.

use std::time::Instant;

use millpond::Priority::{High, Low};

use crate::{keys::hold_key, outcomes::*, support::*};

#[test]
fn a_keys_order_outranks_priority() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 4), Log::new());
        let gate = occupy(&pool, 1);
        pool.task()
            .key("a")
            .priority(Low)
            .execute(log.task("a, low"))
            .unwrap();
        pool.task()
            .key("a")
            .priority(High)
            .execute(log.task("a, high"))
            .unwrap();
        pool.task()
            .key("b")
            .priority(High)
            .execute(log.task("b, high"))
            .unwrap();
        gate.open();
        settled(&pool);
        assert_eq!(log.entries(), ["a, low", "a, high", "b, high"]);
    });
}

#[test]
fn a_task_has_its_own_priority_when_its_turn_comes() {
    watched(|| {
        for (priority, expected) in [(High, ["keyed", "plain"]), (Low, ["plain", "keyed"])] {
            let (pool, log) = (pool(1, 1, 4), Log::new());
            let gate = hold_key(&pool, "a");
            pool.execute(log.task("plain")).unwrap();
            pool.task()
                .key("a")
                .priority(priority)
                .execute(log.task("keyed"))
                .unwrap();
            gate.open();
            settled(&pool);
            assert_eq!(log.entries(), expected);
        }
    });
}

#[test]
fn due_tasks_and_periodic_runs_keep_their_priorities() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 4), Log::new());
        let gate = occupy(&pool, 1);
        pool.task()
            .delay(BRIEF)
            .priority(Low)
            .execute(log.task("low"))
            .unwrap();
        pool.execute(log.task("plain")).unwrap();
        pool.task()
            .delay(BRIEF)
            .priority(High)
            .every(HOUR, log.task("high"))
            .unwrap();
        eventually(|| pool.stats().queued == 3);
        gate.open();
        stats_at_rest(&pool);
        assert_eq!(log.entries(), ["high", "plain", "low"]);
    });
}

#[test]
fn a_task_that_is_not_yet_due_does_not_hold_its_key() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let later = pool.task().key("a").delay(HOUR).submit(|| ()).unwrap();
        assert_eq!(
            ending(pool.task().key("a").submit(|| ()).unwrap()),
            Ending::Ran
        );
        assert!(later.cancel());
    });
}

#[test]
fn due_tasks_and_periodic_runs_join_their_keys_order() {
    watched(|| {
        let (pool, log) = (pool(2, 2, 4), Log::new());
        let gate = hold_key(&pool, "a");
        pool.task()
            .key("a")
            .delay(BRIEF)
            .execute(log.task("delayed"))
            .unwrap();
        eventually(|| pool.stats().queued == 1);
        pool.task()
            .key("a")
            .every(HOUR, log.task("periodic"))
            .unwrap();
        eventually(|| pool.stats().queued == 2);
        pool.task().key("a").execute(log.task("last")).unwrap();
        stays(|| log.entries().is_empty());
        gate.open();
        stats_at_rest(&pool);
        assert_eq!(log.entries(), ["delayed", "periodic", "last"]);
    });
}

#[test]
fn a_deadline_before_the_delay_ends_expires_the_task_at_the_deadline() {
    watched(|| {
        let pool = pool(1, 1, 1);
        let handle = pool
            .task()
            .delay(HOUR)
            .deadline(Instant::now() + BRIEF)
            .submit(|| ());
        assert_eq!(ending(handle.unwrap()), Ending::Expired);
        assert_eq!(settled(&pool).expired, 1);
    });
}

#[test]
fn a_due_task_that_waits_for_room_still_expires() {
    watched(|| {
        let pool = pool(1, 1, 0);
        let gate = saturate(&pool);
        let handle = pool
            .task()
            .delay(BRIEF / 5)
            .deadline(Instant::now() + BRIEF)
            .submit(|| ());
        assert_eq!(ending(handle.unwrap()), Ending::Expired);
        gate.open();
        settled(&pool);
    });
}
