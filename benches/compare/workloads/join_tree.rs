//! A binary tree of joins that adds up a range, one number to a leaf.
//!
//! Each contender has a plain function of its own, as its users would write it: at a few
//! nanoseconds a join, a generic layer changes what gets inlined. No two subtrees are alike and
//! every leaf is opaque, so the compiler can skip none of them.

use std::hint::black_box;

use super::pools;
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
};

pub fn runner(who: Contender, load: Load) -> Runner {
    let leaves = load.operations + 1;
    let sum_tree: Box<dyn Fn() -> u64> = match who {
        Contender::Millpond => {
            let pool = pools::millpond(load.workers);
            Box::new(move || pool.install(|| sum_on_millpond(0, leaves)))
        }
        Contender::Rayon => {
            let pool = pools::rayon(load.workers);
            Box::new(move || pool.install(|| sum_on_rayon(0, leaves)))
        }
        Contender::Chili => {
            let pool = pools::chili(load.workers);
            Box::new(move || sum_on_chili(&mut pool.scope(), 0, leaves))
        }
        Contender::Serial => Box::new(move || sum_serially(0, leaves)),
        _ => unreachable!("{who:?} has no join"),
    };
    Box::new(move || {
        let (sample, sum) = time(load.operations, &sum_tree);
        assert_eq!(sum, (0..leaves).sum::<u64>());
        sample
    })
}

fn sum_on_millpond(start: u64, end: u64) -> u64 {
    if end - start == 1 {
        return black_box(start);
    }
    let middle = start + (end - start) / 2;
    let (left, right) = millpond::join(
        move || sum_on_millpond(start, middle),
        move || sum_on_millpond(middle, end),
    );
    left + right
}

fn sum_on_rayon(start: u64, end: u64) -> u64 {
    if end - start == 1 {
        return black_box(start);
    }
    let middle = start + (end - start) / 2;
    let (left, right) = rayon::join(
        move || sum_on_rayon(start, middle),
        move || sum_on_rayon(middle, end),
    );
    left + right
}

fn sum_on_chili(scope: &mut chili::Scope<'_>, start: u64, end: u64) -> u64 {
    if end - start == 1 {
        return black_box(start);
    }
    let middle = start + (end - start) / 2;
    let (left, right) = scope.join(
        move |scope| sum_on_chili(scope, start, middle),
        move |scope| sum_on_chili(scope, middle, end),
    );
    left + right
}

fn sum_serially(start: u64, end: u64) -> u64 {
    if end - start == 1 {
        return black_box(start);
    }
    let middle = start + (end - start) / 2;
    sum_serially(start, middle) + sum_serially(middle, end)
}
