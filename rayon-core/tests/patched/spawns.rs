//! Jobs that nothing waits for, on millpond's pools.

use rayon::Yield;

use crate::support::*;

#[test]
fn a_full_pool_takes_them_and_close_waits_for_them() {
    watched(|| {
        let (pool, ran) = (pool(2, 2, 2), Counter::new());
        let gate = saturate(&pool);
        pool.scope(|_| {
            (0..1000)
                .for_each(|_| rayon::spawn(with!(ran => move || rayon::spawn_fifo(ran.task()))));
        });
        gate.open();
        pool.close();
        assert_eq!((ran.get(), pool.stats().rejected), (1000, 0));
    });
}

#[test]
fn a_panic_goes_to_on_panic() {
    watched(|| {
        let log = Log::new();
        let on_panic = with!(log => move |payload: &_| log.push(text_of(payload)));
        let pool = sized(1, 1, 0).on_panic(on_panic).build().unwrap();
        pool.install(|| rayon::spawn(boom));
        pool.close();
        assert_eq!(log.entries(), ["boom"]);
    });
}

#[test]
fn a_wait_leaves_them_alone_and_a_yield_does_not() {
    watched(|| {
        let ran = Counter::new();
        pool(1, 1, 0).install(|| {
            rayon::join(|| rayon::spawn(ran.task()), || ());
            assert_eq!(ran.get(), 0);
            assert_eq!((rayon::yield_now(), ran.get()), (Some(Yield::Executed), 1));
            rayon::spawn(ran.task());
            assert_eq!(rayon_core::current_thread_has_pending_tasks(), Some(true));
            assert_eq!(
                (rayon::yield_local(), ran.get()),
                (Some(Yield::Executed), 2)
            );
            assert_eq!(rayon::yield_now(), Some(Yield::Idle));
        });
        assert_eq!(rayon::yield_now(), None);
    });
}

#[test]
fn more_than_a_deque_holds_stay_in_order() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 0), Log::new());
        pool.install(|| {
            let log = &log;
            rayon::scope_fifo(|s| (0..500).for_each(|n| s.spawn_fifo(move |_| log.push(n))));
            (500..1000).for_each(|n| rayon::spawn_fifo(log.task(n)));
        });
        pool.close();
        assert!(log.entries().into_iter().eq(0..1000));
    });
}

#[test]
fn as_many_as_current_num_threads_can_wait_for_each_other() {
    watched(|| {
        for is_inside in [false, true].repeat(50) {
            let (pool, gate) = (pool(2, 5, 0), Gate::new());
            let spawn =
                || (0..rayon::current_num_threads()).for_each(|_| rayon::spawn(gate.task()));
            match is_inside {
                true => pool.install(spawn),
                false => pool.scope(|_| spawn()),
            }
            gate.await_arrivals(5);
            gate.open();
        }
    });
}
