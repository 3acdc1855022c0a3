//! Streaming maps.
//!
//! The [`consumer`] pulls items into the slots of a [`buffer`], as far as the [`window`] allows.
//! Workers come by the map's driver ([`post`]), claim [`chunks`] of slots, and [`signal`] the
//! consumer, all through the [`job`] that they share.

mod buffer;
mod chunks;
mod consumer;
mod function;
mod job;
mod live;
mod post;
mod signal;
pub(crate) mod slots;
mod window;

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::worker::MapForks;

use self::consumer::{Consumer, Order};
use self::function::{Function, Stateful, Stateless};
use self::live::Live;
use self::post::Work;
use crate::parallel::scope::Scope;
use crate::pool::Pool;

impl Pool {
    /// Applies `f` to each item on the pool, and yields the results in the input's order.
    ///
    /// The map is lazy. It pulls the input inside `next`, on the calling thread, and at most a
    /// [window](Map::window) ahead, so the input may be endless and need not be `Send`. Cheap items
    /// are batched. Slow or blocking ones spread singly, and grow the pool up to `max_size`. The
    /// work is never rejected, and takes no place in the queue.
    ///
    /// Dropping the map stops it: items that have started finish, and the rest are dropped. To
    /// borrow in `f` or the items, use [`Scope::map`].
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let squares: Vec<u64> = pool.map(1.., |n: u64| n * n).take(4).collect();
    /// assert_eq!(squares, [1, 4, 9, 16]);
    ///
    /// // Collecting into a `Result` stops at the first error.
    /// let numbers: Result<Vec<u8>, _> = pool.map(["1", "two", "3"], str::parse::<u8>).collect();
    /// assert!(numbers.is_err());
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// Items and results cross threads:
    ///
    /// ```compile_fail,E0277
    /// # let pool = millpond::Pool::builder().build().unwrap();
    /// pool.map([std::rc::Rc::new(1)], |n| *n).count();
    /// ```
    ///
    /// # Panics
    ///
    /// If `f` panics, `next` resumes the panic in place of that item's result. If the map is dropped
    /// first, the panic goes to [`on_panic`](crate::Builder::on_panic).
    pub fn map<I, F, R>(&self, input: I, f: F) -> Map<'static, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        Map(self.consumer(input.into_iter(), Stateless(f), Order::OfInput))
    }

    /// Like [`map`](Self::map), but yields results about as they finish, so that one stuck item
    /// holds up no others.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let total: u64 = pool.map_unordered(1..=100, |n: u64| n * n).sum();
    /// assert_eq!(total, 338_350);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// A consumer that is itself one of the pool's workers runs items while it waits, and may be the
    /// one that gets stuck.
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`].
    pub fn map_unordered<I, F, R>(&self, input: I, f: F) -> MapUnordered<'static, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        MapUnordered(self.consumer(input.into_iter(), Stateless(f), Order::OfCompletion))
    }

    /// Like [`map`](Self::map), with a state for each thread, such as a buffer or a connection.
    ///
    /// `init` makes one for each thread that works on the map at a time, and it is used again from
    /// item to item. Every state is dropped before the last `next` returns, or the map's drop does.
    /// That drop therefore waits for the items that have started.
    ///
    /// ```
    /// use std::fmt::Write;
    /// # let pool = millpond::Pool::builder().build()?;
    /// let digits = pool.map_init(8..12, String::new, |buffer, n| {
    ///     buffer.clear();
    ///     write!(buffer, "{n}").unwrap();
    ///     buffer.len()
    /// });
    /// assert!(digits.eq([1, 1, 2, 2]));
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`]. A panic of `init` counts as that of the item it was called for.
    pub fn map_init<I, S, R>(
        &self,
        input: I,
        init: impl Fn() -> S + Send + Sync + 'static,
        f: impl Fn(&mut S, I::Item) -> R + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        S: Send + 'static,
        R: Send + 'static,
    {
        Map(self.consumer(input.into_iter(), Stateful::new(init, f), Order::OfInput))
    }

    /// [`map_init`](Self::map_init) in the order of [`map_unordered`](Self::map_unordered).
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`]. A panic of `init` counts as that of the item it was called for.
    pub fn map_unordered_init<I, S, R>(
        &self,
        input: I,
        init: impl Fn() -> S + Send + Sync + 'static,
        f: impl Fn(&mut S, I::Item) -> R + Send + Sync + 'static,
    ) -> MapUnordered<'static, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        S: Send + 'static,
        R: Send + 'static,
    {
        MapUnordered(self.consumer(
            input.into_iter(),
            Stateful::new(init, f),
            Order::OfCompletion,
        ))
    }

    fn consumer<I, F>(&self, input: I, f: F, order: Order) -> Consumer<'static, I, F::Output>
    where
        I: Iterator<Item: Send + 'static>,
        F: Function<I::Item, Output: Send> + 'static,
    {
        consumer((self.scheduler(), Some(self.clone())), input, f, order)
    }
}

