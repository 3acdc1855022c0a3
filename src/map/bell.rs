//! Waking a map's consumer when the item it waits for is done.
//!
//! The consumer names the item, fences, and looks at it once more. A runner finishes an item,
//! fences, and rings.

use crate::sync::{AtomicU64, Mutex, Ordering::Relaxed, fence};
use crate::work::Waiter;

/// In place of an item's number: whichever is done next.
pub(super) const ANY_ITEM: u64 = u64::MAX;
const NO_ITEM: u64 = u64::MAX - 1;

pub(super) struct Bell {
    awaited: AtomicU64,
    consumer: Mutex<Option<Waiter>>,
}

impl Bell {
    pub(super) fn new() -> Self {
        Self {
            awaited: AtomicU64::new(NO_ITEM),
            consumer: Mutex::new(None),
        }
    }

    pub(super) fn listen_for(&self, item: u64) {
        let mut consumer = self.consumer.lock();
        *consumer = Some(Waiter::this_thread());
        self.awaited.store(item, Relaxed);
        drop(consumer);
        fence();
    }

    pub(super) fn stop_listening(&self) {
        self.awaited.store(NO_ITEM, Relaxed);
    }

    pub(super) fn has_rung(&self) -> bool {
        self.awaited.load(Relaxed) == NO_ITEM
    }

    #[inline]
    pub(super) fn ring_for(&self, item: u64) {
        let awaited = self.awaited.load(Relaxed);
        if awaited == item || awaited == ANY_ITEM {
            self.ring();
        }
    }

    #[cold]
    fn ring(&self) {
        let mut consumer = self.consumer.lock();
        self.stop_listening();
        let waiter = consumer.take();
        drop(consumer);
        waiter.into_iter().for_each(Waiter::wake);
    }
}
