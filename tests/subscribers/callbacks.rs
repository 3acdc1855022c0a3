//! A subscriber may use a pool from inside its callbacks.

use std::panic;
use std::sync::{Mutex, Once};
use std::thread;

use millpond::{Pool, Rejection};
use tracing::dispatcher::with_default;

use crate::{spy::*, support::*};

/// Counts this thread's panics from now on, even those that the library catches.
fn panics() -> Counter {
    thread_local!(static PANICS: Counter = Counter::new());
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANICS.with(Counter::bump);
            print(info);
        }));
    });
    PANICS.with(Counter::clone)
}

/// Calls `f` from the callback for an event, which must reach `spy`.
fn in_callback(spy: &Spy, f: impl FnOnce() + Send + 'static) {
    let (f, calls, panics) = (Mutex::new(Some(f)), Counter::new(), panics());
    spy.on_call(with!(calls => move |what| {
        if what == "call" {
            f.lock().unwrap().take().unwrap()();
            calls.bump();
        }
    }));
    tracing::info!(target: "call", "");
    assert_eq!((calls.get(), panics.get()), (1, 0));
}

fn use_every_form(pool: &Pool) {
    assert_eq!(pool.join(|| 1, || 2), (1, 2));
    assert_eq!(pool.map(0..100, |n| n).sum::<i32>(), 4950);
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    let count = Counter::new();
    pool.for_each(0..100, |_| _ = count.bump());
    pool.scope(|s| s.spawn(|_| _ = count.bump()));
    assert_eq!(count.get(), 101);
}

#[test]
fn every_form_of_work_runs_on_a_worker_or_off_it_under_either_kind_of_subscriber() {
    fn check(global: &Spy, pool: &Pool) {
        in_callback(global, with!(pool => move || use_every_form(&pool)));
        let scoped = Spy::default();
        let work = with!(pool => move || use_every_form(&pool));
        with_default(&scoped.dispatch(), || in_callback(&scoped, work));
    }
    alone(|global| {
        let pool = pool(1, 1, 4);
        in_two_spans(|| check(global, &pool));
        in_task(&pool, with!(global => move |pool| check(&global, pool)));
    });
}

#[test]
fn scoped_subscribers_may_come_and_go_on_other_threads_meanwhile() {
    alone(|global| {
        let (pool, scoped) = (pool(2, 2, 4), Spy::default().dispatch());
        thread::scope(|threads| {
            let user = threads.spawn(|| {
                for _ in 0..500 {
                    let work = with!(pool => move || use_every_form(&pool));
                    in_two_spans(|| in_callback(global, work));
                }
            });
            while !user.is_finished() {
                with_default(&scoped, thread::yield_now);
            }
        });
    });
}

#[test]
fn the_caller_runs_a_task() {
    alone(|global| {
        let pool = sized(1, 1, 1).rejection(Rejection::CallerRuns);
        let pool = pool.build().unwrap();
        let (gate, ran) = (saturate(&pool), Counter::new());
        in_callback(
            global,
            with!(pool, ran => move || pool.execute(ran.task()).unwrap()),
        );
        assert_eq!(ran.get(), 1);
        gate.open();
    });
}

#[test]
fn a_task_from_before_the_callback_is_joined_and_its_spans_close() {
    alone(|global| {
        let open = global.open_spans();
        let join = with!(global => move |pool: &Pool| {
            let handle = in_two_spans(|| pool.submit(|| 42).unwrap());
            in_callback(&global, || assert_eq!(handle.join().unwrap(), 42));
        });
        in_task(&pool(1, 1, 4), join);
        assert_eq!(global.open_spans(), open);
    });
}

#[test]
fn the_last_scoped_subscriber_may_end_during_the_callback() {
    alone(|global| {
        let (gate, ran) = (Gate::new(), Counter::new());
        let scoped = Spy::default().dispatch();
        let other = thread::spawn(with!(gate => move || with_default(&scoped, gate.task())));
        gate.await_arrivals(1);
        let work = with!(ran => move || {
            let pool = pool(1, 1, 4);
            pool.task().delay(HOUR).execute(ran.task()).unwrap();
            gate.open();
            other.join().unwrap();
            pool.task().delay(HOUR).execute(ran.task()).unwrap();
            pool.shutdown_now().into_iter().for_each(|task| task.run());
        });
        in_callback(global, work);
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn answering_a_rejection_with_a_task_does_not_recurse() {
    alone(|global| {
        let (pool, answers) = (pool(1, 1, 4), Counter::new());
        pool.close();
        global.on_call(with!(pool, answers => move |_| {
            if answers.bump() < 10 {
                pool.execute(|| ()).unwrap_err();
            }
        }));
        pool.execute(|| ()).unwrap_err();
        assert_eq!(answers.get(), 1);
    });
}

#[test]
fn shipping_events_with_tasks_that_log_comes_to_an_end() {
    alone(|global| {
        let (pool, shipped) = (pool(1, 1, 4), Counter::new());
        global.on_call(with!(pool, shipped => move |what| {
            if what == "ship" && shipped.bump() < 10 {
                pool.execute(|| tracing::info!(target: "ship", "")).unwrap();
            }
        }));
        tracing::info!(target: "ship", "");
        pool.wait_idle();
        assert!(matches!(shipped.get(), 1 | 2), "{shipped:?}");
    });
}
