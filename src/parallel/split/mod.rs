//! The inputs of the loops: [`Split`], and its implementations.

mod chunks;
mod enumerate;
mod range;
mod slice;
mod stepped;
mod vec;
mod zip;

pub use chunks::{Chunks, ChunksMut, chunks, chunks_mut};
pub use enumerate::{Enumerate, enumerate};
pub use stepped::Stepped;
pub use vec::VecPart;

/// A sequence of known length that can be cut in two, so that a loop can share it between threads.
///
/// | Input | Item |
/// |---|---|
/// | `a..b` and `a..=b`, of any integer type | the integer |
/// | those with `step_by`, of up to 64 bits | the integer |
/// | `&[T]`, `&[T; N]`, `&Vec<T>`, `&Box<[T]>` | `&T` |
/// | `&mut [T]`, `&mut [T; N]`, `&mut Vec<T>`, `&mut Box<[T]>` | `&mut T` |
/// | `Vec<T>`, `[T; N]`, `Box<[T]>` | `T` |
/// | [`enumerate`] of an input | its item's index, and the item |
/// | [`chunks`], [`chunks_mut`] | `&[T]`, `&mut [T]` |
/// | a pair or a triple of inputs | a pair or a triple of items, until the shortest input ends |
///
/// ```
/// let (prices, counts) = ([3, 5, 7], vec![10, 20, 30, 40]);
/// let totals = millpond::map_vec((&prices, counts), |(price, count)| price * count);
/// assert_eq!(totals, [30, 100, 210]);
/// ```
///
/// # Implementing it
///
/// A loop splits small parts off its input many times, so splitting should take constant time.
/// It calls `split_len` and `split_into` under a lock that other threads wait for, so they must
/// be quick, and must not block or use the pool. A panic in them ends the loop as an item's does.
///
/// If the three methods disagree, a loop may panic, miss items or never end, but it stays free of
/// undefined behaviour. Unsafe code must therefore not rely on them.
///
/// ```
/// /// Each number with the one after it.
/// struct Neighbours<'a>(&'a [i32]);
///
/// impl millpond::Split for Neighbours<'_> {
///     type Item = (i32, i32);
///     type Part = Self;
///
///     fn split_len(&self) -> usize {
///         self.0.len().saturating_sub(1)
///     }
///     fn split_into(self, mid: usize) -> (Self, Self) {
///         let end = self.0.len().min(mid + 1);
///         (Self(&self.0[..end]), Self(&self.0[mid..]))
///     }
///     fn into_items(self) -> impl Iterator<Item = (i32, i32)> {
///         self.0.windows(2).map(|pair| (pair[0], pair[1]))
///     }
/// }
///
/// let steps = millpond::map_vec(Neighbours(&[1, 4, 9, 16]), |(a, b)| b - a);
/// assert_eq!(steps, [3, 5, 7]);
/// ```
// No method may share its name with one in std: importing the trait would capture those calls.
#[diagnostic::on_unimplemented(
    message = "a loop cannot split `{Self}` between threads",
    note = "pass a range, a slice, a `Vec`, or a pair or a triple of those; for an iterator, use `Pool::map`"
)]
pub trait Split: Send + Sized {
    /// What the loop's closure is given.
    type Item: Send;

    /// What splitting gives: usually `Self`. A part splits into parts of its own type.
    type Part: Split<Item = Self::Item, Part = Self::Part>;

    /// The number of items, or `usize::MAX` if there are more than that, as in `0..=u64::MAX`.
    /// Splitting such an input loses nothing: ask each part for its own length.
    ///
    /// ```
    /// use millpond::Split;
    ///
    /// assert_eq!((-2..=2).split_len(), 5);
    /// assert_eq!((0..u128::MAX).split_len(), usize::MAX);
    /// ```
    fn split_len(&self) -> usize;

    /// Returns the first `mid` items, and the rest. Either part may be empty.
    ///
    /// # Panics
    ///
    /// May panic if `mid` is above [`split_len`](Self::split_len). This crate's inputs do.
    ///
    /// # Examples
    ///
    /// ```
    /// use millpond::Split;
    ///
    /// assert_eq!((10..15).split_into(2), (10..12, 12..15));
    /// ```
    fn split_into(self, mid: usize) -> (Self::Part, Self::Part);

    /// The items, in order. The iterator may stop after [`split_len`](Self::split_len) of them, so
    /// an input of more than `usize::MAX` items must be split first.
    ///
    /// ```
    /// use millpond::Split;
    ///
    /// assert!((1..4, 7..=9).into_items().eq([(1, 7), (2, 8), (3, 9)]));
    /// ```
    fn into_items(self) -> impl Iterator<Item = Self::Item>;
}

#[inline]
#[track_caller]
fn check_mid(mid: usize, len: usize) {
    assert!(mid <= len, "cannot split an input past its end");
}
