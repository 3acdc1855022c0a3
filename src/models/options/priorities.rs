//! The side lanes against the workers and shutdown.

use super::*;

#[test]
fn eviction_while_a_high_task_has_lost_its_worker_to_a_plain_one() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1);
        let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
        let task = race(|| {
            beside(&pool, |pool| {
                let own = pool.clone();
                pool.execute(move || own.execute(|| ()).unwrap()).unwrap();
            });
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_high_task_against_park() {
    model(2, 1, || {
        let pool = one_worker();
        let worker = occupy(&pool);
        let task = race(|| {
            worker.open();
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_low_task_against_a_worker_finishing_a_plain_one() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let task = race(|| {
            pool.execute(ran.task()).unwrap();
            Watched::submit(pool.task().priority(Priority::Low))
        });
        task.outcome().unwrap();
        assert_eq!(ran.get(), 1);
        check_accounts(&pool);
    });
}

#[test]
fn a_low_task_is_passed_over_only_so_often() {
    model(2, 1, || {
        use Priority::{High, Low};
        let (pool, order) = (one_worker(), Arc::new(Mutex::new(Vec::new())));
        let submit = |priority| {
            let order = order.clone();
            let task = move || order.lock().unwrap().push(priority);
            pool.task().priority(priority).execute(task).unwrap();
        };
        let worker = occupy(&pool);
        [Low, High, High].into_iter().for_each(submit);
        race(|| {
            worker.open();
            submit(High);
        });
        // In the models it goes next after two.
        assert_eq!(*order.lock().unwrap(), [High, High, Low, High]);
    });
}

#[test]
fn a_high_task_against_the_last_worker_retiring() {
    model(2, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let task = race(|| {
            expire_keep_alive();
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_high_task_against_shutdown() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let accepted = race(|| {
            beside(&pool, Pool::shutdown);
            high(&pool).execute(ran.task()).is_ok()
        });
        assert_eq!(ran.get(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}

#[test]
fn a_blocked_high_submitter_against_a_worker_that_stays_busy() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let (pool, second) = (builder.build().unwrap(), Door::shut());
        let first = occupy(&pool);
        high(&pool).execute(second.waiter()).unwrap();
        let task = race(|| {
            first.open();
            Watched::submit(high(&pool))
        });
        second.open();
        settle();
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_side_place_against_shutdown_and_the_worker_leaving() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let worker = occupy(&pool);
        let accepted = race(|| {
            beside(&pool, move |pool| (pool.shutdown(), worker.open()));
            high(&pool).execute(ran.task()).is_ok()
        });
        assert_eq!(ran.get(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}

#[test]
fn a_side_place_against_shutdown_now() {
    model(1, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let worker = occupy(&pool);
        let (accepted, returned) = race(|| {
            let stopper = beside(&pool, move |pool| (pool.shutdown_now(), worker.open()).0);
            (high(&pool).execute(ran.task()).is_ok(), stopper.join())
        });
        assert_eq!(ran.get() + returned.len(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}
