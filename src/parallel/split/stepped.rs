//! A range of integers taken with `step_by`.

use std::iter::StepBy;
use std::ops::{Range, RangeInclusive};

use super::range::Integer;
use super::{Split, check_mid};

/// Some of the items of a `step_by` that was [`Split`].
///
/// ```
/// use millpond::Split;
///
/// let (front, rest) = (0..10).step_by(3).split_into(1);
/// assert!(front.into_items().eq([0]) && rest.into_items().eq([3, 6, 9]));
/// ```
#[derive(Clone, Debug)]
pub struct Stepped<T> {
    first: T,
    stride: usize,
    len: u128,
}

/// Counting the steps through a 128-bit range could take as long as walking them.
trait Narrow: Integer {}

macro_rules! narrow {
    ($($integer:ty)+) => {$(impl Narrow for $integer {})+};
}

narrow!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// `StepBy` shows neither its range nor its stride, so they are read off its items.
fn stepped<T: Narrow>(mut steps: impl Iterator<Item = T> + Clone) -> Stepped<T> {
    let mut items = steps.clone();
    let (first, second) = (items.next(), items.next());
    let stride = first.zip(second).map_or(1, |(a, b)| a.distance(b));
    let (first, mut len) = (first.unwrap_or(T::ZERO), 0);
    // It knows its length only once the rest of its range fits a `usize`.
    while steps.size_hint().1.is_none() {
        let jump = (usize::MAX / 2 / stride).max(1);
        len += steps.nth(jump - 1).map_or(0, |_| jump as u128);
    }
    len += steps.size_hint().0 as u128;
    Stepped { first, stride, len }
}

impl<T: Integer> Split for Stepped<T> {
    type Item = T;
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        self.len.try_into().unwrap_or(usize::MAX)
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        check_mid(mid, self.split_len());
        let rest = Self {
            first: self.first.stride(self.stride, mid),
            len: self.len - mid as u128,
            ..self
        };
        let len = mid as u128;
        (Self { len, ..self }, rest)
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = T> {
        (0..self.split_len()).map(move |steps| self.first.stride(self.stride, steps))
    }
}

macro_rules! stepped {
    ($($range:ident),+) => {$(
        impl<T: Narrow> Split for StepBy<$range<T>>
        where
            $range<T>: Iterator<Item = T>,
        {
            type Item = T;
            type Part = Stepped<T>;

            fn split_len(&self) -> usize {
                stepped(self.clone()).split_len()
            }

            fn split_into(self, mid: usize) -> (Stepped<T>, Stepped<T>) {
                stepped(self).split_into(mid)
            }

            fn into_items(self) -> impl Iterator<Item = T> {
                self
            }
        }
    )+};
}

stepped!(Range, RangeInclusive);
