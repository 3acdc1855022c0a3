//! Small programs, each of which leans on one part of rayon.

use std::hint::black_box;
use std::sync::mpsc;

use rayon::prelude::*;

use crate::timing::{Measured, Row, trickle, wall};

pub const ROWS: &[Row] = &[
    ("sum-1k", || sum(1000)),
    ("sum-1k-inside", || rayon::scope(|_| sum(1000))),
    ("sum-100k", || sum(100_000)),
    ("sum-10m", || sum(10_000_000)),
    ("nested-16", || nested(16)),
    ("nested-256", || nested(256)),
    ("skewed", skewed),
    ("sort-10k", || sort(10_000)),
    ("sort-1m", || sort(1_000_000)),
    ("join", || wall(|| joins(black_box(18)))),
    ("scope-tree", || wall(|| spawn_tree(16))),
    ("scope-flat", || wall(|| spawn_flat(100_000))),
    ("spawn", || wall(|| spawn_detached(10_000))),
    ("trickle-cpu", || {
        let values = numbers(1000);
        trickle(|| total(&values))
    }),
];

pub fn numbers(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u64(..1 << 20)).collect()
}

fn total(values: &[u64]) -> u64 {
    values.par_iter().map(|n| n * n).sum()
}

fn sum(count: usize) -> Measured {
    let values = numbers(count);
    wall(|| total(black_box(&values)))
}

fn nested(inner: usize) -> Measured {
    let values = numbers(10_000 * inner);
    wall(|| values.par_chunks(inner).map(total).sum::<u64>())
}

/// Short inner loops, and at the end one that is longer than all of them together.
fn skewed() -> Measured {
    let values = numbers(4_000_000);
    let (short, long) = values.split_at(20_000);
    let rows: Vec<_> = short.chunks(16).chain([long]).collect();
    wall(|| rows.par_iter().map(|row| total(row)).sum::<u64>())
}

fn sort(count: usize) -> Measured {
    let values = numbers(count);
    wall(|| {
        let mut values = values.clone();
        values.par_sort_unstable();
        values[count / 3]
    })
}

fn joins(depth: u32) -> u64 {
    let Some(below) = depth.checked_sub(1) else {
        return black_box(1);
    };
    let (left, right) = rayon::join(|| joins(below), || joins(below));
    left + right
}

fn spawn_tree(depth: u32) -> usize {
    fn fill<'a>(scope: &rayon::Scope<'a>, leaves: &'a mut [u8]) {
        match leaves {
            [leaf] => *leaf = 1,
            _ => {
                let halves = leaves.chunks_mut(leaves.len() / 2);
                halves.for_each(|half| scope.spawn(|scope| fill(scope, half)));
            }
        }
    }
    let mut leaves = vec![0; 1 << depth];
    rayon::scope(|scope| fill(scope, &mut leaves));
    leaves.iter().filter(|it| **it == 1).count()
}

fn spawn_flat(count: usize) -> usize {
    let mut leaves = vec![0_u8; count];
    rayon::scope(|scope| {
        leaves
            .iter_mut()
            .for_each(|leaf| scope.spawn(|_| *leaf = 1))
    });
    leaves.iter().filter(|it| **it == 1).count()
}

fn spawn_detached(count: u64) -> u64 {
    let (sender, receiver) = mpsc::channel();
    for (n, sender) in (0..count).zip(std::iter::repeat(sender)) {
        rayon::spawn(move || sender.send(n).unwrap());
    }
    receiver.iter().sum()
}
