//! A task that repeats.
//!
//! Each run is a delayed task that owns the closure. When it ends, run or not, it schedules the
//! next and hands the closure on. So runs cannot overlap.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use millpond_core::admission::RejectReason;
use millpond_core::registry::{Count, RunState};
use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{admit, policy};
use millpond_core::sync::{Mutex, Time, nanos, unwind};
use millpond_core::task::{Blank, Options, Place};
use millpond_core::trace::Origin;

use crate::tasks::handle::TaskHandle;
use crate::tasks::task::Rejected;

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

    /// Ends the series, but lets a run that is due or under way finish undisturbed.
    fn cancel_if_early(&self) {
        let handle = self.0.lock().handle.take_if(|handle| handle.is_early());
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

    /// Also tells how many ticks that skips.
    fn next(self, last_due: Time, now: Time) -> (Time, u64) {
        match self {
            Self::Every(period) => {
                let steps = now.nanos_since(last_due) / nanos(period) + 1;
                (
                    last_due.plus(Duration::from_nanos(steps.saturating_mul(nanos(period)))),
                    steps - 1,
                )
            }
            Self::After(pause) => (now.plus(pause), 0),
        }
    }
}

/// One of the pool's timer places.
struct TimerPlace(Arc<Scheduler>);

impl Drop for TimerPlace {
    fn drop(&mut self) {
        self.0.admission().timers().free_series();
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
        policy::count_rejection(pool, reason);
        Rejected::new(reason, f)
    };
    if repeat.is_zero() {
        return Err(refuse(RejectReason::ZeroPeriod, f));
    } else if let Err(reason) = admit::add_series(pool) {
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
    series.schedule(now);
    Ok(control)
}

impl<F: FnMut() + Send + 'static> Series<F> {
    fn schedule(self: Box<Self>, now: Time) {
        let (pool, control, due) = (self.place.0.clone(), self.control.clone(), self.due);
        let (options, run) = (self.options.clone(), Run(Some(self)));
        let (task, cell) = Blank::allocate()
            .fill(move || run.call(), options)
            .with_handle();
        let handle = TaskHandle::new(cell, pool.id());
        // Before another thread can cancel it.
        task.record().set_place(Place::NextRun, false);
        control.0.lock().handle = Some(handle);
        admit::set_timer(&pool, task, (now, due));
        // A `cancel` may have found only the last run, and the end of all series none.
        if control.is_cancelled() {
            control.cancel();
        } else if pool.queue().timers().are_series_ended() {
            control.cancel_if_early();
        }
    }

    fn is_over(&self) -> bool {
        self.control.is_cancelled() || self.place.0.state() != RunState::Running
    }

    fn schedule_next(mut self: Box<Self>) {
        // Let go of while the run is unfinished, so that its panic's payload never stays here.
        let _handle = self.control.0.lock().handle.take();
        let now = Time::now();
        let missed;
        (self.due, missed) = self.repeat.next(self.due, now);
        self.place.0.metrics().add(Count::MissedTicks, missed);
        let deadline = self.options.deadline;
        let is_ended = self.is_over() || self.place.0.queue().timers().are_series_ended();
        if !is_ended && (deadline == Time::NEVER || self.due < deadline) {
            self.schedule(now);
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
