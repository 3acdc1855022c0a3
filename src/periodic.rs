//! A task that repeats.
//!
//! Each run is a delayed task that owns the closure. When it ends, run or not, it schedules the
//! next and hands the closure on. So runs cannot overlap.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use millpond_core::admission::RejectReason;
use millpond_core::registry::RunState;
use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{tasks, with_options};
use millpond_core::sync::{Mutex, Time, nanos, unwind};
use millpond_core::task::{Options, QueueRef};
use millpond_core::trace::Origin;

use crate::handle::TaskHandle;
use crate::task::Rejected;

/// A periodic task, from [`TaskBuilder::every`](crate::TaskBuilder::every) or
/// [`repeat_after`](crate::TaskBuilder::repeat_after).
///
/// Dropping this lets the series go on until its pool is shut down.
#[derive(Clone)]
pub struct Periodic(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    /// Of the run that is waiting or running. Set before a worker can have that run.
    handle: Option<TaskHandle<()>>,
}

impl Periodic {
    /// Ends the series: no run starts after this. One that is under way is not interrupted, but
    /// sees [`is_cancelled`](crate::is_cancelled) turn true, and the closure is dropped when it
    /// returns. Otherwise the closure is dropped now.
    pub fn cancel(&self) {
        let mut state = self.0.lock();
        state.is_cancelled = true;
        let handle = state.handle.take();
        drop(state);
        handle.inspect(|handle| _ = handle.cancel());
    }

    fn is_cancelled(&self) -> bool {
        self.0.lock().is_cancelled
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic")
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}

/// When the next run of a series is due.
#[derive(Clone, Copy)]
pub(crate) enum Repeat {
    /// At the next whole step from the first.
    Every(Duration),
    /// This long after a run has ended.
    After(Duration),
}

impl Repeat {
    fn is_zero(self) -> bool {
        matches!(self, Self::Every(time) | Self::After(time) if time.is_zero())
    }

    fn next(self, last_due: Time, now: Time) -> Time {
        match self {
            Self::Every(period) => {
                let steps = now.nanos_since(last_due) / nanos(period) + 1;
                last_due.plus(Duration::from_nanos(steps.saturating_mul(nanos(period))))
            }
            Self::After(pause) => now.plus(pause),
        }
    }
}

/// One of the pool's timer places.
struct TimerPlace(Arc<Scheduler>);

impl Drop for TimerPlace {
    fn drop(&mut self) {
        with_options::remove_series(&self.0);
    }
}

struct Series<F> {
    place: TimerPlace,
    control: Periodic,
    options: Options,
    origin: Option<Origin>,
    repeat: Repeat,
    due: Time,
    f: F,
}

pub(crate) fn start<F: FnMut() + Send + 'static>(
    pool: &Arc<Scheduler>,
    mut options: Options,
    delay: Duration,
    repeat: Repeat,
    f: F,
) -> Result<Periodic, Rejected<F>> {
    let refuse = |reason, f| {
        tasks::count_rejection(pool, reason);
        Rejected::new(reason, f)
    };
    if repeat.is_zero() {
        return Err(refuse(RejectReason::ZeroPeriod, f));
    } else if let Err(reason) = with_options::add_series(pool) {
        return Err(refuse(reason, f));
    }
    options.is_periodic = true;
    let (control, now) = (Periodic(Arc::default()), Time::now());
    let series = Box::new(Series {
        place: TimerPlace(pool.clone()),
        control: control.clone(),
        options,
        origin: Origin::current(),
        repeat,
        due: now.plus(delay),
        f,
    });
    match series.schedule(now) {
        Ok(()) => Ok(control),
        Err((reason, series)) => Err(refuse(reason, series.f)),
    }
}

impl<F: FnMut() + Send + 'static> Series<F> {
    fn schedule(self: Box<Self>, now: Time) -> Result<(), (RejectReason, Box<Self>)> {
        let (pool, control, due) = (self.place.0.clone(), self.control.clone(), self.due);
        let mut series = Some(self);
        let scheduled = with_options::delay(&pool, (now, due), true, &mut || {
            let series = series.take().expect("a task is built once");
            let (options, run) = (series.options.clone(), Run(Some(series)));
            let (task, cell) = QueueRef::with_options(move || run.call(), options);
            control.0.lock().handle = Some(TaskHandle::new(cell, pool.id()));
            task
        });
        // A `cancel` may have found only the last run.
        if control.is_cancelled() {
            control.cancel();
        }
        scheduled.map_err(|reason| (reason, series.expect("a refused task is not built")))
    }

    fn is_over(&self) -> bool {
        self.control.is_cancelled() || self.place.0.state() != RunState::Running
    }

    fn schedule_next(mut self: Box<Self>) {
        // Let go of while the run is unfinished, so that its panic's payload never stays here.
        let _handle = self.control.0.lock().handle.take();
        let now = Time::now();
        self.due = self.repeat.next(self.due, now);
        let deadline = self.options.deadline;
        if !self.is_over() && (deadline == Time::NEVER || self.due < deadline) {
            drop(self.schedule(now));
        }
    }
}

/// One run. Dropped unrun, as when it is evicted or expires, it only skips its turn.
struct Run<F: FnMut() + Send + 'static>(Option<Box<Series<F>>>);

impl<F: FnMut() + Send + 'static> Run<F> {
    fn call(mut self) {
        let Some(series) = self.0.as_mut().filter(|series| !series.is_over()) else {
            return;
        };
        let Series {
            origin, f, place, ..
        } = &mut **series;
        let pool = place.0.clone();
        // Caught, so that the closure is not dropped during unwinding, where a panic would abort.
        let outcome = unwind::catch(|| match origin {
            Some(origin) => origin.enter(f),
            None => f(),
        });
        pool.user_code().drop_each([self]);
        outcome.unwrap_or_else(|payload| resume_unwind(payload));
    }
}

impl<F: FnMut() + Send + 'static> Drop for Run<F> {
    fn drop(&mut self) {
        if let Some(series) = self.0.take() {
            series.schedule_next();
        }
    }
}
