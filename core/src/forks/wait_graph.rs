//! Which pools' workers are waiting for which other pools.
//!
//! A waiting worker runs only the forks that its wait depends on. That can deadlock in one way:
//! pools whose workers wait for each other in a cycle, with none left to take the forks. So a
//! worker that waits for another pool adds an *edge* here. If its edge is on a cycle, it may also
//! run the forks of the edge that leads into its own pool.
//!
//! A worker that waits for a task of another pool runs nothing, so its edge has no frame. The cycles
//! through that edge are served by any worker of its pool that waits for forks.
//!
//! Those forks are run one at a time for each edge, which bounds the stack that they take.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::sync::thread;
use crate::sync::thread::Thread;
use crate::task::{FrameId, PoolId};

static GRAPH: Mutex<Graph> = Mutex::new(Graph {
    edges: Vec::new(),
    being_served: Vec::new(),
});

struct Graph {
    edges: Vec<(Edge, Thread)>,
    being_served: Vec<FrameId>,
}

/// A worker of pool `from` waits for pool `to`: for the forks of `frame`, if it has one.
#[derive(Clone, Copy, PartialEq)]
pub struct Edge {
    pub from: PoolId,
    pub to: PoolId,
    pub frame: Option<FrameId>,
}

fn lock() -> MutexGuard<'static, Graph> {
    GRAPH.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Graph {
    /// The pools that `start` waits for, directly or not, and itself.
    fn reachable(&self, start: PoolId) -> Vec<PoolId> {
        let (mut found, mut next) = (vec![start], 0);
        while let Some(&pool) = found.get(next) {
            for (edge, _) in self.edges.iter().filter(|(edge, _)| edge.from == pool) {
                found.extend(Some(edge.to).filter(|to| !found.contains(to)));
            }
            next += 1;
        }
        found
    }
}

/// Has the other workers on a cycle through `edge` look again.
fn notify_cycle(graph: MutexGuard<'_, Graph>, edge: Edge) {
    let pools = graph.reachable(edge.to);
    let others = (graph.edges.iter()).filter(|(other, _)| {
        *other != edge && pools.contains(&edge.from) && pools.contains(&other.from)
    });
    let threads: Vec<_> = others.map(|(_, thread)| thread.clone()).collect();
    drop(graph);
    threads.iter().for_each(Thread::unpark);
}

/// This thread's edge, which is in the graph until it is dropped.
pub struct Waiting(Edge);

impl Waiting {
    pub fn new(edge: Edge) -> Self {
        let mut graph = lock();
        graph.edges.push((edge, thread::current()));
        notify_cycle(graph, edge);
        Self(edge)
    }

    /// The frames of the waits that close a cycle with this one. A new one unparks this thread.
    pub fn callers(&self) -> Vec<FrameId> {
        let graph = lock();
        let Edge { from: own, to, .. } = self.0;
        let edges = graph.edges.iter().map(|(edge, _)| edge);
        let frameless = edges.filter(|edge| edge.from == own && edge.frame.is_none());
        let awaited = frameless
            .map(|edge| edge.to)
            .chain((to != own).then_some(to));
        let pools: Vec<_> = awaited.flat_map(|pool| graph.reachable(pool)).collect();
        (graph.edges.iter())
            .filter(|(edge, _)| edge.to == own && edge.from != own && pools.contains(&edge.from))
            .filter_map(|(edge, _)| edge.frame)
            .filter(|frame| !graph.being_served.contains(frame))
            .collect()
    }

    /// Gives `fork` to `run`, or back if another fork of `caller` is being served.
    pub fn serve<F>(&self, caller: FrameId, fork: F, run: impl FnOnce(F)) -> Result<(), F> {
        let mut graph = lock();
        if graph.being_served.contains(&caller) {
            return Err(fork);
        }
        graph.being_served.push(caller);
        drop(graph);
        run(fork);
        let mut graph = lock();
        graph.being_served.retain(|frame| *frame != caller);
        notify_cycle(graph, self.0);
        Ok(())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let this = thread::current().id();
        (lock().edges).retain(|(edge, thread)| *edge != self.0 || thread.id() != this);
    }
}
