//! `reduce`, `fold_unordered`, and totals that are large.

use std::rc::Rc;

use crate::case::for_all_cases;
use crate::ledger::{Ledger, Planned, Tracked};
use crate::support::*;

/// The order of merges that `reduce` promises, on one thread.
fn in_pairs<A: Copy>(values: &[A], merge: &impl Fn(A, A) -> A) -> A {
    let at = match values.len() {
        1 => return values[0],
        len if len.is_power_of_two() => len / 2,
        len => len - (1 << len.trailing_zeros()),
    };
    merge(
        in_pairs(&values[..at], merge),
        in_pairs(&values[at..], merge),
    )
}

#[test]
fn reduce_merges_in_an_order_that_only_the_length_decides() {
    for_all_cases(|case| {
        let (mut rng, pool) = (case.rng(), case.pool());
        let len = 1 + case.any_len() * rng.choice([1, 1, 40]).unwrap();
        let values = Vec::from_iter((0..len).map(|_| rng.u64(..)));
        // Not associative, so any other order gives another value.
        let mix = |a: u64, b: u64| (a.rotate_left(7) ^ b).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let expected = in_pairs(&values, &mix);
        // Later calls take longer steps, and boxes are merged by other code than plain values.
        for _ in 0..3 {
            assert_eq!(pool.reduce(&values, |it| *it, mix), Some(expected));
        }
        let boxed = pool.reduce(&values, |it| Box::new(*it), |a, b| mix(*a, *b).into());
        assert_eq!(boxed, Some(expected.into()));
        assert_eq!(pool.reduce(&values[..0], |it| *it, mix), None);
    });
}

#[test]
fn fold_unordered_adds_each_item_once_with_a_total_for_each_thread() {
    for_all_cases(|case| {
        let (len, inits) = (case.any_len(), Counter::new());
        let words = Vec::from_iter((0..len).map(|n| n.to_string()));
        let not_send = Rc::new(());
        let input = words.iter().inspect(move |_| drop(not_send.clone()));
        let init = || (inits.bump(), Vec::new()).1;
        let add = |mut seen: Vec<usize>, word: &String| {
            case.work();
            seen.push(word.parse().unwrap());
            seen
        };
        let mut seen = (case.pool()).fold_unordered(input, init, add, |a, b| [a, b].concat());
        seen.sort();
        assert_eq!(seen, Vec::from_iter(0..len));
        assert!((1..=case.workers()).contains(&inits.get()));
    });
}

#[test]
fn a_panic_in_fold_unordered_resumes_and_everything_drops_once() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let place = case.rng().usize(..len);
        let add = |total: Tracked<'_>, item: Tracked<'_>| match total.into_index() {
            _ if item.index() == place => Planned::Closure(place).raise(),
            count => ledger.track(count + 1, true),
        };
        let (init, items) = (|| ledger.track(0, true), ledger.items(len));
        let outcome = Planned::catch(|| case.pool().fold_unordered(items, init, add, |a, _| a));
        assert_eq!(outcome.err(), Some(Planned::Closure(place)));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn a_large_total_fits_a_workers_stack() {
    // A build without optimisation copies a value at every move.
    const LEN: usize = if cfg!(debug_assertions) {
        32 << 10
    } else {
        64 << 10
    };
    type Counts = [u32; LEN];
    watched(|| {
        let pool = pool(3, 3, 4);
        let add = |mut counts: Counts, n: usize| {
            counts[n % 7] += 1;
            counts
        };
        let merge = |mut a: Counts, b: Counts| {
            (0..7).for_each(|index| a[index] += b[index]);
            a
        };
        let fold = || pool.fold(0..700, || [0; LEN], add, merge)[6];
        let unordered = || pool.fold_unordered(0..700, || [0; LEN], add, merge)[6];
        assert_eq!(
            [fold(), pool.install(fold), pool.install(unordered)],
            [100; 3]
        );
    });
}
