//! Those who wait for one task.

use std::mem;
use std::sync::{Arc, Weak};

use super::dependent::Link;
use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicBool, Mutex, Ordering, Waiter};

#[derive(Default)]
pub(super) struct Watchers {
    waiters: Vec<Waiter>,
    links: Links,
    /// A task may outlive many waits for it.
    inboxes: Vec<Weak<Inbox>>,
    /// A copy of the task's flag for its maps, which may outlive the cell.
    cancelled: Option<Arc<AtomicBool>>,
}

impl Watchers {
    /// Returns the waiter that it replaces.
    pub(super) fn add_waiter(&mut self, waiter: Waiter) -> Option<Waiter> {
        match (self.waiters.iter_mut()).find(|old| old.is_replaced_by(&waiter)) {
            Some(old) => Some(mem::replace(old, waiter)),
            None => (self.waiters.push(waiter), None).1,
        }
    }

    #[inline]
    pub(super) fn add_link(&mut self, link: Link) {
        self.links.push(link);
    }

    pub(super) fn add_inbox(&mut self, inbox: Arc<Inbox>) {
        let inbox = Arc::downgrade(&inbox);
        (self.inboxes).retain(|it| it.strong_count() > 0 && !it.ptr_eq(&inbox));
        self.inboxes.push(inbox);
    }

    pub(super) fn take_inboxes(&mut self) -> Vec<Arc<Inbox>> {
        Vec::from_iter(self.inboxes.drain(..).filter_map(|it| it.upgrade()))
    }

    pub(super) fn copy_of_cancelled(&mut self, now: impl FnOnce() -> bool) -> Arc<AtomicBool> {
        let make = || Arc::new(AtomicBool::new(now()));
        self.cancelled.get_or_insert_with(make).clone()
    }

    pub(super) fn pass_on_cancel(&self) {
        if let Some(copy) = &self.cancelled {
            // Release: pairs with `is_cancelled`.
            copy.store(true, Ordering::Release);
        }
    }

    /// For a task that has ended, or that has lost its handle.
    #[inline]
    pub(super) fn into_parts(self) -> (Vec<Waiter>, Links) {
        (self.inboxes.iter().filter_map(Weak::upgrade)).for_each(|inbox| inbox.wake());
        (self.waiters, self.links)
    }
}

/// The tasks that depend on one, oldest first. Most have so few that they need no further memory.
#[derive(Default)]
pub struct Links {
    first: [Option<Link>; 2],
    rest: Vec<Link>,
}

impl Links {
    #[inline]
    fn push(&mut self, link: Link) {
        if let Some(vacant) = self.first.iter_mut().find(|it| it.is_none()) {
            *vacant = Some(link);
            return;
        }
        if self.rest.len() == self.rest.capacity() {
            self.rest.retain(Link::is_needed);
            // With room for as many again, the next pass is that many pushes away.
            self.rest.reserve(self.rest.len());
        }
        self.rest.push(link);
    }

    #[inline]
    pub(super) fn for_each(self, mut visit: impl FnMut(Link)) {
        self.first.into_iter().flatten().for_each(&mut visit);
        self.rest.into_iter().for_each(visit);
    }
}

/// Where a thread that would run some tasks learns which of them to look at again.
#[derive(Default)]
pub struct Inbox(Mutex<(Vec<usize>, Option<Thread>)>);

impl Inbox {
    pub(super) fn post(&self, address: usize) {
        self.0.lock().0.push(address);
        self.wake();
    }

    fn wake(&self) {
        let thread = self.0.lock().1.take();
        thread.inspect(Thread::unpark);
    }

    /// Has this thread unparked at the next news.
    pub fn watch(&self) {
        self.0.lock().1 = Some(thread::current());
    }

    /// The addresses of the tasks that have been announced.
    pub fn take(&self) -> Vec<usize> {
        mem::take(&mut self.0.lock().0)
    }
}
