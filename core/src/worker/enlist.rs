//! Enlisting free workers for a caller that must know how many it has before it begins.
//!
//! Each is asked for by a fork that no waiting worker counts as its own, since enlisting one would
//! hold up the work beneath it. Requests that no free worker is left for are taken back.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::wait;
use crate::forks::{Fork, Latch};
use crate::scheduler::{Available, Scheduler, growth};
use crate::settings::Size;
use crate::sync::{AtomicUsize, Deadline, Ordering, thread, unwind};
use crate::task::Frame;

/// Has up to `most` free or new workers, for which `is_fit` holds, call `serve`. Then calls `lead`
/// with their number, and waits until they are free again. Neither may unwind.
pub fn workers<R>(
    pool: &Arc<Scheduler>,
    most: usize,
    is_fit: fn() -> bool,
    serve: impl Fn() + Sync,
    lead: impl FnOnce(usize) -> R,
) -> R {
    let most = if Frame::is_current_returned_by(pool.id()) {
        0
    } else {
        most
    };
    let (answers, enlisted) = (AtomicUsize::new(0), AtomicUsize::new(0));
    // Acquire: pairs with `answer`.
    let answered = || answers.load(Ordering::Acquire);
    let enlist = |latch: &Latch| {
        let answer = || {
            let serves = is_fit();
            enlisted.fetch_add(usize::from(serves), Ordering::Relaxed);
            answers.fetch_add(1, Ordering::Release);
            latch.unpark_owner();
            if serves {
                unwind::ignore(&serve);
            }
        };
        let is_own = |fork: &Fork| fork.frame().id() == latch.frame().id();
        let grow = || growth::grow(pool, Size::Wanted) == Some(true);
        let mut requests = 0;
        while requests < most && (growth::available(pool) != Available::Nobody || grow()) {
            // SAFETY: `Latch::with` aborts rather than return or unwind before the latch is done,
            // and `answer` borrows only what outlives that call.
            growth::push_fork(pool, unsafe { Fork::sharing(latch, None, answer) });
            requests += 1;
            let is_answered = || answered() == requests;
            while !growth::wait_while_available(pool, Deadline::NEVER, is_answered) {
                if let Some(request) = pool.forks().list().take(is_own) {
                    request.discard();
                    break;
                }
                // A worker has it, and is about to answer or to put it back.
                thread::yield_now();
            }
            if enlisted.load(Ordering::Relaxed) < requests {
                break;
            }
        }
        let result = lead(enlisted.load(Ordering::Relaxed));
        wait::for_latch(pool, latch);
        result
    };
    Frame::apart(|| Latch::with(0, enlist))
}
