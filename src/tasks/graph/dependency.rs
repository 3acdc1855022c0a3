//! What a task can wait for.

use std::sync::Arc;

use millpond_core::task::TaskError;
use millpond_core::task::dependent::Input;

use super::group::{All, Any, Recovered};
use super::leaf::Leaf;
use super::shared::{Shared, SharedHandle};
use crate::tasks::handle::TaskHandle;

/// What [`Pool::after`](crate::Pool::after) can wait for. These nest in any way.
///
/// | Dependency | The task is given |
/// |---|---|
/// | [`TaskHandle<T>`] | `T` |
/// | [`SharedHandle<T>`] | `Arc<T>` |
/// | A tuple of up to 12, or a `Vec` | A tuple or a `Vec`, once all have succeeded. It fails as soon as one does |
/// | [`first`] | What the first to succeed gives |
/// | [`settled`] | A `Result`, however it ends |
///
/// A handle is dropped as soon as its result can be of no use. Its task goes on, unless it is set to
/// [`cancel_on_drop`](TaskHandle::cancel_on_drop).
///
/// Only millpond implements this trait.
pub trait Dependency {
    /// What the task is given.
    type Output;

    #[doc(hidden)]
    type Input: Input<Output = Self::Output>;

    #[doc(hidden)]
    fn into_input(self) -> Self::Input;
}

impl<T: Send + 'static> Dependency for TaskHandle<T> {
    type Output = T;
    type Input = Leaf<Self>;

    #[inline]
    fn into_input(self) -> Self::Input {
        Leaf::new(self)
    }
}

impl<T: Send + Sync + 'static> Dependency for SharedHandle<T> {
    type Output = Arc<T>;
    type Input = Leaf<Arc<Shared<T>>>;

    #[inline]
    fn into_input(self) -> Self::Input {
        Leaf::new(self.into_shared())
    }
}

impl<D: Dependency> Dependency for Vec<D> {
    type Output = Vec<D::Output>;
    type Input = All<Vec<D::Input>, Box<[u32]>>;

    fn into_input(self) -> Self::Input {
        let ends = vec![0; self.len()].into();
        All::new(self.into_iter().map(D::into_input).collect(), ends)
    }
}

macro_rules! tuples {
    ($($count:literal: $($member:ident $at:tt)+;)+) => {$(
        impl<$($member: Dependency),+> Dependency for ($($member,)+) {
            type Output = ($($member::Output,)+);
            type Input = All<($($member::Input,)+), [u32; $count]>;

            #[inline]
            fn into_input(self) -> Self::Input {
                All::new(($(self.$at.into_input(),)+), [0; $count])
            }
        }
    )+};
}

super::group::for_each_tuple!(tuples);

/// Waits for the first of `choices` to succeed, and drops the others.
///
/// A task that returns an `Err` has succeeded. Of choices that have succeeded already, the earliest
/// in the list wins. If all fail, the cause is the first failure. With no choices it is
/// [`Cancelled`](TaskError::Cancelled).
///
/// ```
/// let pool = millpond::Pool::builder().build()?;
/// let hour = std::time::Duration::from_secs(3600);
/// let near = pool.submit(|| "near")?;
/// let far = pool.task().delay(hour).submit(|| "far")?.cancel_on_drop();
/// let reply = pool.after(millpond::first(vec![far, near])).submit(str::to_uppercase)?;
/// assert_eq!(reply.join()?, "NEAR");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn first<D: Dependency>(choices: Vec<D>) -> First<D> {
    First(choices)
}

/// The dependency that [`first`] makes.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is given to `after`"]
pub struct First<D>(Vec<D>);

impl<D: Dependency> Dependency for First<D> {
    type Output = D::Output;
    type Input = Any<D::Input>;

    fn into_input(self) -> Self::Input {
        Any::new(self.0.into_iter().map(D::into_input))
    }
}

/// Waits for `on` to succeed or fail, so that a task can recover or clean up.
///
/// A tuple or a `Vec` fails as soon as one member does. To wait for them all, settle each member.
///
/// ```
/// let pool = millpond::Pool::builder().build()?;
/// let count = pool.submit(|| -> u32 { panic!("bad record") })?;
/// let count = pool.after(millpond::settled(count)).submit(|count| count.unwrap_or(0))?;
/// assert_eq!(count.join()?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn settled<D: Dependency>(on: D) -> Settled<D> {
    Settled(on)
}

/// The dependency that [`settled`] makes.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is given to `after`"]
pub struct Settled<D>(D);

impl<D: Dependency> Dependency for Settled<D> {
    type Output = Result<D::Output, TaskError>;
    type Input = Recovered<D::Input>;

    fn into_input(self) -> Self::Input {
        Recovered::new(self.0.into_input())
    }
}
