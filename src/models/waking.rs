//! New work against workers that park, and finished work against those who wait for it.

use super::support::*;

#[test]
fn submit_against_park() {
    model(3, 1, || {
        let (pool, ran) = (prestarted(1).build().unwrap(), Counter::default());
        race(|| {
            pool.execute(ran.task()).unwrap();
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn submit_against_the_last_searcher_stopping() {
    model(2, 1, || {
        let (pool, met) = (prestarted(2).build().unwrap(), Door::shut());
        race(|| {
            pool.execute(met.waiter()).unwrap();
            pool.execute(met.opener()).unwrap();
        });
        assert!(met.is_open());
    });
}

#[test]
fn a_push_to_a_deque_against_park() {
    model(2, 1, || {
        let (pool, stolen) = (prestarted(2).build().unwrap(), Door::shut());
        let (open, wait) = (stolen.opener(), stolen.waiter());
        let owner = occupy_then(&pool, |pool| {
            pool.execute(open).unwrap();
            wait();
        });
        let thief = occupy(&pool);
        race(|| [owner, thief].iter().for_each(Door::open));
        assert!(stolen.is_open());
    });
}

#[test]
fn wait_idle_against_the_last_two_tasks() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let workers = [occupy(&pool), occupy(&pool)];
        race(|| {
            workers.iter().for_each(Door::open);
            pool.wait_idle();
            assert_eq!(pool.stats().completed, 2);
        });
    });
}

#[test]
fn wait_idle_against_a_follow_up_task() {
    model(2, 1, || {
        let (pool, ran) = (prestarted(1).build().unwrap(), Counter::default());
        let follow_up = ran.task();
        let worker = occupy_then(&pool, |pool| pool.execute(follow_up).unwrap());
        race(|| {
            worker.open();
            pool.wait_idle();
            assert_eq!(ran.get(), 1);
        });
    });
}

#[test]
fn invoke_against_the_last_idle_worker_taking_another_task() {
    model(1, 1, || {
        let (pool, end) = (prestarted(2).build().unwrap(), Door::shut());
        let began = Counter::default();
        let member = held(&began, &end);
        let caller = occupy_then(&pool, |pool| _ = pool.invoke_all([member], None));
        race(|| {
            caller.open();
            pool.execute(end.waiter()).unwrap();
        });
        assert_eq!(began.get(), 1);
        end.open();
    });
}

#[test]
fn wait_idle_against_a_worker_that_goes_on_to_a_fork() {
    model(2, 1, || {
        let (pool, end) = (prestarted(1).build().unwrap(), Door::shut());
        // The third task makes it the forks' turn.
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        let (worker, wait) = (occupy(&pool), end.waiter());
        beside(&pool, |pool| pool.install(wait));
        race(|| {
            worker.open();
            pool.wait_idle();
        });
        end.open();
    });
}

#[test]
fn a_caller_against_a_worker_starting_with_a_task() {
    model(2, 1, || {
        let (hook, met, starts) = (Door::shut(), Door::shut(), Counter::default());
        let (start, open) = (hook.opener(), met.opener());
        let hold_the_second = move || {
            starts.add();
            (starts.get() == 2).then(|| hook.wait());
        };
        let pool = sized(2, 2)
            .on_thread_start(hold_the_second)
            .build()
            .unwrap();
        let caller = occupy_then(&pool, |pool| _ = pool.invoke_all([open], None));
        pool.execute(met.waiter()).unwrap();
        race(|| (caller.open(), start()));
        assert!(met.is_open());
    });
}

#[test]
fn invoke_against_the_last_idle_worker_being_lent() {
    model(1, 1, || {
        let (pool, met) = (prestarted(2).build().unwrap(), Door::shut());
        let open = met.opener();
        let caller = occupy_then(&pool, |pool| _ = pool.invoke_all([open], None));
        race(|| {
            caller.open();
            pool.for_each(0..1, |_| met.wait());
        });
    });
}
