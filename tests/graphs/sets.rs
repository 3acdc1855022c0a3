//! A `TaskSet` holds tasks that were submitted in any way.

use crate::{outcomes::*, support::*};

#[test]
fn inserted_tasks_come_as_they_finish_on_any_pool() {
    watched(|| {
        let (pool, other) = (pool(2, 2, 4), pool(1, 1, 4));
        let ((last_gate, last), (second_gate, second)) = (gated(&pool, 3), gated(&other, 2));
        let mut set = pool.task_set();
        [last, second, finished(&pool, 1)]
            .into_iter()
            .for_each(|it| set.insert(it));
        assert_eq!((set.len(), set.next().unwrap().unwrap()), (3, 1));
        assert!(set.try_next().is_none());
        second_gate.open();
        assert_eq!(set.next().unwrap().unwrap(), 2);
        last_gate.open();
        assert_eq!(runtime().block_on(set.next_async()).unwrap().unwrap(), 3);
        assert!(set.next().is_none());
    });
}

#[test]
fn the_only_worker_runs_the_members_that_are_ready_and_the_drop_cancels_the_rest() {
    watched(|| {
        let (pool, other) = (pool(1, 1, 8), pool(1, 1, 4));
        let sum = in_task(&pool, move |pool| {
            let mut set = other.task_set();
            set.insert(never(pool));
            set.insert(pool.task().delay(BRIEF).submit(|| 1).unwrap());
            set.insert(
                other
                    .after(pool.submit(|| 2).unwrap())
                    .submit(|n| n)
                    .unwrap(),
            );
            set.insert(pool.task().key(1).try_submit(|| 4).unwrap());
            set.submit(|| 8).unwrap();
            set.take(4).sum::<Result<u32, _>>()
        });
        assert_eq!((sum.unwrap(), at_rest(&pool).cancelled), (15, 1));
    });
}

#[cfg(feature = "futures")]
#[test]
fn a_set_is_a_stream() {
    use futures_core::Stream;

    watched(|| {
        let pool = pool(1, 1, 4);
        let ((gate, handle), mut set) = (gated(&pool, 1), pool.task_set());
        set.insert(handle);
        set.submit(|| 2).unwrap();
        assert_eq!(Stream::size_hint(&set), (2, Some(2)));
        let mut next = std::future::poll_fn(|cx| std::pin::Pin::new(&mut set).poll_next(cx));
        assert!(poll(&mut next).is_pending());
        gate.open();
        let outcomes = std::iter::from_fn(|| runtime().block_on(&mut next));
        assert_eq!(Vec::from_iter(outcomes.flatten()), [1, 2]);
    });
}
