//! A small graph of tasks with options, some of them retried, and some cancelled as it is built.

use std::thread;
use std::time::Duration;

use millpond::{Pool, SharedHandle, TaskError, TaskHandle, first, settled};

use crate::ledger::{self, Ticket};
use crate::options::Options;
use crate::producer::Receipts;
use crate::random::Random;

pub const MOST_NODES: usize = 12;

/// A task, which gives its ticket's number.
pub struct Node(usize, SharedHandle<usize>);

impl Node {
    /// Call once the pool has terminated.
    pub fn check(self) {
        let Self(id, handle) = self;
        assert!(handle.is_finished(), "node {id} never resolved");
        let outcome = handle.join();
        let ran = matches!(outcome, Ok(_) | Err(TaskError::Panicked(_)));
        assert_eq!(ledger::has_run(id), ran, "node {id} ended as {outcome:?}");
    }
}

/// No task may linger, since the last is joined.
pub fn build(
    pool: &Pool,
    tasks: Vec<(Ticket, Options)>,
    random: &mut Random,
    receipts: &mut Receipts,
) -> Vec<Node> {
    let (mut nodes, mut retried) = (Vec::<Node>::new(), Vec::new());
    for (mut ticket, options) in tasks {
        let id = ticket.id;
        if random.one_in(5) {
            retried.extend(retry(pool, (ticket, options), random, receipts));
            continue;
        }
        let mut some = || {
            let count = random.below(3).min(nodes.len());
            Vec::from_iter((0..count).map(|_| nodes[random.below(nodes.len())].1.clone()))
        };
        let on = (
            some(),
            first(vec![some(), some()]),
            settled((some(), Vec::from_iter(retried.pop()))),
        );
        let (kind, task, own) = (random.below(16), options.on(pool), pool.clone());
        ticket.panics_on_drop = kind == 0;
        let submission = task.after(on).submit(move |(all, any, _)| {
            ticket.mark_run();
            assert!(
                all.iter()
                    .chain(&any)
                    .all(|parent| ledger::has_run(**parent))
            );
            options.check_run(&own, None, || match kind {
                1 => ledger::planned_panic(),
                2..5 => thread::yield_now(),
                _ => {}
            });
            id
        });
        nodes.extend(
            receipts
                .accepted(id, submission)
                .map(|it| Node(id, it.share())),
        );
        match random.below(12) {
            0 if !nodes.is_empty() => _ = nodes[random.below(nodes.len())].1.cancel(),
            1 => _ = retried.last().map(TaskHandle::cancel),
            _ => {}
        }
    }
    match (nodes.last(), random.below(3)) {
        (Some(last), 0) => _ = pool.install(|| last.1.join()),
        (Some(last), 1) => _ = last.1.join(),
        _ => {}
    }
    nodes
}

/// To the ledger it is a series: it has one ticket, and its last attempt may not call it.
fn retry(
    pool: &Pool,
    (ticket, options): (Ticket, Options),
    random: &mut Random,
    receipts: &mut Receipts,
) -> Option<TaskHandle<Result<(), ()>>> {
    let delays = [(); 3].map(|()| Duration::from_micros(random.pick(&[0, 1, 200])));
    let (task, pool, mut random) = (options.on(pool), pool.clone(), random.split());
    ledger::count_series();
    let id = ticket.id;
    let submission = task.retry(delays, move || {
        let _owned = &ticket;
        ledger::count_periodic_run();
        options.check_run(&pool, None, thread::yield_now);
        match random.below(8) {
            0 => ledger::planned_panic(),
            1..6 => return Err(()),
            _ => {}
        }
        Ok(())
    });
    receipts.accepted(id, submission)
}
