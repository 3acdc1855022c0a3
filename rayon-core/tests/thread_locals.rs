//! A broadcast finds what earlier items left in thread-locals. No other has run in this process.

use std::cell::Cell;

use rayon::prelude::*;

#[path = "../../tests/pool/support.rs"]
mod support;

thread_local!(static COUNT: Cell<usize> = const { Cell::new(0) });

#[test]
fn a_broadcast_collects_the_counts_of_every_item() {
    support::watched(|| {
        let count = |_| COUNT.set(COUNT.get() + 1);
        (0..100).for_each(|_| (0..10).into_par_iter().for_each(count));
        let total: usize = rayon::broadcast(|_| COUNT.get()).into_iter().sum();
        assert_eq!(total, 1000);
    });
}
