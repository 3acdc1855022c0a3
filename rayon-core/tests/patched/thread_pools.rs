//! What rayon's own tests do not ask of a `ThreadPool`.

use std::sync::{Arc, Barrier};
use std::thread;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::support::*;

fn threads(count: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(count)
}

#[test]
fn a_dropped_pool_keeps_every_thread_for_what_was_spawned() {
    watched(|| {
        for _ in 0..200 {
            let (exited, meeting) = (Counter::new(), Arc::new(Barrier::new(4)));
            let pool = threads(3).exit_handler(with!(exited => move |_| _ = exited.bump()));
            let meet = with!(meeting => move |_| _ = meeting.wait());
            let job = move || (0..3).into_par_iter().with_max_len(1).for_each(meet);
            pool.build().unwrap().spawn(job);
            meeting.wait();
            exited.await_count(3);
        }
    });
}

#[test]
fn the_handlers_know_their_thread_and_its_pool() {
    watched(|| {
        let log = Log::new();
        let handler = with!(log => move |index| {
            let sum: u32 = (0..10).into_par_iter().sum();
            log.push((rayon::current_thread_index() == Some(index), rayon::current_num_threads(), sum));
        });
        let pool = threads(3)
            .start_handler(handler.clone())
            .exit_handler(handler);
        pool.build_scoped(|thread| thread.run(), |_| ()).unwrap();
        assert_eq!(log.entries(), [(true, 3, 45); 6]);
    });
}

#[test]
fn only_its_own_threads_run_its_jobs() {
    watched(|| {
        let pool = threads(2)
            .thread_name(|index| format!("own-{index}"))
            .build()
            .unwrap();
        let is_own = |_| {
            let index = rayon::current_thread_index().unwrap();
            thread::current().name() == Some(&format!("own-{index}"))
        };
        (0..100).for_each(|_| assert!(pool.install(|| (0..9).into_par_iter().all(is_own))));
    });
}

#[test]
fn threads_may_start_after_the_build_or_never() {
    watched(|| {
        let mut unstarted = Vec::new();
        let keep = |thread| {
            unstarted.push(thread);
            Ok(())
        };
        let (pool, ran) = (
            threads(3).spawn_handler(keep).build().unwrap(),
            Counter::new(),
        );
        let last = unstarted.pop().unwrap();
        drop(unstarted);
        pool.spawn(ran.task());
        let thread = thread::spawn(|| last.run());
        assert_eq!(pool.install(rayon::current_thread_index), Some(2));
        drop(pool);
        thread.join().unwrap();
        assert_eq!(ran.get(), 1);
    });
}

#[test]
#[cfg_attr(millpond_sanitized, ignore = "such a pool is never freed")]
fn the_current_thread_alone_can_be_the_pool() {
    watched(|| {
        let (pool, ran) = (
            threads(1).use_current_thread().build().unwrap(),
            Counter::new(),
        );
        assert!(
            (0..99)
                .into_par_iter()
                .all(|_| rayon::current_thread_index() == Some(0))
        );
        pool.spawn_broadcast(with!(ran => move |_| _ = ran.bump()));
        assert_eq!(
            (pool.broadcast(|_| thread_id()), ran.get()),
            (vec![thread_id()], 1)
        );
        drop(pool);
        assert_eq!((0..10).into_par_iter().sum::<u32>(), 45);
    });
}

#[test]
#[cfg_attr(millpond_sanitized, ignore = "such a pool is never freed")]
fn the_other_threads_exit_once_the_current_one_has_run_the_last_job() {
    watched(|| {
        let (ran, exited) = (Counter::new(), Counter::new());
        let on_exit = with!(exited => move |_| _ = rayon::join(|| (), || exited.bump()));
        let pool = threads(2)
            .use_current_thread()
            .exit_handler(on_exit)
            .build()
            .unwrap();
        pool.spawn_broadcast(with!(ran => move |_| _ = ran.bump()));
        drop(pool);
        ran.await_count(1);
        stays(|| exited.get() == 0);
        rayon::yield_now();
        exited.await_count(1);
    });
}
