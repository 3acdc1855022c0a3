//! Where work waits, and the order in which it is taken.
//!
//! Tasks lie in the shared queue or on a worker's task deque, and come oldest first: the shared
//! queue's front list, then the deques, then the injector. A worker uses its deque only while the
//! shared queue is empty, so no task overtakes an older one.
//!
//! Forks lie in the fork list or on a worker's fork deque, which has a label that covers them all.
//!
//! Work moves from the deques to the shared queues and never back, so a look at the deques first
//! misses nothing. A task that is cancelled or run early leaves a *dead* entry behind.

use std::cell::Cell;
use std::sync::Arc;

use super::deque;
use super::deque::{Local, NonEmpty};
use super::shared::SharedQueue;
use crate::forks::{Fork, ForkList};
use crate::sync::Ordering::Relaxed;
use crate::sync::{
    AtomicIsize, AtomicU64, CachePadded, Deque, MODELLED, Pinned, Snapshot, Stealer,
};
use crate::task::{Entry, Label};

/// Fewer dead entries than this are never worth compacting the queue for.
const FEW_DEAD: isize = if MODELLED { 1 } else { 1024 };

/// A worker's deques, as thieves see them.
struct Stealers {
    tasks: Stealer<Entry>,
    forks: Stealer<Fork>,
    label: AtomicU64,
}

/// A worker's own ends of its deques.
pub struct LocalQueues {
    tasks: Local<Entry>,
    forks: Local<Fork>,
    stealers: Arc<Stealers>,
    /// Counts steals tried, to spread them over the other workers.
    victim: Cell<usize>,
}

impl LocalQueues {
    #[inline]
    pub fn pop_task(&self) -> Option<Entry> {
        self.tasks.pop()
    }

    #[inline]
    pub fn pop_fork(&self) -> Option<Fork> {
        self.forks.pop()
    }

    #[inline]
    pub fn forks(&self) -> usize {
        self.forks.len()
    }

    #[inline]
    pub fn has_room_for_task(&self) -> bool {
        !self.tasks.is_full()
    }

    #[inline]
    pub fn has_room_for_fork(&self) -> bool {
        !self.forks.is_full()
    }
}

pub struct Queues {
    tasks: SharedQueue<Entry>,
    task_deques: NonEmpty,
    fork_deques: NonEmpty,
    forks: CachePadded<ForkList>,
    stealers: Snapshot<Vec<Arc<Stealers>>>,
    /// Briefly negative if an entry is dropped before its death is counted.
    dead: CachePadded<AtomicIsize>,
    /// In step with the living, so that the cost of compacting is spread over as many deaths.
    most_dead: AtomicIsize,
}

impl Queues {
    pub fn new() -> Self {
        Self {
            tasks: SharedQueue::new(),
            task_deques: NonEmpty::default(),
            fork_deques: NonEmpty::default(),
            forks: CachePadded::default(),
            stealers: Snapshot::new(Vec::new()),
            dead: CachePadded::default(),
            most_dead: AtomicIsize::new(FEW_DEAD),
        }
    }

    /// Makes a new worker's deques.
    pub fn register(&self) -> LocalQueues {
        let (tasks, forks) = (Deque::new_fifo(), Deque::new_lifo());
        let stealers = Arc::new(Stealers {
            tasks: tasks.stealer(),
            forks: forks.stealer(),
            label: AtomicU64::new(0),
        });
        self.stealers.update(|all| all.push(stealers.clone()));
        LocalQueues {
            tasks: Local::new(tasks),
            forks: Local::new(forks),
            stealers,
            victim: Cell::new(self.stealers.read(Vec::len)),
        }
    }

    /// Moves what a retiring worker has left to the shared queues.
    pub fn hand_over(&self, local: &LocalQueues, pinned: &Pinned) {
        if !local.tasks.is_empty() {
            let left = || deque::drain(&local.stealers.tasks, pinned);
            self.tasks.edit_front(|front| front.extend(left()));
        }
        deque::drain(&local.stealers.forks, pinned).for_each(|fork| self.forks.push(fork));
        self.mark_if_empty(local);
    }

    /// Moves the older half of a worker's forks to the fork list.
    pub fn spill_forks(&self, local: &LocalQueues, pinned: &Pinned) {
        let older = deque::drain(&local.stealers.forks, pinned).take(local.forks() / 2);
        older.for_each(|fork| self.forks.push(fork));
    }

    /// The deques must be empty, so that no old snapshot owns user code.
    pub fn deregister(&self, local: &LocalQueues) {
        let is_other = |one: &Arc<Stealers>| !Arc::ptr_eq(one, &local.stealers);
        self.stealers.update(|all| all.retain(is_other));
    }

    #[inline]
    pub fn tasks(&self) -> &SharedQueue<Entry> {
        &self.tasks
    }

    #[inline]
    pub fn forks(&self) -> &ForkList {
        &self.forks
    }

    #[inline(never)]
    pub fn push_task(&self, local: &LocalQueues, make: impl FnOnce() -> Entry) {
        local.tasks.push(&self.task_deques, make());
    }

    #[inline]
    pub fn push_fork(&self, local: &LocalQueues, fork: Fork, label: Label) {
        let old = local.stealers.label.load(Relaxed);
        if label & !old != 0 {
            local.stealers.label.store(old | label, Relaxed);
        }
        local.forks.push(&self.fork_deques, fork);
    }

    /// Spares thieves the look at those of a worker's deques that are empty.
    pub fn mark_if_empty(&self, local: &LocalQueues) {
        local.tasks.mark_if_empty(&self.task_deques);
        if local.forks.mark_if_empty(&self.fork_deques) {
            local.stealers.label.store(0, Relaxed);
        }
    }

