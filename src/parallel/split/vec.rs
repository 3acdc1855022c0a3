//! An owned `Vec`, split without moving its items.
//!
//! Each slot of the vector belongs to exactly one [`VecPart`], which moves its item out or drops
//! it, and gives the slot up when the part itself drops. The allocation is freed with the last
//! slot. Counting slots instead of parts means that a split writes nothing shared.
//!
//! A part with no slots keeps nothing alive, so it never follows its pointers. A part that is
//! forgotten leaks its items and the allocation, and nothing else.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::{fmt, panic, thread};

use millpond_core::sync::unwind;
use millpond_core::worker::join;

use super::{Split, check_mid};

macro_rules! as_vec {
    ($([$($generics:tt)*] $owner:ty),+) => {$(
        impl<T: Send, $($generics)*> Split for $owner {
            type Item = T;
            type Part = VecPart<T>;

            #[inline]
            fn split_len(&self) -> usize {
                self.len()
            }

            #[inline]
            fn split_into(self, mid: usize) -> (VecPart<T>, VecPart<T>) {
                VecPart::whole(self.into()).split_into(mid)
            }

            #[inline]
            fn into_items(self) -> impl Iterator<Item = T> {
                VecPart::whole(self.into()).into_items()
            }
        }
    )+};
}

as_vec!([] Vec<T>, [] Box<[T]>, [const N: usize] [T; N]);

/// Some of the items of a `Vec`, a boxed slice or an array that was [`Split`]. It owns them, and
/// shares one allocation with the other parts.
///
/// Dropping it drops every item, even if several of their destructors panic. The first such panic
/// then resumes, unless the thread is already panicking. In a pool, those that do not resume go to
/// [`on_panic`](crate::Builder::on_panic).
///
/// ```
/// use millpond::Split;
///
/// let (front, rest) = vec!['a', 'b', 'c'].split_into(1);
/// drop(front);
/// assert_eq!(rest.into_items().collect::<String>(), "bc");
/// ```
///
/// It is only as thread-safe as its items:
///
/// ```compile_fail,E0277
/// fn send(_: impl Send) {}
/// send(None::<millpond::VecPart<std::rc::Rc<u8>>>);
/// ```
pub struct VecPart<T> {
    allocation: NonNull<Allocation<T>>,
    first: NonNull<T>,
    slots: usize,
    /// How many items were moved out of the front. Only `Items` raises it, and that cannot split.
    taken: usize,
    items: PhantomData<T>,
}

struct Allocation<T> {
    slots_in_use: AtomicUsize,
    /// Has length 0, so that it frees the memory and drops no item.
    _emptied: Vec<T>,
}

// SAFETY: a part is the only way to its items, and the count that parts share is atomic.
unsafe impl<T: Send> Send for VecPart<T> {}

// SAFETY: a shared reference gives only the length.
unsafe impl<T: Sync> Sync for VecPart<T> {}

impl<T> VecPart<T> {
    #[inline]
    fn whole(mut vec: Vec<T>) -> Self {
        let slots = vec.len();
        // SAFETY: a length of 0 is always valid. The items pass to the part.
        unsafe { vec.set_len(0) };
        // SAFETY: a vector's pointer is never null. It stays valid when the vector is moved.
        let first = unsafe { NonNull::new_unchecked(vec.as_mut_ptr()) };
        let allocation = if slots == 0 {
            NonNull::dangling()
        } else {
            NonNull::from(Box::leak(Box::new(Allocation {
                slots_in_use: AtomicUsize::new(slots),
                _emptied: vec,
            })))
        };
        Self::new(allocation, first, slots)
    }

    #[inline]
    fn new(allocation: NonNull<Allocation<T>>, first: NonNull<T>, slots: usize) -> Self {
        Self {
            allocation,
            first,
            slots,
            taken: 0,
            items: PhantomData,
        }
    }
}

impl<T: Send> Split for VecPart<T> {
    type Item = T;
    type Part = Self;

    #[inline]
    fn split_len(&self) -> usize {
        self.slots
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self, Self) {
        check_mid(mid, self.slots);
        let whole = ManuallyDrop::new(self);
        // SAFETY: `mid` is within the part's slots or just past them. With no slots it is 0, which
        // is allowed on any pointer.
        let middle = unsafe { whole.first.add(mid) };
        (
            Self::new(whole.allocation, whole.first, mid),
            Self::new(whole.allocation, middle, whole.slots - mid),
        )
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = T> {
        Items(self)
    }
}

impl<T> Drop for VecPart<T> {
    // Inlined, so that the part's address does not escape and a loop keeps `taken` in a register.
    #[inline]
    fn drop(&mut self) {
        if self.slots == 0 {
            return;
        }
        let mut first_panic = None;
        if mem::needs_drop::<T>() {
            for index in self.taken..self.slots {
                // SAFETY: the slot is this part's and its item was not taken. Each index comes once.
                let dropped = unwind::catch(|| unsafe { self.first.add(index).drop_in_place() });
                match dropped {
                    Ok(()) => {}
                    // A panic that left a destructor during unwinding would abort the process.
                    Err(payload) if first_panic.is_some() || thread::panicking() => {
                        join::absorb_panic(payload);
                    }
                    Err(payload) => first_panic = Some(payload),
                }
            }
        }
        // SAFETY: this part's slots are still counted, so the allocation is alive.
        let slots_in_use = unsafe { &self.allocation.as_ref().slots_in_use };
        // Pairs with itself in the other parts: their use of the slots comes before the free.
        if slots_in_use.fetch_sub(self.slots, AcqRel) == self.slots {
            // SAFETY: it came from a `Box`, and no other part has a slot left.
            drop(unsafe { Box::from_raw(self.allocation.as_ptr()) });
        }
        if let Some(payload) = first_panic {
            panic::resume_unwind(payload);
        }
    }
}

impl<T> fmt::Debug for VecPart<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VecPart").field("len", &self.slots).finish()
    }
}

struct Items<T>(VecPart<T>);

impl<T> Iterator for Items<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let part = &mut self.0;
        if part.taken == part.slots {
            return None;
        }
        // SAFETY: the slot is this part's and holds an item, which `taken` now marks as moved out.
        let item = unsafe { part.first.add(part.taken).read() };
        part.taken += 1;
        Some(item)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.0.slots - self.0.taken;
        (left, Some(left))
    }
}
