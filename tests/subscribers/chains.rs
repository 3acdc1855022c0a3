//! A chain of follow-ups holds a bounded number of spans, and nested work keeps all its parents.

use millpond::{Pool, Scope};
use tracing::{Span, info_span};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::{spy::*, support::*};

const LINKS: usize = 2000;
const BOUND: usize = 140;
const DEEP: usize = 2 * BOUND;

/// The current span and its ancestors.
fn spans_above() -> usize {
    let count = Span::current().with_subscriber(|(id, subscriber)| {
        let registry = subscriber.downcast_ref::<Registry>().unwrap();
        registry.span(id).unwrap().scope().count()
    });
    count.unwrap_or(0)
}

#[track_caller]
fn assert_bounded(depths: &Log<usize>) {
    let depths = depths.entries();
    assert_eq!(
        (depths.len(), &depths[..64]),
        (LINKS, &*Vec::from_iter(1..=64))
    );
    assert!(depths.iter().all(|&depth| depth <= BOUND), "{depths:?}");
}

#[test]
fn a_chain_of_tasks_is_cut() {
    /// With `overlaps`, each task is still running when the next starts.
    fn poll(pool: Pool, left: usize, depths: Log<usize>, overlaps: bool) {
        let _span = info_span!("poll").entered();
        depths.push(spans_above());
        if left > 1 {
            let started = Gate::new();
            let next = with!(pool, started => move || {
                started.open();
                poll(pool, left - 1, depths, overlaps);
            });
            pool.execute(next).unwrap();
            if overlaps {
                started.wait();
            }
        }
    }
    for (workers, overlaps) in [(1, false), (3, false), (3, true)] {
        alone(move |global| {
            let (pool, depths) = (pool(workers, workers, 4), Log::new());
            let open = global.open_spans();
            poll(pool.clone(), LINKS, depths.clone(), overlaps);
            pool.wait_idle();
            assert_bounded(&depths);
            // The registry can leak the ancestors of a span that two threads drop at once.
            if workers == 1 {
                assert_eq!(global.open_spans(), open);
            }
        });
    }
}

#[test]
fn a_chain_of_forks_is_cut() {
    fn step<'a>(scope: &Scope<'a>, left: usize, depths: &'a Log<usize>) {
        let _span = info_span!("step").entered();
        depths.push(spans_above());
        if left > 1 {
            scope.spawn(move |scope| step(scope, left - 1, depths));
        }
    }
    alone(|_| {
        let depths = Log::new();
        pool(2, 2, 4).scope(|scope| step(scope, LINKS, &depths));
        assert_bounded(&depths);
    });
}

#[test]
fn a_chain_that_opens_no_span_keeps_the_one_it_began_in() {
    fn pass_on(pool: Pool, left: usize, seen: Log<Option<&'static str>>) {
        match left {
            0 => seen.push(current_span()),
            _ => (pool.clone().execute(move || pass_on(pool, left - 1, seen))).unwrap(),
        }
    }
    alone(|_| {
        let (pool, seen) = (pool(2, 2, 4), Log::new());
        info_span!("request").in_scope(|| pass_on(pool.clone(), LINKS, seen.clone()));
        pool.wait_idle();
        assert_eq!(seen.entries(), [Some("request")]);
    });
}

#[test]
fn nested_work_keeps_every_parent() {
    fn by_join(pool: &Pool, left: usize) -> usize {
        info_span!("level").in_scope(|| match left {
            1 => spans_above(),
            _ => pool.join(|| (), || by_join(pool, left - 1)).1,
        })
    }
    fn by_handle(pool: &Pool, left: usize) -> usize {
        if left == 0 {
            return spans_above();
        }
        let next = with!(pool => move || by_handle(&pool, left - 1));
        let handle = info_span!("level").in_scope(|| pool.submit(next).unwrap());
        handle.join().unwrap()
    }
    alone(|_| {
        let pool = sized(2, 2, 4).stack_size(16 << 20).build().unwrap();
        assert_eq!((by_join(&pool, DEEP), by_handle(&pool, DEEP)), (DEEP, DEEP));
    });
}
