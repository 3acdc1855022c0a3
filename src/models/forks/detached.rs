//! Forks that nothing waits for, against the end of their pool.

use millpond_core::global;
use millpond_core::registry::{Hooks, RunState};
use millpond_core::scheduler::shutdown;
use millpond_core::settings::Settings;
use millpond_core::spawn::detached;
use millpond_core::sync::{check, thread};
use millpond_core::worker::{Hosted, Worker};

use crate::models::support::*;

#[test]
fn a_spawn_against_the_last_worker_leaving() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        race(|| {
            let closer = beside(&pool, crate::Pool::shutdown);
            detached::spawn(pool.scheduler(), ran.task());
            closer.join();
        });
        assert_eq!((ran.get(), pool.state()), (1, RunState::Terminated));
    });
}

#[test]
fn every_worker_stays_for_a_spawn() {
    check::sample(1000, || {
        let builder = prestarted(2).thread_factory(failing(|earlier| earlier > 1));
        let (pool, met) = (builder.build().unwrap(), Door::shut());
        let (wait, open) = (met.waiter(), met.opener());
        race(|| {
            detached::spawn(pool.scheduler(), || _ = crate::join(wait, open));
            pool.shutdown();
        });
        assert_eq!(pool.state(), RunState::Terminated);
    });
}

#[test]
fn a_worker_stays_for_a_spawn_that_is_in_no_queue() {
    check::sample(100, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let (scheduler, worker) = (pool.scheduler(), occupy(&pool));
        detached::spawn(scheduler, ran.task());
        // As a thief has it, between its steal and its start.
        let fork = scheduler.forks().list().pop().unwrap();
        race(|| {
            worker.open();
            pool.shutdown();
        });
        let state = pool.state();
        Worker::using(scheduler, || fork.run());
        scheduler.notify();
        settle();
        assert_eq!(
            (state, pool.state()),
            (RunState::Shutdown, RunState::Terminated)
        );
    });
}

#[test]
fn a_hosted_worker_that_starts_against_the_end_of_its_pool() {
    model(2, 1, || {
        let pool = global::new_pool(Settings::with_sizes(1, 1), Hooks::default());
        let (worker, ran) = (Hosted::new(&pool), Counter::default());
        race(|| {
            thread::spawn(|| worker.run(|| (), || ()));
            detached::spawn(&pool, ran.task());
            shutdown::shutdown(&pool);
        });
        assert_eq!((ran.get(), pool.state()), (1, RunState::Terminated));
    });
}
