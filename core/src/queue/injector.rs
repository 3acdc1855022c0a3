//! An unbounded first-in, first-out queue for many producers and many consumers.
//!
//! It is a chain of blocks, like crossbeam's injector, but arranged so that the two ends share
//! nothing except the slots themselves, each of which crosses between cores once:
//!
//! - consumers remember how far the tail had come, and look again only when they get there;
//! - consumers never write to a slot, and say that they have left it in a list of their own;
//! - emptied blocks are used again, so a steady flow allocates nothing.
//!
//! Each end is a position and the block that holds it. Advancing the position wins a slot, and
//! keeps the block alive until that slot is left. Every block has one position with no slot: an end
//! rests there while the winner of the last slot moves it to the next block.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use crate::os::{prefetch_to_read, prefetch_to_write};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{
    AtomicBool, AtomicPtr, AtomicU64, CachePadded, MODELLED, Spin, Steal, UnsafeCell,
};

const POSITIONS: u64 = if MODELLED { 3 } else { 256 };
const SLOTS: usize = POSITIONS as usize - 1;
const SPARE_BLOCKS: usize = if MODELLED { 1 } else { 32 };
/// How many slots ahead each end asks for the memory it will need.
const LOOK_AHEAD: usize = 16;

#[repr(C)]
struct Slot<T> {
    /// One more than the position of the item last written here.
    stamp: AtomicU64,
    item: UnsafeCell<MaybeUninit<T>>,
}

#[repr(C, align(64))]
struct Block<T> {
    slots: [Slot<T>; SLOTS],
    /// Set before the last slot is stamped.
    next: CachePadded<AtomicPtr<Self>>,
    left: [AtomicBool; SLOTS],
}

struct End<T> {
    position: AtomicU64,
    block: AtomicPtr<Block<T>>,
    /// At the head, a position that the tail has reached.
    known_tail: AtomicU64,
}

pub struct Injector<T> {
    head: CachePadded<End<T>>,
    tail: CachePadded<End<T>>,
    /// Each is null or owns an empty block.
    spares: CachePadded<[AtomicPtr<Block<T>>; SPARE_BLOCKS]>,
    items: PhantomData<*mut T>,
}

// SAFETY: each item is moved in by one thread and out by one thread, and is never shared.
unsafe impl<T: Send> Send for Injector<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Injector<T> {}

fn offset(position: u64) -> usize {
    (position % POSITIONS) as usize
}

/// How many slots come before `position`.
fn slots_before(position: u64) -> u64 {
    position - position / POSITIONS
}

impl<T> Block<T> {
    fn first_slots(block: *const Self) -> impl Iterator<Item = *const Slot<T>> {
        (0..LOOK_AHEAD).map(move |index| block.cast::<Slot<T>>().wrapping_add(index))
    }

    /// Built in place, because the stack of a worker may be small.
    fn allocate() -> *mut Self {
        let block = Box::into_raw(Box::<Self>::new_uninit()).cast::<Self>();
        for index in 0..SLOTS {
            let slot = Slot {
                stamp: AtomicU64::new(0),
                item: UnsafeCell::new(MaybeUninit::uninit()),
            };
            // SAFETY: in bounds of the new allocation.
            unsafe {
                (&raw mut (*block).slots[index]).write(slot);
                (&raw mut (*block).left[index]).write(AtomicBool::new(false));
            }
        }
        // SAFETY: as above.
        unsafe {
            (&raw mut (*block).next).write(CachePadded::new(AtomicPtr::new(ptr::null_mut())))
        };
        block
    }
}

impl<T> End<T> {
    fn new(block: *mut Block<T>) -> CachePadded<Self> {
        CachePadded::new(Self {
            position: AtomicU64::new(0),
            block: AtomicPtr::new(block),
            known_tail: AtomicU64::new(0),
        })
    }

    /// Wins the slot at `position`, which was read with `Acquire`, and returns its block.
    #[inline]
    fn win(&self, position: u64) -> Option<*mut Block<T>> {
        // Acquire: pairs with `move_to`. If this is a later block, the exchange fails.
        let block = self.block.load(Acquire);
        let won = offset(position) < SLOTS
            && self
                .position
                .compare_exchange(position, position + 1, AcqRel, Relaxed)
                .is_ok();
        won.then_some(block)
    }

    fn move_to(&self, block: *mut Block<T>, last_position: u64) {
        self.block.store(block, Release);
        self.position.store(last_position + 2, Release);
    }
}

