//! A worker inside `blocking` does not count toward `core_size`.

use millpond::{Pool, Priority, blocking};

use crate::{outcomes::*, support::*};

fn block_at(pool: &Pool, gate: &Gate) {
    let wait = gate.task();
    pool.execute(|| blocking(wait)).unwrap();
}

#[test]
fn work_that_arrives_gets_another_worker() {
    watched(|| {
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            let (pool, gate) = (pool(1, 4, 8), Gate::new());
            block_at(&pool, &gate);
            gate.await_arrivals(1);
            assert_eq!(pool.stats().blocked, 1);
            for _ in 0..3 {
                assert_eq!(
                    ending(pool.task().priority(priority).submit(|| ()).unwrap()),
                    Ending::Ran
                );
            }
            gate.open();
            assert_eq!(settled(&pool).largest_pool_size, 2);
        }
    });
}

#[test]
fn work_that_already_waits_gets_another_worker() {
    watched(|| {
        let (pool, before, inside) = (pool(1, 2, 8), Gate::new(), Gate::new());
        pool.execute(with!(before, inside => move || {
            before.wait();
            blocking(|| inside.wait());
        }))
        .unwrap();
        let waiting = pool.submit(|| ()).unwrap();
        stays(|| !waiting.is_finished());
        before.open();
        assert_eq!(ending(waiting), Ending::Ran);
        inside.open();
    });
}

#[test]
fn no_worker_starts_while_no_work_waits() {
    watched(|| {
        let (pool, gate) = (pool(1, 4, 8), Gate::new());
        block_at(&pool, &gate);
        gate.await_arrivals(1);
        stays(|| pool.stats().pool_size == 1);
        gate.open();
    });
}

#[test]
fn the_pool_grows_to_max_size_and_shrinks_afterwards() {
    watched(|| {
        let (pool, gate) = (
            sized(1, 3, 8).keep_alive(BRIEF).build().unwrap(),
            Gate::new(),
        );
        (0..5).for_each(|_| block_at(&pool, &gate));
        gate.await_arrivals(3);
        stays(|| gate.arrivals() == 3);
        assert_eq!((pool.stats().blocked, pool.stats().queued), (3, 2));
        gate.open();
        assert_eq!(settled(&pool).largest_pool_size, 3);
        eventually(|| pool.stats().pool_size == 1);
    });
}

#[test]
fn nested_calls_count_once_and_a_panic_ends_the_count() {
    watched(|| {
        let counts = in_task(&pool(1, 2, 1), |pool| {
            let count = || pool.stats().blocked;
            let (inner, outer) = blocking(|| (blocking(count), count()));
            assert_eq!(panic_message(|| blocking(boom)), "boom");
            [inner, outer, count()]
        });
        assert_eq!(counts, [1, 1, 0]);
    });
}

#[test]
fn elsewhere_it_only_calls_the_closure() {
    watched(|| {
        let (pool, mut borrowed) = (pool(1, 2, 1), Vec::new());
        blocking(|| borrowed.push((thread_id(), pool.stats().blocked)));
        assert_eq!(borrowed, [(thread_id(), 0)]);
    });
}

#[test]
fn a_blocked_task_keeps_its_key() {
    watched(|| {
        let (pool, gate) = (pool(1, 4, 8), Gate::new());
        let wait = gate.task();
        pool.task().key(1).execute(|| blocking(wait)).unwrap();
        let same = pool.task().key(1).submit(|| ()).unwrap();
        assert_eq!(
            ending(pool.task().key(2).delay(BRIEF).submit(|| ()).unwrap()),
            Ending::Ran
        );
        assert!(!same.is_finished());
        gate.open();
        assert_eq!(ending(same), Ending::Ran);
    });
}

#[test]
fn a_failure_to_start_a_worker_loses_no_task() {
    watched(|| {
        let (spawner, gate) = (Spawner::working(), Gate::new());
        let pool = sized(1, 2, 4)
            .thread_factory(spawner.factory())
            .build()
            .unwrap();
        block_at(&pool, &gate);
        gate.await_arrivals(1);
        spawner.set_failing(true);
        let waiting = pool.submit(|| ()).unwrap();
        gate.open();
        assert_eq!(ending(waiting), Ending::Ran);
        assert_eq!(settled(&pool).pool_size, 1);
    });
}

/// A pool of core size 2 whose eight workers have all been blocked at once.
fn after_blocking(starts: &Counter) -> Pool {
    let pool = sized(2, 8, 64).on_thread_start(starts.task());
    let (pool, gate) = (pool.build().unwrap(), Gate::new());
    (0..8).for_each(|_| block_at(&pool, &gate));
    gate.await_arrivals(8);
    gate.open();
    pool.wait_idle();
    pool
}

#[test]
fn stand_ins_take_no_work_once_the_blocked_workers_are_back() {
    watched(|| {
        let (pool, gate) = (after_blocking(&Counter::new()), Gate::new());
        (0..32).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(2);
        stays(|| gate.arrivals() == 2);
        gate.open();
        let overlap = Overlap::default();
        pool.for_each(0..50, |_| overlap.during(|| std::thread::sleep(BRIEF / 10)));
        assert!(overlap.peak() <= 2, "{}", overlap.peak());
    });
}

#[test]
fn an_idle_stand_in_stops_while_the_task_that_blocked_goes_on() {
    watched(|| {
        let (pool, inside, after) = (pool(1, 2, 8), Gate::new(), Gate::new());
        pool.execute(with!(inside, after => move || (blocking(|| inside.wait()), after.wait()).1))
            .unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        inside.open();
        after.await_arrivals(1);
        // One that is already looking for work may still find some.
        let mut probes = std::iter::repeat_with(|| pool.submit(|| ()).unwrap());
        eventually(|| !probes.next().unwrap().wait_timeout(10 * BRIEF));
        after.open();
    });
}

#[test]
fn stand_ins_keep_their_threads_for_the_next_block_and_for_a_full_queue() {
    watched(|| {
        let starts = Counter::new();
        let pool = after_blocking(&starts);
        for _ in 0..20 {
            let gate = Gate::new();
            (0..8).for_each(|_| block_at(&pool, &gate));
            gate.await_arrivals(8);
            gate.open();
            pool.wait_idle();
        }
        saturate(&pool).open();
        assert_eq!((starts.get(), settled(&pool).pool_size), (8, 8));
    });
}

#[test]
fn stand_ins_leave_when_the_pool_shrinks_or_closes() {
    watched(|| {
        let pool = after_blocking(&Counter::new());
        pool.reconfigure(|config| config.max_size = 4).unwrap();
        eventually(|| pool.stats().pool_size == 4);
        pool.close();
        assert_eq!(pool.stats().pool_size, 0);
    });
}
