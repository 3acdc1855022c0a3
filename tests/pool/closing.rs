//! `Pool::current`, closing by a deadline, and closing several pools together.

use std::thread;
use std::time::Duration;

use millpond::{Pool, Pools, RejectReason, Rejection, RunState, Task, TaskError};

use crate::support::*;

fn current_name() -> Option<String> {
    Pool::current().map(|pool| pool.config().name)
}

/// Counts a run, and retries a moment later until there have been `runs`.
fn retry(count: Counter, runs: usize) {
    if count.bump() < runs {
        let pool = Pool::current().unwrap();
        let task = pool.task().delay(BRIEF / 100);
        task.execute(move || retry(count, runs)).unwrap();
    }
}

#[test]
fn the_current_pool_is_that_of_the_task_or_fork() {
    watched(|| {
        let [a, b] = ["a", "b"].map(|name| sized(2, 2, 4).name(name).build().unwrap());
        let (is_a, is_b) = (Some("a".to_owned()), Some("b".to_owned()));
        assert_eq!(current_name(), None);
        assert_eq!(
            a.join(current_name, current_name),
            (is_a.clone(), is_a.clone())
        );
        assert!(
            a.map_vec(0..100, |_| current_name())
                .iter()
                .all(|it| *it == is_a)
        );
        assert_eq!(a.map(0..1, |_| current_name()).next().unwrap(), is_a);
        let nested = in_task(&a, move |_| [b.install(current_name), current_name()]);
        assert_eq!(nested, [is_b, is_a]);
    });
}

#[test]
fn a_task_that_runs_on_its_submitter_has_a_current_pool() {
    watched(|| {
        let builder = || sized(1, 1, 0).name("full");
        let by_handler = builder().rejection_handler(|overflow, _| overflow.take().run());
        for builder in [builder().rejection(Rejection::CallerRuns), by_handler] {
            let pool = builder.build().unwrap();
            let gate = saturate(&pool);
            let name = pool.submit(current_name).unwrap().join().unwrap();
            assert_eq!(name.as_deref(), Some("full"));
            gate.open();
        }
    });
}

