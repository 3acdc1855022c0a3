//! The schedule. Each thread has a clock, and the one whose clock is furthest behind runs next.
//!
//! The threads are coroutines on one real thread. A process simulates one machine, since the
//! scheduler's statics would carry over to a second.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::ptr;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, Yielder};

/// What things take, in nanoseconds. They decide how threads interleave, and predict no speed.
pub(super) mod cost {
    pub const ACCESS: u64 = 2;
    pub const TRANSFER: u64 = 50;
    pub const PAUSE: u64 = 20;
    pub const CLOCK: u64 = 20;
    pub const SYSTEM_CALL: u64 = 500;
    pub const WAKING: u64 = 20_000;
}

const STACK_SIZE: usize = 8 << 20;
/// A simulation that lasts this many nanoseconds is taken to hang.
const LONGEST: u64 = 20_000_000_000;

struct Cpu {
    /// Taken out while it runs.
    body: Option<Coroutine<(), (), ()>>,
    stack: Range<usize>,
    /// When it runs next. Entries of `QUEUE` with any other time are stale.
    due: Option<u64>,
}

std::thread_local! {
    static CPUS: Cell<Option<usize>> = const { Cell::new(None) };
    static THREADS: RefCell<Vec<Cpu>> = const { RefCell::new(Vec::new()) };
    static QUEUE: RefCell<BinaryHeap<Reverse<(u64, usize)>>> = const { RefCell::new(BinaryHeap::new()) };
    static CURRENT: Cell<usize> = const { Cell::new(0) };
    static NOW: Cell<u64> = const { Cell::new(0) };
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
}

/// Runs `first` on a machine that claims to have `cpus`. Other threads stop for good when it ends.
pub fn run(cpus: usize, first: impl FnOnce() + 'static) {
    CPUS.set(Some(cpus));
    let first = start(first);
    loop {
        let next = QUEUE.with_borrow_mut(BinaryHeap::pop);
        let Reverse((time, id)) = next.expect("every simulated thread is blocked");
        assert!(time < LONGEST, "the simulated threads make no progress");
        let body = THREADS.with_borrow_mut(|threads| {
            threads[id].due.take_if(|due| *due == time)?;
            threads[id].body.take()
        });
        let Some(mut body) = body else { continue };
        CURRENT.set(id);
        NOW.set(time);
        if body.resume(()).as_yield().is_some() {
            THREADS.with_borrow_mut(|threads| threads[id].body = Some(body));
        } else if id == first {
            // Dropping a coroutine would unwind it.
            return std::mem::forget(THREADS.take());
        }
    }
}

/// How many CPUs the scheduler is told of, if a machine runs.
pub fn cpus() -> Option<usize> {
    CPUS.get()
}

/// The addresses of this thread's stack, if it is a simulated one.
pub fn stack() -> Option<Range<usize>> {
    THREADS.with_borrow(|threads| Some(threads.get(current())?.stack.clone()))
}

/// Nanoseconds on this thread's clock.
pub fn now() -> u64 {
    NOW.get()
}

/// Works for `nanos`, while the other threads catch up.
pub fn spend(nanos: u64) {
    charge(nanos);
    let is_earlier = |&Reverse(next): &_| next < (now(), current());
    if QUEUE.with_borrow(|queue| queue.peek().is_some_and(is_earlier)) {
        block(Some(now()));
    }
}

/// Waits for so many pause instructions.
pub fn pause(pauses: u32) {
    spend(u64::from(pauses) * cost::PAUSE);
}

/// As `spend`, but no other thread runs before this one's next step.
pub(super) fn charge(nanos: u64) {
    NOW.set(now() + nanos);
}

pub(super) fn current() -> usize {
    CURRENT.get()
}

pub(super) fn start(body: impl FnOnce() + 'static) -> usize {
    let memory = DefaultStack::new(STACK_SIZE).expect("memory for a stack");
    let stack = memory.limit().get()..memory.base().get();
    let body = Some(Coroutine::with_stack(memory, |yielder, ()| {
        YIELDER.set(yielder);
        body();
    }));
    let id = THREADS.with_borrow_mut(|threads| {
        let due = None;
        threads.push(Cpu { body, stack, due });
        threads.len() - 1
    });
    resume(id, now() + cost::WAKING);
    id
}

/// Stops this thread until it is resumed, or `until` that time.
pub(super) fn block(until: Option<u64>) {
    if let Some(time) = until {
        resume(current(), time);
    }
    let yielder = YIELDER.get();
    // SAFETY: each coroutine sets its own whenever it starts or goes on, and it lives as long.
    unsafe { &*yielder }.suspend(());
    YIELDER.set(yielder);
}

/// Has a blocked thread go on at `time`, unless it would sooner.
pub(super) fn resume(id: usize, time: u64) {
    THREADS.with_borrow_mut(|threads| {
        if threads[id].due.is_none_or(|due| time < due) {
            threads[id].due = Some(time);
            QUEUE.with_borrow_mut(|queue| queue.push(Reverse((time, id))));
        }
    });
}
