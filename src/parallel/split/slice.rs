//! Borrowed slices, arrays, vectors and boxed slices.

use super::Split;

macro_rules! borrowed {
    ($([$($generics:tt)*] $owner:ty),+) => {$(
        impl<'a, T: Sync, $($generics)*> Split for &'a $owner {
            type Item = &'a T;
            type Part = &'a [T];

            #[inline]
            fn split_len(&self) -> usize {
                self.len()
            }

            #[inline]
            fn split_into(self, mid: usize) -> (Self::Part, Self::Part) {
                self.split_at(mid)
            }

            #[inline]
            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.iter()
            }
        }

        impl<'a, T: Send, $($generics)*> Split for &'a mut $owner {
            type Item = &'a mut T;
            type Part = &'a mut [T];

            #[inline]
            fn split_len(&self) -> usize {
                self.len()
            }

            #[inline]
            fn split_into(self, mid: usize) -> (Self::Part, Self::Part) {
                self.split_at_mut(mid)
            }

            #[inline]
            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.iter_mut()
            }
        }
    )+};
}

borrowed!([] [T], [] Vec<T>, [] Box<[T]>, [const N: usize] [T; N]);