#[test]
fn the_current_pool_takes_follow_ups_and_keeps_its_handler_while_it_is_dropped() {
    watched(|| {
        let (runs, handled, gate) = (Counter::new(), Counter::new(), Gate::new());
        let handler =
            with!(handled => move |_: millpond::Overflow<'_>, _: &Pool| _ = handled.bump());
        let pool = sized(1, 1, 0).rejection_handler(handler).build().unwrap();
        pool.execute(with!(runs, gate => move || {
            let kept = Pool::current().unwrap().clone();
            gate.wait();
            assert!(Pool::current().unwrap().execute(|| ()).is_err() && kept.execute(|| ()).is_err());
            retry(runs, 100);
        }))
        .unwrap();
        gate.await_arrivals(1);
        let dropper = thread::spawn(move || drop(pool));
        stays(|| !dropper.is_finished());
        gate.open();
        dropper.join().unwrap();
        assert_eq!((runs.get(), handled.get()), (100, 2));
    });
}

#[test]
fn a_current_pool_that_outlives_the_pool_refuses_tasks() {
    watched(|| {
        let escaped = pool(1, 1, 1).install(Pool::current).unwrap();
        assert_eq!(
            refusal(escaped.execute(|| ())),
            Some(RejectReason::ShutDown)
        );
    });
}

#[test]
fn close_within_lets_retries_finish_beside_a_periodic_task() {
    watched(|| {
        for limit in [HOUR, Duration::MAX] {
            let (pool, counts) = (pool(2, 2, 100), [(); 100].map(|()| Counter::new()));
            pool.task().every(BRIEF / 100, || ()).unwrap();
            pool.task().repeat_after(BRIEF / 100, || ()).unwrap();
            for count in counts.clone() {
                pool.execute(move || retry(count, 5)).unwrap();
            }
            pool.close_within(limit).unwrap();
            assert!(counts.iter().all(|count| count.get() == 5));
            assert_eq!(pool.state(), RunState::Terminated);
        }
    });
}

#[test]
fn close_within_no_time_succeeds_on_an_idle_pool() {
    watched(|| {
        let pool = pool(2, 2, 4);
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.wait_idle();
        pool.close_within(Duration::ZERO).unwrap();
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn close_within_stops_the_pool_at_the_limit_and_hands_back_the_rest() {
    watched(|| {
        let (pool, began) = (pool(1, 1, 4), Counter::new());
        let running = pool.submit(with!(began => move || {
            began.bump();
            eventually(millpond::is_cancelled);
        }));
        began.await_count(1);
        let queued = pool.task().name("queued").submit(|| 7).unwrap();
        pool.execute(|| ()).unwrap();
        let late = pool.task().name("late").delay(HOUR).submit(|| ()).unwrap();
        let error: Box<dyn std::error::Error + Send + Sync> =
            pool.close_within(BRIEF).unwrap_err().into();
        assert!(
            error.to_string().ends_with("1 running, 3 not started"),
            "{error}"
        );
        let unfinished = error.downcast::<millpond::Unfinished>().unwrap();
        assert_eq!(unfinished.running(), 1);
        let mut tasks = unfinished.into_unstarted();
        assert!(
            tasks
                .iter()
                .map(Task::name)
                .eq([Some("queued"), None, Some("late")])
        );
        tasks.remove(0).run();
        drop(tasks);
        assert_eq!(queued.join().unwrap(), 7);
        assert!(matches!(late.join(), Err(TaskError::Cancelled)));
        running.unwrap().join().unwrap();
    });
}

#[test]
fn close_within_on_a_worker_only_shuts_down() {
    watched(|| {
        let (running, queued) = in_task(&pool(1, 1, 4), |pool| {
            let queued = pool.submit(|| 7).unwrap();
            (pool.close_within(HOUR).unwrap_err().running(), queued)
        });
        assert_eq!((running, queued.join().unwrap()), (1, 7));
    });
}

fn named_pools() -> Pools {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pool.toml");
    std::fs::write(&path, "core_size = 1\n[pools.a]\n[pools.b]\n[pools.c]\n").unwrap();
    Pools::from_file(path).unwrap()
}

#[test]
fn named_pools_finish_together_whichever_way_their_follow_ups_go() {
    watched(|| {
        fn pass(mut ring: Vec<Pool>, count: Counter) {
            if count.bump() < 200 {
                ring.rotate_left(1);
                ring[0].clone().execute(move || pass(ring, count)).unwrap();
            }
        }
        let endings: [fn(Pools); 3] = [|it| it.close(), |it| it.close_within(HOUR).unwrap(), drop];
        for (end, names) in endings
            .into_iter()
            .flat_map(|it| [(it, ["a", "b", "c"]), (it, ["c", "b", "a"])])
        {
            let (pools, count) = (named_pools(), Counter::new());
            let ring = names.map(|name| pools.get(name).unwrap().install(Pool::current).unwrap());
            ring[1].task().every(BRIEF / 100, || ()).unwrap();
            pass(ring.to_vec(), count.clone());
            end(pools);
            assert_eq!(count.get(), 200);
            assert!(ring.iter().all(|pool| pool.state() == RunState::Terminated));
        }
    });
}

#[test]
fn named_pools_share_one_limit_and_one_error() {
    watched(|| {
        let pools = named_pools();
        let gates = ["a", "c"].map(|name| occupy(pools.get(name).unwrap(), 1));
        for name in ["c", "a"] {
            pools
                .get(name)
                .unwrap()
                .task()
                .name(name)
                .execute(|| ())
                .unwrap();
        }
        let unfinished = pools.close_within(BRIEF).unwrap_err();
        assert_eq!(unfinished.running(), 2);
        assert!(
            unfinished
                .into_unstarted()
                .iter()
                .map(Task::name)
                .eq([Some("a"), Some("c")])
        );
        assert!(pools.iter().all(|pool| pool.state() >= RunState::Stop));
        gates.iter().for_each(Gate::open);
    });
}

#[test]
fn close_within_counts_a_task_whose_worker_is_still_starting() {
    watched(|| {
        let start = Gate::new();
        let pool = sized(1, 1, 4)
            .on_thread_start(start.task())
            .build()
            .unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.close_within(BRIEF).unwrap_err().running(), 1);
        start.open();
    });
}

#[test]
fn callers_that_never_stop_forking_do_not_keep_a_pool_from_closing() {
    type Call = fn(&Pool, &(dyn Fn() + Sync));
    let calls: [Call; 4] = [
        |pool, work| pool.install(work),
        |pool, work| pool.scope(|scope| scope.spawn(|_| work())),
        |pool, work| pool.for_each(0..2, |_| work()),
        |pool, work| pool.scope(|scope| scope.map(0..2, |_| work()).for_each(drop)),
    ];
    watched(move || {
        for call in calls {
            let (pool, begun) = (pool(2, 2, 0), Counter::new());
            let has_ended = || pool.state() == RunState::Terminated;
            // Each lasts until the next has begun, so the workers are never all free.
            let work = || {
                let own = begun.bump();
                eventually(|| begun.get() > own || has_ended());
            };
            thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| {
                        while !has_ended() {
                            call(&pool, &work);
                        }
                    });
                }
                eventually(|| begun.get() >= 10);
                pool.close();
            });
        }
    });
}
