//! The queue of one priority: an injector, with locked lists beside it that are almost always empty.
//!
//! The *front* takes what has to be moved without losing its position, since the injector cannot
//! be pushed there. `front_in_use` is set before anything is moved, so work in transit is never
//! mistaken for no work.
//!
//! The *express* list has a second entry for tasks that should not wait for all those ahead.

use std::collections::VecDeque;

use super::deques;
use super::injector::Injector;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{
    AtomicBool, AtomicUsize, CachePadded, MODELLED, Mutex, Steal, fence, fence_after_rmw,
};
use crate::task::{Entry, QueueRef};

/// Fewer dead entries than this are never worth compacting a lane for.
const FEW_DEAD: usize = if MODELLED { 1 } else { 1024 };

#[derive(Default)]
pub struct Front {
    /// The oldest entries, which a search has passed over already.
    passed: VecDeque<Entry>,
    rest: VecDeque<Entry>,
}

impl Front {
    fn len(&self) -> usize {
        self.passed.len() + self.rest.len()
    }

    fn pop(&mut self) -> Option<Entry> {
        self.passed.pop_front().or_else(|| self.rest.pop_front())
    }
}

#[derive(Default)]
pub struct Lane {
    injector: Injector<Entry>,
    front_in_use: AtomicBool,
    express_in_use: AtomicBool,
    /// The last task came from the express list, so the next does not.
    was_express: AtomicBool,
    front: CachePadded<Mutex<Front>>,
    express: Mutex<VecDeque<QueueRef>>,
    /// Since the lane was last compacted, or short.
    deaths: CachePadded<AtomicUsize>,
}

impl Lane {
    /// Ends with a fence, whose partners are those of the workers about to park or retire.
    #[inline(always)]
    pub fn push_with(&self, make: impl FnOnce() -> Entry) {
        self.injector.push_with(make);
        fence_after_rmw();
    }

    /// Queues a task that is older than all in the injector.
    pub(super) fn push_to_front(&self, task: QueueRef) {
        self.edit_front(|front| front.rest.push_back(Entry::Cell(task)));
    }

    /// Undoes a `pop`.
    pub(super) fn put_back(&self, entry: Entry) {
        self.edit_front(|front| front.rest.push_front(entry));
    }

    pub(super) fn push_express(&self, task: QueueRef) {
        let mut express = self.express.lock();
        while express.front().is_some_and(QueueRef::is_dead) {
            express.pop_front();
        }
        express.push_back(task);
        self.express_in_use.store(true, Relaxed);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        // In this order, so that an entry moving from the injector to the front is seen.
        self.injector.is_empty() && !self.is_front_in_use()
    }

    /// The dead count too.
    pub(super) fn len(&self) -> usize {
        let in_front = self.is_front_in_use().then(|| self.front.lock().len());
        self.injector.len() + in_front.unwrap_or(0)
    }

    #[inline]
    pub fn is_front_in_use(&self) -> bool {
        // Acquire: pairs with `edit_front`.
        self.front_in_use.load(Acquire)
    }

    #[inline]
    pub(super) fn has_express(&self) -> bool {
        self.express_in_use.load(Relaxed)
    }

    /// Its entries come after those of the front.
    #[inline]
    pub fn injector(&self) -> &Injector<Entry> {
        &self.injector
    }

    #[inline]
    pub fn pop_front(&self) -> Option<Entry> {
        (self.is_front_in_use()).then(|| self.edit_front(Front::pop))?
    }

    /// The oldest entry.
    #[inline]
    pub(super) fn pop(&self) -> Option<Entry> {
        deques::steal(|| match self.pop_front() {
            Some(entry) => Steal::Success(entry),
            // Not from the middle of a move to the front.
            None => match self.injector.steal_if(|| !self.is_front_in_use()) {
                Steal::Empty if self.is_front_in_use() => Steal::Retry,
                outcome => outcome,
            },
        })
    }

