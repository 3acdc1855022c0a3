//! An allocation that starts with two owners.

#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ops::Deref;
use std::ptr::NonNull;

use super::recycle;
use crate::sync::{AtomicU32, Ordering};

#[repr(C)]
pub(super) struct Owned<T: ?Sized> {
    owners: AtomicU32,
    value: T,
}

/// Like an `Arc` that was cloned once, but making the two, and dropping the last, takes no
/// read-modify-write.
///
/// With `KEEP`, dropping the last keeps the memory for this thread's next allocation.
pub(super) struct Owner<T: ?Sized, const KEEP: bool>(NonNull<Owned<T>>);

// SAFETY: as for `Arc`: the owners share the value, and any may drop it.
unsafe impl<T: ?Sized + Send + Sync, const KEEP: bool> Send for Owner<T, KEEP> {}
// SAFETY: as for `Send`.
unsafe impl<T: ?Sized + Send + Sync, const KEEP: bool> Sync for Owner<T, KEEP> {}

/// Room for a value, which is freed if it is never filled.
pub(super) struct Memory<T>(NonNull<Owned<T>>);

// SAFETY: it holds no value, and nothing else points to it.
unsafe impl<T> Send for Memory<T> {}

impl<T> Memory<T> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(recycle::allocate(Layout::new::<Owned<T>>()).cast())
    }

    /// # Safety
    ///
    /// `fill` must initialise the value. It is built in place because a copy made just after the
    /// writes would have to wait for them.
    #[inline(always)]
    pub(super) unsafe fn fill(self, fill: impl FnOnce(*mut T)) -> NonNull<Owned<T>> {
        let owned = std::mem::ManuallyDrop::new(self).0;
        // SAFETY: the memory is unused, and fits.
        unsafe {
            (&raw mut (*owned.as_ptr()).owners).write(AtomicU32::new(2));
            fill(&raw mut (*owned.as_ptr()).value);
        }
        owned
    }
}

impl<T> Drop for Memory<T> {
    fn drop(&mut self) {
        // SAFETY: it came from `recycle::allocate`, and is not used again.
        unsafe { recycle::free(self.0.cast(), Layout::new::<Owned<T>>(), true) };
    }
}

impl<T: ?Sized, const KEEP: bool> Owner<T, KEEP> {
    /// # Safety
    ///
    /// `owned` comes from `Memory::fill`, which counts two owners, or `add_owner`, which counts one.
    /// No more are made of it than that.
    #[inline]
    pub(super) unsafe fn new(owned: NonNull<Owned<T>>) -> Self {
        Self(owned)
    }

    #[inline]
    pub(super) fn add_owner(&self) -> NonNull<Owned<T>> {
        // SAFETY: as in `deref`.
        unsafe { &self.0.as_ref().owners }.fetch_add(1, Ordering::Relaxed);
        self.0
    }

    /// # Safety
    ///
    /// No other owner is used or dropped again.
    #[inline]
    pub(super) unsafe fn become_sole(&self) {
        // SAFETY: as in `deref`.
        unsafe { &self.0.as_ref().owners }.store(1, Ordering::Relaxed);
    }
}

/// Only the pool makes clones, a few for each task and one for each of its dependencies. Those are
/// fewer than `MOST_DEPENDENCIES`, so the count cannot overflow.
impl<T: ?Sized, const KEEP: bool> Clone for Owner<T, KEEP> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.add_owner())
    }
}

impl<T: ?Sized, const KEEP: bool> Deref for Owner<T, KEEP> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the allocation lives until every owner is dropped.
        unsafe { &self.0.as_ref().value }
    }
}

impl<T: ?Sized, const KEEP: bool> Drop for Owner<T, KEEP> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `deref`.
        let owners = unsafe { &self.0.as_ref().owners };
        // Each owner's release pairs with the last one's acquire, and is its last access.
        if owners.load(Ordering::Acquire) == 1 || owners.fetch_sub(1, Ordering::AcqRel) == 1 {
            // SAFETY: the other owners are gone, and the memory came from `recycle::allocate`.
            unsafe {
                let layout = Layout::for_value(self.0.as_ref());
                self.0.drop_in_place();
                recycle::free(self.0.cast(), layout, KEEP);
            }
        }
    }
}
