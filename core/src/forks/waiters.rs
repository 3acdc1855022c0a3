//! The workers that are parked in a wait for forks.
//!
//! Such a worker is not idle. It registers the frames whose forks it may run, fences, and looks once
//! more. Whoever adds a fork fences, and unparks the waiters for its frame and that frame's ancestors.

use crate::sync::Ordering::Relaxed;
use crate::sync::thread::Thread;
use crate::sync::{
    AtomicU64, AtomicUsize, CachePadded, Mutex, WaitList, fence, fence_after_rmw, thread,
};
use crate::task::{Frame, FrameId};

struct Wait {
    frame: FrameId,
    /// The frame is another thread's, and does not know of this wait.
    is_foreign: bool,
    thread: Thread,
}

#[derive(Default)]
pub struct ForkWaiters {
    /// The bits of the frames in `waits`, and of the foreign ones among them.
    awaited: AtomicU64,
    awaited_foreign: AtomicU64,
    /// Workers that wait for another pool, and run no forks meanwhile.
    blocked_elsewhere: AtomicUsize,
    waits: CachePadded<Mutex<Vec<Wait>>>,
    outsiders: CachePadded<WaitList>,
    in_tasks: WaitList,
}

impl ForkWaiters {
    /// Has this thread unparked if a fork within `frame` or the `others` is added while `wait` runs.
    pub fn wait<R>(&self, frame: &Frame, others: &[FrameId], wait: impl FnOnce() -> R) -> R {
        let this = thread::current();
        let frames = others
            .iter()
            .map(|id| (*id, true))
            .chain([(frame.id(), false)]);
        let new = |(frame, is_foreign)| Wait {
            frame,
            is_foreign,
            thread: this.clone(),
        };
        self.edit(|waits| (frame.set_awaited(true), waits.extend(frames.map(new))));
        fence();
        let result = wait();
        self.edit(|waits| waits.retain(|it| it.thread.id() != this.id()));
        frame.set_awaited(false);
        result
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.awaited.load(Relaxed) != 0
    }

    /// The caller has fenced since it added a fork of `frame`.
    #[inline]
    pub fn notify(&self, frame: &Frame) {
        if self.awaited.load(Relaxed) != 0 {
            self.notify_chain(frame);
        }
    }

    #[inline(never)]
    fn notify_chain(&self, frame: &Frame) {
        let (awaited, foreign) = (
            self.awaited.load(Relaxed),
            self.awaited_foreign.load(Relaxed),
        );
        let may_be_awaited = |it: &Frame| {
            let bit = it.id().bit();
            it.id() != FrameId::NONE
                && awaited & bit != 0
                && (foreign & bit != 0 || it.may_be_awaited())
        };
        if frame.chain().any(may_be_awaited) {
            self.unpark(|id| frame.is_within(id));
        }
    }

    /// As `notify`, given the ids of the frame and its ancestors.
    pub fn notify_within(&self, frames: &[FrameId]) {
        let awaited = self.awaited.load(Relaxed);
        if frames.iter().any(|id| awaited & id.bit() != 0) {
            self.unpark(|id| frames.contains(&id));
        }
    }

    /// The caller has fenced since the change.
    pub fn notify_all(&self) {
        if self.awaited.load(Relaxed) != 0 {
            self.unpark(|_| true);
        }
    }

    fn unpark(&self, is_wanted: impl Fn(FrameId) -> bool) {
        let woken: Vec<_> =
            self.edit(|waits| waits.extract_if(.., |it| is_wanted(it.frame)).collect());
        woken.iter().for_each(|it| it.thread.unpark());
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Vec<Wait>) -> R) -> R {
        let mut waits = self.waits.lock();
        let result = edit(&mut waits);
        let bits = |only_foreign: bool| {
            let waits = waits.iter().filter(|it| it.is_foreign || !only_foreign);
            waits.fold(0, |all, it| all | it.frame.bit())
        };
        self.awaited_foreign.store(bits(true), Relaxed);
        self.awaited.store(bits(false), Relaxed);
        result
    }

    /// The other threads that are parked until the pool has run their forks.
    pub fn outsiders(&self) -> &WaitList {
        &self.outsiders
    }

    /// The workers that are parked until a task ends, and so run only mail.
    pub fn in_tasks(&self) -> &WaitList {
        &self.in_tasks
    }

    /// Counts a worker as waiting for another pool during `block`, and tells the waiters.
    pub fn blocked_elsewhere<R>(&self, block: impl FnOnce() -> R) -> R {
        self.blocked_elsewhere.fetch_add(1, Relaxed);
        fence_after_rmw();
        self.notify_all();
        let result = block();
        self.blocked_elsewhere.fetch_sub(1, Relaxed);
        result
    }

    pub fn has_blocked_elsewhere(&self) -> bool {
        self.blocked_elsewhere.load(Relaxed) > 0
    }
}
