//! The three loops, as each contender spells them.

use std::sync::Mutex;

use crate::workloads::caller::{Enter, Serial};

/// The work of one item.
pub trait ItemFn: Fn(u64) -> u64 + Copy + Send + Sync + 'static {}

impl<F: Fn(u64) -> u64 + Copy + Send + Sync + 'static> ItemFn for F {}

pub trait LoopPool: Enter {
    fn sum(&self, items: &[u64], f: impl ItemFn) -> u64;
    fn update(&self, items: &mut [u64], f: impl ItemFn);
    fn collect(&self, items: &[u64], f: impl ItemFn) -> Vec<u64>;
}

impl LoopPool for millpond::Pool {
    fn sum(&self, items: &[u64], f: impl ItemFn) -> u64 {
        let add = |sum: u64, item: &u64| sum.wrapping_add(f(*item));
        self.fold(items, || 0, add, u64::wrapping_add)
    }

    fn update(&self, items: &mut [u64], f: impl ItemFn) {
        self.for_each(items, |item| *item = f(*item));
    }

    fn collect(&self, items: &[u64], f: impl ItemFn) -> Vec<u64> {
        self.map_vec(items, |&item| f(item))
    }
}

impl LoopPool for Serial {
    fn sum(&self, items: &[u64], f: impl ItemFn) -> u64 {
        items.iter().map(|&item| f(item)).fold(0, u64::wrapping_add)
    }

    fn update(&self, items: &mut [u64], f: impl ItemFn) {
        items.iter_mut().for_each(|item| *item = f(*item));
    }

    fn collect(&self, items: &[u64], f: impl ItemFn) -> Vec<u64> {
        items.iter().map(|&item| f(item)).collect()
    }
}

/// On one of the pool's own workers, `install` is a plain call.
impl LoopPool for rayon::ThreadPool {
    fn sum(&self, items: &[u64], f: impl ItemFn) -> u64 {
        use rayon::prelude::*;
        let results = items.par_iter().map(|&item| f(item));
        self.install(|| results.reduce(|| 0, u64::wrapping_add))
    }

    fn update(&self, items: &mut [u64], f: impl ItemFn) {
        use rayon::prelude::*;
        self.install(|| items.par_iter_mut().for_each(|item| *item = f(*item)));
    }

    fn collect(&self, items: &[u64], f: impl ItemFn) -> Vec<u64> {
        use rayon::prelude::*;
        self.install(|| items.par_iter().map(|&item| f(item)).collect())
    }
}

/// A loop needs the whole pool to itself, so paralight is always called from outside.
type Paralight = Mutex<paralight::threads::ThreadPool>;

impl Enter for Paralight {}

impl LoopPool for Paralight {
    fn sum(&self, items: &[u64], f: impl ItemFn) -> u64 {
        use paralight::prelude::*;
        let pool = &mut *self.lock().unwrap();
        let results = items.par_iter().map(|&item| f(item));
        results
            .with_thread_pool(pool)
            .reduce(|| 0, u64::wrapping_add)
    }

    fn update(&self, items: &mut [u64], f: impl ItemFn) {
        use paralight::prelude::*;
        let pool = &mut *self.lock().unwrap();
        let items = items.par_iter_mut().with_thread_pool(pool);
        items.for_each(|item| *item = f(*item));
    }

    fn collect(&self, items: &[u64], f: impl ItemFn) -> Vec<u64> {
        use paralight::prelude::*;
        let pool = &mut *self.lock().unwrap();
        let results = items.par_iter().map(|&item| f(item));
        results.with_thread_pool(pool).collect()
    }
}