impl<T> Default for Injector<T> {
    fn default() -> Self {
        let block = Block::allocate();
        Self {
            head: End::new(block),
            tail: End::new(block),
            spares: CachePadded::new(std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut()))),
            items: PhantomData,
        }
    }
}

impl<T> Injector<T> {
    /// Builds the item in its slot. Consumers wait for `make`, so it must be quick and not panic.
    ///
    /// `is_empty` turns false by a read-modify-write in here. Returns a number that rises.
    #[inline(always)]
    pub fn push_with(&self, make: impl FnOnce() -> T) -> u64 {
        let position = self.tail.position.load(Acquire);
        let won = (offset(position) < SLOTS - 1)
            .then(|| self.tail.win(position))
            .flatten();
        let (position, block) = match won {
            Some(block) => (position, block),
            None => self.win_tail(),
        };
        // SAFETY: the block lives until our slot has been stamped and read.
        let slots = unsafe { &(*block).slots };
        slots
            .get(offset(position) + LOOK_AHEAD)
            .inspect(|slot| prefetch_to_write(*slot));
        let slot = &slots[offset(position)];
        // SAFETY: we won this slot, and no consumer reads it before the stamp.
        slot.item
            .with_mut(|place| unsafe { place.write(MaybeUninit::new(make())) });
        // Release: pairs with `steal_into`.
        slot.stamp.store(position + 1, Release);
        position
    }

    #[cold]
    fn win_tail(&self) -> (u64, *mut Block<T>) {
        let mut spin = Spin::new();
        loop {
            let position = self.tail.position.load(Acquire);
            // Found beforehand, so that other producers wait for two stores and no more.
            let next = (offset(position) == SLOTS - 1).then(|| self.empty_block());
            match (self.tail.win(position), next) {
                (Some(block), Some(next)) => {
                    self.tail.move_to(next, position);
                    // SAFETY: the slot we won keeps the block alive.
                    unsafe { &(*block).next }.store(next, Relaxed);
                    Block::first_slots(next).for_each(prefetch_to_write);
                    return (position, block);
                }
                (Some(block), None) => return (position, block),
                // SAFETY: the block is empty, and was never shared.
                (None, Some(next)) => unsafe { self.keep_or_free(next) },
                (None, None) => spin.back_off(),
            }
        }
    }

    /// Takes the oldest item, however many races it loses.
    pub fn pop(&self) -> Option<T> {
        super::deques::steal(|| self.steal())
    }