    /// Whether the oldest task is sure to be in the injector.
    #[inline]
    pub fn is_injector_first(&self) -> bool {
        !(self.tasks.is_front_in_use() | self.task_deques.any())
    }

    /// Counts the fork deques that may hold something, and the side queues if a task there is ready.
    pub fn other_work(&self) -> &NonEmpty {
        &self.fork_deques
    }

    /// Whether there may be a fork, or a ready task in the side queues. Costs two loads.
    #[inline]
    pub fn may_have_other_work(&self) -> bool {
        self.fork_deques.any() | !self.forks.is_empty()
    }

    pub fn has_tasks(&self) -> bool {
        self.has_tasks_on_deques() || !self.tasks.is_empty()
    }

    fn has_tasks_on_deques(&self) -> bool {
        self.task_deques.any() && self.any(|one| !one.tasks.is_empty())
    }

    /// For `take_next` of the side queues, whose tasks are all younger than those on the deques.
    pub fn plain_gone(&self) -> Option<u64> {
        if self.has_tasks_on_deques() {
            return None;
        } else if self.dead.load(Relaxed) > 0 && !self.tasks.is_empty() {
            self.drop_leading_dead();
        }
        Some(self.tasks.gone())
    }

    /// A dead entry would be taken for an older task, and let the one behind it go first. The
    /// deques must be empty, because this moves a task to the front list, which is ahead of them.
    #[cold]
    fn drop_leading_dead(&self) {
        self.tasks.edit_front(|front| {
            while let Some(oldest) = front.pop_front().or_else(|| self.tasks.pop_injector()) {
                if !oldest.is_dead() {
                    return front.push_front(oldest);
                }
                self.forget_dead(1);
            }
        });
    }

    pub fn has_forks(&self) -> bool {
        (self.fork_deques.any() && self.any(|one| !one.forks.is_empty())) || !self.forks.is_empty()
    }

    pub fn has_own_or_shared_forks(&self, local: &LocalQueues) -> bool {
        !(local.forks.is_empty() && self.forks.is_empty())
    }

    fn any(&self, test: impl Fn(&Stealers) -> bool) -> bool {
        self.stealers.read(|all| all.iter().any(|one| test(one)))
    }

    pub fn steal_task(&self, thief: Option<&LocalQueues>) -> Option<Entry> {
        (self.task_deques.any()).then(|| self.steal(thief, |one| Some(&one.tasks)))?
    }

    /// With a `label`, passes over the deques that cannot hold a fork that matches it.
    pub fn steal_fork(&self, thief: &LocalQueues, label: Option<Label>) -> Option<Fork> {
        let matches = |one: &Stealers| label.is_none_or(|bits| one.label.load(Relaxed) & bits != 0);
        let steal = || self.steal(Some(thief), |one| matches(one).then_some(&one.forks));
        self.fork_deques.any().then(steal)?
    }

    fn steal<T>(
        &self,
        thief: Option<&LocalQueues>,
        deque: impl Fn(&Stealers) -> Option<&Stealer<T>>,
    ) -> Option<T> {
        let start = thief.map_or(0, |own| {
            own.victim.replace(own.victim.get().wrapping_add(1))
        });
        self.stealers.read(|all| {
            let (before, after) = all.split_at(start.checked_rem(all.len())?);
            (after.iter().chain(before))
                .filter(|one| !thief.is_some_and(|own| Arc::ptr_eq(one, &own.stealers)))
                .filter_map(|one| deque(one).filter(|deque| !deque.is_empty()))
                .find_map(|deque| {
                    let _pinned = Pinned::new();
                    deque::steal(|| deque.steal())
                })
        })
    }

    /// The oldest task, to evict. The deques hold tasks only if the policy has just been changed.
    pub fn pop_oldest(&self) -> Option<Entry> {
        // The front again, because a compaction may have just emptied the injector into it.
        (self.tasks.pop_front())
            .or_else(|| self.tasks.pop_injector())
            .or_else(|| self.tasks.pop_front())
            .or_else(|| self.steal_task(None))
    }

    /// Counts a dead entry, and returns `true` if that makes too many.
    pub fn add_dead(&self) -> bool {
        self.dead.fetch_add(1, Relaxed) >= self.most_dead.load(Relaxed)
    }

    pub fn forget_dead(&self, entries: usize) {
        self.dead.fetch_sub(entries as isize, Relaxed);
    }

    /// Drops the dead entries, and moves the living to the front list. Declines if a worker is
    /// free, because it could take a task from the middle of the move, out of turn.
    pub fn compact(&self, pinned: &Pinned, is_any_free: impl FnOnce() -> bool) -> bool {
        self.tasks.edit_front(|front| {
            if is_any_free() {
                return false;
            }
            self.drain_into(front, pinned);
            let before = front.len();
            front.retain(|entry| !entry.is_dead());
            self.forget_dead(before - front.len());
            (self.most_dead).store(FEW_DEAD.max(front.len() as isize), Relaxed);
            true
        })
    }

    /// Takes out every living task, oldest first, and marks it as returned.
    pub fn take_all(&self, pinned: &Pinned) -> Vec<Entry> {
        let mut tasks: Vec<_> = self.tasks.edit_front(|front| {
            self.drain_into(front, pinned);
            front.drain(..).collect()
        });
        let entries = tasks.len();
        tasks.retain(Entry::mark_returned);
        self.forget_dead(entries - tasks.len());
        tasks
    }

    fn drain_into(&self, front: &mut impl Extend<Entry>, pinned: &Pinned) {
        (self.stealers)
            .read(|all| front.extend(all.iter().flat_map(|one| deque::drain(&one.tasks, pinned))));
        front.extend(self.tasks.drain_injector());
    }
}
