//! Starting a loop: alone if it is short and nobody could help, or else as a [`job`].

use std::sync::Arc;

use millpond_core::scheduler::Scheduler;
use millpond_core::worker::Worker;

use super::body::Body;
use super::history::History;
use super::job;
use super::piece::{Batch, Piece};
use super::steps::{self, Stops};
use super::totals::{Run, Slot};
use crate::parallel::contained::Contained;
use crate::parallel::split::Split;

/// A longer loop is worth timing, whatever the last one took.
const LONGEST_ALONE: usize = 4096;
/// A larger total stays off the stack.
const LARGEST_ALONE: usize = 4096;

/// Adds every item of `input` to one total. Gives `empty()` if there is none.
#[inline]
pub(super) fn run<P: Split<Part = P>, B: Body<P>>(
    pool: &Arc<Scheduler>,
    input: P,
    body: &B,
    empty: impl FnOnce() -> B::Total,
) -> Result<B::Total, B::Error> {
    let (items, code) = (Contained::new(input), job::run::<P, B> as *const ());
    let len = items.split_len();
    let history = History::recall(code.addr(), len);
    let is_short = history.was_short() && (1..=LONGEST_ALONE).contains(&len);
    let may_go_alone =
        |worker: &&Worker| is_short && Arc::ptr_eq(worker.pool(), pool) && !worker.has_takers();
    if size_of::<B::Total>() <= LARGEST_ALONE
        && Worker::with_current_at_home(|worker| worker.filter(may_go_alone).is_some())
    {
        let start = 0;
        return run_alone(pool, Batch { start, len, items }, body, history);
    }
    let total = job::run(pool, (None, Piece::new(0, items)), body, (history, len))?;
    Ok(unbox(total, empty))
}

/// On a worker. It neither allocates nor reads the clock, unless another worker comes free.
#[inline]
fn run_alone<P: Split<Part = P>, B: Body<P>>(
    pool: &Arc<Scheduler>,
    batch: Batch<P>,
    body: &B,
    history: History,
) -> Result<B::Total, B::Error> {
    let (mut total, len) = (Contained::new(None), batch.len);
    let rest = Worker::with_current(|worker| {
        let worker = worker.expect("the caller is a worker");
        let stops = Stops {
            is_interrupted: || worker.has_takers(),
            should_pause: || false,
            stretch: usize::MAX,
        };
        let step = history.longest_step(len).max(4);
        let rest = steps::run((pool, body), &mut total, (batch, step), stops);
        history.record_alone(worker.has_takers());
        rest
    });
    let no_total = || unreachable!("a step has run");
    let Some(rest) = rest.map_err(|failure| failure.raise())? else {
        return Ok(total.take().unwrap_or_else(no_total));
    };
    let mut done = Run::empty(0);
    (done.end, **done.total) = (rest.start, total.take());
    let work = (Some(done), Piece::new(rest.start, rest.items));
    Ok(unbox(job::run(pool, work, body, (history, len))?, no_total))
}

/// Apart, so that a large total takes no stack while the loop runs.
#[inline(never)]
fn unbox<A>(total: Option<Slot<A>>, empty: impl FnOnce() -> A) -> A {
    total.and_then(|total| *total).unwrap_or_else(empty)
}
