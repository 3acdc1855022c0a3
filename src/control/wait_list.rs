//! Threads and futures that wait for a condition, oldest first.
//!
//! A waiter enlists, which fences, and then checks its condition. Whoever makes the condition true
//! fences and then wakes; a condition kept under a lock needs no fence. An empty list costs the
//! waker one load.

use std::collections::BTreeMap;

use crate::sync::{AtomicBool, Deadline, Mutex, Ordering, fence};
use crate::work::Waiter;

#[derive(Default)]
pub(crate) struct WaitList {
    occupied: AtomicBool,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    waiters: BTreeMap<u64, Waiter>,
    next_number: u64,
}

/// A waiter's turn, which it keeps when it is woken in vain.
#[derive(Default)]
pub(crate) struct Place(Option<u64>);

impl Place {
    pub(crate) fn was_used(&self) -> bool {
        self.0.is_some()
    }
}

impl WaitList {
    #[inline]
    pub(crate) fn is_occupied(&self) -> bool {
        self.occupied.load(Ordering::Relaxed)
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Line) -> R) -> R {
        let mut line = self.line.lock();
        let result = edit(&mut line);
        self.occupied
            .store(!line.waiters.is_empty(), Ordering::Relaxed);
        result
    }

    pub(crate) fn enlist(&self, place: &mut Place, waiter: Waiter) {
        let _replaced = self.edit(|line| {
            line.next_number += 1;
            line.waiters
                .insert(*place.0.get_or_insert(line.next_number), waiter)
        });
        fence();
    }

    /// Whether the waiter has enlisted and not been woken since.
    pub(crate) fn holds(&self, place: &Place) -> bool {
        place
            .0
            .is_some_and(|number| self.line.lock().waiters.contains_key(&number))
    }

    /// Returns `true` if the waiter has been woken since it last enlisted.
    pub(crate) fn leave(&self, place: &Place) -> bool {
        place
            .0
            .is_some_and(|number| self.edit(|line| line.waiters.remove(&number)).is_none())
    }

    /// Returns `false` if nobody was waiting.
    #[inline]
    pub(crate) fn wake_one(&self) -> bool {
        self.is_occupied() && self.wake_first()
    }

    #[cold]
    fn wake_first(&self) -> bool {
        let first = self.edit(|line| line.waiters.pop_first());
        first.map(|(_, waiter)| waiter.wake()).is_some()
    }

    #[inline]
    pub(crate) fn wake_all(&self) {
        if self.is_occupied() {
            let waiters = self.edit(|line| std::mem::take(&mut line.waiters));
            waiters.into_values().for_each(Waiter::wake);
        }
    }

    /// Blocks until `condition` holds or `deadline` passes, and tells whether it held.
    pub(crate) fn wait_until(
        &self,
        deadline: Deadline,
        mut condition: impl FnMut() -> bool,
    ) -> bool {
        if condition() {
            return true;
        }
        let mut place = Place::default();
        let held = loop {
            self.enlist(&mut place, Waiter::this_thread());
            let held = condition();
            if held || !deadline.park() {
                break held;
            }
        };
        self.leave(&place);
        held
    }
}
