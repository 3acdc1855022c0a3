//! A slice taken several elements at a time.

use super::{Split, check_mid};

/// An input whose items are `size` elements of `slice` each. The last may be shorter.
///
/// Loops need no chunks for speed. Use this when the closure wants whole rows or blocks.
///
/// # Panics
///
/// If `size` is 0, as [`slice::chunks`] does.
///
/// # Examples
///
/// ```
/// let sums = millpond::map_vec(millpond::chunks(&[1, 2, 3, 4, 5], 2), |chunk| {
///     chunk.iter().sum::<i32>()
/// });
/// assert_eq!(sums, [3, 7, 5]);
/// ```
#[inline]
#[track_caller]
pub fn chunks<T>(slice: &[T], size: usize) -> Chunks<'_, T> {
    check_size(size);
    Chunks { slice, size }
}

/// As [`chunks`], with items that can be changed.
///
/// # Panics
///
/// If `size` is 0, as [`slice::chunks_mut`] does.
///
/// # Examples
///
/// ```
/// let mut image = vec![0; 6];
/// let rows = millpond::chunks_mut(&mut image, 2);
/// millpond::for_each((0..3, rows), |(y, row)| row.fill(y));
/// assert_eq!(image, [0, 0, 1, 1, 2, 2]);
/// ```
#[inline]
#[track_caller]
pub fn chunks_mut<T>(slice: &mut [T], size: usize) -> ChunksMut<'_, T> {
    check_size(size);
    ChunksMut { slice, size }
}

/// The input that [`chunks`] returns.
#[derive(Debug)]
#[must_use = "this is only an input: pass it to a loop"]
pub struct Chunks<'a, T> {
    slice: &'a [T],
    size: usize,
}

/// The input that [`chunks_mut`] returns.
#[derive(Debug)]
#[must_use = "this is only an input: pass it to a loop"]
pub struct ChunksMut<'a, T> {
    slice: &'a mut [T],
    size: usize,
}

// A derive would ask for `T: Clone`.
impl<T> Clone for Chunks<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'a, T: Sync> Split for Chunks<'a, T> {
    type Item = &'a [T];
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        self.slice.len().div_ceil(self.size)
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        let Self { slice, size } = self;
        let (front, rest) = slice.split_at(elements_before(mid, size, slice.len()));
        (Self { slice: front, size }, Self { slice: rest, size })
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        self.slice.chunks(self.size)
    }
}

impl<'a, T: Send> Split for ChunksMut<'a, T> {
    type Item = &'a mut [T];
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        self.slice.len().div_ceil(self.size)
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        let Self { slice, size } = self;
        let (front, rest) = slice.split_at_mut(elements_before(mid, size, slice.len()));
        (Self { slice: front, size }, Self { slice: rest, size })
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        self.slice.chunks_mut(self.size)
    }
}

#[inline]
#[track_caller]
fn check_size(size: usize) {
    assert!(size != 0, "the chunk size must be at least 1");
}

/// How many of `len` elements lie in the first `mid` chunks.
#[inline]
fn elements_before(mid: usize, size: usize, len: usize) -> usize {
    match mid.checked_mul(size) {
        Some(elements) if elements <= len => elements,
        _ => {
            check_mid(mid, len.div_ceil(size));
            len
        }
    }
}