    /// A living task of the express list, at every other call.
    #[inline]
    pub(super) fn pop_express(&self) -> Option<Entry> {
        if !self.has_express() || self.was_express.swap(false, Relaxed) {
            return None;
        }
        let mut express = self.express.lock();
        let task = std::iter::from_fn(|| express.pop_front()).find(|task| !task.is_dead());
        self.was_express.store(task.is_some(), Relaxed);
        self.express_in_use.store(!express.is_empty(), Relaxed);
        task.map(Entry::Cell)
    }

    /// Takes out the oldest living entry if it is `wanted`, passing over those for which that gives
    /// `None`. No entry is passed over twice, so a run of searches takes linear time.
    pub(super) fn take_oldest(
        &self,
        mut wanted: impl FnMut(&Entry) -> Option<bool>,
    ) -> Option<Entry> {
        let search = |front: &mut Front| loop {
            let entry = front.rest.pop_front().or_else(|| self.injector.pop())?;
            if entry.is_dead() {
                continue;
            }
            match wanted(&entry) {
                Some(true) => return Some(entry),
                Some(false) => return (front.rest.push_front(entry), None).1,
                None => front.passed.push_back(entry),
            }
        };
        (!self.is_empty()).then(|| self.edit_front(search))?
    }

    /// Has the next `take_oldest` look again at the entries that were passed over.
    pub(super) fn forget_passed(&self) {
        if self.is_front_in_use() {
            self.edit_front(|front| {
                front.passed.append(&mut front.rest);
                std::mem::swap(&mut front.passed, &mut front.rest);
            });
        }
    }

    pub(super) fn count_passed(&self, counts: impl Fn(&Entry) -> bool) -> usize {
        self.front
            .lock()
            .passed
            .iter()
            .filter(|it| counts(it))
            .count()
    }

    /// Counts a dead entry, and returns `true` if half the lane may be dead.
    pub(super) fn count_death(&self) -> bool {
        let deaths = self.deaths.fetch_add(1, Relaxed) + 1;
        let len = (deaths > FEW_DEAD).then(|| self.len());
        if len.is_some_and(|len| len <= FEW_DEAD) && !MODELLED {
            self.deaths.store(0, Relaxed);
            return false;
        }
        len.is_some_and(|len| deaths > len / 2)
    }

    /// Has `gather` add any older entries, and drops the dead ones. Declines if `gather` does.
    pub(super) fn compact(&self, gather: impl FnOnce(&mut VecDeque<Entry>) -> bool) -> bool {
        self.edit_front(|front| {
            let may_go_on = gather(&mut front.rest);
            if may_go_on {
                front.rest.extend(self.injector.drain());
                front.passed.retain(|entry| !entry.is_dead());
                front.rest.retain(|entry| !entry.is_dead());
                front.rest.shrink_to(2 * front.rest.len());
                self.deaths.store(0, Relaxed);
            }
            may_go_on
        })
    }

    /// Adds `older` entries at the front, where they keep their position.
    pub(super) fn add_older(&self, older: impl FnOnce(&mut VecDeque<Entry>)) {
        self.edit_front(|front| older(&mut front.rest));
    }

    /// Takes out every entry, oldest first, after `gather` has added any that are older than the
    /// injector's.
    pub(super) fn take_all(&self, gather: impl FnOnce(&mut VecDeque<Entry>)) -> Vec<Entry> {
        self.express.lock().clear();
        self.edit_front(|front| {
            gather(&mut front.rest);
            let older = front.passed.drain(..).chain(front.rest.drain(..));
            older.chain(self.injector.drain()).collect()
        })
    }

    /// `edit` runs under a lock, after a fence, and must not run user code.
    #[cold]
    fn edit_front<R>(&self, edit: impl FnOnce(&mut Front) -> R) -> R {
        let mut front = self.front.lock();
        self.front_in_use.store(true, Relaxed);
        fence();
        let result = edit(&mut front);
        if front.len() == 0 {
            front.passed.shrink_to(FEW_DEAD / 16);
            front.rest.shrink_to(FEW_DEAD / 16);
            self.front_in_use.store(false, Release);
        }
        result
    }
}
