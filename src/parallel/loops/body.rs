//! What a loop does with its items.

use std::convert::Infallible;

use super::piece::Position;
use crate::contained::Contained;
use crate::parallel::split::Split;

/// Adds runs of neighbouring items to *totals*, and merges neighbouring totals.
///
/// Totals are passed in place, because each move of a large one takes time and stack.
pub(super) trait Body<P>: Sync {
    type Total: Send;
    type Error: Send;

    const CAN_FAIL: bool = size_of::<Result<(), Self::Error>>() > 0;

    /// Adds the items of `parts`. With no `total` yet, makes one for the items from `start` on.
    fn add(
        &self,
        total: &mut Option<Self::Total>,
        start: Position,
        parts: impl Iterator<Item = P>,
    ) -> Result<(), Self::Error>;

    /// Leaves in `left` the total of both.
    fn merge(&self, left: &mut Option<Self::Total>, right: &mut Option<Self::Total>);
}

// Without optimisation, every move of a total takes stack. Those in these functions give it back.

#[inline]
pub(super) fn take_or<A>(total: &mut Option<A>, init: impl FnOnce() -> A) -> A {
    total.take().unwrap_or_else(init)
}

#[inline]
fn put<A>(value: A, total: &mut Option<A>) {
    *total = Some(value);
}

fn merged<A>(left: &mut Option<A>, right: &mut Option<A>, merge: &impl Fn(A, A) -> A) -> A {
    let none = || unreachable!("a run has a total once it has an item");
    (*merge)(take_or(left, none), take_or(right, none))
}

pub(super) struct Fold<'a, I, S, M> {
    pub(super) init: &'a I,
    pub(super) step: &'a S,
    pub(super) merge: &'a M,
}

impl<P: Split, A: Send, I, S, M> Body<P> for Fold<'_, I, S, M>
where
    I: Fn() -> A + Sync,
    S: Fn(A, P::Item) -> A + Sync,
    M: Fn(A, A) -> A + Sync,
{
    type Total = A;
    type Error = Infallible;

    #[inline]
    fn add(
        &self,
        total: &mut Option<A>,
        _: Position,
        parts: impl Iterator<Item = P>,
    ) -> Result<(), Infallible> {
        let mut so_far = take_or(total, self.init);
        for part in parts {
            for item in part.into_items() {
                so_far = (*self.step)(so_far, item);
            }
        }
        put(so_far, total);
        Ok(())
    }

    fn merge(&self, left: &mut Option<A>, right: &mut Option<A>) {
        put(merged(left, right, self.merge), left);
    }
}

/// A [`Fold`] whose step returns a `Result`.
pub(super) struct TryFold<'a, I, S, M>(pub(super) Fold<'a, I, S, M>);

impl<P: Split, A: Send, E: Send, I, S, M> Body<P> for TryFold<'_, I, S, M>
where
    I: Fn() -> A + Sync,
    S: Fn(A, P::Item) -> Result<A, E> + Sync,
    M: Fn(A, A) -> A + Sync,
{
    type Total = A;
    type Error = E;

    #[inline]
    fn add(
        &self,
        total: &mut Option<A>,
        _: Position,
        parts: impl Iterator<Item = P>,
    ) -> Result<(), E> {
        let mut so_far = take_or(total, self.0.init);
        for part in parts {
            let mut items = Contained::new(part.into_items());
            for item in &mut *items {
                match (*self.0.step)(so_far, item) {
                    Ok(next) => so_far = next,
                    Err(error) => return Err(error),
                }
            }
            drop(items.into_inner());
        }
        put(so_far, total);
        Ok(())
    }

    fn merge(&self, left: &mut Option<A>, right: &mut Option<A>) {
        put(merged(left, right, self.0.merge), left);
    }
}
