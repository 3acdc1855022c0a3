//! Ranges of integers.

use std::ops::{Range, RangeInclusive};

use super::{Split, check_mid};

/// Lets one `impl` cover every integer type. With an `impl` for each, the type of `0..10` could
/// not be inferred from how the closure uses its item.
pub(super) trait Integer: Copy + Ord + Send {
    const ZERO: Self;
    const ONE: Self;

    /// Saturates at `usize::MAX`.
    fn distance(self, other: Self) -> usize;

    /// Wraps, since `steps` need not fit the type even when the result does: `-100_i8` plus 200.
    fn forward(self, steps: usize) -> Self;

    /// Goes `steps` strides forward, and wraps as `forward` does.
    fn stride(self, stride: usize, steps: usize) -> Self;
}

macro_rules! integers {
    ($($integer:ty)+) => {$(
        impl Integer for $integer {
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline]
            fn distance(self, other: Self) -> usize {
                usize::try_from(self.abs_diff(other)).unwrap_or(usize::MAX)
            }

            #[inline]
            fn forward(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }

            #[inline]
            fn stride(self, stride: usize, steps: usize) -> Self {
                self.wrapping_add((stride as Self).wrapping_mul(steps as Self))
            }
        }
    )+};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: Integer> Split for Range<T>
where
    Self: Iterator<Item = T>,
{
    type Item = T;
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.start.distance(self.end)
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        check_mid(mid, self.split_len());
        let middle = self.start.forward(mid);
        (self.start..middle, middle..self.end)
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = T> {
        self
    }
}

impl<T: Integer> Split for RangeInclusive<T> {
    type Item = T;
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        // Comparing the ends would miss a range that was iterated to its end.
        if self.is_empty() {
            return 0;
        }
        self.start().distance(*self.end()).saturating_add(1)
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        check_mid(mid, self.split_len());
        // The type may have no value before the start or after the end to spell an empty part with.
        let empty = T::ONE..=T::ZERO;
        if mid == 0 {
            return (empty, self);
        }
        let (start, end) = self.into_inner();
        let last = start.forward(mid - 1);
        if last == end {
            return (start..=end, empty);
        }
        (start..=last, last.forward(1)..=end)
    }

    // Counts, because the range's own iterator tests a flag at each step and does not vectorise
    // in a zip.
    #[inline]
    fn into_items(self) -> impl Iterator<Item = T> {
        let start = *self.start();
        (0..self.split_len()).map(move |steps| start.forward(steps))
    }
}
