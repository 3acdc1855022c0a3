//! Each component by itself, with no pool around it.

use std::sync::Arc;

use millpond_core::admission::Admission;
use millpond_core::queue::{Oldest, Ready};
use millpond_core::registry::{Idle, Metrics, Parker, Registry, RunState};
use millpond_core::sync::{AtomicBool, Deadline, Ordering, Pinned, fence, thread};
use millpond_core::task::{Entry, Priority};

use super::support::*;
use crate::Config;

#[test]
fn admission_gives_the_last_place_to_one_submitter() {
    model(3, 2, || {
        let config = Config {
            queue_capacity: 1,
            ..Config::default()
        };
        let admission = Arc::new(Admission::new(&config.into_settings(), 1));
        admission.gate().set_has_workers(true);
        let acquire = |admission: &Arc<Admission>| admission.try_acquire(|| usize::MAX);
        let [one, other] = race(|| {
            let other = beside(&admission, acquire);
            [acquire(&admission), other.join()]
        });
        assert_ne!(one, other);
    });
}

#[test]
fn the_registry_terminates_once_when_its_last_worker_has_left() {
    model(3, 1, || {
        let (registry, hooks) = (Arc::new(Registry::new(1)), Counter::default());
        assert!(registry.ctl().reserve(1));
        let (worker, hook) = (registry.lock().add(String::new()), hooks.task());
        registry.lock().make_live(&worker, 1);
        race(|| {
            beside(&registry, move |registry| {
                registry.lock().retire(&worker, || ());
                registry.lock().remove(&worker);
                registry.try_terminate(|| true, hook);
            });
            registry.lock().advance(RunState::Shutdown);
            registry.try_terminate(|| true, hooks.task());
        });
        assert_eq!(
            (registry.ctl().state(), hooks.get()),
            (RunState::Terminated, 1)
        );
    });
}

#[test]
fn the_queues_give_the_oldest_task_while_it_moves_to_the_front() {
    model(3, 1, || {
        let queues = Arc::new(Ready::default());
        queues.main().push_with(|| Entry::bare(|| ()));
        let oldest = race(|| {
            beside(&queues, |queues| {
                queues.compact(Priority::Normal, &Pinned::new(), || false)
            });
            queues.take_oldest(Priority::Normal, || 0)
        });
        assert!(matches!(oldest, Oldest::Found(_)));
    });
}

#[test]
fn an_idle_worker_sees_the_work_or_is_notified() {
    model(3, 2, || {
        let (shared, parker) = (
            Arc::new((Idle::default(), AtomicBool::new(false))),
            Parker::for_this_thread(),
        );
        let (idle, work) = &*shared;
        idle.start_searching();
        race(|| {
            beside(&shared, |shared| {
                shared.1.store(true, Ordering::Relaxed);
                fence();
                shared.0.notify_one();
            });
            idle.register(&parker, ());
            assert!(work.load(Ordering::Relaxed) || parker.park(Deadline::NEVER));
            assert!(idle.deregister(&parker).is_some());
        });
        assert_eq!((idle.searching(), idle.parked()), (1, 0));
    });
}

#[test]
fn a_watcher_learns_that_the_last_idle_worker_is_lent() {
    model(3, 2, || {
        let idle = Arc::new(Idle::default());
        idle.start_searching();
        idle.register(&Parker::for_this_thread(), ());
        race(|| {
            beside(&idle, |idle| idle.lend(|| true).unwrap());
            let _entry = idle.watch();
            if idle.has_any() {
                thread::park();
            }
        });
    });
}

#[test]
fn the_metrics_lose_no_count_of_a_worker_that_leaves() {
    model(3, 1, || {
        let metrics = Arc::new(Metrics::new());
        let worker = metrics.register();
        worker.count_completed();
        let completed = race(|| {
            beside(&metrics, move |metrics| metrics.deregister(&worker));
            metrics.totals(false).completed
        });
        assert_eq!(completed, 1);
    });
}
