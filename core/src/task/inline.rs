//! A boxed `FnOnce` without the box.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};

use super::recycle;
use super::recycle::Boxed;
use crate::sync::Time;

/// With the vtable pointer and a queue slot's state word, this fills one cache line.
type Storage = MaybeUninit<[u64; 6]>;

/// A closure stored in place, or boxed if it is too large or over-aligned.
///
/// It is used through `&mut`, because moving it about costs more than a small task does.
pub struct InlineFn {
    vtable: &'static VTable,
    storage: Storage,
    send_but_not_sync: PhantomData<Box<dyn FnOnce() + Send>>,
}

/// Each function takes the closure out of the storage it is given.
struct VTable {
    call: unsafe fn(*mut Storage),
    drop: Option<unsafe fn(*mut Storage)>,
    /// The storage holds a `Stamped`.
    is_stamped: bool,
}

/// A closure, after the time at which it was queued.
#[repr(C)]
struct Stamped<F>(Time, F);

const SPENT: &VTable = &VTable {
    call: |_| (),
    drop: None,
    is_stamped: false,
};

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

#[inline(always)]
fn boxed(f: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let f = Boxed::new(f);
    move || f.into_inner()()
}

impl InlineFn {
    #[inline(always)]
    pub fn new<F: FnOnce() + Send + 'static>(f: F) -> Self {
        let mut this = Self::spent();
        // SAFETY: `F` borrows nothing.
        unsafe { this.refill(f) };
        this
    }

    /// # Safety
    ///
    /// As for `refill`.
    #[inline(always)]
    pub unsafe fn borrowing<F: FnOnce() + Send>(f: F) -> Self {
        let mut this = Self::spent();
        // SAFETY: the caller's promise.
        unsafe { this.refill(f) };
        this
    }

    #[inline(always)]
    pub(crate) fn spent() -> Self {
        Self {
            vtable: SPENT,
            storage: Storage::uninit(),
            send_but_not_sync: PhantomData,
        }
    }

    /// Stores `f`, leaking any closure that is here.
    ///
    /// # Safety
    ///
    /// What `f` borrows must stay valid until it has been called or dropped.
    #[inline(always)]
    pub(crate) unsafe fn refill<F: FnOnce() + Send>(&mut self, f: F) {
        if fits::<F>() {
            self.store(f);
        } else if const { recycle::is_recycled::<F>() } {
            self.store(boxed(f));
        } else {
            self.store(Box::new(f));
        }
    }

    #[inline(always)]
    fn store<F: FnOnce() + Send>(&mut self, f: F) {
        assert!(fits::<F>());
        // SAFETY: the storage is large and aligned enough, as just checked.
        unsafe { self.storage.as_mut_ptr().cast::<F>().write(f) };
        self.vtable = const {
            &VTable {
                // SAFETY: this vtable is only ever paired with storage that holds an `F`.
                call: |storage| unsafe { storage.cast::<F>().read()() },
                // SAFETY: as for `call`.
                drop: Some(|storage| unsafe { storage.cast::<F>().drop_in_place() }),
                is_stamped: false,
            }
        };
    }

    /// As `new`, with eight bytes less room.
    #[inline(always)]
    pub fn stamped<F: FnOnce() + Send + 'static>(f: F, time: Time) -> Self {
        let mut this = Self::spent();
        if fits::<Stamped<F>>() {
            this.store_stamped(Stamped(time, f));
        } else if const { recycle::is_recycled::<F>() } {
            this.store_stamped(Stamped(time, boxed(f)));
        } else {
            this.store_stamped(Stamped(time, Box::new(f)));
        }
        this
    }

    #[inline(always)]
    fn store_stamped<F: FnOnce() + Send>(&mut self, f: Stamped<F>) {
        assert!(fits::<Stamped<F>>());
        // SAFETY: the storage is large and aligned enough, as just checked.
        unsafe { self.storage.as_mut_ptr().cast::<Stamped<F>>().write(f) };
        self.vtable = const {
            &VTable {
                // SAFETY: this vtable is only ever paired with storage that holds a `Stamped<F>`.
                call: |storage| unsafe { storage.cast::<Stamped<F>>().read().1() },
                // SAFETY: as for `call`.
                drop: Some(|storage| unsafe { storage.cast::<Stamped<F>>().drop_in_place() }),
                is_stamped: true,
            }
        };
    }

    #[inline]
    pub fn stamp(&self) -> Option<Time> {
        // SAFETY: a `Stamped` starts with its time.
        (self.vtable.is_stamped).then(|| unsafe { self.storage.as_ptr().cast::<Time>().read() })
    }

    /// Does nothing the second time.
    #[inline]
    pub fn call(&mut self) {
        let vtable = mem::replace(&mut self.vtable, SPENT);
        // SAFETY: the vtable matched the storage, which `SPENT` never touches again.
        unsafe { (vtable.call)(&raw mut self.storage) }
    }

    /// Drops the closure uncalled.
    #[inline]
    pub fn clear(&mut self) {
        if let Some(drop) = mem::replace(&mut self.vtable, SPENT).drop {
            // SAFETY: as in `call`.
            unsafe { drop(&raw mut self.storage) }
        }
    }
}

impl Drop for InlineFn {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}
