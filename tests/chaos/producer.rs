//! One thread's stream of submissions, cancellations, series, sets, graphs, forks, loops and maps.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use millpond::{Pool, RejectReason, Rejected, TaskError, TaskHandle};

use crate::keys::{Keys, Turn};
use crate::ledger::{self, Ticket};
use crate::options::{Options, with_options};
use crate::random::Random;
use crate::series::{Cancelled, Series};
use crate::{forks, graphs, live, loops, task_set};

const MOMENT: Duration = Duration::from_micros(50);

pub struct Producer<'a> {
    pub pool: &'a Pool,
    pub number: usize,
    pub random: Random,
    pub tickets: Range<usize>,
    /// One step in this many is something other than a plain `execute`.
    pub odds_of_mischief: usize,
    /// A rest after each piece of mischief, to make a round last.
    pub pause: Duration,
    /// `None` in a round whose tasks have no options.
    pub keys: Option<Arc<Keys>>,
    pub series: Option<Series>,
    /// Tasks that are due long after the round.
    pub lingering: Vec<(usize, TaskHandle<usize>)>,
}

/// What a producer was told, to be checked once the pool has terminated.
#[derive(Default)]
pub struct Receipts {
    handles: Vec<(usize, TaskHandle<usize>)>,
    nodes: Vec<graphs::Node>,
    never_to_run: Vec<usize>,
    cancelled_series: Vec<Cancelled>,
    refusals_after_shutdown: usize,
}

impl Receipts {
    pub fn check(self) {
        self.cancelled_series.into_iter().for_each(Cancelled::check);
        self.nodes.into_iter().for_each(graphs::Node::check);
        for (id, handle) in self.handles {
            assert!(handle.is_finished(), "task {id} never resolved");
            check_outcome(id, handle.join());
        }
        for id in self.never_to_run {
            assert!(
                !ledger::has_run(id),
                "task {id} ran though refused or cancelled"
            );
        }
    }

    pub fn accepted<T, F>(&mut self, id: usize, submission: Result<T, Rejected<F>>) -> Option<T> {
        match submission {
            Ok(accepted) => {
                assert_eq!(
                    self.refusals_after_shutdown, 0,
                    "task {id} got in after shutdown"
                );
                return Some(accepted);
            }
            Err(rejected) => {
                self.refusals_after_shutdown +=
                    usize::from(rejected.reason() == RejectReason::ShutDown);
                ledger::drop_refused(rejected);
            }
        }
        self.never_to_run.push(id);
        thread::yield_now();
        None
    }
}

fn check_outcome(id: usize, outcome: Result<usize, TaskError>) {
    let ran = matches!(outcome, Ok(_) | Err(TaskError::Panicked(_)));
    assert_eq!(ledger::has_run(id), ran, "task {id} ended as {outcome:?}");
    assert_eq!(outcome.unwrap_or(id), id);
}

