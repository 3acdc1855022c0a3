//! Memory for task cells and large closures, which is used again instead of being freed.
//!
//! One thread allocates a task and another frees it, and allocators are slow at that. So each thread
//! keeps *spares* of a few sizes. One that has too many passes a batch to a shared *depot*, and one
//! that has none takes a batch from there. Nobody waits for the depot: the allocator is always there.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::os::prefetch_to_write;
use crate::sync::CachePadded;

/// The first holds the cell of a closure and result of one word each. Every line of a cell crosses
/// between cores twice, so that one is kept apart from larger ones.
const SIZES: [usize; 5] = [64, 144, 192, 320, 512];
const ALIGN: usize = 16;

const BATCH: usize = 64;
/// Of each size, for a thread that takes results: enough for a default queue of small tasks.
const SPARE_BYTES: usize = 144 << 10;
/// Of each size.
const DEPOT_BYTES: usize = 1 << 20;
/// The checkers find a use after free only if the memory is freed.
const HAS_DEPOT: bool = !cfg!(any(millpond_models, millpond_sanitized));

/// Unused memory, allocated with the layout of its class.
struct Spare(NonNull<u8>);

// SAFETY: it holds nothing, and nothing else points to it.
unsafe impl Send for Spare {}

struct Depot {
    spares: Mutex<Vec<Spare>>,
    /// A hint, so that a thread that frees its own tasks does not try the lock for each.
    has_any: AtomicBool,
}

static DEPOTS: [CachePadded<Depot>; SIZES.len()] = [const {
    CachePadded::new(Depot {
        spares: Mutex::new(Vec::new()),
        has_any: AtomicBool::new(false),
    })
}; SIZES.len()];

struct Spares([VecDeque<Spare>; SIZES.len()]);

impl Drop for Spares {
    fn drop(&mut self) {
        for (class, spares) in self.0.iter_mut().enumerate() {
            spares.drain(..).for_each(|spare| release(class, spare));
        }
    }
}

std::thread_local! {
    static SPARES: RefCell<Spares> =
        const { RefCell::new(Spares([const { VecDeque::new() }; SIZES.len()])) };
}

/// `None` once the thread is exiting, or if the allocator has called back into the pool.
#[inline(always)]
fn with_spares<R>(class: usize, edit: impl FnOnce(&mut VecDeque<Spare>) -> Option<R>) -> Option<R> {
    SPARES
        .try_with(|spares| edit(&mut spares.try_borrow_mut().ok()?.0[class]))
        .ok()?
}

#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    (SIZES.iter()).position(|&size| layout.size() <= size && layout.align() <= ALIGN)
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    Layout::from_size_align(SIZES[class], ALIGN).expect("the sizes are small")
}

fn release(class: usize, spare: Spare) {
    // SAFETY: as `Spare` says.
    unsafe { alloc::dealloc(spare.0.as_ptr(), layout_of(class)) };
}

#[cold]
fn take_batch(class: usize, spares: &mut VecDeque<Spare>) {
    if let Ok(mut depot) = DEPOTS[class].spares.try_lock() {
        let left = depot.len().saturating_sub(BATCH);
        spares.extend(depot.drain(left..));
        DEPOTS[class].has_any.store(left > 0, Relaxed);
    }
}

#[cold]
fn pass_batch(class: usize, spares: &mut VecDeque<Spare>) {
    let mut batch = spares.drain(..BATCH);
    if HAS_DEPOT && let Ok(mut depot) = DEPOTS[class].spares.try_lock() {
        let room = DEPOT_BYTES / SIZES[class] - depot.len();
        depot.extend(batch.by_ref().take(room));
        DEPOTS[class].has_any.store(true, Relaxed);
    }
    batch.for_each(|spare| release(class, spare));
}

#[inline(always)]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    let take = |class: usize| {
        with_spares(class, |spares| {
            if spares.is_empty() && DEPOTS[class].has_any.load(Relaxed) {
                take_batch(class, spares);
            }
            if let Some(Spare(soon)) = spares.get(4) {
                let lines = (0..layout.size()).step_by(64);
                lines.for_each(|at| prefetch_to_write(soon.as_ptr().wrapping_add(at)));
            }
            spares.pop_front()
        })
    };
    if let Some(spare) = class_of(layout).and_then(take) {
        return spare.0;
    }
    let layout = allocated_layout(layout);
    // SAFETY: the size is not zero.
    let memory = NonNull::new(unsafe { alloc::alloc(layout) });
    memory.unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[inline(always)]
