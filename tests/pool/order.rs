//! The order in which queued tasks start, and that none is passed over for ever.

use millpond::{Pool, Scope, UNBOUNDED};

use crate::support::*;

/// Keeps a worker busy with a task that resubmits itself until `stop` is bumped.
fn chain(pool: &Pool, stop: &Counter) {
    if stop.get() == 0 {
        pool.execute(with!(pool, stop => move || chain(&pool, &stop)))
            .unwrap();
    }
}

/// Blocks a worker at the returned gate, just after it has submitted `task`.
fn submit_then_block(pool: &Pool, task: impl FnOnce() + Send + 'static) -> Gate {
    let gate = Gate::new();
    pool.execute(with!(pool, gate => move || {
        pool.execute(task).unwrap();
        gate.wait();
    }))
    .unwrap();
    gate.await_arrivals(1);
    gate
}

#[test]
fn outside_tasks_start_in_the_order_accepted() {
    watched(|| {
        let (pool, log) = (pool(3, 3, 500), Log::new());
        let (stuck, freed) = (occupy(&pool, 2), occupy(&pool, 1));
        for n in 0..500 {
            pool.execute(log.task(n)).unwrap();
        }
        freed.open();
        eventually(|| log.entries().len() == 500);
        assert_eq!(log.entries(), Vec::from_iter(0..500));
        stuck.open();
    });
}

#[test]
fn each_freed_worker_takes_the_oldest_task() {
    watched(|| {
        let (pool, log, hold) = (pool(4, 4, 100), Log::new(), Gate::new());
        let gates = [(); 4].map(|()| occupy(&pool, 1));
        for n in 0..100 {
            pool.execute(with!(log, hold => move || {
                log.push(n);
                hold.wait();
            }))
            .unwrap();
        }
        for (freed, gate) in gates.iter().enumerate() {
            gate.open();
            hold.await_arrivals(freed + 1);
        }
        assert_eq!(log.entries(), [0, 1, 2, 3]);
        hold.open();
    });
}

#[test]
fn one_thread_interleaves_its_own_and_outside_tasks_in_order() {
    watched(|| {
        // Bit n of the pattern says whether task n comes from the worker or from outside.
        for pattern in 0..32 {
            let (pool, log) = (pool(1, 1, 200), Log::new());
            let (requests, inbox) = std::sync::mpsc::channel::<(usize, Token)>();
            pool.execute(with!(pool, log => move || {
                for (n, _submitted) in inbox {
                    pool.execute(log.task(n)).unwrap();
                }
            }))
            .unwrap();
            for n in 0..5 {
                if pattern >> n & 1 == 1 {
                    let submitted = Counter::new();
                    requests.send((n, submitted.token())).unwrap();
                    submitted.await_count(1);
                } else {
                    pool.execute(log.task(n)).unwrap();
                }
            }
            drop(requests);
            pool.wait_idle();
            assert_eq!(log.entries(), [0, 1, 2, 3, 4], "pattern {pattern:05b}");
        }
    });
}

#[test]
fn one_thread_runs_a_long_run_of_its_own_tasks_before_a_later_outside_one() {
    watched(|| {
        let (pool, log, gate) = (pool(1, 1, UNBOUNDED), Log::new(), Gate::new());
        pool.execute(with!(pool, log, gate => move || {
            (0..500).for_each(|n| pool.execute(log.task(n)).unwrap());
            gate.wait();
        }))
        .unwrap();
        gate.await_arrivals(1);
        pool.execute(log.task(500)).unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), Vec::from_iter(0..=500));
    });
}

#[test]
fn one_thread_walks_a_tree_of_tasks_breadth_first() {
    watched(|| {
        fn visit(pool: &Pool, log: &Log<usize>, node: usize) {
            if node < 512 {
                pool.execute(with!(pool, log => move || {
                    log.push(node);
                    visit(&pool, &log, 2 * node);
                    visit(&pool, &log, 2 * node + 1);
                }))
                .unwrap();
            }
        }
        let (pool, log) = (pool(1, 1, UNBOUNDED), Log::new());
        visit(&pool, &log, 1);
        pool.wait_idle();
        assert_eq!(log.entries(), Vec::from_iter(1..512));
    });
}

#[test]
fn cancelling_most_of_the_queue_keeps_the_rest_in_order() {
    watched(|| {
        let (pool, log) = (pool(1, 1, UNBOUNDED), Log::new());
        let gate = occupy(&pool, 1);
        for n in 0..20_000 {
            let handle = pool.submit(log.task(n)).unwrap();
            if n % 100 != 0 {
                assert!(handle.cancel());
            }
        }
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), Vec::from_iter((0..20_000).step_by(100)));
    });
}

#[test]
fn tasks_that_resubmit_themselves_do_not_starve_an_outside_task() {
    watched(|| {
        for workers in [1, 2] {
            let (pool, stop) = (pool(workers, workers, 16), Counter::new());
            (0..2 * workers).for_each(|_| chain(&pool, &stop));
            eventually(|| pool.stats().completed > 100);
            pool.submit(stop.task()).unwrap().join().unwrap();
            assert_eq!(stop.get(), 1);
        }
    });
}

#[test]
fn an_idle_worker_takes_what_a_blocked_one_submitted() {
    watched(|| {
        let pool = sized(2, 2, 4).prestart(true).build().unwrap();
        for _ in 0..100 {
            let runs = Counter::new();
            let gate = submit_then_block(&pool, runs.task());
            runs.await_count(1);
            gate.open();
            pool.wait_idle();
        }
    });
}

#[test]
fn a_worker_busy_with_its_own_tasks_takes_what_a_blocked_one_submitted() {
    watched(|| {
        let (pool, stop, start) = (pool(2, 2, 16), Counter::new(), Gate::new());
        pool.execute(with!(pool, stop, start => move || {
            start.wait();
            chain(&pool, &stop);
        }))
        .unwrap();
        let gate = submit_then_block(&pool, stop.task());
        start.open();
        stop.await_count(1);
        gate.open();
    });
}

#[test]
fn a_worker_fed_from_outside_takes_what_a_blocked_one_submitted() {
    watched(|| {
        let pool = pool(2, 2, UNBOUNDED);
        let log = Log::new();
        let busy = occupy(&pool, 1);
        let stuck = submit_then_block(&pool, log.task("stranded"));
        for _ in 0..5000 {
            pool.execute(|| ()).unwrap();
        }
        pool.execute(log.task("end of the flood")).unwrap();
        busy.open();
        eventually(|| log.entries().len() == 2);
        assert_eq!(log.entries(), ["stranded", "end of the flood"]);
        assert!(pool.stats().steals >= 1);
        stuck.open();
    });
}

#[test]
fn tasks_and_forks_do_not_starve_each_other() {
    watched(|| {
        fn respawn<'s>(s: &Scope<'s>, forks: &'s Counter, stop: &'s Counter) {
            forks.bump();
            if stop.get() == 0 {
                s.spawn(move |s| respawn(s, forks, stop));
            }
        }
        let (pool, stop) = (pool(1, 1, 16), Counter::new());
        (0..2).for_each(|_| chain(&pool, &stop));
        pool.install(stop.task());
        pool.wait_idle();

        let (forks, stop) = (Counter::new(), Counter::new());
        pool.scope(|s| {
            respawn(s, &forks, &stop);
            eventually(|| forks.get() > 100);
            pool.submit(stop.task()).unwrap().join().unwrap();
        });
        assert_eq!(stop.get(), 1);
    });
}
