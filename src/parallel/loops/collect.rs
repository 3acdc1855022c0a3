//! Writing a loop's results straight into a vector.

#![allow(unsafe_code)]

use std::convert::identity;
use std::mem;
use std::sync::Arc;

use millpond_core::scheduler::Scheduler;
use millpond_core::sync::unwind;
use millpond_core::worker::{Worker, join};

use super::body::Body;
use super::call;
use super::piece::Position;
use crate::contained::Contained;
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

struct Collect<'a, F>(&'a F);

impl<P: Split<Part = P>, R: Send, E: Send, F> Body<WithPlaces<P, R>> for Collect<'_, F>
where
    F: Fn(P::Item) -> Result<R, E> + Sync,
{
    type Total = Written<R>;
    type Error = E;

    #[inline]
    fn add(
        &self,
        total: &mut Option<Written<R>>,
        _: Position,
        parts: impl Iterator<Item = WithPlaces<P, R>>,
    ) -> Result<(), E> {
        // A local, so that its length stays in a register.
        let mut so_far = total.take();
        for WithPlaces(items, Places { start, len }) in parts {
            let written = so_far.get_or_insert(Written { start, len: 0 });
            assert!(written.is_followed_by(start), "{WRONG_LENGTH}");
            let mut items = Contained::new((0..len).zip(items.into_items()));
            for (index, item) in &mut *items {
                let result = (self.0)(item)?;
                // SAFETY: it is one of this step's places, which lie in the vector's unused capacity.
                unsafe { start.add(index).write(result) };
                written.len += 1;
            }
        }
        *total = so_far;
        Ok(())
    }

    fn merge(&self, left: &mut Option<Written<R>>, right: &mut Option<Written<R>>) {
        if let (Some(left), Some(right)) = (left, right) {
            assert!(left.is_followed_by(right.start), "{WRONG_LENGTH}");
            left.len += mem::take(&mut right.len);
        }
    }
}

#[inline]
pub(super) fn try_map_vec<P: Split<Part = P>, R: Send, E: Send>(
    pool: &Arc<Scheduler>,
    input: P,
    f: impl Fn(P::Item) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    // `Written` reports to the pool in use. Carrying its own would slow the shortest steps.
    let f = &*pool.user_code().guard(f);
    Worker::using(pool, || collect(pool, input, f))
}

#[inline]
fn collect<P: Split<Part = P>, R: Send, E: Send>(
    pool: &Arc<Scheduler>,
    input: P,
    f: &(impl Fn(P::Item) -> Result<R, E> + Sync),
) -> Result<Vec<R>, E> {
    let len = input.split_len();
    let mut results = Vec::<R>::with_capacity(len);
    // The vector is not touched until the loop is over, so every pointer made from this stays valid.
    let start = results.as_mut_ptr();
    let empty = || Written { start, len: 0 };
    let input = WithPlaces(input, Places { start, len });
    let mut written = call::run(pool, (input, &Collect(f)), empty, identity)?;
    assert!(
        written.start == start && written.len == len,
        "{WRONG_LENGTH}"
    );
    // SAFETY: all `len` places have been written, and the vector is their only owner from now on.
    unsafe { results.set_len(mem::take(&mut written.len)) };
    Ok(results)
}
