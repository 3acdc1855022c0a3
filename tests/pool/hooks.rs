//! The thread factory, and when and where each hook runs.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use millpond::{Pool, Rejection};

use crate::support::*;

#[test]
fn hooks_run_in_order_and_on_the_worker() {
    watched(|| {
        let log = Log::new();
        let note = |what: &'static str| with!(log => move || log.push((what, thread_id())));
        let (before, panicked, after) = (note("before"), note("panic"), note("after"));
        let pool = sized(1, 1, 8)
            .on_thread_start(note("start"))
            .before_task(move |_| before())
            .on_panic(move |_| panicked())
            .after_task(move |_| after())
            .on_thread_stop(note("stop"))
            .on_terminated(note("terminated"))
            .build()
            .unwrap();
        pool.execute(note("first")).unwrap();
        pool.execute(note("second")).unwrap();
        pool.close();
        let (order, threads): (Vec<_>, Vec<_>) = log.entries().into_iter().unzip();
        assert_eq!(
            order,
            [
                "start",
                "before",
                "first",
                "after",
                "before",
                "second",
                "after",
                "stop",
                "terminated"
            ]
        );
        assert!(
            threads[..8]
                .iter()
                .all(|&id| id == threads[0] && id != thread_id())
        );
    });
}

#[test]
fn only_after_task_sees_the_panic() {
    watched(|| {
        let log = Log::new();
        let pool = sized(1, 1, 8)
            .before_task(with!(log => move |task| log.push(task.panic().map(text_of))))
            .after_task(with!(log => move |task| log.push(task.panic().map(text_of))))
            .build()
            .unwrap();
        pool.execute(|| ()).unwrap();
        pool.execute(boom).unwrap();
        let _handle = pool.submit(boom).unwrap();
        pool.wait_idle();
        let panic = || Some("boom".to_owned());
        assert_eq!(log.entries(), [None, None, None, panic(), None, panic()]);
    });
}

#[test]
fn task_hooks_surround_a_task_run_by_join_but_not_a_cancelled_one() {
    watched(|| {
        let log = Log::new();
        let pool = sized(1, 1, 8)
            .before_task(with!(log => move |_| log.push("(")))
            .after_task(with!(log => move |_| log.push(")")))
            .build()
            .unwrap();
        in_task(
            &pool,
            with!(log => move |pool| {
                assert!(pool.submit(log.task("cancelled")).unwrap().cancel());
                pool.submit(log.task("inner")).unwrap().join().unwrap();
            }),
        );
        pool.close();
        assert_eq!(log.entries().concat(), "((inner))");
    });
}

#[test]
fn every_worker_that_starts_stops() {
    watched(|| {
        let (started, stopped) = (Counter::new(), Counter::new());
        let pool = sized(2, 6, 0)
            .on_thread_start(started.task())
            .on_thread_stop(stopped.task())
            .build()
            .unwrap();
        saturate(&pool).open();
        pool.close();
        assert_eq!((started.get(), stopped.get()), (6, 6));
    });
}

#[test]
fn hooks_may_call_back_into_the_pool() {
    watched(|| {
        let (own, calls) = (Arc::new(Mutex::new(None::<Pool>)), Counter::new());
        let call_back = with!(own, calls => move || {
            let pool = own.lock().unwrap().clone().unwrap();
            pool.stats();
            pool.config();
            drop(pool.reconfigure(|config| config.keep_alive += BRIEF));
            calls.bump();
        });
        let spawn = Spawner::working().factory();
        let pool = sized(1, 1, 8)
            .thread_factory(with!(call_back => move |worker| {
                call_back();
                spawn(worker)
            }))
            .on_thread_start(call_back.clone())
            .before_task(with!(call_back => move |_| call_back()))
            .after_task(with!(call_back => move |_| call_back()))
            .on_panic(with!(call_back => move |_| call_back()))
            .on_thread_stop(call_back.clone())
            .on_terminated(call_back)
            .build()
            .unwrap();
        *own.lock().unwrap() = Some(pool.clone());
        pool.execute(boom).unwrap();
        pool.close();
        own.lock().unwrap().take();
        assert_eq!(calls.get(), 7);
    });
}

#[test]
fn hooks_are_dropped_with_the_pool() {
    watched(|| {
        let drops = Counter::new();
        let token = drops.token();
        let pool = sized(2, 2, 8)
            .before_task(move |_| {
                black_box(&token);
            })
            .build()
            .unwrap();
        saturate(&pool).open();
        drop(pool);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn threads_are_named_after_the_pool_and_numbered_apart() {
    watched(|| {
        let (pool, names, gate) = (
            sized(3, 3, 0).name("io").build().unwrap(),
            Log::new(),
            Gate::new(),
        );
        for _ in 0..3 {
            pool.execute(with!(names, gate => move || {
                names.push(thread::current().name().unwrap().to_owned());
                gate.wait();
            }))
            .unwrap();
        }
        gate.await_arrivals(3);
        gate.open();
        let number = |name: String| name.strip_prefix("io-").unwrap().parse::<u32>().unwrap();
        assert_eq!(
            std::collections::HashSet::<u32>::from_iter(names.entries().into_iter().map(number))
                .len(),
            3
        );
    });
}

#[test]
fn the_factory_is_given_the_name_and_stack_size() {
    watched(|| {
        let asked = Arc::new(OnceLock::new());
        let pool = sized(1, 1, 0)
            .name("io")
            .stack_size(1 << 20)
            .thread_factory(with!(asked => move |worker| {
                asked.set((worker.name().to_owned(), worker.stack_size())).unwrap();
                thread::Builder::new().name("custom-0".to_owned()).spawn(|| worker.run())
            }))
            .build()
            .unwrap();
        assert_eq!(in_task(&pool, |_| current_pool_name()), "custom");
        let (name, stack_size) = asked.get().unwrap();
        assert!(name.starts_with("io-"), "{name}");
        assert_eq!(*stack_size, Some(1 << 20));
    });
}

#[test]
fn workers_get_the_stack_size_asked_for() {
    watched(|| {
        let pool = sized(1, 1, 0).stack_size(64 << 20).build().unwrap();
        // Four times a thread's default stack.
        assert_eq!(
            in_task(&pool, |_| black_box(&[black_box(1_u8); 8 << 20]).len()),
            8 << 20
        );
    });
}

#[test]
fn thread_hooks_and_thread_local_destructors_can_submit_to_a_full_blocking_pool() {
    watched(|| {
        thread_local!(static AT_EXIT: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
        let (own, calls, runs) = (
            Arc::new(Mutex::new(None::<Pool>)),
            Counter::new(),
            Counter::new(),
        );
        // Only the first three calls submit, or each would start a worker that submits more.
        let submit = with!(own, calls, runs => move || {
            if calls.bump() <= 3 {
                let pool = own.lock().unwrap().clone().unwrap();
                (0..3).for_each(|_| pool.execute(runs.task()).unwrap());
            }
        });
        let pool = sized(0, 1, 0)
            .rejection(Rejection::Block)
            .keep_alive(BRIEF)
            .on_thread_start(submit.clone())
            .on_thread_stop(submit.clone())
            .build()
            .unwrap();
        *own.lock().unwrap() = Some(pool.clone());
        in_task(&pool, |_| AT_EXIT.set(Some(Box::new(OnDrop(submit)))));
        runs.await_count(9);
        own.lock().unwrap().take();
    });
}
