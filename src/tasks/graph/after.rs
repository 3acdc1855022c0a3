//! Submitting a task that waits for others.

use std::fmt;

use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{Request, dependent};
use millpond_core::sync::Time;
use millpond_core::task::dependent::{Destination, Inputs};
use millpond_core::task::{Entry, Options, QueueRef, Unshared};
use millpond_core::trace::Origin;

use super::dependency::Dependency;
use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::submission::{Pending, keep_handle};
use crate::tasks::task::Rejected;

impl Pool {
    /// Starts a task that runs once the tasks in `on` have succeeded, and is given their results.
    /// They may be on any pool, finished or not. [`Dependency`] lists what `on` can be.
    ///
    /// No thread waits meanwhile. The task is accepted work, like a
    /// [delayed](crate::TaskBuilder::delay) one: it has one of
    /// [`timer_capacity`](crate::Config::timer_capacity) places, [`close`](Self::close) waits for
    /// it, and it is never rejected once it is ready.
    ///
    /// If a dependency gives no result, the task does not run and counts as cancelled. Its handle
    /// gives [`DependencyFailed`](crate::TaskError::DependencyFailed) at once.
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let price = pool.submit(|| 6)?;
    /// let count = pool.submit(|| 7)?;
    /// let total = pool.after((price, count)).submit(|(price, count)| price * count)?;
    /// assert_eq!(total.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn after<D: Dependency>(&self, on: D) -> After<'_, D> {
        After::new(self, Request::default(), Options::default(), on)
    }
}

/// A task that will wait for others, from [`Pool::after`] or
/// [`TaskBuilder::after`](crate::TaskBuilder::after).
#[must_use = "nothing happens until it is given a closure"]
pub struct After<'a, D: Dependency> {
    pool: &'a Pool,
    request: Request,
    options: Options,
    input: D::Input,
}

impl<'a, D: Dependency> After<'a, D> {
    #[inline]
    pub(crate) fn new(pool: &'a Pool, mut request: Request, options: Options, on: D) -> Self {
        request.is_dependent = true;
        Self {
            pool,
            request,
            options,
            input: on.into_input(),
        }
    }

    /// Has `f` called with the results, and gives a handle to its own.
    ///
    /// # Errors
    ///
    /// Gives `f` back if `timer_capacity` is used up, the pool is shut down, or its monitor thread
    /// cannot be started. The dependencies' handles are then dropped, so
    /// [`share`](TaskHandle::share) any that you would need again.
    #[inline]
    pub fn submit<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce(D::Output) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.accept(f, keep_handle)
    }

    /// As [`submit`](Self::submit), with no handle.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    #[inline]
    pub fn execute<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce(D::Output) + Send + 'static,
    {
        self.accept(f, |cell, _| (cell.detach(), ()))
    }

    #[inline]
    fn accept<F, T, R>(
        self,
        f: F,
        keep: impl FnOnce(Unshared<T>, &Scheduler) -> (QueueRef, R),
    ) -> Result<R, Rejected<F>>
    where
        F: FnOnce(D::Output) -> T + Send + 'static,
        T: Send + 'static,
    {
        let (input, options, origin) = (self.input, self.options, Origin::current());
        let due = (self.request.delay).map_or(Time::FIRST, |delay| Time::now().plus(delay));
        let wrap = move |f: F, pool: &Scheduler| {
            let run = move |results| match origin {
                Some(origin) => origin.enter(|| f(results)),
                None => f(results),
            };
            let kind = &dependent::TASK;
            let inputs = Inputs::new(
                input,
                Destination {
                    kind,
                    pool: pool.id(),
                    due,
                },
            );
            let (task, output) = keep(Unshared::dependent(inputs, run, options), pool);
            (Entry::Cell(task), output)
        };
        Pending::new(self.pool, self.request, f, wrap).at_once()
    }
}

impl<D: Dependency> fmt::Debug for After<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("After")
            .field("name", &self.options.name)
            .field("priority", &self.options.priority)
            .finish_non_exhaustive()
    }
}
