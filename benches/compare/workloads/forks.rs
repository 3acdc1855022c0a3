//! Coarse recursion through `join`. Each algorithm is written once, over the contender's `join`.

use std::ops::Range;

use super::{
    ForkWork, pools,
    spin::{scramble, spin},
};
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
};

const SORT_CUT_OFF: usize = 4096;
const SKEWED: Shape = Shape {
    left_percent: 10,
    leaf_nanos: 20_000,
};
const LONG_LEAVES: Shape = Shape {
    left_percent: 50,
    leaf_nanos: 10_000_000,
};

pub fn runner(who: Contender, work: ForkWork, load: Load) -> Runner {
    match who {
        Contender::Millpond => on(pools::millpond(load.workers), work, load.operations),
        Contender::Rayon => on(pools::rayon(load.workers), work, load.operations),
        Contender::Chili => on(pools::chili(load.workers), work, load.operations),
        Contender::Serial => on(Serial, work, load.operations),
        _ => unreachable!("{who:?} has no join"),
    }
}

fn on<P: ForkPool>(pool: P, work: ForkWork, operations: u64) -> Runner {
    match work {
        ForkWork::Quicksort => sort_runner(pool, operations),
        ForkWork::Skewed => leaves_runner(pool, SKEWED, operations),
        ForkWork::LongLeaves => leaves_runner(pool, LONG_LEAVES, operations),
    }
}

#[derive(Clone, Copy)]
struct Shape {
    left_percent: u64,
    leaf_nanos: u64,
}

fn leaves_runner<P: ForkPool>(pool: P, shape: Shape, leaves: u64) -> Runner {
    let expected = spin_leaves::<Serial>(&mut (), shape, 0..leaves);
    Box::new(move || {
        let (sample, sum) = time(leaves, || {
            pool.enter(|cx| spin_leaves::<P>(cx, shape, 0..leaves))
        });
        assert_eq!(sum, expected);
        sample
    })
}

fn spin_leaves<P: ForkPool>(cx: &mut P::Context<'_>, shape: Shape, leaves: Range<u64>) -> u64 {
    let count = leaves.end - leaves.start;
    if count == 1 {
        return spin(leaves.start, shape.leaf_nanos);
    }
    let split = leaves.start + (count * shape.left_percent / 100).max(1);
    let (left, right) = P::join(
        cx,
        |cx| spin_leaves::<P>(cx, shape, leaves.start..split),
        |cx| spin_leaves::<P>(cx, shape, split..leaves.end),
    );
    left.wrapping_add(right)
}

fn sort_runner<P: ForkPool>(pool: P, length: u64) -> Runner {
    let shuffled: Vec<_> = (0..length).map(|n| scramble(scramble(n))).collect();
    let mut sorted = shuffled.clone();
    sorted.sort_unstable();
    Box::new(move || {
        let mut numbers = shuffled.clone();
        let (sample, ()) = time(length, || pool.enter(|cx| quicksort::<P>(cx, &mut numbers)));
        assert!(numbers == sorted, "the numbers are not sorted");
        sample
    })
}

fn quicksort<P: ForkPool>(cx: &mut P::Context<'_>, numbers: &mut [u64]) {
    if numbers.len() <= SORT_CUT_OFF {
        return numbers.sort_unstable();
    }
    let (lower, higher) = partition(numbers);
    P::join(
        cx,
        |cx| quicksort::<P>(cx, lower),
        |cx| quicksort::<P>(cx, higher),
    );
}

/// Puts the last number in its place, and returns what lies on either side of it.
#[inline(never)]
fn partition(numbers: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = numbers.len() - 1;
    let pivot = numbers[last];
    let mut boundary = 0;
    for index in 0..last {
        let is_lower = numbers[index] < pivot;
        numbers.swap(index, boundary);
        boundary += usize::from(is_lower);
    }
    numbers.swap(boundary, last);
    let (lower, rest) = numbers.split_at_mut(boundary);
    (lower, &mut rest[1..])
}

trait ForkPool: 'static {
    /// What `join` must be handed. Only chili needs anything.
    type Context<'a>;

    fn enter<R: Send>(&self, work: impl FnOnce(&mut Self::Context<'_>) -> R + Send) -> R;

    fn join<A: Send, B: Send>(
        cx: &mut Self::Context<'_>,
        a: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        b: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B);
}

/// Implements `ForkPool` for a pool with an `install` method and a free `join`.
macro_rules! fork_pool {
    ($pool:ty, $join:path) => {
        impl ForkPool for $pool {
            type Context<'a> = ();

            fn enter<R: Send>(&self, work: impl FnOnce(&mut ()) -> R + Send) -> R {
                self.install(|| work(&mut ()))
            }

            #[inline(always)]
            fn join<A: Send, B: Send>(
                _: &mut (),
                a: impl FnOnce(&mut ()) -> A + Send,
                b: impl FnOnce(&mut ()) -> B + Send,
            ) -> (A, B) {
                $join(|| a(&mut ()), || b(&mut ()))
            }
        }
    };
}

fork_pool!(millpond::Pool, millpond::join);
fork_pool!(rayon::ThreadPool, rayon::join);
fork_pool!(Serial, Serial::in_turn);

impl ForkPool for chili::ThreadPool {
    type Context<'a> = chili::Scope<'a>;

    fn enter<R: Send>(&self, work: impl FnOnce(&mut chili::Scope<'_>) -> R + Send) -> R {
        work(&mut self.scope())
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: &mut chili::Scope<'_>,
        a: impl FnOnce(&mut chili::Scope<'_>) -> A + Send,
        b: impl FnOnce(&mut chili::Scope<'_>) -> B + Send,
    ) -> (A, B) {
        scope.join(a, b)
    }
}

/// Plain calls on the caller's thread.
struct Serial;

impl Serial {
    fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn in_turn<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
        (a(), b())
    }
}
