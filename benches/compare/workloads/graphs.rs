//! Graphs of empty tasks. rayon has no dependencies, so its side counts them by hand in a scope.

use std::sync::atomic::{
    AtomicU32, AtomicU64,
    Ordering::{AcqRel, Relaxed},
};

use millpond::{Pool, TaskHandle};
use tokio::{runtime, sync::oneshot, task::JoinHandle};

use super::pools;
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Each node adds one.
    Chain,
    /// Each leaf gives one, and each other node a sum.
    Tree,
    /// Each cell adds one to the greater of those above it and to its left.
    Grid,
}

pub fn runner(who: Contender, shape: Shape, load: Load) -> Runner {
    let size = load.operations;
    let run: Box<dyn Fn() -> u64> = match who {
        Contender::Millpond => {
            let pool = pools::millpond_with_timers(load.workers, size as usize);
            Box::new(move || on_millpond(&pool, shape, size))
        }
        Contender::Tokio => {
            let runtime = runtime::Builder::new_multi_thread()
                .worker_threads(load.workers)
                .build();
            let runtime = runtime.unwrap();
            Box::new(move || runtime.block_on(async { on_tokio(shape, size).await.unwrap() }))
        }
        Contender::Rayon => {
            let pool = pools::rayon(load.workers);
            Box::new(move || on_rayon(&pool, shape, size as usize))
        }
        _ => unreachable!("{who:?} has no graphs"),
    };
    let expected = match shape {
        Shape::Grid => 2 * size.isqrt() - 1,
        _ => size,
    };
    Box::new(move || time(size, || assert_eq!(run(), expected)).0)
}

fn on_millpond(pool: &Pool, shape: Shape, size: u64) -> u64 {
    fn tree(pool: &Pool, leaves: u64) -> TaskHandle<u64> {
        if leaves == 1 {
            return pool.submit(|| 1).unwrap();
        }
        let halves = (tree(pool, leaves / 2), tree(pool, leaves - leaves / 2));
        pool.after(halves).submit(|(a, b)| a + b).unwrap()
    }
    match shape {
        Shape::Chain => {
            let next = |last, _| pool.after(last).submit(|count| count + 1).unwrap();
            (1..size).fold(tree(pool, 1), next).join().unwrap()
        }
        Shape::Tree => tree(pool, size).join().unwrap(),
        Shape::Grid => {
            let edge = pool.submit(|| 0).unwrap().share();
            let mut row = vec![edge.clone(); size.isqrt() as usize];
            for _ in 0..row.len() {
                let mut left = edge.clone();
                for above in &mut row {
                    let cell = pool.after((left, above.clone()));
                    left = cell.submit(|(a, b)| *a.max(b) + 1).unwrap().share();
                    *above = left.clone();
                }
            }
            *row.pop().unwrap().join().unwrap()
        }
    }
}

/// A handle has one reader, so a cell of the grid also sends its value down through a channel.
fn on_tokio(shape: Shape, size: u64) -> JoinHandle<u64> {
    match shape {
        Shape::Chain => (1..size).fold(tokio::spawn(async { 1 }), |last, _| {
            tokio::spawn(async { last.await.unwrap() + 1 })
        }),
        Shape::Tree if size == 1 => tokio::spawn(async { 1 }),
        Shape::Tree => {
            let (a, b) = (on_tokio(shape, size / 2), on_tokio(shape, size - size / 2));
            tokio::spawn(async { a.await.unwrap() + b.await.unwrap() })
        }
        Shape::Grid => {
            let mut row = Vec::from_iter((0..size.isqrt()).map(|_| None));
            let mut add_row = |_| {
                row.iter_mut()
                    .fold(tokio::spawn(async { 0 }), |left, slot| {
                        let (down, below) = oneshot::channel::<u64>();
                        let above = slot.replace(below);
                        tokio::spawn(async move {
                            let above = match above {
                                Some(above) => above.await.unwrap(),
                                None => 0,
                            };
                            let value = left.await.unwrap().max(above) + 1;
                            _ = down.send(value);
                            value
                        })
                    })
            };
            let first = add_row(0);
            (1..size.isqrt()).fold(first, |_, down| add_row(down))
        }
    }
}

struct Node {
    waits_for: AtomicU32,
    value: AtomicU64,
}

/// Nodes by number. In a tree, node `n` is the sum of `2n + 1` and `2n + 2`.
struct Counted {
    shape: Shape,
    side: usize,
    nodes: Vec<Node>,
}

impl Counted {
    fn inputs(&self, at: usize, nodes: usize) -> [Option<usize>; 2] {
        match self.shape {
            Shape::Chain => [at.checked_sub(1), None],
            Shape::Tree => [1, 2].map(|it| Some(2 * at + it).filter(|it| *it < nodes)),
            Shape::Grid => [
                (!at.is_multiple_of(self.side)).then(|| at - 1),
                at.checked_sub(self.side),
            ],
        }
    }

    fn readers(&self, at: usize) -> [Option<usize>; 2] {
        let within = |it: usize| (it < self.nodes.len()).then_some(it);
        match self.shape {
            Shape::Chain => [within(at + 1), None],
            Shape::Tree => [at.checked_sub(1).map(|it| it / 2), None],
            Shape::Grid => [
                Some(at + 1).filter(|it| !it.is_multiple_of(self.side)),
                within(at + self.side),
            ],
        }
    }

    fn run<'a>(&'a self, scope: &rayon::Scope<'a>, at: usize) {
        let inputs = self.inputs(at, self.nodes.len()).into_iter().flatten();
        let inputs = inputs.map(|it| self.nodes[it].value.load(Relaxed));
        let value = match self.shape {
            Shape::Tree => inputs.sum::<u64>().max(1),
            _ => inputs.max().unwrap_or(0) + 1,
        };
        self.nodes[at].value.store(value, Relaxed);
        for reader in self.readers(at).into_iter().flatten() {
            if self.nodes[reader].waits_for.fetch_sub(1, AcqRel) == 1 {
                scope.spawn(move |scope| self.run(scope, reader));
            }
        }
    }
}

fn on_rayon(pool: &rayon::ThreadPool, shape: Shape, size: usize) -> u64 {
    let side = size.isqrt();
    let (count, starts, last) = match shape {
        Shape::Chain => (size, 0..1, size - 1),
        Shape::Tree => (2 * size - 1, size - 1..2 * size - 1, 0),
        Shape::Grid => (side * side, 0..1, side * side - 1),
    };
    let mut graph = Counted {
        shape,
        side,
        nodes: Vec::new(),
    };
    let node = |at| Node {
        waits_for: AtomicU32::new(graph.inputs(at, count).iter().flatten().count() as u32),
        value: AtomicU64::new(0),
    };
    graph.nodes = (0..count).map(node).collect();
    let graph = &graph;
    pool.scope(|scope| starts.for_each(|at| scope.spawn(move |scope| graph.run(scope, at))));
    graph.nodes[last].value.load(Relaxed)
}
