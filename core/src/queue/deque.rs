//! A worker's own deque, and a count of those that may hold something.
//!
//! While the count is zero nobody looks at the deques, so a flow of work from outside costs the
//! same however many workers there are.
//!
//! A deque never outgrows its first buffer. Replacing that pins the epoch in the middle of a push
//! or a pop, where another crate's destructor could panic, or use the same deque.

use std::cell::Cell;

use crate::sync::{AtomicUsize, Deque, Ordering, Pinned, Spin, Steal, Stealer, fence};

/// What a new crossbeam deque has room for.
const CAPACITY: usize = 64;

/// Repeats `attempt` until it has an answer: losing a race says nothing about what is left.
#[inline]
pub fn steal<T>(attempt: impl Fn() -> Steal<T>) -> Option<T> {
    let mut spin = Spin::new();
    loop {
        match attempt() {
            Steal::Success(item) => return Some(item),
            Steal::Empty => return None,
            Steal::Retry => spin.back_off(),
        }
    }
}

/// What a deque holds now, oldest first. Being pinned, this runs no destructor that the epoch has
/// deferred, so it is fit to use under a lock.
pub fn drain<T>(deque: &Stealer<T>, _: &Pinned) -> impl Iterator<Item = T> {
    std::iter::from_fn(|| steal(|| deque.steal())).take(deque.len())
}

/// How many deques of one kind may hold something.
#[derive(Default)]
pub struct NonEmpty(AtomicUsize);

impl NonEmpty {
    #[inline]
    pub fn any(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }

    /// Counts a queue that is no worker's deque, or stops counting it.
    pub fn count(&self, is_non_empty: bool) {
        match is_non_empty {
            true => self.0.fetch_add(1, Ordering::Relaxed),
            false => self.0.fetch_sub(1, Ordering::Relaxed),
        };
    }
}

/// A worker's own end of its deque.
pub struct Local<T> {
    deque: Deque<T>,
    /// Whether it is counted as non-empty.
    counted: Cell<bool>,
}

impl<T> Local<T> {
    pub fn new(deque: Deque<T>) -> Self {
        let counted = Cell::new(false);
        Self { deque, counted }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.deque.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.counted.get() || self.deque.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() >= CAPACITY
    }

    /// It must not be full. Ends with a fence, as `SharedQueue::push_with` does.
    #[inline]
    pub fn push(&self, count: &NonEmpty, item: T) {
        if !self.counted.get() {
            self.counted.set(true);
            count.0.fetch_add(1, Ordering::Relaxed);
        }
        self.deque.push(item);
        fence();
    }

    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.counted.get().then(|| self.deque.pop())?
    }

    /// Spares thieves the look at this deque if it is empty, and tells whether that is news.
    pub fn mark_if_empty(&self, count: &NonEmpty) -> bool {
        let emptied = self.counted.get() && self.deque.is_empty();
        if emptied {
            self.counted.set(false);
            count.0.fetch_sub(1, Ordering::Release);
        }
        emptied
    }
}
