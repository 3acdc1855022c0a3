//! Waiting for forks.
//!
//! A worker that waits runs only the forks that its wait depends on: those within the frame that
//! it waits for. So nothing unrelated meets a lock that it holds, or keeps it from returning, and
//! its stack grows no deeper than the program's own recursion. `wait_graph` has the one exception.
//!
//! Any other fork that it comes across goes to the fork list. Other threads just park. If a pool
//! has no worker and can get none, whoever waits for a fork runs it. `returned` has the other
//! cases in which that is so.

use std::sync::Arc;

use super::main::Worker;
use crate::forks::{Edge, Fork, Latch, Waiting};
use crate::scheduler::{Available, Scheduler, growth};
use crate::settings::Size;
use crate::sync::{Spin, thread};
use crate::task::{Context, Frame, FrameId, PoolId};

/// Waits until `latch`, whose forks were given to `pool`, is done.
pub fn for_latch(pool: &Arc<Scheduler>, latch: &Latch) {
    Worker::with_current(|worker| match worker {
        Some(worker) => for_latch_on(worker, pool, latch),
        None => block(pool, latch.frame(), || latch.is_done(), || latch.park()),
    });
}

#[inline]
pub fn for_latch_on(worker: &Worker, pool: &Arc<Scheduler>, latch: &Latch) {
    let done = || worker.cache().completes(latch);
    Helper::new(worker, pool, latch.frame()).run_until(done, || latch.park());
}

/// Waits for `done`, which the forks of `frame` on `pool` bring about. `park` must return by then.
pub fn until(pool: &Arc<Scheduler>, frame: &Frame, done: impl Fn() -> bool, park: impl Fn()) {
    Worker::with_current(|worker| match worker {
        Some(worker) => Helper::new(worker, pool, frame).run_until(done, park),
        None => block(pool, frame, done, park),
    });
}

/// Runs one fork of `frame` that no worker has begun, if it finds one.
pub fn run_untaken(worker: &Worker, frame: &Frame) {
    let find = || worker.find_fork_within([&[frame.id()], &[]]);
    while let Some(fork) = worker.queues().pop_fork().or_else(find) {
        match fork.frame().id() == frame.id() {
            true => return worker.cache().run(fork, None),
            false => Helper::new(worker, worker.pool(), frame).run_or_pass_on(fork, &[]),
        }
    }
}

/// Calls `block`, which waits for `pool` and runs no forks. If this is another pool's worker, the
/// workers there learn that it is of no use for calls back from `pool`.
pub fn blocked_on<R>(pool: PoolId, block: impl FnOnce() -> R) -> R {
    Worker::with_current(
        |worker| match worker.map(Worker::pool).filter(|own| own.id() != pool) {
            Some(own) => {
                let _edge = Waiting::new(Edge {
                    from: own.id(),
                    to: pool,
                    frame: None,
                });
                own.idle().blocked_elsewhere(block)
            }
            None => block(),
        },
    )
}

/// As `blocked_on`, for a wait for tasks of `pool`, which may have handed some of them back.
pub fn for_tasks<R>(
    pool: PoolId,
    is_any_returned: impl FnOnce() -> bool,
    block: impl FnOnce() -> R,
) -> R {
    Worker::with_current(|worker| {
        let Some(worker) = worker.filter(|it| it.pool().id() == pool) else {
            return blocked_on(pool, block);
        };
        let pool = worker.pool();
        // A returned task's forks may be here, and its thread cannot steal.
        while pool.returned().is_running()
            && let Some(fork) = worker.queues().pop_fork()
        {
            growth::push_fork(pool, fork);
            // A thread factory that parks may have used up the caller's wake-up.
            thread::current().unpark();
        }
        if !is_any_returned() {
            return block();
        }
        pool.returned().wait(|| {
            pool.idle().unpark_all_fork_waiters();
            block()
        })
    })
}

fn block(pool: &Arc<Scheduler>, frame: &Frame, done: impl Fn() -> bool, park: impl Fn()) {
    while !done() {
        if !run_stranded(pool, frame) && !Spin::until(&done) {
            park_unless_stranded(pool, frame, &done, &park);
        }
    }
}

/// Parks a thread that is not a worker of `pool`, unless or until it has a fork to run there.
fn park_unless_stranded(pool: &Scheduler, frame: &Frame, done: impl Fn() -> bool, park: impl Fn()) {
    let idle = pool.idle();
    if may_hold_up_workers(pool) {
        let _entry = idle.watch();
        // A worker that retires leaves its forks in the list.
        idle.await_forks(frame.id().label(), || {
            let is_own = |fork: &Fork| fork.frame().is_within(frame.id());
            let can_run = || pool.queues().forks().any(is_own) && has_none_available(pool);
            if !done() && !can_run() {
                park();
            }
        });
    } else if Context::get().is_in_returned_task() || Worker::with_current(|it| it.is_some()) {
        // A returned task may come to need this thread. The label matches no fork.
        idle.await_forks(0, || {
            if !may_hold_up_workers(pool) {
                park();
            }
        });
    } else {
        park();
    }
}

