//! The rows of tasks that depend on tasks, timed from building the graph to its last result.

use super::{Row, Variation};
use crate::{
    contender::Contender::*,
    target::Target::*,
    workloads::{Workload, graphs::Shape},
};

const fn graph(name: &'static str, about: &'static str, shape: Shape) -> Row {
    Row {
        name,
        about,
        workload: Workload::Graph(shape),
        operations: 1_000_000,
        variation: Variation::Plain,
        contenders: &[Millpond, ForkJoin, Tokio, Rayon],
        reach: &[
            Times(1.0, "forkjoin"),
            Times(2.0, "tokio"),
            Times(0.5, "rayon"),
        ],
        aim: &[
            Times(2.0, "forkjoin"),
            Times(4.0, "tokio"),
            Times(1.0, "rayon"),
        ],
    }
}

pub static ROWS: &[Row] = &[
    graph("graph-chain", "a chain of empty tasks", Shape::Chain),
    graph(
        "graph-tree",
        "a binary tree of tasks that sums its leaves",
        Shape::Tree,
    ),
    graph(
        "graph-grid",
        "a square grid in which each cell needs two neighbours",
        Shape::Grid,
    ),
];
