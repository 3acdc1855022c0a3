//! Random graphs on two pools give what a plain walk of them gives.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use millpond::{Pool, Priority, SharedHandle, TaskError, first, settled};

use crate::{outcomes::*, support::*};

/// The earlier nodes that one needs.
#[derive(Clone)]
struct Node {
    all: Vec<usize>,
    /// At least one of these groups.
    any: Vec<Vec<usize>>,
    optional: Vec<usize>,
    panics: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Value(u64),
    Panicked,
    Skipped,
}

/// Which choice wins is a race, so that has no part in it.
fn value_of(
    at: usize,
    all: impl Iterator<Item = u64>,
    optional: impl Iterator<Item = Option<u64>>,
) -> u64 {
    let inputs = all.chain(optional.map(|it| it.unwrap_or(7)));
    inputs.fold(at as u64, |sum, it| sum.wrapping_mul(31).wrapping_add(it))
}

fn random_graph(random: &mut Rng) -> Vec<Node> {
    let node = |at: usize| {
        let (panics, choices) = (random.u8(..25) == 0, random.usize(1..4));
        let mut some =
            || Vec::from_iter((0..random.usize(..3).min(at)).map(|_| random.usize(..at)));
        Node {
            all: some(),
            any: (0..choices).map(|_| some()).collect(),
            optional: some(),
            panics,
        }
    };
    (0..60).map(node).collect()
}

fn walk(graph: &[Node]) -> Vec<Ending> {
    let mut endings: Vec<Ending> = Vec::new();
    for (at, node) in graph.iter().enumerate() {
        let value = |parent: &usize| match endings[*parent] {
            Ending::Value(value) => Some(value),
            _ => None,
        };
        let succeed = |group: &Vec<usize>| group.iter().all(|it| value(it).is_some());
        endings.push(match succeed(&node.all) && node.any.iter().any(succeed) {
            false => Ending::Skipped,
            true if node.panics => Ending::Panicked,
            true => Ending::Value(value_of(
                at,
                node.all.iter().flat_map(value),
                node.optional.iter().map(value),
            )),
        });
    }
    endings
}

type Value = (u64, Token);

fn run(
    graph: &[Node],
    pools: &[Pool; 2],
    random: &mut Rng,
    (made, drops): &(Counter, Counter),
) -> Vec<Ending> {
    let mut handles: Vec<SharedHandle<Value>> = Vec::new();
    for (at, node) in graph.iter().enumerate() {
        let group =
            |parents: &Vec<usize>| Vec::from_iter(parents.iter().map(|it| handles[*it].clone()));
        let optional = Vec::from_iter(group(&node.optional).into_iter().map(settled));
        let on = (
            group(&node.all),
            first(node.any.iter().map(group).collect()),
            optional,
        );
        let task = pools[random.usize(..2)].task();
        let task = match random.u8(..8) {
            0 => task.key(random.u8(..2)),
            1 => task.priority(Priority::High).key(0),
            2 => task.priority(Priority::Low),
            3 => task.delay(Duration::from_micros(100)),
            _ => task,
        };
        let (panics, token) = (node.panics, (made.bump(), drops.token()).1);
        let handle = task.after(on).submit(move |(all, _, optional)| {
            if panics {
                resume_unwind(Box::new(()));
            }
            let optional = optional.into_iter().map(|it| Some(it.ok()?.0));
            (
                value_of(at, all.iter().map(|it: &Arc<Value>| it.0), optional),
                token,
            )
        });
        handles.push(handle.unwrap().share());
    }
    let ending = |handle: &SharedHandle<Value>| match handle.join() {
        Ok(value) => Ending::Value(value.0),
        Err(TaskError::Panicked(_)) => Ending::Panicked,
        Err(TaskError::DependencyFailed(cause)) if matches!(*cause, TaskError::Panicked(_)) => {
            Ending::Skipped
        }
        Err(other) => panic!("ended as {other:?}"),
    };
    let mut endings = Vec::from_iter(handles.iter().rev().map(ending));
    endings.reverse();
    endings
}

#[test]
fn random_graphs_agree_with_a_plain_walk() {
    watched(|| {
        for seed in 0..300 {
            let mut random = Rng::with_seed(seed);
            let mut new_pool = || {
                pool(
                    random.usize(..2),
                    random.usize(1..3),
                    [0, 2, 100][random.usize(..3)],
                )
            };
            let (pools, counts) = ([new_pool(), new_pool()], (Counter::new(), Counter::new()));
            let (graph, is_on_worker) = (random_graph(&mut random), random.bool());
            let mut job =
                with!(graph, pools, counts => move || run(&graph, &pools, &mut random, &counts));
            let endings = if is_on_worker {
                in_task(&pools[0], move |_| job())
            } else {
                (job(), drop(job)).0
            };
            assert_eq!(endings, walk(&graph), "seed {seed}");
            pools.iter().for_each(Pool::wait_idle);
            pools.iter().for_each(|pool| _ = at_rest(pool));
            assert_eq!(counts.0.get(), counts.1.get(), "seed {seed}");
        }
    });
}
