//! A panic of a destructor that the pool calls costs no result, and aborts nothing.

use std::time::Instant;

use millpond::{InvokeError, Pool};

use crate::support::*;

/// Yields `items`, and panics when it is dropped.
fn armed<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let bomb = Bomb;
    items.into_iter().inspect(move |_| _ = &bomb)
}

#[test]
fn invoke_drops_the_tasks_that_it_no_longer_wants() {
    watched(|| {
        let pool = pool(1, 1, 0);
        let late = pool.invoke_all([holding(Bomb), holding(Bomb)], Some(Instant::now()));
        assert!(matches!(
            late[..],
            [Err(InvokeError::TimedOut), Err(InvokeError::TimedOut)]
        ));
        assert_eq!(stats_at_rest(&pool).panicked, 2);

        let pulled = Gate::new();
        let tasks = (0..2).map(|index| {
            if index == 1 {
                pulled.open();
                pool.wait_idle();
            }
            let capture = (index == 1).then(|| Bomb);
            with!(pulled => move || (pulled.wait(), drop(capture), Bomb).2)
        });
        std::mem::forget(pool.invoke_any(armed(tasks), None).unwrap());
        assert_eq!(stats_at_rest(&pool).panicked, 4);

        pool.shutdown();
        let refused = pool.invoke_all(armed([holding(Bomb)]), None);
        assert!(matches!(refused[..], [Err(InvokeError::Rejected(_))]));
        assert_eq!(pool.stats().panicked, 6);
    });
}

#[test]
fn invoke_drops_its_results_while_its_input_panics() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let tasks = (0..3).map(|index| {
            pool.wait_idle();
            (index == 2).then(boom);
            || Bomb
        });
        assert_eq!(panic_message(|| pool.invoke_all(tasks, None)), "boom");
        assert_eq!(stats_at_rest(&pool).panicked, 2);
    });
}

#[test]
fn a_loop_drops_its_closures() {
    watched(|| {
        let pool = pool(2, 2, 4);
        let with_bomb = |f: fn(u32) -> u32| {
            let bomb = Bomb;
            move |n| (&bomb, f(n)).1
        };
        assert_eq!(pool.map_vec(0..3, with_bomb(|n| n + 1)), [1, 2, 3]);
        let (init, step, merge) = (with_bomb(|n| n), with_bomb(|n| n), with_bomb(|n| n));
        assert_eq!(
            pool.fold(
                0..5,
                move || init(0),
                move |a, n| step(a + n),
                move |a, b| merge(a + b)
            ),
            10
        );
        let fails = with_bomb(|n| n);
        assert_eq!(pool.try_for_each(4..9, move |n| Err(fails(n))), Err(4));
        let panics = with_bomb(|_| panic!("item"));
        assert_eq!(
            panic_message(|| pool.for_each(0..1, move |n| _ = panics(n))),
            "item"
        );
        assert_eq!(pool.stats().panicked, 6);
    });
}

#[test]
fn a_map_drops_its_function_and_its_input() {
    watched(|| {
        for taken in [0, 1, 9] {
            let (pool, bomb) = (pool(2, 2, 4), Bomb);
            let map = pool.map(armed(0..3), move |n| (&bomb, n).1).window(1);
            assert!(map.take(taken).eq(0..taken.min(3)));
            eventually(|| pool.stats().panicked == 2);
        }
    });
}

#[test]
fn execute_all_drops_its_input() {
    watched(|| {
        let (pool, runs) = (pool(1, 1, 4), Counter::new());
        pool.execute_all(armed([runs.task()])).unwrap();
        assert_eq!((stats_at_rest(&pool).panicked, runs.get()), (1, 1));
    });
}

#[test]
fn a_pool_drops_its_hooks() {
    watched(|| {
        let drops = Counter::new();
        let hook = || {
            let held = (drops.token(), Bomb);
            move || _ = &held
        };
        let handler = hook();
        let builder = Pool::builder()
            .on_thread_start(hook())
            .on_terminated(hook());
        let pool = builder
            .rejection_handler(move |_, _| handler())
            .build()
            .unwrap();
        assert_eq!(pool.install(|| 7), 7);
        drop(pool);
        drops.await_count(3);
    });
}

#[test]
fn a_series_drops_the_panic_of_its_last_run() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let task = pool.task().deadline(Instant::now() + HOUR / 2);
        let series = task.every(HOUR, || std::panic::panic_any(Bomb)).unwrap();
        eventually(|| pool.stats().panicked == 2);
        drop(series);
    });
}
