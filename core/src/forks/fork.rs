//! Work that may borrow from the stack of the thread that waits for it.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::Arc;

use super::latch::Latch;
use crate::sync::unwind::{AbortOnUnwind, Payload};
use crate::sync::{UnsafeCell, unwind};
use crate::task::{Frame, FrameId, InlineFn, OwnedFrame};

/// How many shares a worker takes from a latch at a time.
const SHARE_BATCH: usize = 64;

/// How many emptied nodes a worker keeps for its next forks.
const SPARE_NODES: usize = 64;

/// A closure that never unwinds, and one share of the latch that waits for it. A map's forks
/// have a frame of its own, and no latch unless they borrow.
///
/// It is one pointer, because deques move it several times. Workers use their nodes again.
pub struct Fork(Box<Node>);

struct Node {
    latch: *const Latch,
    run: InlineFn,
    /// Set if `latch` is null.
    owned_frame: Option<Arc<OwnedFrame>>,
}

// SAFETY: the closure is `Send` and the latch `Sync`; the share keeps the latch alive.
unsafe impl Send for Fork {}

/// A closure and room for its result, on the waiter's stack.
struct StackFork<F, R> {
    f: UnsafeCell<ManuallyDrop<F>>,
    result: UnsafeCell<Option<Result<R, Payload>>>,
}

struct StackPointer<F, R>(*const StackFork<F, R>);

// SAFETY: the pointer moves an `F` to the thread that runs it, and an `R` back.
unsafe impl<F: Send, R: Send> Send for StackPointer<F, R> {}

impl<F: FnOnce() -> R, R> StackPointer<F, R> {
    /// # Safety
    ///
    /// The stacked must be alive, unrun, and left alone by its owner.
    unsafe fn run(self) {
        // SAFETY: the caller's promise.
        let stacked = unsafe { &*self.0 };
        // SAFETY: the caller's promise gives us both cells, and `f` has not been taken.
        let take = |f: *mut _| unsafe { ManuallyDrop::take(&mut *f) };
        let result = unwind::catch(|| stacked.f.with_mut(take)());
        // SAFETY: as above.
        stacked
            .result
            .with_mut(|slot| unsafe { slot.write(Some(result)) });
    }
}

impl Node {
    #[cold]
    fn empty() -> Box<Self> {
        Box::new(Self {
            latch: ptr::null(),
            owned_frame: None,
            run: InlineFn::spent(),
        })
    }

    /// Leaves the fork's share with the caller.
    ///
    /// A fork that is run by the wait for its own latch stays in the waiter's frame. Nobody else
    /// waits for that latch, and the chain of frames then grows only with steals.
    #[inline(always)]
    fn call(&mut self, awaited: Option<&Frame>) {
        let guard = AbortOnUnwind;
        // SAFETY: the fork's share keeps the latch alive.
        match (&self.owned_frame, unsafe { self.latch.as_ref() }) {
            (Some(frame), _) => frame.get().enter(|| self.run.call()),
            (None, Some(latch)) if !awaited.is_some_and(|own| ptr::eq(own, latch.frame())) => {
                latch.frame().enter(|| self.run.call());
            }
            (None, _) => self.run.call(),
        }
        self.owned_frame = None;
        guard.disarm();
    }
}

impl Fork {
    /// Makes a fork of `f` and gives it to `run_and_wait`, which must see it run and wait for the
    /// latch. Returns the results of both.
    #[inline]
    pub fn on_stack<F, R, T>(
        f: F,
        cache: Option<&ForkCache>,
        run_and_wait: impl FnOnce(Self, &Latch) -> T,
    ) -> (T, Result<R, Payload>)
    where
        F: FnOnce() -> R + Send,
        R: Send,
    {
        let stacked = StackFork {
            f: UnsafeCell::new(ManuallyDrop::new(f)),
            result: UnsafeCell::new(None),
        };
        let pointer = StackPointer(&raw const stacked);
        let waited = Latch::with(1, |latch| {
            // SAFETY: `Latch::with` does not return before the fork has run and given back the
            // latch's one share, and until then we leave the stacked alone.
            run_and_wait(
                unsafe { Self::new(latch, cache, move || pointer.run()) },
                latch,
            )
        });
        // SAFETY: the latch is done, so the stacked is ours again.
        let result = stacked.result.with_mut(|slot| unsafe { (*slot).take() });
        (
            waited,
            result.expect("a fork runs before its share is back"),
        )
    }

    /// Makes a fork of `f` with a new share of `latch`, from `cache` if it has one.
    ///
    /// # Safety
    ///
    /// What `f` borrows must stay valid until `latch` is done, and it must not be done for good.
    #[inline(always)]
    pub unsafe fn sharing(
        latch: &Latch,
        cache: Option<&ForkCache>,
        f: impl FnOnce() + Send,
    ) -> Self {
        match cache {
            Some(cache) if ptr::eq(cache.latch.get(), latch) => cache.spend(latch),
            _ => latch.add(1),
        }
        // SAFETY: we just took a share; the rest is the caller's promise.
        unsafe { Self::new(latch, cache, f) }
    }