fn consumer<I, F>(
    (pool, kept_open): (&Arc<Scheduler>, Option<Pool>),
    input: I,
    f: F,
    order: Order,
) -> Consumer<'static, I, F::Output>
where
    I: Iterator<Item: Send + 'static>,
    F: Function<I::Item, Output: Send> + 'static,
{
    let (work, job) = Work::new(MapForks::new(pool, None), f);
    Consumer::new(input, order, job, (work, kept_open))
}

/// [`Pool::map`] on the pool that [`join`](crate::join) would use.
///
/// ```
/// assert!(millpond::map("a bc".split(' '), str::len).eq([1, 2]));
/// ```
pub fn map<I, F, R>(input: I, f: F) -> Map<'static, I::IntoIter, R>
where
    I: IntoIterator<Item: Send + 'static>,
    F: Fn(I::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    let (input, order) = (input.into_iter(), Order::OfInput);
    with_current_pool(|pool| Map(consumer((pool, None), input, Stateless(f), order)))
}

/// [`Pool::map_unordered`] on the pool that [`join`](crate::join) would use.
pub fn map_unordered<I, F, R>(input: I, f: F) -> MapUnordered<'static, I::IntoIter, R>
where
    I: IntoIterator<Item: Send + 'static>,
    F: Fn(I::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    let (input, order) = (input.into_iter(), Order::OfCompletion);
    with_current_pool(|pool| MapUnordered(consumer((pool, None), input, Stateless(f), order)))
}

