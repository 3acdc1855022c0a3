//! A count of unfinished forks, on the stack of the thread that waits for them.
//!
//! The word holds the count, in *shares*, and a `PARKED` bit that the owner sets before it first
//! parks. The owner may free the latch the moment the count is zero, so giving up the last share is
//! the last access any other thread makes.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use crate::sync::thread::Thread;
use crate::sync::unwind::AbortOnUnwind;
use crate::sync::{AtomicUsize, Ordering, thread};
use crate::task::Frame;

const PARKED: usize = 1;
const SHARE: usize = 2;

pub struct Latch {
    word: AtomicUsize,
    /// Set before `PARKED`. Most joins never need it.
    owner: OnceLock<Thread>,
    frame: Frame,
}

impl Latch {
    /// Gives `body` a latch with `shares` out. `body` must wait until all are back: if it returns
    /// or unwinds earlier, the process aborts rather than free memory that is in use.
    #[inline]
    pub fn with<R>(shares: usize, body: impl FnOnce(&Self) -> R) -> R {
        let latch = Self {
            word: AtomicUsize::new(shares * SHARE),
            owner: OnceLock::new(),
            // SAFETY: the latch is dropped before this call returns.
            frame: unsafe { Frame::child_of_current() },
        };
        let guard = AbortOnUnwind;
        let result = body(&latch);
        assert!(latch.is_done(), "forks outlived their latch");
        guard.disarm();
        result
    }

    /// Gives `body` a latch with no shares out, whose owner any thread may unpark.
    #[inline]
    pub fn with_owner<R>(body: impl FnOnce(&Self) -> R) -> R {
        Self::with(0, |latch| {
            latch.owner.get_or_init(thread::current);
            body(latch)
        })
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

    /// Gives up every share without an exchange, for an owner that has them all.
    #[inline]
    pub(super) fn clear(&self) {
        self.word.store(0, Ordering::Relaxed);
    }

    /// # Safety
    ///
    /// The caller must own `shares` (at least one) of the latch. It may be freed during the call.
    pub(super) unsafe fn release(this: *const Self, shares: usize) {
        // SAFETY: our shares keep the latch alive until the exchange succeeds.
        let word = unsafe { &(*this).word };
        // Acquire: pairs with `park`, so that the owner is known.
        let mut seen = word.load(Ordering::Acquire);
        loop {
            let next = seen - shares * SHARE;
            // SAFETY: as above; the handle is cloned because it is used after the exchange.
            let parked = (next == PARKED).then(|| unsafe { (*this).owner.get().cloned() });
            // Release: pairs with `shares`.
            match word.compare_exchange(seen, next, Ordering::Release, Ordering::Acquire) {
                Ok(_) => return parked.iter().flatten().for_each(Thread::unpark),
                Err(now) => seen = now,
            }
        }
    }

    /// Parks the owner until the latch is done. May return early.
    pub fn park(&self) {
        self.owner.get_or_init(thread::current);
        if self.word.fetch_or(PARKED, Ordering::Release) >= SHARE {
            thread::park();
        }
    }

    /// Makes the owner look around again, if the latch is from `with_owner`.
    pub fn unpark_owner(&self) {
        self.owner.get().into_iter().for_each(Thread::unpark);
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }
}

/// Counts a pool's *detached* forks, which nothing waits for but the end of the pool.
pub(super) struct Detached(Latch);

// SAFETY: a detached frame points at nothing.
unsafe impl Send for Detached {}

impl Default for Detached {
    fn default() -> Self {
        Self(Latch {
            word: AtomicUsize::new(0),
            owner: OnceLock::new(),
            frame: Frame::detached(),
        })
    }
}

impl Detached {
    #[inline]
    pub(super) fn latch(&self) -> &Latch {
        &self.0
    }
}
