//! Closures and results of unusual size or alignment survive every path through the pool.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use millpond::Rejection;

use crate::support::*;

/// Live values are counted in a static, so that counting adds nothing to their size.
static ALIVE: AtomicUsize = AtomicUsize::new(0);

/// `N` known bytes with the alignment of `A`.
struct Value<A, const N: usize>([A; 0], [u8; N]);

impl<A, const N: usize> Value<A, N> {
    fn new() -> Self {
        ALIVE.fetch_add(1, SeqCst);
        Self([], std::array::from_fn(|i| i as u8))
    }

    fn checked(self) -> Self {
        assert!(black_box(&raw const self).is_aligned());
        assert!(self.1.iter().enumerate().all(|(i, &byte)| byte == i as u8));
        self
    }
}

impl<A, const N: usize> Drop for Value<A, N> {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, SeqCst);
        assert!(black_box(&raw const *self).is_aligned());
    }
}

#[repr(align(32))]
struct Vector;

#[repr(align(4096))]
struct Page;

fn check_every_path<A: Send + 'static, const N: usize>() {
    let task = || {
        let value = Value::<A, N>::new();
        move || value.checked()
    };
    let pool = sized(1, 1, 4)
        .rejection(Rejection::DiscardOldest)
        .build()
        .unwrap();
    let execute = || {
        let task = task();
        pool.execute(move || drop(task())).unwrap();
    };

    execute();
    execute();
    drop(pool.submit(task()).unwrap());
    pool.submit(task()).unwrap().join().unwrap().checked();
    pool.wait_idle();

    let gate = occupy(&pool, 1);
    assert!(pool.submit(task()).unwrap().cancel());
    (0..5).for_each(|_| execute());
    let handed_back = pool.submit(task()).unwrap();
    pool.try_submit(task()).err().unwrap().into_inner()();
    pool.shutdown_now()
        .into_iter()
        .skip(1)
        .for_each(|task| task.run());
    handed_back.join().unwrap().checked();
    gate.open();

    assert_eq!(stats_at_rest(&pool).panicked, 0);
    assert_eq!(
        ALIVE.load(SeqCst),
        0,
        "{N} bytes aligned to {}",
        align_of::<A>()
    );
}

#[test]
fn zero_sized_large_and_over_aligned_values_arrive_intact_and_drop_once() {
    watched(|| {
        check_every_path::<u8, 0>();
        check_every_path::<u8, 1>();
        // Sizes on either side of any likely limit for storing a closure inside its task.
        check_every_path::<u64, 40>();
        check_every_path::<u64, 48>();
        check_every_path::<u8, 49>();
        check_every_path::<u64, 56>();
        check_every_path::<u8, 65>();
        check_every_path::<u64, 16_384>();
        check_every_path::<u128, 16>();
        check_every_path::<Vector, 32>();
        check_every_path::<Page, 0>();
        check_every_path::<Page, 1>();
    });
}
