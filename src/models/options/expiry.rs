//! Deadlines and `queue_timeout` against whoever would run the task.

use millpond_core::sync::check::sample;
use millpond_core::sync::thread::yield_now;

use super::*;

/// Has the time of a queued `task` run out just as the `worker` comes free.
fn expire_against(worker: &Door, task: Watched) {
    race(|| {
        worker.open();
        // Loom does not see the clock. This look has it try both orders with the worker's claim.
        task.handle.is_finished();
        pass_time(TICK);
    });
    assert!(matches!(task.outcome(), Ok(()) | Err(TaskError::Expired)));
}

#[test]
fn a_deadline_against_a_worker_claiming_the_task() {
    model(2, 1, || {
        let pool = one_worker();
        let worker = occupy(&pool);
        let first = Watched::submit(keyed(&pool).deadline(instant_after(TICK)));
        let second = Watched::submit(keyed(&pool));
        expire_against(&worker, first);
        second.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_queue_timeout_against_a_worker_claiming_the_task() {
    model(2, 1, || {
        let pool = prestarted(1).queue_timeout(TICK).build().unwrap();
        let (worker, ran) = (occupy(&pool), Counter::default());
        let handle = pool.submit(ran.task()).unwrap();
        expire_against(&worker, Watched { ran, handle });
        check_accounts(&pool);
    });
}

#[test]
fn a_deadline_makes_room_while_the_worker_stays_busy() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let pool = builder.build().unwrap();
        let worker = occupy(&pool);
        let first = Watched::submit(pool.task().deadline(instant_after(TICK)));
        race(|| {
            pass_time(TICK);
            pool.execute(|| ()).unwrap();
        });
        assert!(matches!(first.outcome(), Err(TaskError::Expired)));
        worker.open();
        settle();
        check_accounts(&pool);
    });
}

#[test]
fn a_deadline_against_the_caller_running_the_task() {
    sample(6000, || {
        let builder = prestarted(1).queue_capacity(0);
        let pool = builder.rejection(Rejection::CallerRuns).build().unwrap();
        let (worker, deadline) = (occupy(&pool), instant_after(TICK));
        let task = race(|| {
            beside(&pool, |pool| {
                while pool.stats().rejected == 0 {
                    yield_now();
                }
                pass_time(TICK);
            });
            Watched::submit(pool.task().deadline(deadline))
        });
        let (ran, stats) = (task.outcome().is_ok(), pool.stats());
        assert_eq!(
            (stats.caller_ran, stats.expired),
            (ran.into(), (!ran).into())
        );
        worker.open();
    });
}
