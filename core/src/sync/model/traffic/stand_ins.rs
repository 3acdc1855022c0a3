//! Crossbeam's deque and epoch, reduced to the lines that they touch.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use super::lines::{self, Access};
use super::{AtomicPtr, Steal};
use crate::sync::CachePadded;

/// The size of crossbeam's first buffer. This one does not grow: its slots only name lines.
const SLOTS: usize = 64;

struct Items<T> {
    /// How many have left by the front.
    front: usize,
    queue: VecDeque<T>,
}

struct Shared<T> {
    /// Crossbeam keeps both ends on one line.
    ends: CachePadded<u8>,
    slots: Box<[MaybeUninit<T>]>,
    unseen: Mutex<Items<T>>,
}

// SAFETY: the slots hold nothing, and the items are behind a lock.
#[allow(unsafe_code)]
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    #[track_caller]
    fn ends(&self, access: Access) -> MutexGuard<'_, Items<T>> {
        lines::touch::<u8>(&*self.ends, access, Location::caller());
        self.unseen.lock().unwrap()
    }

    #[track_caller]
    fn slot(&self, position: usize, access: Access) {
        lines::touch(&self.slots[position % SLOTS], access, Location::caller());
    }

    /// The positions of the oldest item, and of the next to be pushed.
    #[track_caller]
    fn positions(&self) -> std::ops::Range<usize> {
        let items = self.ends(Access::Read);
        items.front..items.front + items.queue.len()
    }

    #[track_caller]
    fn take_oldest(&self) -> Steal<T> {
        let Some(oldest) = self.positions().next() else {
            return Steal::Empty;
        };
        self.slot(oldest, Access::Read);
        let mut items = self.ends(Access::Write);
        if items.front != oldest || items.queue.is_empty() {
            return Steal::Retry;
        }
        items.front += 1;
        items.queue.pop_front().map_or(Steal::Empty, Steal::Success)
    }
}

pub struct Deque<T> {
    shared: Arc<Shared<T>>,
    is_lifo: bool,
}

impl<T> Deque<T> {
    pub fn new_fifo() -> Self {
        Self::new(false)
    }

    pub fn new_lifo() -> Self {
        Self::new(true)
    }

    fn new(is_lifo: bool) -> Self {
        let (front, queue) = (0, VecDeque::new());
        let shared = Arc::new(Shared {
            ends: CachePadded::new(0),
            slots: Box::new_uninit_slice(SLOTS),
            unseen: Mutex::new(Items { front, queue }),
        });
        Self { shared, is_lifo }
    }

    pub fn stealer(&self) -> Stealer<T> {
        Stealer(self.shared.clone())
    }

    #[track_caller]
    pub fn push(&self, item: T) {
        self.shared.slot(self.shared.positions().end, Access::Write);
        self.shared.ends(Access::Write).queue.push_back(item);
    }

    #[track_caller]
    pub fn pop(&self) -> Option<T> {
        let positions = self.shared.positions();
        if positions.is_empty() {
            None
        } else if self.is_lifo {
            self.shared.slot(positions.end - 1, Access::Read);
            self.shared.ends(Access::Write).queue.pop_back()
        } else {
            self.shared.slot(positions.start, Access::Read);
            let mut items = self.shared.ends(Access::Write);
            items.queue.pop_front().inspect(|_| items.front += 1)
        }
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.shared.positions().len()
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

pub struct Stealer<T>(Arc<Shared<T>>);

impl<T> Stealer<T> {
    #[track_caller]
    pub fn steal(&self) -> Steal<T> {
        self.0.take_oldest()
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.0.positions().len()
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Leaks every version.
pub struct Snapshot<T>(AtomicPtr<T>, PhantomData<T>);

#[allow(unsafe_code)]
impl<T> Snapshot<T> {
    pub fn new(value: T) -> Self {
        Self(AtomicPtr::new(Box::into_raw(Box::new(value))), PhantomData)
    }

    #[track_caller]
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        // SAFETY: no version is freed or changed.
        read(unsafe { &*self.0.load(Relaxed) })
    }

    #[track_caller]
    pub fn update(&self, edit: impl Fn(&mut T))
    where
        T: Clone,
    {
        _ = self.0.fetch_update(Relaxed, Relaxed, |old| {
            // SAFETY: as in `read`.
            let mut new = Box::new(unsafe { &*old }.clone());
            edit(&mut new);
            Some(Box::into_raw(new))
        });
    }
}

#[derive(Default)]
pub struct Pinned;

impl Pinned {
    pub fn new() -> Self {
        Self
    }
}