    /// # Safety
    ///
    /// The caller gives up one share of `latch`, and what `f` borrows outlives that share.
    #[inline(always)]
    unsafe fn new(latch: *const Latch, cache: Option<&ForkCache>, f: impl FnOnce() + Send) -> Self {
        let mut node = cache
            .and_then(ForkCache::spare_node)
            .unwrap_or_else(Node::empty);
        node.latch = latch;
        // SAFETY: the share is only given back after the closure has been called.
        unsafe { node.run.refill(f) };
        Self(node)
    }

    /// As `sharing`, for a closure that is already stored.
    ///
    /// # Safety
    ///
    /// As for `sharing`.
    #[inline]
    pub unsafe fn of_stored(latch: &Latch, cache: Option<&ForkCache>, f: InlineFn) -> Self {
        // SAFETY: the caller's promise.
        let mut fork = unsafe { Self::sharing(latch, cache, || ()) };
        fork.0.run = f;
        fork
    }

    /// A fork that borrows nothing.
    pub fn owning(frame: &Arc<OwnedFrame>, f: impl FnOnce() + Send + 'static) -> Self {
        // SAFETY: there is no latch, and `f` borrows nothing.
        unsafe { Self::new(ptr::null(), None, || unwind::ignore(f)) }.in_frame(frame)
    }

    pub fn in_frame(mut self, frame: &Arc<OwnedFrame>) -> Self {
        self.0.owned_frame = Some(frame.clone());
        self
    }

    pub fn owned_frame(&self) -> Option<&Arc<OwnedFrame>> {
        self.0.owned_frame.as_ref()
    }

    /// A map's forks and detached ones may block, and so grow the pool as far as it may go.
    pub fn may_block(&self) -> bool {
        self.0.owned_frame.is_some() || self.frame().id() == FrameId::NONE
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        match &self.0.owned_frame {
            Some(frame) => frame.get(),
            // SAFETY: a fork with no frame of its own has a latch, which its share keeps alive.
            None => unsafe { &*self.0.latch }.frame(),
        }
    }

    /// Drops the closure, and gives back its share. A fork made by `on_stack` must have been run.
    pub fn discard(self) {
        let (latch, guard) = (self.0.latch, AbortOnUnwind);
        drop(self);
        guard.disarm();
        if !latch.is_null() {
            // SAFETY: the share was ours, and the closure that it kept valid is gone.
            unsafe { Latch::release(latch, 1) };
        }
    }

    /// Runs the fork and gives back its share at once.
    pub fn run(mut self) {
        self.0.call(None);
        self.discard();
    }
}

/// What a worker keeps of the forks that it has run: their nodes, and their shares of one latch.
///
/// A finished fork's share pays for the next spawn, so a tree of spawns seldom touches the shared
/// count. Cached shares hold their latch open: flush them before doing anything but run forks.
pub struct ForkCache {
    latch: Cell<*const Latch>,
    shares: Cell<usize>,
    /// The first `spares` of these are filled.
    spare: [Cell<Option<Box<Node>>>; SPARE_NODES],
    spares: Cell<usize>,
}

// SAFETY: its shares keep the latch alive, which is `Sync`, and its nodes are empty.
unsafe impl Send for ForkCache {}

impl Default for ForkCache {
    fn default() -> Self {
        Self {
            latch: Cell::new(ptr::null()),
            shares: Cell::new(0),
            spare: [const { Cell::new(None) }; SPARE_NODES],
            spares: Cell::new(0),
        }
    }
}

impl ForkCache {
    /// Runs `fork` and keeps its share. `awaited` is what this thread is waiting for, if anything.
    #[inline(always)]
    pub fn run(&self, Fork(mut node): Fork, awaited: Option<&Frame>) {
        let latch = node.latch;
        self.switch_to(latch);
        node.call(awaited);
        // The fork may have waited, and run others.
        self.switch_to(latch);
        self.shares.set(self.shares.get() + 1);
        if let Some(place) = self.spare.get(self.spares.get()) {
            self.spares.set(self.spares.get() + 1);
            // It holds `None`; forgetting that saves the check.
            mem::forget(place.replace(Some(node)));
        }
    }

    #[inline]
    fn spare_node(&self) -> Option<Box<Node>> {
        let last = self.spares.get().wrapping_sub(1);
        let node = self.spare.get(last)?.take();
        self.spares.set(last);
        node
    }

    /// For the owner of `latch`, in its wait: makes it done if the cached shares are all it waits for.
    #[inline]
    pub(crate) fn completes(&self, latch: &Latch) -> bool {
        let is_held = ptr::eq(self.latch.get(), latch);
        if is_held && latch.shares() == self.shares.get() {
            self.shares.set(0);
            latch.clear();
        }
        latch.is_done()
    }

    #[inline]
    pub fn flush(&self) {
        let (latch, shares) = (self.latch.replace(ptr::null()), self.shares.take());
        if !latch.is_null() && shares > 0 {
            // SAFETY: we owned these shares, and have just forgotten them.
            unsafe { Latch::release(latch, shares) };
        }
    }

    #[inline]
    fn switch_to(&self, latch: *const Latch) {
        if !ptr::eq(self.latch.get(), latch) {
            self.flush();
            self.latch.set(latch);
        }
    }

    #[inline]
    fn spend(&self, latch: &Latch) {
        if self.shares.get() == 0 {
            latch.add(SHARE_BATCH);
            self.shares.set(SHARE_BATCH);
        }
        self.shares.set(self.shares.get() - 1);
    }
}
