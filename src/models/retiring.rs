//! Workers that leave, against each other and against new work.

use millpond_core::sync::thread;

use super::support::*;

#[test]
fn submit_against_the_last_worker_retiring() {
    model(3, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let ran = Counter::default();
        race(|| {
            expire_keep_alive();
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn hand_off_against_the_last_worker_retiring() {
    model(2, 1, || {
        let builder = prestarted(1).allow_core_timeout(true).queue_capacity(0);
        let (pool, ran) = (builder.build().unwrap(), Counter::default());
        race(|| {
            expire_keep_alive();
            pool.execute(ran.task()).expect("an idle pool is not full");
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_fork_against_the_last_worker_retiring() {
    model(2, 1, || {
        let builder = prestarted(1).thread_factory(failing(|earlier| earlier > 0));
        let pool = builder.allow_core_timeout(true).build().unwrap();
        let answer = race(|| {
            expire_keep_alive();
            pool.install(|| 42)
        });
        assert_eq!(answer, 42);
    });
}

#[test]
fn two_retirements_at_once() {
    model(2, 1, || {
        let pool = prestarted(2).build().unwrap();
        pool.reconfigure(|config| config.core_size = 1).unwrap();
        race(expire_keep_alive);
        assert_eq!(pool.stats().pool_size, 1);
    });
}

#[test]
fn submit_against_two_retirements() {
    model(1, 1, || {
        let pool = prestarted(2).allow_core_timeout(true).build().unwrap();
        let ran = Counter::default();
        race(|| {
            expire_keep_alive();
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn submit_against_one_of_two_retiring() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        pool.reconfigure(|config| config.core_size = 1).unwrap();
        let (idle_later, ran) = (occupy(&pool), Counter::default());
        thread::pass_time(KEEP_ALIVE / 2);
        idle_later.open();
        race(|| {
            thread::pass_time(KEEP_ALIVE / 2);
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn lowering_the_maximum_against_park() {
    model(2, 1, || {
        let pool = prestarted(2).build().unwrap();
        let (busy, finishing) = (occupy(&pool), occupy(&pool));
        race(|| {
            finishing.open();
            pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
                .unwrap();
        });
        assert_eq!(pool.stats().pool_size, 1);
        busy.open();
    });
}

#[test]
fn growth_past_the_core_against_park() {
    model(2, 1, || {
        let pool = sized(1, 2).queue_capacity(0).build().unwrap();
        let (finishing, busy) = (occupy(&pool), Door::shut());
        race(|| {
            finishing.open();
            pool.execute(busy.waiter()).unwrap();
        });
        expire_keep_alive();
        settle();
        assert_eq!(pool.stats().pool_size, 1);
        busy.open();
    });
}

#[test]
fn a_surplus_worker_hands_over_its_deque() {
    model(2, 1, || {
        let (pool, ran) = (prestarted(2).build().unwrap(), Counter::default());
        let follow_up = ran.task();
        let first = occupy_then(&pool, |pool| pool.execute(follow_up).unwrap());
        let second = occupy(&pool);
        pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
            .unwrap();
        race(|| [first, second].iter().for_each(Door::open));
        assert_eq!((ran.get(), pool.stats().pool_size), (1, 1));
    });
}
