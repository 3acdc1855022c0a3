//! Threads and futures that wait for a condition, oldest first.
//!
//! A waiter registers, which fences, and then checks its condition. Whoever makes the condition true
//! fences and then notifies; a condition kept under a lock needs no fence. An empty list costs the
//! notifier one load.

use std::collections::BTreeMap;
use std::mem;

use super::{AtomicBool, Deadline, Mutex, Ordering, Waiter, fence};

#[derive(Default)]
pub struct WaitList {
    non_empty: AtomicBool,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    by_key: BTreeMap<u64, Waiter>,
    last_key: u64,
}

impl WaitList {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.non_empty.load(Ordering::Relaxed)
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Waiters) -> R) -> R {
        let mut waiters = self.waiters.lock();
        let result = edit(&mut waiters);
        (self.non_empty).store(!waiters.by_key.is_empty(), Ordering::Relaxed);
        result
    }

    /// An entry that is not yet registered.
    pub fn entry(&self) -> WaitEntry<'_> {
        let (list, key) = (self, None);
        WaitEntry { list, key }
    }

    /// Registers this thread.
    pub fn watch(&self) -> WaitEntry<'_> {
        let mut entry = self.entry();
        entry.register(Waiter::this_thread());
        entry
    }

    /// Takes out the oldest waiter, for the caller to wake.
    #[inline]
    pub fn pop(&self) -> Option<Waiter> {
        if self.is_empty() {
            None
        } else {
            self.pop_first()
        }
    }

    #[cold]
    fn pop_first(&self) -> Option<Waiter> {
        Some(self.edit(|waiters| waiters.by_key.pop_first())?.1)
    }

    /// Takes out every waiter, for the caller to wake.
    pub fn take_all(&self) -> impl Iterator<Item = Waiter> + use<> {
        let all = (!self.is_empty()).then(|| self.edit(|waiters| mem::take(&mut waiters.by_key)));
        all.into_iter().flat_map(BTreeMap::into_values)
    }

    #[inline]
    pub fn notify_all(&self) {
        if !self.is_empty() {
            self.take_all().for_each(Waiter::wake);
        }
    }

    /// Blocks until `condition` holds or `deadline` passes, and tells whether it held.
    pub fn wait_until(&self, deadline: Deadline, mut condition: impl FnMut() -> bool) -> bool {
        if condition() {
            return true;
        }
        loop {
            let _entry = self.watch();
            let held = condition();
            if held || !deadline.park() {
                return held;
            }
        }
    }
}

/// A waiter's turn in a list, which it keeps when it is woken in vain. Dropping it deregisters.
pub struct WaitEntry<'a> {
    list: &'a WaitList,
    key: Option<u64>,
}

impl WaitEntry<'_> {
    pub fn register(&mut self, waiter: Waiter) {
        let replaced = self.list.edit(|waiters| {
            waiters.last_key += 1;
            let key = *self.key.get_or_insert(waiters.last_key);
            waiters.by_key.insert(key, waiter)
        });
        fence();
        replaced.into_iter().for_each(Waiter::discard);
    }

    /// Whether it has been taken out since it last registered.
    pub fn is_notified(&self) -> bool {
        (self.key).is_some_and(|key| !self.list.waiters.lock().by_key.contains_key(&key))
    }

    /// Returns `false` if it was never registered.
    pub fn deregister(&mut self) -> bool {
        let remove = |key| self.list.edit(|waiters| waiters.by_key.remove(&key));
        let removed = self.key.take().map(remove);
        removed.map(|waiter| waiter.map(Waiter::discard)).is_some()
    }
}

impl Drop for WaitEntry<'_> {
    fn drop(&mut self) {
        self.deregister();
    }
}