/// Whether the workers of `pool` may be waiting for a returned task that waits for this thread.
fn may_hold_up_workers(pool: &Scheduler) -> bool {
    pool.is_returned_running_after_stop()
        || (pool.returned().is_awaited() && Context::get().is_in_returned_task())
}

fn has_none_available(pool: &Scheduler) -> bool {
    growth::available(pool) == Available::Nobody
}

/// Runs one of the frame's forks here, if the pool has no worker for it.
fn run_stranded(pool: &Arc<Scheduler>, frame: &Frame) -> bool {
    let forks = pool.queues().forks();
    let has_no_worker = || {
        !pool.admission().gate().load().has_workers()
            && !forks.is_empty()
            && !growth::find_worker(pool, Size::Wanted)
    };
    let is_stranded = (may_hold_up_workers(pool) && has_none_available(pool)) || has_no_worker();
    let fork = is_stranded.then(|| forks.take(|fork| fork.frame().is_within(frame.id())));
    (fork
        .flatten()
        .map(|fork| Worker::using(pool, || fork.run())))
    .is_some()
}

/// A worker's wait for the forks of `frame` on `pool`, which need not be its own.
struct Helper<'a> {
    worker: &'a Worker,
    pool: &'a Arc<Scheduler>,
    frame: &'a Frame,
    /// Set once it has had to wait, if it or another of its pool's workers waits for another pool.
    edge: Option<Waiting>,
}

impl<'a> Helper<'a> {
    #[inline]
    fn new(worker: &'a Worker, pool: &'a Arc<Scheduler>, frame: &'a Frame) -> Self {
        Self {
            worker,
            pool,
            frame,
            edge: None,
        }
    }

    #[inline]
    fn run_until(mut self, done: impl Fn() -> bool, park: impl Fn()) {
        Worker::at_home(|| {
            while !done() {
                match self.worker.queues().pop_fork() {
                    Some(fork) => self.run_or_pass_on(fork, &[]),
                    None => self.search(&done, &park),
                }
            }
        });
        self.worker.cache().flush();
    }

    #[inline]
    fn run_or_pass_on(&self, fork: Fork, callers: &[FrameId]) {
        match fork.frame().is_within(self.frame.id()) {
            true => self.worker.cache().run(fork, Some(self.frame)),
            false => self.serve_or_pass_on(fork, callers),
        }
    }

    #[cold]
    fn serve_or_pass_on(&self, fork: Fork, callers: &[FrameId]) {
        self.worker.cache().flush();
        let caller = callers.iter().find(|id| fork.frame().is_within(**id));
        let served = match (&self.edge, caller) {
            (Some(edge), Some(&caller)) => edge.serve(caller, fork, Fork::run),
            _ => Err(fork),
        };
        if let Err(fork) = served {
            growth::push_fork(self.worker.pool(), fork);
        }
    }

    /// Deals with one fork from elsewhere than this worker's deque, or parks once.
    #[cold]
    fn search(&mut self, done: &dyn Fn() -> bool, park: &dyn Fn()) {
        let (own, id) = (self.worker.pool(), self.frame.id());
        let is_foreign = !Arc::ptr_eq(own, self.pool);
        self.worker.cache().flush();
        if is_foreign && run_stranded(self.pool, self.frame) {
            return;
        }
        let mut fork = None;
        let mut is_ready = |callers: &[FrameId]| {
            done() || {
                fork = self.worker.find_fork_within([&[id], callers]);
                fork.is_some()
            }
        };
        let mut callers = Vec::new();
        if !Spin::until(|| is_ready(&[])) {
            let is_in_graph = is_foreign || own.idle().has_blocked_elsewhere();
            if is_in_graph {
                let (from, to) = (own.id(), self.pool.id());
                let add_edge = || {
                    Waiting::new(Edge {
                        from,
                        to,
                        frame: Some(id),
                    })
                };
                callers = self.edge.get_or_insert_with(add_edge).callers();
            }
            // Their forks are left to an idle worker, if there is one.
            let _entry = (!callers.is_empty()).then(|| own.idle().watch());
            if !callers.is_empty() && !has_none_available(own) {
                callers.clear();
            }
            let label = callers.iter().fold(id.label(), |all, id| all | id.label());
            own.idle().await_forks(label, || {
                if !is_ready(&callers) && (is_in_graph || !own.idle().has_blocked_elsewhere()) {
                    match is_foreign {
                        true => park_unless_stranded(self.pool, self.frame, done, park),
                        false => park(),
                    }
                }
            });
        }
        if let Some(fork) = fork {
            self.run_or_pass_on(fork, &callers);
        }
    }
}