impl<'scope> Scope<'scope> {
    /// [`Pool::map`] for items, results and functions that borrow.
    ///
    /// ```
    /// let text = String::from("one two three");
    /// let initials: Vec<&str> =
    ///     millpond::scope(|s| s.map(text.split(' '), |word| &word[..1]).collect());
    /// assert_eq!(initials, ["o", "t", "t"]);
    /// ```
    ///
    /// What they borrow must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// millpond::scope(|s| {
    ///     let local = [1, 2, 3];
    ///     s.map(&local, |n| n + 1).count()
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`].
    pub fn map<I, F, R>(&self, input: I, f: F) -> Map<'_, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
        R: Send + 'scope,
    {
        Map(self.consumer(input.into_iter(), Stateless(f), Order::OfInput))
    }

    /// [`Pool::map_unordered`] for items, results and functions that borrow.
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`].
    pub fn map_unordered<I, F, R>(&self, input: I, f: F) -> MapUnordered<'_, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
        R: Send + 'scope,
    {
        MapUnordered(self.consumer(input.into_iter(), Stateless(f), Order::OfCompletion))
    }

    /// [`Pool::map_init`] for items, results, states and functions that borrow.
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`]. A panic of `init` counts as that of the item it was called for.
    pub fn map_init<I, S, R>(
        &self,
        input: I,
        init: impl Fn() -> S + Send + Sync + 'scope,
        f: impl Fn(&mut S, I::Item) -> R + Send + Sync + 'scope,
    ) -> Map<'_, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        S: Send + 'scope,
        R: Send + 'scope,
    {
        Map(self.consumer(input.into_iter(), Stateful::new(init, f), Order::OfInput))
    }

    /// [`Pool::map_unordered_init`] for items, results, states and functions that borrow.
    ///
    /// # Panics
    ///
    /// As for [`Pool::map`]. A panic of `init` counts as that of the item it was called for.
    pub fn map_unordered_init<I, S, R>(
        &self,
        input: I,
        init: impl Fn() -> S + Send + Sync + 'scope,
        f: impl Fn(&mut S, I::Item) -> R + Send + Sync + 'scope,
    ) -> MapUnordered<'_, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        S: Send + 'scope,
        R: Send + 'scope,
    {
        MapUnordered(self.consumer(
            input.into_iter(),
            Stateful::new(init, f),
            Order::OfCompletion,
        ))
    }

    fn consumer<I, F>(&self, input: I, f: F, order: Order) -> Consumer<'_, I, F::Output>
    where
        I: Iterator<Item: Send + 'scope>,
        F: Function<I::Item, Output: Send + 'scope> + 'scope,
    {
        let scope = self.core();
        let (work, job) = Work::new(MapForks::new(scope.pool(), Some(scope.frame().id())), f);
        Consumer::new(input, order, job, (work, scope))
    }
}

macro_rules! results_iterator {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[must_use = "a map does nothing until it is iterated"]
        pub struct $name<'a, I: Iterator, R>(Consumer<'a, I, R>);

        impl<I: Iterator, R> $name<'_, I, R> {
            /// Lets at most `items` (at least 1) be pulled from the input and not yet yielded.
            ///
            /// The default starts at twice `max_size`, at most 4,096, and widens to a few
            /// milliseconds of work while the items, the input and the consumer are all fast. If
            /// one turns slow, it narrows again, and items already pulled wait their turn.
            /// Set a small window for
            /// large items, and a large one to keep workers busy behind a slow item of an ordered
            /// map.
            ///
            /// Nothing is yielded while a pull blocks, so when a fast input pauses, up to a window
            /// of results waits with it. If that must not happen, or if the input waits for a
            /// result to be yielded, use [`live`](Self::live).
            pub fn window(mut self, items: usize) -> Self {
                self.0.set_window(items);
                self
            }

            /// Reads the input on a thread of its own, so that each result is yielded as soon as
            /// it is ready, even while the input blocks. Use it for a channel, a socket or a pipe.
            ///
            /// The window still bounds how far that thread reads ahead. Dropping the map does not
            /// wait for the thread, which ends when the input next returns. A panic of the input
            /// resumes after the results before it. If no thread can be started, the map reads its
            /// input as any other does.
            ///
            /// ```
            /// # let pool = millpond::Pool::builder().build()?;
            /// let (requests, input) = std::sync::mpsc::channel();
            /// let mut answers = pool.map(input, |n: u32| n * n).live();
            /// requests.send(7)?;
            /// assert_eq!(answers.next(), Some(49));
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            pub fn live(self) -> impl FusedIterator<Item = R>
            where
                I: Iterator<Item: Send> + Send + 'static,
            {
                Live::new(self.0)
            }
        }

        impl<I: Iterator, R> Iterator for $name<'_, I, R> {
            type Item = R;

            #[inline]
            fn next(&mut self) -> Option<R> {
                self.0.next()
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint()
            }
        }

        impl<I: ExactSizeIterator, R> ExactSizeIterator for $name<'_, I, R> {}

        impl<I: Iterator, R> FusedIterator for $name<'_, I, R> {}

        impl<I: Iterator, R> fmt::Debug for $name<'_, I, R> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

results_iterator! {
    /// The results of [`Pool::map`] or [`Scope::map`], in the input's order.
    Map
}

results_iterator! {
    /// The results of [`Pool::map_unordered`] or [`Scope::map_unordered`].
    MapUnordered
}