    /// What it holds now, oldest first. Later pushes do not prolong it.
    pub fn drain(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.pop()).take(self.len())
    }

    #[inline]
    pub fn steal(&self) -> Steal<T> {
        self.steal_if(|| true)
    }

    /// `may_take` is as for `steal_with`.
    #[inline]
    pub fn steal_if(&self, may_take: impl FnOnce() -> bool) -> Steal<T> {
        let mut item = MaybeUninit::uninit();
        match self.steal_into(may_take, &mut item) {
            // SAFETY: success means that the item is there.
            Steal::Success(()) => Steal::Success(unsafe { item.assume_init() }),
            Steal::Empty => Steal::Empty,
            Steal::Retry => Steal::Retry,
        }
    }

    /// Shows the oldest item to `consume` and then drops it, which spares it two moves.
    ///
    /// `may_take` sees all that other consumers did before they took the earlier items.
    #[inline(always)]
    pub fn steal_with(
        &self,
        may_take: impl FnOnce() -> bool,
        consume: impl FnOnce(&mut T),
    ) -> Steal<()> {
        let mut item = MaybeUninit::uninit();
        let outcome = self.steal_into(may_take, &mut item);
        if outcome.is_success() {
            // SAFETY: success means that the item is there, and it is not used again.
            unsafe {
                consume(item.assume_init_mut());
                item.assume_init_drop();
            }
        }
        outcome
    }

    #[inline(always)]
    fn steal_into(&self, may_take: impl FnOnce() -> bool, item: &mut MaybeUninit<T>) -> Steal<()> {
        let position = self.head.position.load(Acquire);
        let known_tail = self.head.known_tail.load(Relaxed);
        if position >= known_tail {
            let tail = self.tail.position.load(Relaxed);
            if position >= tail {
                return Steal::Empty;
            }
            self.head.known_tail.store(tail, Relaxed);
        }
        let Some(block) = may_take().then(|| self.head.win(position)).flatten() else {
            return Steal::Retry;
        };
        let index = offset(position);
        // SAFETY: the block lives until we have left our slot.
        let (slot, left) = unsafe { (&(*block).slots[index], &(*block).left[index]) };
        if position + (LOOK_AHEAD as u64) < known_tail && index + LOOK_AHEAD < SLOTS {
            prefetch_to_read(ptr::from_ref(slot).wrapping_add(LOOK_AHEAD));
        }
        // Acquire: pairs with `push_with`.
        Spin::wait_for(|| slot.stamp.load(Acquire) == position + 1);
        // SAFETY: the stamp says that the item is there, and we alone won it.
        slot.item
            .with_mut(|place| unsafe { ptr::copy_nonoverlapping(place, item, 1) });
        if index < SLOTS - 1 {
            // Release: pairs with `finish_block`.
            left.store(true, Release);
        } else {
            // SAFETY: we have read the last slot.
            unsafe { self.finish_block(block, position) };
        }
        Steal::Success(())
    }

    /// # Safety
    ///
    /// The caller won the block's last slot, at `position`, and has seen its stamp.
    #[cold]
    unsafe fn finish_block(&self, block: *mut Block<T>, position: u64) {
        // SAFETY: only the winner of the last slot frees a block.
        let (next, left) = unsafe { (&(*block).next, &(*block).left) };
        let next = next.load(Relaxed);
        self.head.move_to(next, position);
        Block::first_slots(next).for_each(prefetch_to_read);
        Spin::wait_for(|| left[..SLOTS - 1].iter().all(|left| left.load(Acquire)));
        left.iter().for_each(|left| left.store(false, Relaxed));
        // SAFETY: both ends have moved on, and every slot has been read and left.
        unsafe { self.keep_or_free(block) };
    }

    fn empty_block(&self) -> *mut Block<T> {
        let kept = self
            .spares
            .iter()
            .filter(|spare| !spare.load(Relaxed).is_null());
        // Acquire: pairs with `keep_or_free`.
        let mut taken = kept.map(|spare| spare.swap(ptr::null_mut(), Acquire));
        let Some(block) = taken.find(|block| !block.is_null()) else {
            return Block::allocate();
        };
        // SAFETY: the swap made the block ours.
        let slots = unsafe { &(*block).slots };
        // Takes all the cache lines back from the consumers at once, rather than one a push.
        slots.iter().for_each(|slot| slot.stamp.store(0, Relaxed));
        block
    }

    /// # Safety
    ///
    /// The caller owns the block, which holds no item.
    unsafe fn keep_or_free(&self, block: *mut Block<T>) {
        let mut vacant = self
            .spares
            .iter()
            .filter(|spare| spare.load(Relaxed).is_null());
        if !vacant.any(|spare| {
            spare
                .compare_exchange(ptr::null_mut(), block, Release, Relaxed)
                .is_ok()
        }) {
            // SAFETY: the caller's promise; blocks come from `Box`.
            drop(unsafe { Box::from_raw(block) });
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        // Acquire: a consumer's earlier writes are visible to whoever sees its item gone.
        let position = self.head.position.load(Acquire);
        position >= self.head.known_tail.load(Relaxed)
            && position >= self.tail.position.load(Relaxed)
    }

    pub fn len(&self) -> usize {
        let taken = self.taken();
        self.pushed().saturating_sub(taken) as usize
    }

    /// Whether about `items` or more are waiting. Looks at the tail only if it has to.
    #[inline]
    pub fn holds_at_least(&self, items: u64) -> bool {
        self.is_known_to_hold(items)
            || self.head.position.load(Relaxed) + items <= self.look_at_tail()
    }

    #[inline]
    pub fn is_known_to_hold(&self, items: u64) -> bool {
        self.head.position.load(Relaxed) + items <= self.head.known_tail.load(Relaxed)
    }

    #[inline]
    fn look_at_tail(&self) -> u64 {
        let tail = self.tail.position.load(Relaxed);
        self.head.known_tail.store(tail, Relaxed);
        tail
    }

    /// How many items have ever been pushed.
    pub fn pushed(&self) -> u64 {
        slots_before(self.tail.position.load(Relaxed))
    }

    /// How many items have ever been taken.
    pub fn taken(&self) -> u64 {
        slots_before(self.head.position.load(Acquire))
    }
}

impl<T> Drop for Injector<T> {
    fn drop(&mut self) {
        while !self.steal().is_empty() {}
        let blocks = self
            .spares
            .iter()
            .chain([&self.head.block])
            .map(|block| block.load(Relaxed));
        for block in blocks.filter(|block| !block.is_null()) {
            // SAFETY: the queue is empty and ours alone, and owns these blocks.
            drop(unsafe { Box::from_raw(block) });
        }
    }
}
