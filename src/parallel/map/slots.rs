//! Segments of slots in which a map's items turn into results.
//!
//! A slot's state says who may touch its value:
//!
//! - `EMPTY`: it has none. The segment's [`Writer`] puts an item in, once.
//! - `ITEM`: whoever changes the state to `TAKEN` owns the item, and the slot until it is filled.
//! - `RESULT` or `PANIC`: the segment's [`Reader`] may take the value out, which makes the slot `EMPTY`.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{AtomicU32, Ordering, UnsafeCell, unwind};

const EMPTY: u32 = 0;
const ITEM: u32 = 1;
const TAKEN: u32 = 2;
const RESULT: u32 = 3;
const PANIC: u32 = 4;

union Value<T, R> {
    none: (),
    item: ManuallyDrop<T>,
    result: ManuallyDrop<R>,
    /// Boxed again, to keep the slots of small items small.
    panic: ManuallyDrop<Box<Payload>>,
}

struct Slot<T, R> {
    state: AtomicU32,
    value: UnsafeCell<Value<T, R>>,
}

// SAFETY: the state gives the value to one thread at a time, so values are moved and never shared.
unsafe impl<T: Send, R: Send> Sync for Slot<T, R> {}

impl<T, R> Slot<T, R> {
    /// # Safety
    ///
    /// The state must give the caller the slot, and the slot must hold no value.
    #[inline]
    unsafe fn fill(&self, value: Value<T, R>, state: u32) {
        // SAFETY: the caller's promise.
        self.value.with_mut(|place| unsafe { place.write(value) });
        // Release: pairs with `take_item` and `take_outcome`.
        self.state.store(state, Ordering::Release);
    }

    #[inline]
    fn take_item(&self) -> Option<T> {
        // Acquire: pairs with `fill`.
        (self.state)
            .compare_exchange(ITEM, TAKEN, Ordering::Acquire, Ordering::Relaxed)
            .ok()?;
        // SAFETY: the exchange made the item ours.
        Some((self.value).with_mut(|value| unsafe { ManuallyDrop::take(&mut (*value).item) }))
    }

    /// # Safety
    ///
    /// No other call of this may run on the slot at the same time.
    #[inline]
    unsafe fn take_outcome(&self) -> Option<Result<R, Payload>> {
        // Acquire: pairs with `fill`.
        let state = self.state.load(Ordering::Acquire);
        if state < RESULT {
            return None;
        }
        self.state.store(EMPTY, Ordering::Relaxed);
        // SAFETY: the state names the field, and nobody else can have taken it.
        Some(self.value.with_mut(|value| unsafe {
            match state {
                RESULT => Ok(ManuallyDrop::take(&mut (*value).result)),
                _ => Err(*ManuallyDrop::take(&mut (*value).panic)),
            }
        }))
    }

    #[cold]
    fn clear(&mut self) {
        // SAFETY: the slot is borrowed mutably.
        let left = (self.take_item(), unsafe { self.take_outcome() });
        unwind::ignore(|| drop(left));
    }
}

impl<T, R> Drop for Slot<T, R> {
    #[inline]
    fn drop(&mut self) {
        if self.state.load(Ordering::Relaxed) != EMPTY {
            self.clear();
        }
    }
}

/// Puts items into a segment, in order.
pub(crate) struct Writer<T, R> {
    segment: Segment<T, R>,
    next: usize,
}

impl<T, R> Writer<T, R> {
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.next >= self.segment.len()
    }

    #[inline]
    pub(crate) fn put(&mut self, item: T) {
        let slot = &self.segment.0[self.next];
        self.next += 1;
        let item = ManuallyDrop::new(item);
        // SAFETY: a segment has one writer, and a slot that it has not reached is empty and its own.
        unsafe { slot.fill(Value { item }, ITEM) };
    }
}

/// Takes outcomes out of a segment, in any order.
pub(crate) struct Reader<T, R>(Segment<T, R>);

impl<T, R> Reader<T, R> {
    pub(crate) const SLOT_BYTES: usize = size_of::<Slot<T, R>>();

    pub(crate) fn with_writer(len: usize) -> (Self, Writer<T, R>) {
        let empty = |_| Slot {
            state: AtomicU32::new(EMPTY),
            value: UnsafeCell::new(Value { none: () }),
        };
        let segment = Segment((0..len).map(empty).collect());
        (Self(segment.clone()), Writer { segment, next: 0 })
    }

    #[inline]
    pub(crate) fn segment(&self) -> &Segment<T, R> {
        &self.0
    }

    /// The result or panic of the item at `at`, if it is done.
    #[inline]
    pub(crate) fn take(&mut self, at: usize) -> Option<Result<R, Payload>> {
        let slot = self.0.0.get(at)?;
        // SAFETY: there is one reader, and it is borrowed mutably.
        unsafe { slot.take_outcome() }
    }

    /// Takes out every item and outcome. Of a slot's pair, at most one is there.
    pub(crate) fn drain(
        &mut self,
    ) -> impl Iterator<Item = (Option<T>, Option<Result<R, Payload>>)> {
        (0..self.0.len()).map(|at| (self.0.0[at].take_item(), self.take(at)))
    }
}

/// A worker's hold on a segment. The last hold of any kind drops whatever is left in it.
pub(crate) struct Segment<T, R>(Arc<[Slot<T, R>]>);

impl<T, R> Clone for Segment<T, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, R> Segment<T, R> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// How many items are untaken in `span`, which is full and is being taken from its start.
    pub(crate) fn untaken(&self, span: Range<usize>) -> usize {
        let is_taken = |slot: &Slot<T, R>| slot.state.load(Ordering::Relaxed) != ITEM;
        span.len() - self.0[span].partition_point(is_taken)
    }

    pub(crate) fn is_done(&self, at: usize) -> bool {
        self.0[at].state.load(Ordering::Relaxed) >= RESULT
    }

    /// Replaces the item at `at` with what `f` makes of it. Returns `false` if it was taken.
    #[inline]
    pub(crate) fn run(&self, at: usize, f: impl FnOnce(T) -> R) -> bool {
        let slot = &self.0[at];
        let Some(item) = slot.take_item() else {
            return false;
        };
        match unwind::catch(|| f(item)) {
            Ok(result) => {
                let result = ManuallyDrop::new(result);
                // SAFETY: taking the item left the slot ours, and without a value.
                unsafe { slot.fill(Value { result }, RESULT) }
            }
            Err(payload) => {
                let panic = ManuallyDrop::new(Box::new(payload));
                // SAFETY: as above.
                unsafe { slot.fill(Value { panic }, PANIC) }
            }
        }
        true
    }
}
