//! Delayed tasks coming in and falling due.

use millpond_core::scheduler::shutdown::begin_exit;
use millpond_core::sync::Time;

use super::*;

#[test]
fn falling_due_against_cancel() {
    model(2, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        let cancelled = race(|| {
            pass_time(TICK);
            task.handle.cancel()
        });
        assert_eq!(task.outcome().is_err(), cancelled);
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_against_shutdown() {
    model(2, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            pass_time(TICK);
            pool.shutdown();
        });
        task.outcome().unwrap();
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_with_no_worker_against_shutdown() {
    model(2, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            pass_time(TICK);
            pool.shutdown();
        });
        task.outcome().unwrap();
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_against_shutdown_now() {
    model(1, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        let returned = race(|| {
            pass_time(TICK);
            pool.shutdown_now()
        });
        assert_eq!(task.ran.get() + returned.len(), 1);
        assert!(pool.await_termination(Duration::ZERO));
        drop(returned);
        assert!(matches!(task.outcome(), Ok(()) | Err(TaskError::Cancelled)));
        check_accounts(&pool);
    });
}

#[test]
fn a_worker_that_joins_a_delayed_task_against_shutdown_now() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let task = delayed(&pool).submit(ran.task()).unwrap();
        let returned = race(|| {
            pool.execute(|| drop(task.join())).unwrap();
            pool.shutdown_now()
        });
        assert_eq!((pool.state(), ran.get()), (RunState::Terminated, 0));
        drop(returned);
        assert_eq!(ran.tasks_alive(), 0);
    });
}

#[test]
fn falling_due_against_the_last_worker_retiring() {
    model(1, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(expire_keep_alive);
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_against_a_worker_that_joins_it() {
    model(2, 1, || {
        let pool = one_worker();
        let Watched { ran, handle } = Watched::submit(delayed(&pool));
        let worker = occupy_then(&pool, |_| handle.join().unwrap());
        race(|| {
            worker.open();
            pass_time(TICK);
        });
        assert_eq!((ran.get(), pool.stats().completed), (1, 2));
        check_accounts(&pool);
    });
}

#[test]
fn cancelling_the_last_delayed_task_against_shutdown() {
    model(2, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            beside(&pool, Pool::shutdown);
            assert!(task.handle.cancel());
        });
        assert!(matches!(task.outcome(), Err(TaskError::Cancelled)));
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn cancelling_the_last_delayed_task_against_wait_idle() {
    model(3, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            let waiter = beside(&pool, Pool::wait_idle);
            assert!(task.handle.cancel());
            waiter.join();
        });
        assert!(matches!(task.outcome(), Err(TaskError::Cancelled)));
        check_accounts(&pool);
    });
}

/// A pool with no worker, whose monitor sleeps with no alarm.
fn with_only_a_monitor() -> Pool {
    let pool = sized(1, 1).build().unwrap();
    pool.scheduler().start_monitor().unwrap();
    pool
}

#[test]
fn a_timer_place_against_shutdown() {
    model(2, 1, || {
        let (pool, ran) = (with_only_a_monitor(), Counter::default());
        let accepted = race(|| {
            beside(&pool, Pool::shutdown);
            delayed(&pool).execute(ran.task()).is_ok()
        });
        assert_eq!(pool.state() == RunState::Terminated, !accepted);
        pass_time(TICK);
        settle();
        assert_eq!(ran.get(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}

#[test]
fn a_timer_place_against_shutdown_now() {
    model(2, 1, || {
        let pool = with_only_a_monitor();
        let (accepted, returned) = race(|| {
            let stopper = beside(&pool, Pool::shutdown_now);
            (delayed(&pool).execute(|| ()).is_ok(), stopper.join())
        });
        assert_eq!(returned.len(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}

#[test]
fn a_long_delay_against_the_process_exiting() {
    model(2, 2, || {
        let (pool, ran) = (with_only_a_monitor(), Counter::default());
        // The alarm is too early for the next task to move it.
        let first = Watched::submit(delayed(&pool));
        race(|| {
            let horizon = Time::now().plus(TICK);
            beside(&pool, move |pool| begin_exit(pool.scheduler(), horizon));
            _ = pool.task().delay(2 * TICK).execute(ran.task());
        });
        assert_eq!((ran.get(), ran.tasks_alive()), (0, 0));
        assert!(first.handle.cancel());
        check_accounts(&pool);
    });
}
