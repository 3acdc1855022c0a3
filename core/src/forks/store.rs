//! Where a pool's forks lie: on a worker's deque, newest first for its owner, or in a list.
//!
//! Forks move from the deques to the list and never back, so a look at the deques first misses
//! nothing.

use super::fork::{Fork, ForkCache};
use super::latch::{Detached, Latch};
use super::lineage::{Lineage, LineageWriter};
use super::list::ForkList;
use super::waiters::ForkWaiters;
use crate::queue::{Deques, Local};
use crate::sync::{CachePadded, Deque, Pinned};
use crate::task::{Frame, FrameId, PoolId};

/// A worker's own part.
pub struct LocalForks {
    deque: Local<Fork, Lineage>,
    lineage: LineageWriter,
    cache: ForkCache,
}

impl LocalForks {
    #[inline]
    pub fn pop(&self) -> Option<Fork> {
        self.deque.pop()
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.deque.count()
    }

    #[inline]
    pub fn cache(&self) -> &ForkCache {
        &self.cache
    }
}

#[derive(Default)]
pub struct Forks {
    deques: CachePadded<Deques<Fork, Lineage>>,
    list: CachePadded<ForkList>,
    /// Those of tasks that the pool has handed back. No worker takes them, because every worker may
    /// be waiting for such a task.
    returned: ForkList,
    waiters: CachePadded<ForkWaiters>,
    detached: CachePadded<Detached>,
}

impl Forks {
    pub fn register(&self) -> LocalForks {
        LocalForks {
            deque: self.deques.register(Deque::new_lifo()),
            lineage: LineageWriter::default(),
            cache: ForkCache::default(),
        }
    }

    pub fn deregister(&self, local: &LocalForks) {
        self.deques.deregister(&local.deque);
    }

    #[inline]
    pub fn list(&self) -> &ForkList {
        &self.list
    }

    /// The list for the forks of `frame` on this `pool`, and whether workers take from it.
    pub fn list_for(&self, frame: &Frame, pool: PoolId) -> (&ForkList, bool) {
        match frame.is_returned_by(pool) {
            true => (&self.returned, false),
            false => (&self.list, true),
        }
    }

    #[inline]
    pub fn waiters(&self) -> &ForkWaiters {
        &self.waiters
    }

    /// The latch of the forks that nothing waits for.
    #[inline]
    pub fn detached(&self) -> &Latch {
        self.detached.latch()
    }

    /// Puts a fork of `frame` on a worker's deque. Nobody else looks for a frame that `is_private`.
    #[inline(always)]
    pub fn push(
        &self,
        local: &LocalForks,
        (fork, frame): (Fork, &Frame),
        is_private: impl Fn(FrameId) -> bool,
    ) {
        let on_deque = local.count();
        if local.deque.is_full() {
            self.spill(local, on_deque / 2, &Pinned::new());
        }
        (local.lineage).show(local.deque.label(), frame, on_deque == 0, is_private);
        self.deques.push(&local.deque, fork);
        self.waiters.notify(frame);
    }

    /// Puts a fork in its list, and tells whether workers take from that.
    pub fn push_to_list(&self, fork: Fork, pool: PoolId) -> bool {
        // Its frames may be gone as soon as it is pushed.
        let mut frames = [FrameId::NONE; 4];
        let is_deep = fork.frame().chain().nth(frames.len()).is_some();
        (frames.iter_mut().zip(fork.frame().chain())).for_each(|(id, frame)| *id = frame.id());
        let all: Option<Vec<_>> = is_deep.then(|| fork.frame().chain().map(Frame::id).collect());
        let (list, is_for_workers) = self.list_for(fork.frame(), pool);
        list.push(fork);
        self.waiters
            .notify_within(all.as_deref().unwrap_or(&frames));
        is_for_workers
    }

    /// Moves up to `most` of a worker's forks to the list, oldest first.
    #[cold]
    pub fn spill(&self, local: &LocalForks, most: usize, pinned: &Pinned) {
        (local.deque.drain(pinned).take(most)).for_each(|fork| self.list.push(fork));
        self.unmark_if_empty(local);
        // A waiter may have looked while its fork was in neither place.
        self.waiters.notify_all();
    }

    #[inline]
    pub fn unmark_if_empty(&self, local: &LocalForks) {
        self.deques.unmark_if_empty(&local.deque);
    }

    /// Costs three loads.
    #[inline]
    pub fn may_have_any(&self) -> bool {
        self.deques.is_any_marked() | !self.list.is_empty()
    }

    pub fn has_any(&self) -> bool {
        self.deques.has_any() || !self.list.is_empty()
    }

    pub fn has_own_or_listed(&self, local: &LocalForks) -> bool {
        !(local.deque.is_empty() && self.list.is_empty())
    }

    /// With `frames`, passes over the deques that hold no fork within one of them.
    pub fn steal(&self, thief: &LocalForks, frames: Option<&[FrameId]>) -> Option<Fork> {
        self.unmark_if_empty(thief);
        let is_wanted =
            |it: &Lineage| frames.is_none_or(|all| all.iter().any(|id| it.may_have(*id)));
        self.deques.steal(Some(&thief.deque), is_wanted)
    }
}
