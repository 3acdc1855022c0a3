//! Every kind of input gives the items that a plain loop gives.

use std::convert::identity;
use std::iter::{repeat_n, zip};

use millpond::{chunks, chunks_mut, enumerate};

use crate::case::{Case, for_all_cases};
use crate::ledger::{Ledger, Tracked};
use crate::support::Counter;

fn numbers(case: &Case) -> Vec<u32> {
    let mut rng = case.rng();
    (0..case.any_len()).map(|_| rng.u32(..1 << 20)).collect()
}

fn increment(number: &mut u32) -> u32 {
    *number += 1;
    *number
}

macro_rules! range_tests {
    ($($name:ident: $integer:ty,)+) => {$(
        #[test]
        fn $name() {
            for_all_cases(|case| {
                let mut rng = case.rng();
                let len = <$integer>::try_from(case.any_len() / 2).unwrap_or(<$integer>::MAX);
                let anchors = [<$integer>::MIN, 0, <$integer>::MAX, rng.u128(..) as $integer];
                let anchor = rng.choice(anchors).unwrap();
                let (mut start, mut end) = (anchor.saturating_sub(len), anchor.saturating_add(len));
                if rng.u8(..8) == 0 {
                    (start, end) = (end, start);
                }
                if rng.bool() {
                    case.assert_gives(start..end, identity, start..end);
                } else {
                    case.assert_gives(start..=end, identity, start..=end);
                }
            });
        }
    )+};
}

// `splitting` covers every integer type.
range_tests! {
    ranges_of_u8: u8,
    ranges_of_i8: i8,
    ranges_of_i32: i32,
    ranges_of_u64: u64,
    ranges_of_usize: usize,
    ranges_of_i128: i128,
}

#[test]
fn shared_slices_vectors_and_arrays() {
    for_all_cases(|case| {
        let vec = numbers(case);
        let array: [u32; 37] = std::array::from_fn(|index| index as u32);
        case.assert_gives(&vec[..], identity, &vec);
        case.assert_gives(&vec, identity, &vec);
        case.assert_gives(&array, identity, &array);
    });
}

#[test]
fn mutable_slices_vectors_and_arrays() {
    for_all_cases(|case| {
        let mut vec = numbers(case);
        let mut plain = vec.clone();
        case.assert_gives(&mut vec[..], increment, plain.iter_mut().map(increment));
        case.assert_gives(&mut vec, increment, plain.iter_mut().map(increment));
        assert_eq!(vec, plain);

        let mut array = [1; 37];
        case.assert_gives(&mut array, increment, [2; 37]);
        assert_eq!(array, [2; 37]);
    });
}

#[test]
fn owned_vectors() {
    for_all_cases(|case| {
        let mut words: Vec<_> = numbers(case).iter().map(u32::to_string).collect();
        let plain = words.clone();
        words.reserve(case.any_len());
        case.assert_gives(words, identity, plain);
    });
}

#[test]
fn boxed_slices_and_arrays_by_value() {
    for_all_cases(|case| {
        let mut boxed = numbers(case).into_boxed_slice();
        let mut plain = boxed.clone();
        case.assert_gives(&mut boxed, increment, plain.iter_mut().map(increment));
        case.assert_gives(&boxed, identity, &plain);
        case.assert_gives(boxed, identity, plain);
        let words: [String; 37] = std::array::from_fn(|index| index.to_string());
        case.assert_gives(words.clone(), identity, words);
    });
}

#[test]
fn stepped_ranges_and_numbered_items() {
    for_all_cases(|case| {
        let (len, step) = (case.any_len() as i64, case.rng().usize(1..9));
        let (open, closed) = ((-len..len).step_by(step), (-len..=len).step_by(step));
        case.assert_gives(open.clone(), identity, open);
        case.assert_gives(enumerate(closed.clone()), identity, closed.enumerate());
        let vec = numbers(case);
        case.assert_gives(enumerate(vec.clone()), identity, zip(0.., vec));
    });
}

#[test]
fn chunks_of_any_size() {
    for_all_cases(|case| {
        let mut vec = numbers(case);
        let sizes = [1, 2, 7, vec.len().max(1), vec.len() + 1, usize::MAX];
        let size = case.rng().choice(sizes).unwrap();
        case.assert_gives(chunks(&vec, size), identity, vec.chunks(size));

        let mut plain = vec.clone();
        let reverse = |chunk: &mut [u32]| {
            chunk.reverse();
            chunk.to_vec()
        };
        let expected = plain.chunks_mut(size).map(reverse);
        case.assert_gives(chunks_mut(&mut vec, size), reverse, expected);
        assert_eq!(vec, plain);
    });
}

#[test]
fn zips_end_with_the_shortest() {
    for_all_cases(|case| {
        let (a, b, count) = (numbers(case), numbers(case), case.any_len());
        case.assert_gives((&a, b.clone()), identity, zip(&a, b.clone()));
        case.assert_gives((0..=u64::MAX, &a), identity, zip(0.., &a));

        let triples = zip(zip(0..count, &a), b.chunks(2)).map(|((n, a), b)| (n, a, b));
        case.assert_gives((0..count, &a, chunks(&b, 2)), identity, triples);
    });
}

#[test]
fn a_zip_drops_its_surplus_once() {
    for_all_cases(|case| {
        let ledger = Ledger::default();
        let lens = [(); 3].map(|()| case.any_len());
        let [a, b, c] = lens.map(|len| ledger.items(len));
        let shortest = lens.into_iter().min().unwrap();
        case.assert_gives(
            (a, b, c),
            |(a, b, c)| [a, b, c].map(Tracked::into_index),
            (0..shortest).map(|index| [index; 3]),
        );
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn zero_sized_items_and_results() {
    for_all_cases(|case| {
        let len = case.any_len();
        let mut units = vec![(); len];
        case.assert_gives(&units, |&()| (), repeat_n((), len));
        case.assert_gives(&mut units, |&mut ()| (), repeat_n((), len));
        case.assert_gives(units, identity, repeat_n((), len));
    });
}

#[test]
fn an_empty_fold_gives_one_init_and_merges_nothing() {
    for_all_cases(|case| {
        let inits = Counter::new();
        let folded = case.pool().fold(
            (0..case.any_len(), Vec::<u8>::new()),
            || inits.bump(),
            |_, item| panic!("stepped on {item:?}"),
            |_, _| panic!("merged"),
        );
        assert_eq!((folded, inits.get()), (1, 1));
    });
}

#[test]
fn long_cheap_loops_miss_nothing() {
    for_all_cases(|case| {
        let len = case.rng().u64(..50_000);
        // Each accumulator is the stretch that it has seen, so a gap or a swap fails the merge.
        let extend = |left: Option<(u64, u64)>, right: Option<(u64, u64)>| match (left, right) {
            (Some((start, end)), Some((next, last))) => {
                assert_eq!(end + 1, next);
                Some((start, last))
            }
            _ => left.or(right),
        };
        let step = |seen, n| extend(seen, Some((n, n)));
        let seen = case.pool().fold(0..=len, || None, step, extend);
        assert_eq!(seen, Some((0, len)));
    });
}
