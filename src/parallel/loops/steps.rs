//! Running a batch in *steps*, between which it can be stopped.

use std::iter;

use millpond_core::scheduler::Scheduler;
use millpond_core::worker::Worker;

use super::body::Body;
use super::failure::Failure;
use super::piece::{ALIGNMENT, Batch, Position};
use crate::contained::Contained;
use crate::parallel::split::Split;

/// What can end a batch early. Neither is asked before the first step.
pub(super) struct Stops<I, P> {
    /// Asked before each step.
    pub(super) is_interrupted: I,
    /// Costs more than the shortest steps, and so is asked only after each `stretch` of items.
    pub(super) should_pause: P,
    pub(super) stretch: usize,
}

/// How far a batch has come. It counts the items when it drops, so that a panic loses none.
struct Progress<'a> {
    pool: &'a Scheduler,
    begun: usize,
    /// The length of the step that is running. Should that fail, one item is known to have run.
    step: usize,
}

impl Progress<'_> {
    #[inline(always)]
    fn done(&self) -> usize {
        self.begun.saturating_sub(self.step)
    }
}

impl Drop for Progress<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        Worker::count_items(self.pool, self.done() + usize::from(self.step > 0));
    }
}

/// Adds `batch` to `total` in steps of at most `longest` items. Returns what it has not run.
#[inline(always)]
pub(super) fn run<P: Split<Part = P>, B: Body<P>>(
    (pool, body): (&Scheduler, &B),
    total: &mut Option<B::Total>,
    (batch, longest): (Batch<P>, usize),
    stops: Stops<impl Fn() -> bool, impl Fn() -> bool>,
) -> Result<Option<Batch<P>>, Failure<B::Error>> {
    // Apart, so that short steps have a constant length and compile to straight code.
    match longest {
        0..4 => run_steps((pool, body), total, (batch, 1), stops),
        4..ALIGNMENT => run_steps((pool, body), total, (batch, 4), stops),
        _ => run_steps(
            (pool, body),
            total,
            (batch, longest - longest % ALIGNMENT),
            stops,
        ),
    }
}

#[inline(always)]
fn run_steps<P: Split<Part = P>, B: Body<P>>(
    (pool, body): (&Scheduler, &B),
    total: &mut Option<B::Total>,
    (Batch { start, len, items }, step): (Batch<P>, usize),
    stops: Stops<impl Fn() -> bool, impl Fn() -> bool>,
) -> Result<Option<Batch<P>>, Failure<B::Error>> {
    let mut rest = Contained::new(Some(items.into_inner()));
    let mut progress = Progress {
        pool,
        begun: 0,
        step,
    };
    let in_whole_steps = len.saturating_sub(step - 1);
    let mut look_at = stops.stretch.min(in_whole_steps);
    let whole_steps = iter::from_fn(
        #[inline(always)]
        || {
            let begun = progress.begun;
            if begun >= look_at {
                if begun >= in_whole_steps || (stops.should_pause)() {
                    return None;
                }
                look_at = begun + stops.stretch.min(in_whole_steps - begun);
            }
            if (stops.is_interrupted)() && begun > 0 {
                return None;
            }
            let (items, later) = rest.take()?.split_into(step);
            *rest = Some(later);
            progress.begun += step;
            Some(items)
        },
    );
    let mut outcome = body.add(total, start, whole_steps);
    let is_last_step = step > 1 && (in_whole_steps..len).contains(&progress.begun);
    if outcome.is_ok() && is_last_step && !((stops.is_interrupted)() && progress.begun > 0) {
        (progress.step, progress.begun) = (len - progress.begun, len);
        // Split too, so that a zip's surplus stays in `rest`.
        let parts = rest.take().map(|items| items.split_into(progress.step));
        let items = parts.map(|(items, surplus)| (*rest = Some(surplus), items).1);
        outcome = body.add(total, start, items.into_iter());
    }
    outcome.map_err(|it| Failure::Error(start + progress.done() as Position, it))?;
    progress.step = 0;
    Ok(rest.take_if(|_| progress.begun < len).map(|items| Batch {
        start: start + progress.begun as Position,
        len: len - progress.begun,
        items: Contained::new(items),
    }))
}
