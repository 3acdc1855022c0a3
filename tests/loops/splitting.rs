//! `Split` itself, with no pool.

use std::fmt::Debug;
use std::{mem, thread};

use millpond::{Split, chunks, chunks_mut};

use crate::ledger::{Ledger, Planned, Tracked};
use crate::support::panic_message;

/// Splits at every place.
#[track_caller]
fn assert_splits<S>(input: S, expected: impl IntoIterator<Item = S::Item>)
where
    S: Split<Item: PartialEq + Debug> + Clone,
{
    let expected = Vec::from_iter(expected);
    let len = expected.len();
    assert_eq!(input.split_len(), len);
    assert_eq!(Vec::from_iter(input.clone().into_items()), expected);
    for mid in 0..=len {
        let (front, rest) = input.clone().split_into(mid);
        assert_eq!((front.split_len(), rest.split_len()), (mid, len - mid));
        let items = front.into_items().chain(rest.into_items());
        assert_eq!(Vec::from_iter(items), expected, "split at {mid}");
    }
}

#[test]
fn ranges_split_at_the_ends_of_every_type() {
    macro_rules! check {
        ($($integer:ty)+) => {$({
            let (min, max) = (<$integer>::MIN, <$integer>::MAX);
            let ends = [(min, min), (min, min + 3), (max - 3, max), (max, max), (max, min)];
            for (start, end) in ends {
                assert_splits(start..end, start..end);
                assert_splits(start..=end, start..=end);
            }
            let mut exhausted = max..=max;
            exhausted.next();
            assert_splits(exhausted, []);
        })+};
    }
    check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
    assert_splits(0..=u8::MAX, 0..=u8::MAX);
    assert_splits(i8::MIN..=i8::MAX, i8::MIN..=i8::MAX);
    assert_splits(i8::MIN..i8::MAX, i8::MIN..i8::MAX);
}

#[test]
fn stepped_ranges_split_at_the_ends_of_their_types() {
    for step in [1, 2, 100, 255, 256, usize::MAX] {
        let (small, signed) = ((0..=u8::MAX).step_by(step), (-128..127_i8).step_by(step));
        assert_splits(small.clone(), small);
        assert_splits(signed.clone(), signed);
        assert_splits((3..3).step_by(step), []);
    }
    // Their ranges are longer than `usize::MAX`, so they do not know their own length.
    let step = usize::MAX / 4;
    let wide = (-1..=usize::MAX as i128).step_by(step).count();
    assert_eq!((0..=usize::MAX).step_by(step).split_len(), wide);
    assert_eq!((0..=usize::MAX).step_by(2).split_len(), usize::MAX / 2 + 1);
    let (_, last) = (0..=usize::MAX).step_by(1).split_into(usize::MAX);
    assert!(last.into_items().eq([usize::MAX]));
}

#[test]
fn a_range_too_long_to_count_saturates_and_loses_nothing() {
    let most = usize::MAX;
    assert_eq!((0..=most).split_len(), most);
    assert_eq!((0..=most).split_into(most), (0..=most - 1, most..=most));

    let (front, rest) = (i128::MIN..i128::MAX).split_into(most);
    assert_eq!(front, i128::MIN..i128::MIN + most as i128);
    assert_eq!((rest.split_len(), rest), (most, front.end..i128::MAX));
}

#[test]
fn slices_vectors_chunks_and_zips_split_anywhere() {
    for len in 0..8 {
        let vec = Vec::from_iter(0..len);
        assert_splits(&vec, &vec);
        assert_splits(vec.clone(), 0..len);
        assert_splits((vec.clone(), 0..4), (0..len).zip(0..4));
        assert_splits(
            (0..5, vec.clone(), 0..=3),
            (0..len.min(4)).map(|n| (n, n, n)),
        );
        for size in [1, 3, usize::MAX] {
            assert_splits(chunks(&vec, size), vec.chunks(size));
        }
    }
}

#[test]
fn the_longest_slice_splits_into_chunks() {
    let units = [(); usize::MAX];
    let (front, rest) = chunks(&units, usize::MAX - 1).split_into(2);
    assert!(front.into_items().map(<[()]>::len).eq([usize::MAX - 1, 1]));
    assert_eq!(rest.split_len(), 0);
}

#[test]
fn splitting_past_the_end_panics() {
    let ledger = Ledger::default();
    let messages = [
        panic_message(|| (0..3).split_into(4)),
        panic_message(|| (0..=u8::MAX).split_into(257)),
        panic_message(|| chunks(&[1, 2, 3], 2).split_into(3)),
        panic_message(|| ledger.items(3).split_into(4)),
        panic_message(|| (ledger.items(9), 0..3).split_into(4)),
    ];
    assert_eq!(messages, ["cannot split an input past its end"; 5]);
    ledger.assert_each_dropped_once();
}

#[test]
fn a_chunk_size_of_zero_panics() {
    let mut bytes = [0_u8; 4];
    let expected = "the chunk size must be at least 1";
    assert_eq!(panic_message(|| chunks(&bytes, 0)), expected);
    assert_eq!(panic_message(|| chunks_mut(&mut bytes, 0)), expected);
}

#[test]
fn the_parts_of_a_vector_end_in_any_order_on_any_thread() {
    let ledger = Ledger::default();
    let (empty, whole) = ledger.items(40).split_into(0);
    thread::scope(|threads| {
        let mut rest = whole;
        for used in 0..5 {
            let front;
            (front, rest) = rest.split_into(8);
            let indices = move || front.into_items().take(2 * used).map(Tracked::into_index);
            threads.spawn(move || assert!(indices().eq(8 * used..10 * used)));
        }
    });
    ledger.assert_each_dropped_once();
    // The allocation has gone by now.
    assert_eq!(empty.split_into(0).1.into_items().count(), 0);
}

#[test]
fn a_forgotten_part_costs_the_others_nothing() {
    let ledger = Ledger::default();
    let (front, rest) = ledger.items(4).split_into(2);
    let mut forgotten = mem::ManuallyDrop::new(front.into_items());
    forgotten.next();
    drop(rest);
    assert_eq!(ledger.drops(), [1, 0, 1, 1]);
    // Dropped after all, or the leak checker would object.
    drop(mem::ManuallyDrop::into_inner(forgotten));
    ledger.assert_each_dropped_once();
}

#[test]
fn a_part_drops_every_item_though_every_destructor_panics() {
    let ledger = Ledger::default();
    let items = Vec::from_iter((0..9).map(|index| ledger.track(index, true)));
    let (front, rest) = items.split_into(3);
    assert_eq!(Planned::catch(|| drop(front)), Err(Planned::Destructor));
    let while_unwinding = Planned::catch(|| {
        let mut items = rest.into_items();
        Planned::Closure(items.next().unwrap().into_index()).raise()
    });
    assert_eq!(while_unwinding.err(), Some(Planned::Closure(3)));
    ledger.assert_each_dropped_once();
}
