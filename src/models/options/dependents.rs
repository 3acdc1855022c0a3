//! A task's end against a dependent's coming, its cancellation, and the end of its pool.

use super::*;
use crate::{SharedHandle, Task};

impl Watched {
    fn after(pool: &Pool, parent: TaskHandle<()>) -> Self {
        let ran = Counter::default();
        let task = ran.task();
        let handle = pool.after(parent).submit(|()| task()).unwrap();
        Self { ran, handle }
    }
}

/// A task that is running, and ends when the door opens.
fn running(pool: &Pool) -> (Door, TaskHandle<()>) {
    let door = Door::shut();
    let handle = pool.submit(door.waiter()).unwrap();
    settle();
    (door, handle)
}

/// A pool whose monitor has started, which spares loom its first steps.
fn monitored() -> Pool {
    let pool = one_worker();
    pool.after(Vec::<TaskHandle<()>>::new())
        .execute(drop)
        .unwrap();
    settle();
    pool
}

#[test]
fn finishing_against_registering() {
    model(2, 1, || {
        let pool = monitored();
        let (door, parent) = running(&pool);
        let child = race(|| (door.open(), Watched::after(&pool, parent)).1);
        child.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn finishing_against_cancelling_the_dependent() {
    model(2, 1, || {
        let pool = one_worker();
        let (door, parent) = running(&pool);
        let child = Watched::after(&pool, parent);
        let cancelled = race(|| (door.open(), child.handle.cancel()).1);
        assert_eq!(child.outcome().is_err(), cancelled);
        check_accounts(&pool);
    });
}

#[test]
fn finishing_against_registering_against_cancelling_the_dependency() {
    model(1, 1, || {
        let pool = monitored();
        let worker = occupy(&pool);
        let parent = pool.submit(|| ()).unwrap().share();
        let (child, cancelled) = race(|| {
            let canceller = beside(&parent, SharedHandle::cancel);
            worker.open();
            (
                pool.after(parent.clone()).submit(drop).unwrap(),
                canceller.join(),
            )
        });
        assert!(child.is_finished());
        assert_eq!(
            matches!(child.join(), Err(TaskError::DependencyFailed(_))),
            cancelled
        );
        check_accounts(&pool);
    });
}

#[test]
fn finishing_against_shutdown_now() {
    model(1, 1, || {
        let pool = one_worker();
        let (door, parent) = running(&pool);
        let child = Watched::after(&pool, parent);
        race(|| {
            door.open();
            pool.shutdown_now().into_iter().for_each(Task::run);
        });
        assert!(pool.await_termination(Duration::ZERO));
        child.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn finishing_on_another_pool_against_a_worker_that_joins_the_dependent() {
    model(2, 1, || {
        let (pool, other) = (one_worker(), one_worker());
        let (door, parent) = running(&other);
        let Watched { ran, handle } = Watched::after(&pool, parent);
        let worker = occupy_then(&pool, |_| handle.join().unwrap());
        race(|| [worker, door].iter().for_each(Door::open));
        assert_eq!((ran.get(), pool.stats().completed), (1, 2));
        check_accounts(&pool);
    });
}

#[test]
fn a_next_attempt_against_cancel() {
    model(1, 1, || {
        let (pool, door) = (one_worker(), Door::shut());
        let own = door.clone();
        let retried = keyed(&pool).retry([TICK], move || (own.wait(), Err::<(), ()>(())).1);
        let (retried, behind) = (retried.unwrap(), Watched::submit(keyed(&pool)));
        settle();
        race(|| (door.open(), retried.cancel()));
        assert!(retried.is_finished());
        assert_eq!(retried.join().unwrap(), Err(()));
        behind.outcome().unwrap();
        check_accounts(&pool);
    });
}
