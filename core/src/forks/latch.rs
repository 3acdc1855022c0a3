//! A count of unfinished forks, on the stack of the thread that waits for them.
//!
//! The word holds the count, in *shares*, and a `PARKED` bit that the owner sets before it first
//! parks. The owner may free the latch the moment the count is zero, so giving up the last share is
//! the last access any other thread makes.

#![allow(unsafe_code)]

use crate::sync::thread::Thread;
use crate::sync::unwind::AbortOnUnwind;
use crate::sync::{AtomicUsize, Ordering, thread};
use crate::task::Frame;

const PARKED: usize = 1;
const SHARE: usize = 2;

pub struct Latch {
    word: AtomicUsize,
    owner: Thread,
    frame: Frame,
}

impl Latch {
    /// Gives `body` a latch with `shares` out. `body` must wait until all are back: if it returns
    /// or unwinds earlier, the process aborts rather than free memory that is in use.
    #[inline]
    pub fn with<R>(shares: usize, body: impl FnOnce(&Self) -> R) -> R {
        let latch = Self {
            word: AtomicUsize::new(shares * SHARE),
            owner: thread::current(),
            // SAFETY: the latch is dropped before this call returns.
            frame: unsafe { Frame::child_of_current() },
        };
        let guard = AbortOnUnwind;
        let result = body(&latch);
        assert!(latch.is_done(), "forks outlived their latch");
        guard.disarm();
        result
    }

    #[inline]
    pub(super) fn shares(&self) -> usize {
        // Acquire: pairs with `release`, so that the forks' writes are visible.
        self.word.load(Ordering::Acquire) / SHARE
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.shares() == 0
    }

    #[inline]
    pub(super) fn add(&self, shares: usize) {
        self.word.fetch_add(shares * SHARE, Ordering::Relaxed);
    }

    /// # Safety
    ///
    /// The caller must own `shares` (at least one) of the latch. It may be freed during the call.
    pub(super) unsafe fn release(this: *const Self, shares: usize) {
        // SAFETY: our shares keep the latch alive until the exchange succeeds.
        let word = unsafe { &(*this).word };
        let mut seen = word.load(Ordering::Relaxed);
        loop {
            let next = seen - shares * SHARE;
            // SAFETY: as above; the handle is cloned because it is used after the exchange.
            let parked = (next == PARKED).then(|| unsafe { (*this).owner.clone() });
            // Release: pairs with `shares`.
            match word.compare_exchange(seen, next, Ordering::Release, Ordering::Relaxed) {
                Ok(_) => return parked.iter().for_each(Thread::unpark),
                Err(now) => seen = now,
            }
        }
    }

    /// Parks the owner until the latch is done. May return early.
    pub fn park(&self) {
        if self.word.fetch_or(PARKED, Ordering::Relaxed) >= SHARE {
            thread::park();
        }
    }

    /// Makes the owner look around again.
    pub fn unpark_owner(&self) {
        self.owner.unpark();
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }
}
