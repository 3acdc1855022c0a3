//! Writing a loop's results straight into a vector.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::mem;
use std::sync::Arc;

use millpond_core::scheduler::Scheduler;
use millpond_core::sync::unwind;
use millpond_core::worker::{Worker, join};

use super::job;
use crate::parallel::split::Split;

const WRONG_LENGTH: &str = "a `Split` gave fewer items than its length";

/// An input, and a place for each result. The places, and not the input, say how long it is.
struct WithPlaces<P, R>(P, Places<R>);

/// The sole right to write `len` results. Not a slice, which as an argument would stay exclusive
/// while unwinding drops the results through `Written`.
struct Places<R> {
    start: *mut R,
    len: usize,
}

// SAFETY: it stands for a `&mut [MaybeUninit<R>]`.
unsafe impl<R: Send> Send for Places<R> {}

impl<R> Places<R> {
    #[inline]
    fn split_at(self, mid: usize) -> (Self, Self) {
        let Self { start, len } = self;
        assert!(mid <= len, "cannot split the places past their end");
        // SAFETY: `mid` is within the places or just past them.
        let (middle, len) = (unsafe { start.add(mid) }, len - mid);
        (Self { start, len: mid }, Self { start: middle, len })
    }
}

impl<P: Split<Part = P>, R: Send> Split for WithPlaces<P, R> {
    type Item = P::Item;
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        self.1.len
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        let (items, places) = (self.0.split_into(mid), self.1.split_at(mid));
        (Self(items.0, places.0), Self(items.1, places.1))
    }

    fn into_items(self) -> impl Iterator<Item = P::Item> {
        self.0.into_items()
    }
}

/// Owns `len` results that lie side by side.
struct Written<R> {
    start: *mut R,
    len: usize,
}

// SAFETY: it owns its results.
unsafe impl<R: Send> Send for Written<R> {}

impl<R> Written<R> {
    fn is_followed_by(&self, place: *mut R) -> bool {
        self.start.wrapping_add(self.len) == place
    }
}

impl<R> Drop for Written<R> {
    fn drop(&mut self) {
        for index in (0..self.len).take_while(|_| mem::needs_drop::<R>()) {
            // SAFETY: each was written once, and nothing else owns it.
            let drop_one = || unsafe { self.start.add(index).drop_in_place() };
            unwind::catch(drop_one).unwrap_or_else(join::absorb_panic);
        }
    }
}

pub(super) fn map_vec<P: Split<Part = P>, R: Send>(
    pool: &Arc<Scheduler>,
    input: P,
    f: impl Fn(P::Item) -> R + Sync,
) -> Vec<R> {
    // `Written` reports to the pool in use. Carrying its own would slow the shortest steps.
    let f = &*pool.user_code().guard(f);
    Worker::using(pool, || collect(pool, input, f))
}

fn collect<P: Split<Part = P>, R: Send>(
    pool: &Arc<Scheduler>,
    input: P,
    f: impl Fn(P::Item) -> R + Sync,
) -> Vec<R> {
    let len = input.split_len();
    let mut results = Vec::<R>::with_capacity(len);
    // The vector is not touched until the loop is over, so every pointer made from this stays valid.
    let start = results.as_mut_ptr();
    let step = |written: Option<Written<R>>, WithPlaces(items, places): WithPlaces<P, R>| {
        let Places { start, len } = places;
        let mut written = written.unwrap_or(Written { start, len: 0 });
        assert!(written.is_followed_by(start), "{WRONG_LENGTH}");
        for (index, item) in (0..len).zip(items.into_items()) {
            let result = f(item);
            // SAFETY: it is one of this step's places, which lie in the vector's unused capacity.
            unsafe { start.add(index).write(result) };
            written.len += 1;
        }
        Ok::<_, Infallible>(written)
    };
    let merge = |mut left: Written<R>, mut right: Written<R>| {
        assert!(left.is_followed_by(right.start), "{WRONG_LENGTH}");
        left.len += mem::take(&mut right.len);
        left
    };
    let Ok(written) = job::run(pool, WithPlaces(input, Places { start, len }), step, merge);
    let mut written = written.unwrap_or(Written { start, len: 0 });
    assert!(
        written.start == start && written.len == len,
        "{WRONG_LENGTH}"
    );
    // SAFETY: all `len` places have been written, and the vector is their only owner from now on.
    unsafe { results.set_len(mem::take(&mut written.len)) };
    results
}
