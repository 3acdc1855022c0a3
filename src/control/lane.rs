//! Where one kind of work waits: a shared queue, and a deque for each worker.
//!
//! The shared queue is an injector with a locked list at its front. The list is almost always
//! empty. It takes what has to be moved without losing its turn, since crossbeam's queues can
//! neither be searched nor pushed at the front. `front_in_use` is set before anything is moved, so
//! work in transit is never mistaken for no work.
//!
//! `stocked` counts the deques that may hold something. While it is zero nobody looks at them, so
//! a flow of work from outside costs the same however many workers there are.

use std::cell::Cell;
use std::collections::VecDeque;

use crate::sync::{
    AtomicBool, AtomicUsize, Deque, Injector, Mutex, Ordering, Spin, Steal, Stealer, fence,
    fence_after_rmw,
};

/// Repeats `attempt` until it has an answer: losing a race says nothing about what is left.
#[inline]
pub(crate) fn steal<T>(attempt: impl Fn() -> Steal<T>) -> Option<T> {
    let mut spin = Spin::new();
    loop {
        match attempt() {
            Steal::Success(item) => return Some(item),
            Steal::Empty => return None,
            Steal::Retry => spin.back_off(),
        }
    }
}

pub(crate) struct Lane<T> {
    injector: Injector<T>,
    front: Mutex<VecDeque<T>>,
    front_in_use: AtomicBool,
    stocked: AtomicUsize,
}

impl<T> Lane<T> {
    pub(crate) fn new() -> Self {
        Self {
            injector: Injector::new(),
            front: Mutex::default(),
            front_in_use: AtomicBool::new(false),
            stocked: AtomicUsize::new(0),
        }
    }

    /// Ends with a fence, whose partners are those of the workers about to sleep or retire.
    #[inline(always)]
    pub(crate) fn push_with(&self, make: impl FnOnce() -> T) {
        self.injector.push_with(make);
        fence_after_rmw();
    }

    /// Whether the shared queue is empty.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // In this order, so that an item moving from the injector to the front is seen.
        self.injector.is_empty() && !self.is_front_in_use()
    }

    #[inline]
    pub(crate) fn is_front_in_use(&self) -> bool {
        // Acquire: pairs with `edit_front`.
        self.front_in_use.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn has_stocked_deques(&self) -> bool {
        self.stocked.load(Ordering::Relaxed) > 0
    }

    #[inline]
    pub(crate) fn pop_front(&self) -> Option<T> {
        if self.is_front_in_use() {
            self.edit_front(VecDeque::pop_front)
        } else {
            None
        }
    }

    #[inline]
    pub(crate) fn pop_injector(&self) -> Option<T> {
        steal(|| self.injector.steal())
    }

    #[inline(always)]
    pub(crate) fn try_injector(&self, consume: impl FnOnce(&mut T)) -> Steal<()> {
        self.injector.steal_with(consume)
    }

    #[inline]
    pub(crate) fn holds_at_least(&self, items: u64) -> bool {
        self.injector.holds_at_least(items)
    }

    /// How many items the injector holds.
    pub(crate) fn len(&self) -> usize {
        self.injector.len()
    }

    /// How many items have ever left the injector.
    pub(crate) fn taken(&self) -> u64 {
        self.injector.taken()
    }

    pub(crate) fn pop(&self) -> Option<T> {
        // The front again last, because `pick` may have just emptied the injector into it.
        (self.pop_front())
            .or_else(|| self.pop_injector())
            .or_else(|| self.pop_front())
    }

    /// What the injector holds now, oldest first. Later pushes do not prolong it.
    pub(crate) fn drain_injector(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.pop_injector()).take(self.injector.len())
    }

    /// Takes the newest item in the shared queue that is `wanted`.
    pub(crate) fn pick(&self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        self.edit_front(|front| {
            front.extend(self.drain_injector());
            front.remove(front.iter().rposition(wanted)?)
        })
    }

    /// `edit` runs under a lock, after a fence, and must not run user code.
    #[cold]
    pub(crate) fn edit_front<R>(&self, edit: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        let mut front = self.front.lock();
        self.front_in_use.store(true, Ordering::Relaxed);
        fence();
        let result = edit(&mut front);
        if front.is_empty() {
            front.shrink_to_fit();
            self.front_in_use.store(false, Ordering::Release);
        }
        result
    }
}

/// A worker's own end of its deque.
pub(crate) struct Local<T> {
    deque: Deque<T>,
    /// Whether this deque is counted in its lane's `stocked`.
    stocked: Cell<bool>,
}

impl<T> Local<T> {
    pub(crate) fn fifo() -> Self {
        let (deque, stocked) = (Deque::new_fifo(), Cell::new(false));
        Self { deque, stocked }
    }

    pub(crate) fn lifo() -> Self {
        let (deque, stocked) = (Deque::new_lifo(), Cell::new(false));
        Self { deque, stocked }
    }

    pub(crate) fn stealer(&self) -> Stealer<T> {
        self.deque.stealer()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.deque.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        !self.stocked.get() || self.deque.is_empty()
    }

    /// Ends with a fence, as `Lane::push_with` does.
    #[inline]
    pub(crate) fn push(&self, lane: &Lane<T>, item: T) {
        if !self.stocked.get() {
            self.stocked.set(true);
            lane.stocked.fetch_add(1, Ordering::Relaxed);
        }
        self.deque.push(item);
        fence();
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        if self.stocked.get() {
            self.deque.pop()
        } else {
            None
        }
    }

    /// Spares thieves the look at this deque, if it is empty.
    pub(crate) fn unstock(&self, lane: &Lane<T>) {
        if self.stocked.get() && self.deque.is_empty() {
            self.stocked.set(false);
            lane.stocked.fetch_sub(1, Ordering::Release);
        }
    }

    /// Moves what is left to the front of the shared queue.
    pub(crate) fn hand_over(&self, lane: &Lane<T>) {
        if !self.is_empty() {
            lane.edit_front(|front| front.extend(std::iter::from_fn(|| self.pop())));
        }
        self.unstock(lane);
    }
}
