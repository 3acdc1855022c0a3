//! What the code now running on a thread is part of.
//!
//! A frame stands for a running task, or for a group of forks that something waits for. It links to
//! the frame in which it was made, across threads and pools, and that one outlives it.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{iter, mem};

use super::id::PoolId;
use crate::sync::{AtomicBool, MODELLED, plain_thread_local};

plain_thread_local! {
    static CURRENT: Cell<*const Frame> = Cell::new(ptr::null());
}

plain_thread_local! {
    static LAST_ID: Cell<u64> = Cell::new(0);
}

/// Tells a task whether it should stop.
pub trait Cancellation: Send + Sync {
    fn is_cancelled(&self) -> bool;

    /// One that gives the same answer, and may outlive the task.
    fn share(&self) -> Arc<dyn Cancellation>;
}

/// How many depths a `FrameId` tells apart.
pub const DEPTHS: usize = 32;

/// The number of the thread that waits for a frame, a count, and the frame's depth. Ids decide only
/// who runs a fork, so one that repeats, after 2³² others, does no harm to memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameId(u64);

impl FrameId {
    /// Of a task's frame, for which no fork waits.
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const LAST: Self = Self(u64::MAX);
    const COUNT_SHIFT: u32 = DEPTHS.ilog2();
    const THREAD_SHIFT: u32 = Self::COUNT_SHIFT + 32;
    /// Set if any thread may be the one that waits.
    const MOVABLE: u64 = 1 << 63;

    #[inline]
    fn below(parent: Self) -> Self {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        LAST_ID.with(|last| {
            let thread = match last.get() >> Self::THREAD_SHIFT {
                0 => THREADS.fetch_add(1, Ordering::Relaxed) % ((1 << 26) - 1) + 1,
                known => known,
            };
            let count = ((last.get() >> Self::COUNT_SHIFT) as u32).wrapping_add(1);
            last.set(thread << Self::THREAD_SHIFT | u64::from(count) << Self::COUNT_SHIFT);
            Self(last.get() | ((parent.depth() + 1) % DEPTHS) as u64)
        })
    }

    /// Whether only this thread can wait for the frame.
    #[inline]
    pub fn is_of_this_thread(self) -> bool {
        (self.0 ^ LAST_ID.with(Cell::get)) >> Self::THREAD_SHIFT == 0
    }

    /// That of the last frame that this thread has made.
    pub fn latest() -> Self {
        Self(LAST_ID.with(Cell::get))
    }

    /// Of two ids from one thread, fewer than 2³¹ apart.
    #[inline]
    pub fn is_after(self, other: Self) -> bool {
        let count = |id: Self| (id.0 >> Self::COUNT_SHIFT) as u32;
        count(self).wrapping_sub(count(other)).cast_signed() > 0
    }

    #[inline]
    pub fn depth(self) -> usize {
        self.0 as usize % DEPTHS
    }

    #[inline]
    pub fn to_word(self) -> u64 {
        self.0
    }

    /// Frames share bits, so a match is only a hint, but no match is certain.
    #[inline]
    pub fn bit(self) -> u64 {
        // Threads' numbers differ from one of a model's schedules to the next.
        let thread = if MODELLED {
            0
        } else {
            self.0 >> Self::THREAD_SHIFT
        };
        1 << (((self.0 >> Self::COUNT_SHIFT) + thread) % 64)
    }
}

/// The pool that handed a task back.
#[derive(Clone, Copy)]
struct Returned {
    by: PoolId,
    /// It runs inside a task that another pool handed back. It then counts as every pool's.
    is_nested: bool,
}

impl Returned {
    const NO: Self = Self {
        by: PoolId::NONE,
        is_nested: false,
    };
}

pub struct Frame {
    id: FrameId,
    parent: *const Frame,
    /// Of a task's frame: the one that its thread was in, which cannot go on before the task ends.
    beneath: *const Frame,
    /// That of the task at the root.
    cancellation: Option<NonNull<dyn Cancellation>>,
    returned: Returned,
    /// Its waiter may be parked. `None` for a copy, which cannot tell.
    is_awaited: Option<AtomicBool>,
}

// SAFETY: only an atomic in it changes, and it points only at frames and at a `Cancellation`, which
// is `Sync`.
unsafe impl Sync for Frame {}