fn allocated_layout(layout: Layout) -> Layout {
    let own = Layout::from_size_align(layout.size().max(1), layout.align());
    class_of(layout).map_or(own.unwrap_or(layout), layout_of)
}

/// A thread that `will_allocate` keeps more for itself.
///
/// # Safety
///
/// `memory` came from `allocate(layout)`, and is not used again.
#[inline(always)]
pub(super) unsafe fn free(memory: NonNull<u8>, layout: Layout, will_allocate: bool) {
    let keep = |class: usize| {
        with_spares(class, |spares| {
            let most = if will_allocate {
                SPARE_BYTES / SIZES[class]
            } else {
                BATCH
            };
            if spares.len() >= most {
                pass_batch(class, spares);
            }
            spares.push_back(Spare(memory));
            Some(())
        })
    };
    let class = class_of(layout).filter(|_| will_allocate || HAS_DEPOT);
    if class.and_then(keep).is_none() {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(memory.as_ptr(), allocated_layout(layout)) };
    }
}

pub(super) const fn is_recycled<T>() -> bool {
    size_of::<T>() <= SIZES[SIZES.len() - 1] && align_of::<T>() <= ALIGN
}

/// A `Box` in this memory. It moves its value to the stack even to drop it, so is for small ones.
pub(super) struct Boxed<T>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for Boxed<T> {}

impl<T> Boxed<T> {
    #[inline(always)]
    pub(super) fn new(value: T) -> Self {
        let memory = allocate(Layout::new::<T>()).cast();
        // SAFETY: the memory is new, and fits.
        unsafe { memory.write(value) };
        Self(memory, PhantomData)
    }

    #[inline(always)]
    pub(super) fn into_inner(self) -> T {
        // SAFETY: it is not dropped, so not used again.
        unsafe { ManuallyDrop::new(self).take() }
    }

    /// # Safety
    ///
    /// Call it once.
    #[inline(always)]
    unsafe fn take(&mut self) -> T {
        // SAFETY: the value is there, and its memory came from `allocate`.
        unsafe {
            let value = self.0.read();
            free(self.0.cast(), Layout::new::<T>(), false);
            value
        }
    }
}

impl<T: Default> Default for Boxed<T> {
    #[inline]
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for Boxed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Boxed<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: it owns the value.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        drop(unsafe { self.take() });
    }
}

#[cfg(all(test, not(millpond_models)))]
mod tests {
    use std::sync::Arc;
    use std::thread;

    use super::*;

    #[test]
    fn values_of_any_layout_survive_a_trip_between_threads() {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(align(128))]
        struct Aligned<T>(T);

        fn trip<T: Send + PartialEq + std::fmt::Debug + 'static>(make: fn(u8) -> T) {
            for _ in 0..3 {
                let numbers = || (0..=255).cycle().take(20 * BATCH);
                let boxes: Vec<_> = numbers().map(|it| Boxed::new(make(it))).collect();
                assert!(boxes.iter().all(|it| it.0.is_aligned()));
                let values = || boxes.into_iter().map(Boxed::into_inner).collect::<Vec<_>>();
                let values = thread::spawn(values).join().unwrap();
                assert!(values.into_iter().eq(numbers().map(make)));
            }
        }
        trip(|it| [it; 64]);
        trip(|it| [it; 65]);
        trip(|it| [u128::from(it); 32]);
        trip(|it| [it; 513]);
        trip(Aligned);
        trip(|_| Aligned(()));
    }

    #[test]
    fn a_box_drops_its_value_once() {
        let value = Arc::new(());
        let (dropped, taken) = (Boxed::new(value.clone()), Boxed::new(value.clone()));
        drop(dropped);
        let _kept = taken.into_inner();
        assert_eq!(Arc::strong_count(&value), 2);
    }
}
