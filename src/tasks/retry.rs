//! A task that is tried again after it fails.
//!
//! Each *attempt* is a task that owns the closure. One that fails makes the next, a delayed task, and
//! hands it the closure and its key's turn. The handle is that of a *proxy*, a cell in no queue that
//! depends on the latest attempt. So it resolves when an attempt ends, in any way, with no successor.

use std::sync::Arc;
use std::time::Duration;

use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{Request, admit, dependent, policy};
use millpond_core::sync::{Mutex, Time};
use millpond_core::task::dependent::{
    Destination, Input, Inputs, Linker, Part, Unwanted, Upstream, Verdict,
};
use millpond_core::task::{
    Blank, Entry, HandleRef, Options, Place, PoolId, QueueRef, TaskError, Unshared,
};
use millpond_core::trace::Origin;
use millpond_core::worker::handles;

use crate::contained::Contained;
use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::submission::Pending;
use crate::tasks::task::Rejected;

/// What the attempts leave for the proxy. Its lock comes before that of a key.
struct Progress<R> {
    /// Set before another thread can have that attempt.
    latest: Option<HandleRef<()>>,
    result: Option<Contained<R>>,
}

/// The proxy's input.
struct Latest<R>(Arc<Mutex<Progress<R>>>, PoolId);

impl<R: Send + 'static> Part for Latest<R> {
    /// Each attempt is linked as it is made.
    fn link(&mut self, _: &mut Linker<'_>) -> Verdict {
        None
    }

    fn note(&mut self, _: u32, _: &mut Unwanted) -> Verdict {
        let mut progress = self.0.lock();
        Some(match progress.latest.take()?.take() {
            Err(error) if progress.result.is_none() => Err(error),
            Err(panic @ TaskError::Panicked(_)) => Err(panic),
            _ => Ok(()),
        })
    }

    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)> {
        let task = self.0.lock().latest.as_ref()?.to_queue_ref();
        let (pool, is_optional) = (self.1, false);
        (from == 0).then_some((
            0,
            Upstream {
                task,
                pool,
                is_optional,
            },
        ))
    }
}

impl<R: Send + 'static> Input for Latest<R> {
    type Output = R;

    fn take(self) -> R {
        let result = self.0.lock().result.take();
        result.expect("an attempt has returned").into_inner()
    }
}

struct Attempt<F, D, R> {
    pool: Arc<Scheduler>,
    proxy: QueueRef,
    progress: Arc<Mutex<Progress<R>>>,
    options: Options,
    origin: Option<Origin>,
    delays: Contained<D>,
    f: F,
}

pub(crate) fn start<F, T, E>(
    pool: &Pool,
    request: Request,
    options: Options,
    delays: impl Iterator<Item = Duration> + Send + 'static,
    f: F,
) -> Result<TaskHandle<Result<T, E>>, Rejected<F>>
where
    F: FnMut() -> Result<T, E> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    let (scheduler, delays) = (pool.scheduler(), Contained::new(delays));
    if let Err(reason) = admit::admit_retries(scheduler) {
        policy::count_rejection(scheduler, reason);
        return Err(Rejected::new(reason, f));
    }
    let progress = Arc::new(Mutex::new(Progress {
        latest: None,
        result: None,
    }));
    let destination = Destination {
        kind: &dependent::PROXY,
        pool: scheduler.id(),
        due: Time::FIRST,
    };
    let inputs = Inputs::new(Latest(progress.clone(), scheduler.id()), destination);
    let (proxy, handle) =
        Unshared::dependent(inputs, |result| result, Options::default()).with_handle();
    let (blank, origin, later) = (Blank::allocate(), Origin::current(), options.clone());
    let wrap = move |f: F, _: &Scheduler| {
        let attempt = Attempt {
            pool: scheduler.clone(),
            proxy: proxy.clone(),
            progress: progress.clone(),
            options: Options {
                is_retry: true,
                ..later
            },
            origin,
            delays,
            f,
        };
        let (task, latest) = blank.fill(move || attempt.run(), options).with_handle();
        Linker::new(&proxy).link(&latest);
        // No other thread has this lock yet, so it may be taken under a key's.
        progress.lock().latest = Some(latest);
        (Entry::Cell(task), TaskHandle::new(handle, scheduler.id()))
    };
    Pending::new(pool, request, f, wrap).by_policy()
}

impl<F, D, T, E> Attempt<F, D, Result<T, E>>
where
    F: FnMut() -> Result<T, E> + Send + 'static,
    D: Iterator<Item = Duration> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    fn run(mut self) {
        if self.proxy.is_cancelled() && self.progress.lock().result.is_some() {
            return;
        }
        let result = match &self.origin {
            Some(origin) => origin.enter(&mut self.f),
            None => (self.f)(),
        };
        let has_failed = result.is_err();
        let earlier = self.progress.lock().result.replace(Contained::new(result));
        (self.pool.user_code()).drop_each(earlier.map(Contained::into_inner));
        if has_failed
            && !self.proxy.is_cancelled()
            && let Some(delay) = self.delays.next()
        {
            let (now, deadline) = (Time::now(), self.options.deadline);
            let is_in_time = deadline == Time::NEVER || now.plus(delay) < deadline;
            if is_in_time && admit::accept_retry(&self.pool) {
                self.schedule((now, now.plus(delay)));
            }
        }
    }

    /// Makes the next attempt, for which a timer's place has been taken.
    fn schedule(self, times: (Time, Time)) {
        let (pool, proxy, progress) =
            (self.pool.clone(), self.proxy.clone(), self.progress.clone());
        let (options, key) = (self.options.clone(), self.options.key);
        let (next, latest) = Blank::allocate()
            .fill(move || self.run(), options)
            .with_handle();
        next.record().set_place(Place::Timer, false);
        Linker::new(&proxy).link(&latest);
        // In one step, so that whoever ends the next attempt finds that it has the turn.
        let this_attempt = pool.change(|wakeups| {
            let mut progress = progress.lock();
            key.inspect(|key| pool.queue().keys().lock(*key).keep_turn(&next, wakeups));
            progress.latest.replace(latest)
        });
        // This unlinks it, so that its end tells the proxy nothing.
        drop(this_attempt);
        admit::set_timer(&pool, next.clone(), times);
        proxy.announce();
        // A `cancel` may have found only this attempt.
        if proxy.is_cancelled() {
            handles::cancel_attempt(&next, pool.id());
        }
    }
}