impl Frame {
    #[inline]
    pub(crate) fn with_current<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: `enter` keeps the current frame borrowed.
        read(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// # Safety
    ///
    /// The result must be dropped before the current frame is left.
    #[inline]
    pub(crate) unsafe fn child_of_current() -> Self {
        Self::with_current(|parent| Self {
            id: FrameId::below(parent.map_or(FrameId::NONE, Self::id)),
            parent: parent.map_or(ptr::null(), ptr::from_ref),
            beneath: ptr::null(),
            returned: Self::returned_of(parent),
            is_awaited: Some(AtomicBool::new(false)),
            cancellation: parent.and_then(|parent| parent.cancellation),
        })
    }

    /// The frame of forks that are part of nothing, and for which nothing waits.
    pub(crate) fn detached() -> Self {
        Self {
            id: FrameId::NONE,
            parent: ptr::null(),
            beneath: ptr::null(),
            returned: Returned::NO,
            is_awaited: None,
            cancellation: None,
        }
    }

    /// Runs `task` as the root of a tree of frames.
    #[inline]
    pub fn root<R>(cancellation: Option<&dyn Cancellation>, task: impl FnOnce() -> R) -> R {
        Self::root_with(cancellation, Self::with_current(Self::returned_of), task)
    }

    #[inline]
    fn returned_of(frame: Option<&Self>) -> Returned {
        frame.map_or(Returned::NO, |it| it.returned)
    }

    /// Runs or drops a task that `pool` has handed back.
    pub fn returned<R>(pool: PoolId, task: impl FnOnce() -> R) -> R {
        let outer = Self::with_current(Self::returned_of);
        let is_nested = outer.is_nested || ![PoolId::NONE, pool].contains(&outer.by);
        Self::root_with(
            None,
            Returned {
                by: pool,
                is_nested,
            },
            task,
        )
    }

    #[inline]
    fn root_with<R>(
        cancellation: Option<&dyn Cancellation>,
        returned: Returned,
        task: impl FnOnce() -> R,
    ) -> R {
        type Borrowed<'a> = NonNull<dyn Cancellation + 'a>;
        // SAFETY: only the lifetime changes, and the frame is gone before the borrow ends.
        let erase = |borrowed| unsafe { mem::transmute::<Borrowed, Borrowed<'static>>(borrowed) };
        let frame = Self {
            id: FrameId::NONE,
            parent: ptr::null(),
            beneath: CURRENT.with(Cell::get),
            returned,
            is_awaited: None,
            cancellation: cancellation.map(NonNull::from).map(erase),
        };
        frame.enter(task)
    }

    #[inline]
    pub(crate) fn enter<R>(&self, run: impl FnOnce() -> R) -> R {
        struct Restore(*const Frame);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let _restore = Restore(CURRENT.with(|current| current.replace(self)));
        run()
    }

    fn cancellation(&self) -> Option<&dyn Cancellation> {
        // SAFETY: the root frame outlives this one, and keeps it borrowed.
        self.cancellation.map(|pointer| unsafe { pointer.as_ref() })
    }

    /// Whether the task that this thread is working for has been asked to stop.
    pub fn is_cancelled() -> bool {
        Self::with_current(|frame| Some(frame?.cancellation()?.is_cancelled())) == Some(true)
    }

    #[inline]
    pub fn id(&self) -> FrameId {
        self.id
    }

    /// Whether the task with this `cancellation` waits for the code of this frame.
    pub(super) fn is_part_of(&self, cancellation: &dyn Cancellation) -> bool {
        fn outer<'a>(frame: &&'a Frame) -> Option<&'a Frame> {
            // SAFETY: a frame's parent outlives it, and so does the frame beneath it.
            unsafe { frame.parent.as_ref().or(frame.beneath.as_ref()) }
        }
        let is_it = |other: NonNull<_>| ptr::addr_eq(other.as_ptr(), cancellation);
        iter::successors(Some(self), outer).any(|it| it.cancellation.is_some_and(is_it))
    }

    /// The pool that handed back the task that this thread is working for.
    pub fn current_returned_by() -> Option<PoolId> {
        Self::with_current(|frame| Some(frame?.returned.by).filter(|pool| *pool != PoolId::NONE))
    }

    pub fn is_returned_by(&self, pool: PoolId) -> bool {
        self.returned.by == pool || self.returned.is_nested
    }

    pub fn is_current_returned_by(pool: PoolId) -> bool {
        Self::with_current(|frame| frame.is_some_and(|it| it.is_returned_by(pool)))
    }

    #[inline]
    pub fn may_be_awaited(&self) -> bool {
        (self.is_awaited.as_ref()).is_none_or(|flag| flag.load(Ordering::Relaxed))
    }

    pub fn set_awaited(&self, is_awaited: bool) {
        (self.is_awaited.iter()).for_each(|flag| flag.store(is_awaited, Ordering::Relaxed));
    }

    /// This frame and its ancestors.
    #[inline]
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: a frame's parent outlives it.
        iter::successors(Some(self), |frame| unsafe { frame.parent.as_ref() })
    }

    /// Whether a wait for `ancestor` depends on this frame's forks.
    #[inline]
    pub fn is_within(&self, ancestor: FrameId) -> bool {
        self.chain().any(|frame| frame.id == ancestor)
    }
}

/// A frame that may outlive the one in which it was made, as a map's does. It owns copies of its
/// ancestors.
pub struct OwnedFrame {
    /// Each is the child of the next. Never changed, so the links stay valid.
    frames: Vec<Frame>,
    _cancellation: Option<Arc<dyn Cancellation>>,
}

// SAFETY: its frames point only at what it owns, which is `Send`.
unsafe impl Send for OwnedFrame {}

impl OwnedFrame {
    /// A child of the current frame, which also counts as within `scope`.
    pub fn new(scope: Option<FrameId>) -> Arc<Self> {
        Frame::with_current(|current| {
            let shared = current.and_then(Frame::cancellation).map(|own| own.share());
            let above = current.into_iter().flat_map(Frame::chain).map(Frame::id);
            let parent = scope.or(current.map(Frame::id)).unwrap_or(FrameId::NONE);
            let own = FrameId(FrameId::below(parent).0 | FrameId::MOVABLE);
            let ids = iter::once(own).chain(scope).chain(above);
            let unlinked = |id| Frame {
                id,
                parent: ptr::null(),
                beneath: ptr::null(),
                returned: Frame::returned_of(current),
                is_awaited: (id == own).then(|| AtomicBool::new(false)),
                cancellation: shared.as_deref().map(NonNull::from),
            };
            let mut frames: Vec<_> = ids.map(unlinked).collect();
            let first = frames.as_mut_ptr();
            for index in (1..frames.len()).rev() {
                // SAFETY: both are in bounds, and nothing else refers to them yet.
                unsafe { (*first.add(index - 1)).parent = first.add(index) };
            }
            let _cancellation = shared;
            Arc::new(Self {
                frames,
                _cancellation,
            })
        })
    }

    #[inline]
    pub fn get(&self) -> &Frame {
        &self.frames[0]
    }
}
