//! The shared queue of tasks: an injector, with a locked list at its front.
//!
//! The list is almost always empty. It takes what has to be moved without losing its turn, since
//! the injector cannot be pushed at the front. `front_in_use` is set before anything is moved, so
//! work in transit is never mistaken for no work.

use std::collections::VecDeque;

use super::deque::steal;
use super::injector::Injector;
use crate::sync::{AtomicBool, Mutex, Ordering, fence, fence_after_rmw};

pub struct SharedQueue<T> {
    injector: Injector<T>,
    front: Mutex<VecDeque<T>>,
    front_in_use: AtomicBool,
}

impl<T> SharedQueue<T> {
    pub fn new() -> Self {
        Self {
            injector: Injector::new(),
            front: Mutex::default(),
            front_in_use: AtomicBool::new(false),
        }
    }

    /// Ends with a fence, whose partners are those of the workers about to park or retire.
    #[inline(always)]
    pub fn push_with(&self, make: impl FnOnce() -> T) {
        self.injector.push_with(make);
        fence_after_rmw();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        // In this order, so that an item moving from the injector to the front is seen.
        self.injector.is_empty() && !self.is_front_in_use()
    }

    #[inline]
    pub fn is_front_in_use(&self) -> bool {
        // Acquire: pairs with `edit_front`.
        self.front_in_use.load(Ordering::Acquire)
    }

    /// Its items come after those of the front list.
    #[inline]
    pub fn injector(&self) -> &Injector<T> {
        &self.injector
    }

    #[inline]
    pub fn pop_front(&self) -> Option<T> {
        (self.is_front_in_use()).then(|| self.edit_front(VecDeque::pop_front))?
    }

    /// How many of the injector's items have left the queue, not counting a move to the front.
    pub fn gone(&self) -> u64 {
        let taken = self.injector.taken();
        let in_front = self.is_front_in_use().then(|| self.front.lock().len());
        taken.saturating_sub(in_front.unwrap_or(0) as u64)
    }

    pub fn pop_injector(&self) -> Option<T> {
        steal(|| self.injector.steal())
    }

    /// What the injector holds now, oldest first. Later pushes do not prolong it.
    pub fn drain_injector(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.pop_injector()).take(self.injector.len())
    }

    /// `edit` runs under a lock, after a fence, and must not run user code.
    #[cold]
    pub fn edit_front<R>(&self, edit: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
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
