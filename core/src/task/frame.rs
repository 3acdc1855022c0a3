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

use crate::sync::plain_thread_local;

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

/// A set of frames in one word, with a bit for each. Frames share bits, so a match is only a hint,
/// but no match is certain.
pub type Label = u64;

/// The number of the thread that made a frame, and a count. Ids decide only who runs a fork, so one
/// that repeats, after 2³² others, does no harm to memory.
#[derive(Clone, Copy, PartialEq)]
pub struct FrameId(u64);

impl FrameId {
    /// Of a task's frame, for which no fork waits.
    const NONE: Self = Self(0);

    #[inline]
    fn next() -> Self {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        LAST_ID.with(|last| {
            let thread = match last.get() >> 32 {
                0 => THREADS.fetch_add(1, Ordering::Relaxed),
                known => known,
            };
            last.set(thread << 32 | u64::from((last.get() as u32).wrapping_add(1)));
            Self(last.get())
        })
    }

    #[inline]
    fn is_of_this_thread(self) -> bool {
        (self.0 ^ LAST_ID.with(Cell::get)) >> 32 == 0
    }

    #[inline]
    pub fn label(self) -> Label {
        u64::from(self != Self::NONE) << (self.0 % 64)
    }
}

pub struct Frame {
    id: FrameId,
    parent: *const Frame,
    ancestors: Label,
    /// That of the task at the root.
    cancellation: Option<NonNull<dyn Cancellation>>,
}

// SAFETY: a frame is immutable, and points only at frames and at a `Cancellation`, which is `Sync`.
unsafe impl Sync for Frame {}

impl Frame {
    #[inline]
    fn with_current<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: `enter` keeps the current frame borrowed.
        read(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// # Safety
    ///
    /// The result must be dropped before the current frame is left.
    #[inline]
    pub(crate) unsafe fn child_of_current() -> Self {
        Self::with_current(|parent| Self {
            id: FrameId::next(),
            parent: parent.map_or(ptr::null(), ptr::from_ref),
            ancestors: parent.map_or(0, Self::label),
            cancellation: parent.and_then(|parent| parent.cancellation),
        })
    }

    /// Runs `task` as the root of a tree of frames.
    #[inline]
    pub fn root<R>(cancellation: Option<&dyn Cancellation>, task: impl FnOnce() -> R) -> R {
        type Borrowed<'a> = NonNull<dyn Cancellation + 'a>;
        // SAFETY: only the lifetime changes, and the frame is gone before the borrow ends.
        let erase = |borrowed| unsafe { mem::transmute::<Borrowed, Borrowed<'static>>(borrowed) };
        let frame = Self {
            id: FrameId::NONE,
            parent: ptr::null(),
            ancestors: 0,
            cancellation: cancellation.map(NonNull::from).map(erase),
        };
        frame.enter(task)
    }

    /// Runs `task` for the same task as now, but where no earlier wait counts it as its own.
    pub fn apart<R>(task: impl FnOnce() -> R) -> R {
        Self::with_current(|frame| Self::root(frame.and_then(Self::cancellation), task))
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

    /// This frame and its ancestors.
    #[inline]
    pub fn label(&self) -> Label {
        self.ancestors | self.id.label()
    }

    /// Of a latch's frame: `label`, less the frame itself if only this thread can wait for it. The
    /// label of a deque would otherwise fill up with its owner's joins.
    #[inline]
    pub fn label_for_others(&self) -> Label {
        match self.id.is_of_this_thread() {
            true => self.ancestors,
            false => self.label(),
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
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
            let ids = iter::once(FrameId::next()).chain(scope).chain(above);
            let unlinked = |id| Frame {
                id,
                parent: ptr::null(),
                ancestors: 0,
                cancellation: shared.as_deref().map(NonNull::from),
            };
            let mut frames: Vec<_> = ids.map(unlinked).collect();
            let first = frames.as_mut_ptr();
            for index in (1..frames.len()).rev() {
                // SAFETY: both are in bounds, and nothing else refers to them yet.
                unsafe {
                    let (child, parent) = (first.add(index - 1), first.add(index));
                    ((*child).parent, (*child).ancestors) = (parent, (*parent).label());
                }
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
