//! Atomics that ration stale reads, and notice being used after they are dropped.
//!
//! Inlining them would only slow the build.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

use super::exclusive::Tripwire;
use super::raced::Quiet;
use super::{Either, check};

pub type AtomicBool = Atomic<bool>;
pub type AtomicIsize = Atomic<isize>;
pub type AtomicPtr<T> = Atomic<*mut T>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;

/// No atomic ever holds this, so an exchange that expects it is a load of the newest value.
const ABSENT: u64 = 0xdead_beef_dead_beef;

/// Shuttle runs everything in one order, so it has no use for fences.
pub fn fence() {
    if check::is_loom() {
        loom::sync::atomic::fence(SeqCst);
    }
}

pub trait Bits: Copy {
    fn pack(self) -> u64;
    fn unpack(bits: u64) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Bits for $type {
            fn pack(self) -> u64 {
                self as u64
            }
            fn unpack(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
integers!(isize, u32, u64, usize);

impl Bits for bool {
    fn pack(self) -> u64 {
        self.into()
    }
    fn unpack(bits: u64) -> Self {
        bits != 0
    }
}

impl<T> Bits for *mut T {
    fn pack(self) -> u64 {
        self.expose_provenance() as u64
    }
    fn unpack(bits: u64) -> Self {
        std::ptr::with_exposed_provenance_mut(bits as usize)
    }
}

pub struct Atomic<T> {
    word: Either<loom::sync::atomic::AtomicU64, shuttle::sync::atomic::AtomicU64>,
    newest: std::sync::atomic::AtomicU64,
    /// Whether it has been written during the race, so that a load has values to choose from.
    contested: std::sync::atomic::AtomicBool,
    is_written: std::sync::atomic::AtomicBool,
    quiet: Option<Quiet>,
    tripwire: Tripwire,
    holds: PhantomData<fn() -> T>,
}

macro_rules! read_modify_writes {
    ($($name:ident => $result:expr),* $(,)?) => {$(
        #[inline(never)]
        pub fn $name(&self, value: T, order: Ordering) -> T {
            let before = self.tripwire.across(|| either!(&self.word, word => word.$name(value.pack(), order)));
            self.wrote($result(before, value.pack()));
            T::unpack(before)
        }
    )*};
}

impl<T: Bits> Atomic<T> {
    #[inline(never)]
    pub fn new(value: T) -> Self {
        Self {
            word: Either::new(value.pack(), From::from, From::from),
            newest: value.pack().into(),
            contested: false.into(),
            is_written: false.into(),
            quiet: Quiet::next(),
            tripwire: Tripwire::new(),
            holds: PhantomData,
        }
    }

    /// Left alone, loom tries every allowed value at every load, which no model of a whole pool
    /// survives. So once a schedule has had its share of stale values, loads see the newest.
    #[inline(never)]
    pub fn load(&self, order: Ordering) -> T {
        let is_contested = self.contested.load(Relaxed);
        let may_acquire = order != Relaxed && self.is_written.load(Relaxed);
        if self.quiet.is_some() && !is_contested && !may_acquire {
            return T::unpack(self.tripwire.across(|| self.newest.load(Relaxed)));
        }
        let may_be_stale = is_contested && check::may_read_stale();
        let bits = self.tripwire.across(|| match &self.word {
            Either::Loom(word) if !may_be_stale => word
                .compare_exchange(ABSENT, ABSENT, order, order)
                .unwrap_err(),
            word => either!(word, word => word.load(order)),
        });
        if bits != self.newest.load(Relaxed) {
            check::count_stale_read();
        }
        T::unpack(bits)
    }

    /// Loom can order a plain store before an exchange that did not see it, which loses the store.
    pub fn store(&self, value: T, order: Ordering) {
        self.swap(value, order);
    }

    read_modify_writes! {
        swap => |_, value| value,
        fetch_add => u64::wrapping_add,
        fetch_sub => u64::wrapping_sub,
        fetch_and => std::ops::BitAnd::bitand,
        fetch_or => std::ops::BitOr::bitor,
    }

    #[inline(never)]
    pub fn compare_exchange(
        &self,
        expected: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let (expected, new) = (expected.pack(), new.pack());
        let exchange =
            || either!(&self.word, word => word.compare_exchange(expected, new, success, failure));
        let outcome = self.tripwire.across(exchange).inspect(|_| self.wrote(new));
        outcome.map(T::unpack).map_err(T::unpack)
    }

    pub fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut seen = self.load(failure);
        while let Some(new) = change(seen) {
            match self.compare_exchange(seen, new, success, failure) {
                Ok(before) => return Ok(before),
                Err(now) => seen = now,
            }
        }
        Err(seen)
    }

    fn wrote(&self, bits: u64) {
        self.newest.store(bits, Relaxed);
        self.is_written.store(true, Relaxed);
        self.contested.store(check::is_racing(), Relaxed);
        (self.quiet.iter().filter(|_| check::is_racing())).for_each(Quiet::note_raced);
    }
}

impl<T: Bits + Default> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for Atomic<T> {
    fn drop(&mut self) {
        if let Either::Loom(word) = &mut self.word
            && check::are_frees_watched()
        {
            word.with_mut(|_| ());
        }
    }
}