impl Producer<'_> {
    pub fn run(mut self) -> Receipts {
        let mut receipts = Receipts::default();
        // A step takes at most two tickets.
        while self.tickets.len() >= 2 && receipts.refusals_after_shutdown < 20 {
            if self.random.one_in(self.odds_of_mischief) {
                self.make_mischief(&mut receipts);
                thread::sleep(self.pause);
            } else {
                let ticket = self.ticket();
                receipts.accepted(ticket.id, self.pool.execute(move || ticket.mark_run()));
            }
        }
        for (id, handle) in self.lingering {
            if handle.cancel() {
                receipts.never_to_run.push(id);
            }
            receipts.handles.push((id, handle));
        }
        receipts
    }

    fn ticket(&mut self) -> Ticket {
        Ticket::issue(self.tickets.next().unwrap())
    }

    /// Options for two tasks in three, if the round has any.
    fn options(&mut self) -> Option<Options> {
        let keys = self.keys.as_ref().filter(|_| !self.random.one_in(3))?;
        Some(Options::random(keys, &mut self.random))
    }

    fn make_mischief(&mut self, receipts: &mut Receipts) {
        if self.random.one_in(20) {
            return run_in_parallel(self.pool, &mut self.random);
        }
        if self.random.one_in(100) {
            return self.fill_a_set(receipts);
        }
        match self.options() {
            Some(options) if self.random.one_in(40) => self.start_series(options, receipts),
            Some(_) if self.random.one_in(6) => self.build_a_graph(receipts),
            options => self.submit_odd_task(options, receipts),
        }
    }

    fn fill_a_set(&mut self, receipts: &mut Receipts) {
        let most = self.tickets.len().min(task_set::MOST_MEMBERS);
        let tickets = Vec::from_iter((0..=self.random.below(most)).map(|_| self.ticket()));
        let (pool, mut random) = (self.pool, self.random.split());
        let fill = move || task_set::run(pool, tickets, &mut random);
        // On a worker, the set runs its own members instead of waiting.
        let refused = match self.random.one_in(3) {
            true => pool.install(fill),
            false => fill(),
        };
        receipts.never_to_run.extend(refused);
    }

    fn build_a_graph(&mut self, receipts: &mut Receipts) {
        let most = self.tickets.len().min(graphs::MOST_NODES);
        let tasks = Vec::from_iter((0..most).filter_map(|_| {
            let options = self.options().filter(|it| !it.lingers())?;
            Some((self.ticket(), options))
        }));
        let nodes = graphs::build(self.pool, tasks, &mut self.random, receipts);
        receipts.nodes.extend(nodes);
    }

    fn start_series(&mut self, options: Options, receipts: &mut Receipts) {
        let mut ticket = self.ticket();
        ticket.panics_on_drop = self.random.one_in(8);
        let id = ticket.id;
        let started = Series::start(self.pool, options, ticket, self.random.split());
        let Some(series) = receipts.accepted(id, started) else {
            return;
        };
        // Many at once would never leave the pool idle. The last is left for the shutdown to end.
        if let Some(previous) = self.series.replace(series) {
            receipts.cancelled_series.push(previous.cancel());
        }
    }

    fn submit_odd_task(&mut self, options: Option<Options>, receipts: &mut Receipts) {
        let (id, task) = self.odd_task(options.clone());
        let (pool, lingers) = (self.pool, options.as_ref().is_some_and(Options::lingers));
        let submission = match self.random.below(8) {
            0 if !lingers => {
                let task = move || _ = task();
                receipts.accepted(id, with_options!(pool, options, |to| to.execute(task)));
                return;
            }
            1 => with_options!(pool, options, |to| to.try_submit(task)),
            2 => with_options!(pool, options, |to| to.submit_timeout(MOMENT, task)),
            3 => match with_options!(pool, options, |to| poll_once(to.submit_async(task))) {
                Some(submission) => submission,
                None => return receipts.never_to_run.push(id),
            },
            _ => with_options!(pool, options, |to| to.submit(task)),
        };
        let Some(handle) = receipts.accepted(id, submission) else {
            return;
        };
        match self.random.below(16) {
            // If this did not cancel a lingering task, the pool would never terminate.
            8..10 => return drop(handle.cancel_on_drop()),
            4..8 if handle.cancel() => receipts.never_to_run.push(id),
            _ if lingers => return self.lingering.push((id, handle)),
            0 => return check_outcome(id, handle.join()),
            1..4 => return,
            _ => {}
        }
        receipts.handles.push((id, handle));
    }

    /// A task that may panic, dawdle, block, fork, or submit another. It returns its ticket's number.
    fn odd_task(
        &mut self,
        options: Option<Options>,
    ) -> (usize, impl FnOnce() -> usize + Send + use<>) {
        let (mut ticket, mut random, pool) =
            (self.ticket(), self.random.split(), self.pool.clone());
        let kind = self.random.below(64);
        let child = (kind >= 52).then(|| (self.ticket(), self.options()));
        let may_block = self.keys.is_some();
        ticket.panics_on_drop = kind < 3;
        let id = ticket.id;
        let turn = Turn {
            producer: self.number,
            ticket: id,
        };
        (id, move || {
            ticket.mark_run();
            let body = || {
                match (kind, &options) {
                    (3..6, _) => ledger::planned_panic(),
                    (6..10, _) => thread::yield_now(),
                    (10, _) => thread::sleep(4 * MOMENT),
                    (11, _) => run_in_parallel(&pool, &mut random),
                    (12..16, _) if may_block => block(&pool, &mut random),
                    (16..18, Some(options)) => options.outstay_the_deadline(&pool),
                    _ => {}
                }
                if let Some((child, child_options)) = child {
                    let holds_key = options.as_ref().is_some_and(|it| it.key.is_some());
                    submit_from_task(&pool, child, child_options, holds_key, &mut random);
                }
            };
            match &options {
                Some(options) => options.check_run(&pool, Some(turn), body),
                None => body(),
            }
            id
        })
    }
}

/// Drops the future if it is not ready.
pub fn poll_once<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = Box::pin(future);
    let mut context = Context::from_waker(Waker::noop());
    match future.as_mut().poll(&mut context) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => {
            ledger::drop_refused(future);
            None
        }
    }
}

fn is_on_worker() -> bool {
    crate::support::current_pool_name() == "millpond"
}

fn block(pool: &Pool, random: &mut Random) {
    millpond::blocking(|| {
        assert!(!is_on_worker() || pool.stats().blocked > 0);
        match random.below(8) {
            0 => ledger::planned_panic(),
            1 => millpond::blocking(thread::yield_now),
            2 => run_in_parallel(pool, random),
            _ => thread::sleep(MOMENT),
        }
    });
}

fn submit_from_task(
    pool: &Pool,
    ticket: Ticket,
    options: Option<Options>,
    parent_holds_key: bool,
    random: &mut Random,
) {
    let (id, own_pool, own_options) = (ticket.id, pool.clone(), options.clone());
    let child = move || {
        ticket.mark_run();
        if let Some(options) = own_options {
            options.check_run(&own_pool, None, || ());
        }
        id
    };
    let Ok(handle) = with_options!(pool, options, |to| to.submit(child)) else {
        return;
    };
    // Keys are locks: waiting for one while holding another can deadlock.
    let may_deadlock = parent_holds_key && options.as_ref().is_some_and(|it| it.key.is_some());
    match random.below(3) {
        _ if options.as_ref().is_some_and(Options::lingers) => _ = handle.cancel(),
        // Only a worker can always finish what it joins. A task may also be run by the thread
        // that was handed the queue, child included.
        0 if is_on_worker() && !may_deadlock => check_outcome(id, handle.join()),
        1 => _ = handle.cancel(),
        _ => {}
    }
}

fn run_in_parallel(pool: &Pool, random: &mut Random) {
    match random.below(8) {
        0 => live::run(pool, random),
        1..4 => loops::run(pool, random),
        _ => forks::run(pool, random),
    }
}
