//! Who may touch a cell's stage, and who waits for its outcome.
//!
//! The state word's bits are only ever set:
//!
//! - `RETURNED`: the task is outside the pool's accounts; it was handed back, or never queued.
//! - `CLAIMED`: whoever sets it gets the one claim, and with it the stage, until `DONE`. A
//!   queue entry whose cell is claimed or returned is *dead*.
//! - `UNRUN`: the closure will never be called. Only with `CLAIMED`.
//! - `FAILED`: the outcome is an error. Only with `CLAIMED`, and set before `DONE`.
//! - `DONE`: the stage holds the outcome, and belongs to the handle. Only with `CLAIMED`.
//! - `TAKEN`: one of those who share the handle has taken the outcome. Only with `DONE`.
//! - `WATCHED`: there may be watchers to tell.
//! - `DETACHED`: the handle is gone. Whoever sets the later of this and `DONE` drops the outcome,
//!   so freeing a cell never runs user code. A claim that sees it drops the outcome and is done.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::frame::Cancellation;
use super::recycle::Boxed;
use super::watchers::Watchers;
use crate::sync::{AtomicBool, AtomicU32, Mutex, Ordering, Time};

const RETURNED: u32 = 1;
const CLAIMED: u32 = 1 << 1;
const UNRUN: u32 = 1 << 2;
const DONE: u32 = 1 << 3;
const WATCHED: u32 = 1 << 4;
const DETACHED: u32 = 1 << 5;
const FAILED: u32 = 1 << 6;
const TAKEN: u32 = 1 << 7;

/// Where a task was when it was claimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It holds a place in the pool, which the claimer must account for.
    Queue,
    Returned,
}

/// What is left to do for whoever has just published an outcome, or dropped a handle.
pub(super) enum Left {
    Nothing,
    Outcome,
    Watchers,
}

pub(super) struct Header {
    state: AtomicU32,
    cancelled: AtomicBool,
    has_options: bool,
    /// Written before the task can be taken from a queue.
    queued_at: AtomicU64,
    deadline: Time,
    /// Out of line, so that a small task's cell is little more than a cache line.
    watchers: Mutex<Option<Boxed<Watchers>>>,
}

impl Header {
    #[inline(always)]
    pub(super) fn new(has_options: bool, queued_at: Option<Time>, deadline: Time) -> Self {
        Self {
            state: AtomicU32::new(0),
            cancelled: AtomicBool::new(false),
            has_options,
            queued_at: AtomicU64::new(Time::to_word(queued_at)),
            deadline,
            watchers: Mutex::new(None),
        }
    }

