//! Memory that one thread may use at a time.

#![allow(unsafe_code)]

use std::cell::{self, Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::ptr;

use super::heap;
use super::lines::{self, Access};
use super::machine::{self, cost};

std::thread_local! {
    static MADE: Cell<u32> = const { Cell::new(0) };
    /// By the address of the lock.
    static WAITING: RefCell<BTreeMap<usize, VecDeque<usize>>> = const { RefCell::new(BTreeMap::new()) };
}

/// As large as the standard library's futex and poison flag.
#[repr(C)]
struct Word {
    number: u32,
    is_held: Cell<bool>,
}

impl Default for Word {
    fn default() -> Self {
        let (number, is_held) = (MADE.replace(MADE.get() + 1), Cell::new(false));
        Self { number, is_held }
    }
}

impl Word {
    /// On a stack it goes by its number: `into_inner` moves it, so it could not forget its address.
    fn touch(&self, access: Access, site: &'static Location<'static>) {
        let place = match heap::contains(ptr::from_ref(self).addr()) {
            true => &raw const self.number,
            false => ptr::without_provenance(self.number as usize),
        };
        lines::touch(place, access, site);
    }
}

/// Only the line of the lock itself is counted: which of its data a holder uses cannot be seen.
#[derive(Default)]
#[repr(C)]
pub struct Mutex<T> {
    word: Word,
    value: cell::UnsafeCell<T>,
}

// SAFETY: all simulated threads run on one real thread, and `is_held` keeps them apart.
unsafe impl<T: Send> Sync for Mutex<T> {}
impl<T> std::panic::RefUnwindSafe for Mutex<T> {}

pub struct MutexGuard<'a, T>(&'a Mutex<T>, &'static Location<'static>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        let (word, value) = (Word::default(), value.into());
        Self { word, value }
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    /// A waiter tries again once for each release, and does not spin meanwhile.
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let site = Location::caller();
        self.word.touch(Access::Lock, site);
        while self.word.is_held.replace(true) {
            WAITING.with_borrow_mut(|waiting| {
                let queue = waiting.entry(ptr::from_ref(self).addr()).or_default();
                queue.push_back(machine::current());
            });
            machine::block(None);
            self.word.touch(Access::Write, site);
        }
        MutexGuard(self, site)
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.0.word.touch(Access::Write, self.1);
        self.0.word.is_held.set(false);
        let address = ptr::from_ref(self.0).addr();
        if let Some(next) = WAITING.with_borrow_mut(|all| all.get_mut(&address)?.pop_front()) {
            machine::resume(next, machine::now() + cost::ACCESS);
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

/// Every access counts as a write of the whole value.
#[repr(transparent)]
pub struct UnsafeCell<T>(cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    #[track_caller]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        // An empty value has its neighbour's address.
        if size_of::<T>() > 0 {
            lines::touch(self, Access::Write, Location::caller());
        }
        access(self.0.get())
    }
}

impl<T> Drop for UnsafeCell<T> {
    fn drop(&mut self) {
        if size_of::<T>() > 0 {
            lines::forget(self);
        }
    }
}
