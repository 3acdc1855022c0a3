//! Starting a loop: alone if it is short and help would not pay, or else as a [`job`].

use std::cell::Cell;
use std::sync::Arc;

use millpond_core::scheduler::Scheduler;
use millpond_core::sync::{Instant, nanos};
use millpond_core::worker::Worker;

use super::body::{Body, take_or};
use super::history::History;
use super::job;
use super::piece::{Batch, Piece};
use super::steps::{self, Stops};
use super::totals::{Run, Slot};
use crate::contained::Contained;
use crate::parallel::split::Split;

/// A longer loop is worth timing, whatever the last one took.
const LONGEST_ALONE: usize = 4096;
/// A larger total stays off the stack.
const LARGEST_ALONE: usize = 4096;

/// Adds every item of `input` to one total, which is `empty()` if there is none, and gives `finish`
/// the outcome. Returning that would put copies of a large total in every frame on the way.
#[inline]
pub(super) fn run<P: Split<Part = P>, B: Body<P>, R>(
    pool: &Arc<Scheduler>,
    (input, body): (P, &B),
    empty: impl FnOnce() -> B::Total,
    finish: impl FnOnce(Result<B::Total, B::Error>) -> R,
) -> R {
    let (items, code) = (Contained::new(input), job::run::<P, B> as *const ());
    let len = items.split_len();
    let history = History::recall(code.addr(), len);
    let may_go_alone = |worker: &&Worker| {
        Arc::ptr_eq(worker.pool(), pool) && (history.is_always_short(len) || !worker.has_takers())
    };
    if size_of::<B::Total>() <= LARGEST_ALONE
        && history.was_short()
        && (1..=LONGEST_ALONE).contains(&len)
        && Worker::with_current_at_home(|worker| worker.filter(may_go_alone).is_some())
    {
        let start = 0;
        return run_alone(pool, (Batch { start, len, items }, body), history, finish);
    }
    let outcome = job::run(pool, (None, Piece::new(0, items)), body, (history, len));
    unbox(outcome, empty, finish)
}

/// On a worker. It allocates nothing, and reads the clock only while another worker could help.
#[inline]
fn run_alone<P: Split<Part = P>, B: Body<P>, R>(
    pool: &Arc<Scheduler>,
    (batch, body): (Batch<P>, &B),
    mut history: History,
    finish: impl FnOnce(Result<B::Total, B::Error>) -> R,
) -> R {
    let (mut total, len) = (Contained::new(None), batch.len);
    let rest = Worker::with_current(|worker| {
        let (worker, since) = (worker.expect("the caller is a worker"), Cell::new(None));
        let unhelped = || worker.has_takers().then(|| nanos_since_first_call(&since));
        let stops = Stops {
            is_interrupted: || unhelped().is_some_and(History::is_long),
            should_pause: || false,
            stretch: usize::MAX,
        };
        let step = history.step_alone(len);
        let rest = steps::run((pool, body), &mut total, (batch, step), stops);
        // Help that came during the last step may have come long ago.
        let is_timed = since.get().is_some();
        history = history.record_alone(unhelped().map(|it| if is_timed { it } else { u64::MAX }));
        rest
    });
    let no_total = || unreachable!("a step has run");
    let rest = match rest {
        Ok(Some(rest)) => rest,
        Ok(None) => return finish(Ok(total.take().unwrap_or_else(no_total))),
        Err(failure) => return finish(Err(failure.raise())),
    };
    let mut done = Run::empty(0);
    (done.end, **done.total) = (rest.start, total.take());
    let work = (Some(done), Piece::new(rest.start, rest.items));
    unbox(job::run(pool, work, body, (history, len)), no_total, finish)
}

fn nanos_since_first_call(first: &Cell<Option<Instant>>) -> u64 {
    let now = Instant::now();
    let since = first.get().unwrap_or(now);
    first.set(Some(since));
    nanos(now.saturating_duration_since(since))
}

/// Apart, so that a large total takes no stack while the loop runs.
#[inline(never)]
fn unbox<A, E, R>(
    outcome: Result<Option<Slot<A>>, E>,
    empty: impl FnOnce() -> A,
    finish: impl FnOnce(Result<A, E>) -> R,
) -> R {
    finish(into_total(outcome, empty))
}

fn into_total<A, E>(
    outcome: Result<Option<Slot<A>>, E>,
    empty: impl FnOnce() -> A,
) -> Result<A, E> {
    Ok(match outcome? {
        Some(mut slot) => take_or(&mut slot, empty),
        None => empty(),
    })
}
