//! Waking a map's consumer when the item that it waits for is done.
//!
//! The consumer names the item, fences, and looks at it once more. A worker finishes an item,
//! fences, and notifies.

use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::thread::Thread;
use millpond_core::sync::{AtomicU64, Mutex, fence, thread};

/// In place of an item's number: whichever is done next.
pub(super) const ANY_ITEM: u64 = u64::MAX;
const NO_ITEM: u64 = u64::MAX - 1;

pub(super) struct Signal {
    awaited: AtomicU64,
    consumer: Mutex<Option<Thread>>,
}

impl Signal {
    pub(super) fn new() -> Self {
        let (awaited, consumer) = (AtomicU64::new(NO_ITEM), Mutex::new(None));
        Self { awaited, consumer }
    }

    pub(super) fn register(&self, item: u64) {
        let mut consumer = self.consumer.lock();
        *consumer = Some(thread::current());
        self.awaited.store(item, Relaxed);
        drop(consumer);
        fence();
    }

    pub(super) fn deregister(&self) {
        self.awaited.store(NO_ITEM, Relaxed);
    }

    pub(super) fn is_notified(&self) -> bool {
        self.awaited.load(Relaxed) == NO_ITEM
    }

    #[inline]
    pub(super) fn notify(&self, item: u64) {
        let awaited = self.awaited.load(Relaxed);
        if awaited == item || awaited == ANY_ITEM {
            self.unpark();
        }
    }

    #[cold]
    fn unpark(&self) {
        let mut consumer = self.consumer.lock();
        self.deregister();
        let thread = consumer.take();
        drop(consumer);
        thread.iter().for_each(Thread::unpark);
    }
}
