//! Crossbeam's deque and epoch, which the checkers cannot see into.
//!
//! Each publishes by release and acquire on one word, and no more. A modelled lock, or the fences
//! that crossbeam has inside, would hide a fence that the pool lacks.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use super::{AtomicUsize, Steal};

struct Items<T> {
    len: AtomicUsize,
    unseen: Mutex<VecDeque<T>>,
}

impl<T> Items<T> {
    fn take(&self, end: fn(&mut VecDeque<T>) -> Option<T>) -> Option<T> {
        let one_less = |len: usize| len.checked_sub(1);
        self.len.fetch_update(AcqRel, Relaxed, one_less).ok()?;
        end(&mut self.unseen.lock().unwrap())
    }
}

pub struct Deque<T> {
    items: Arc<Items<T>>,
    own_end: fn(&mut VecDeque<T>) -> Option<T>,
}

impl<T> Deque<T> {
    pub fn new_fifo() -> Self {
        Self::new(VecDeque::pop_front)
    }

    pub fn new_lifo() -> Self {
        Self::new(VecDeque::pop_back)
    }

    fn new(own_end: fn(&mut VecDeque<T>) -> Option<T>) -> Self {
        let items = Arc::new(Items {
            len: AtomicUsize::new(0),
            unseen: Mutex::default(),
        });
        Self { items, own_end }
    }

    pub fn stealer(&self) -> Stealer<T> {
        Stealer(self.items.clone())
    }

    pub fn push(&self, item: T) {
        // Counted first: until the next step no other thread runs.
        self.items.len.fetch_add(1, Release);
        self.items.unseen.lock().unwrap().push_back(item);
    }

    pub fn pop(&self) -> Option<T> {
        self.items.take(self.own_end)
    }

    pub fn len(&self) -> usize {
        self.items.len.load(Acquire)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

pub struct Stealer<T>(Arc<Items<T>>);

impl<T> Stealer<T> {
    pub fn steal(&self) -> Steal<T> {
        let oldest = self.0.take(VecDeque::pop_front);
        oldest.map_or(Steal::Empty, Steal::Success)
    }

    pub fn len(&self) -> usize {
        self.0.len.load(Acquire)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

pub struct Snapshot<T> {
    current: AtomicUsize,
    versions: Mutex<Vec<Arc<T>>>,
}

impl<T> Snapshot<T> {
    pub fn new(value: T) -> Self {
        Self {
            current: AtomicUsize::new(0),
            versions: Mutex::new(vec![Arc::new(value)]),
        }
    }

    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let index = self.current.load(Acquire);
        let version = self.versions.lock().unwrap()[index].clone();
        read(&version)
    }

    pub fn update(&self, edit: impl Fn(&mut T))
    where
        T: Clone,
    {
        // Counted first: until the next step no other thread runs.
        self.current.fetch_add(1, AcqRel);
        let mut versions = self.versions.lock().unwrap();
        let mut new = T::clone(versions.last().unwrap());
        edit(&mut new);
        versions.push(Arc::new(new));
    }
}

pub struct Pinned;

impl Pinned {
    pub fn new() -> Self {
        Self
    }
}