    /// Sets `bits` unless any of `unless` is set, and returns what was there.
    #[inline]
    fn set_unless(&self, bits: u32, unless: u32) -> Option<u32> {
        let set = |state| (state & unless == 0).then_some(state | bits);
        // Relaxed: the closure was written before the cell was shared.
        (self
            .state
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, set))
        .ok()
    }

    #[inline]
    fn has_any(&self, bits: u32) -> bool {
        self.state.load(Ordering::Relaxed) & bits != 0
    }

    #[inline]
    pub(super) fn claim(&self, to_run: bool) -> Option<Source> {
        let before = self.set_unless(claim_bits(to_run), CLAIMED)?;
        Some(if before & RETURNED == 0 {
            Source::Queue
        } else {
            Source::Returned
        })
    }

    #[inline]
    pub(super) fn claim_unless_returned(&self, to_run: bool) -> bool {
        (self.set_unless(claim_bits(to_run), CLAIMED | RETURNED)).is_some()
    }

    pub(super) fn mark_returned(&self) -> bool {
        self.set_unless(RETURNED, CLAIMED | RETURNED).is_some()
    }

    pub(super) fn mark_failed(&self, has_run: bool) {
        let bits = if has_run { FAILED } else { FAILED | UNRUN };
        self.state.fetch_or(bits, Ordering::Relaxed);
    }

    /// `true` for one caller only.
    pub(super) fn mark_taken(&self) -> bool {
        self.set_unless(TAKEN, TAKEN).is_some()
    }

    /// For a cell that no other thread has yet.
    #[inline]
    pub(super) fn start_detached(&self) {
        self.state.store(DETACHED, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn publish(&self) -> Left {
        // Release: pairs with `is_done`, `watch` and `detach`.
        let before = self.state.fetch_or(DONE, Ordering::AcqRel);
        left(before, DETACHED)
    }

    #[inline]
    pub(super) fn detach(&self) -> Left {
        // Acquire: pairs with `publish`.
        let before = self.state.fetch_or(DETACHED, Ordering::AcqRel);
        left(before, DONE)
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        // Acquire: pairs with `publish`.
        self.state.load(Ordering::Acquire) & DONE != 0
    }

    #[inline]
    pub(super) fn is_dead(&self) -> bool {
        self.has_any(CLAIMED | RETURNED)
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.has_any(DETACHED)
    }

    pub(super) fn is_claimed(&self) -> bool {
        self.has_any(CLAIMED)
    }

    pub(super) fn is_returned(&self) -> bool {
        self.has_any(RETURNED)
    }

    pub(super) fn is_unrun(&self) -> bool {
        self.has_any(UNRUN)
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.has_any(FAILED)
    }

    #[inline]
    pub(super) fn has_options(&self) -> bool {
        self.has_options
    }

    #[inline]
    pub(super) fn queued_at(&self) -> Option<Time> {
        Time::from_word(self.queued_at.load(Ordering::Relaxed))
    }

    pub(super) fn set_queued_at(&self, time: Option<Time>) {
        self.queued_at.store(Time::to_word(time), Ordering::Relaxed);
    }

    /// Has `add` put `watcher` among the others, under their lock. Gives it back if the task is done.
    #[inline]
    pub(super) fn watch<W, R>(
        &self,
        watcher: W,
        add: impl FnOnce(&mut Watchers, W) -> R,
    ) -> Result<R, W> {
        let mut watchers = self.watchers.lock();
        // Set under the lock, so a publisher that sees the bit finds the watcher.
        if self.state.fetch_or(WATCHED, Ordering::AcqRel) & DONE != 0 {
            return Err(watcher);
        }
        Ok(add(watchers.get_or_insert_default(), watcher))
    }

    pub(super) fn with_watchers<R>(&self, edit: impl FnOnce(&mut Watchers) -> R) -> Option<R> {
        self.watchers.lock().as_deref_mut().map(edit)
    }

    pub(super) fn take_watchers(&self) -> Option<Watchers> {
        self.watchers.lock().take().map(Boxed::into_inner)
    }

    pub(super) fn request_cancel(&self) {
        // Release: pairs with `is_cancelled`.
        self.cancelled.store(true, Ordering::Release);
        self.with_watchers(|watchers| watchers.pass_on_cancel());
    }
}

#[inline]
fn claim_bits(to_run: bool) -> u32 {
    if to_run { CLAIMED } else { CLAIMED | UNRUN }
}

#[inline]
fn left(before: u32, other_side: u32) -> Left {
    if before & other_side != 0 {
        Left::Outcome
    } else if before & WATCHED != 0 {
        Left::Watchers
    } else {
        Left::Nothing
    }
}

impl Cancellation for Header {
    fn is_cancelled(&self) -> bool {
        // Acquire: pairs with `request_cancel`.
        self.cancelled.load(Ordering::Acquire) || self.deadline.has_passed()
    }

    fn share(&self) -> Arc<dyn Cancellation> {
        let mut watchers = self.watchers.lock();
        let copy = (watchers.get_or_insert_default()).copy_of_cancelled(|| self.is_cancelled());
        Arc::new((copy, self.deadline))
    }
}

impl Cancellation for (Arc<AtomicBool>, Time) {
    fn is_cancelled(&self) -> bool {
        // Acquire: pairs with `Watchers::pass_on_cancel`.
        self.0.load(Ordering::Acquire) || self.1.has_passed()
    }

    fn share(&self) -> Arc<dyn Cancellation> {
        Arc::new(self.clone())
    }
}
