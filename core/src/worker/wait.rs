//! Waiting for forks.
//!
//! A worker that waits runs only the forks that its wait depends on: those within the frame that
//! it waits for. So nothing unrelated meets a lock that it holds, or keeps it from returning, and
//! its stack grows no deeper than the program's own recursion. The exceptions are broadcasts, yields
//! and the cycles of `wait_graph`.
//!
//! Any other fork that it comes across goes to the fork list. Other threads just park. If a pool
//! has no worker and can get none, whoever waits for a fork runs it. So does a task that the
//! pool has handed back, and after `shutdown_now` any thread: the workers may be waiting for it.

use std::sync::Arc;

use super::current::Worker;
use crate::forks::{Edge, Fork, Latch, Waiting};
use crate::scheduler::{Available, Scheduler, growth};
use crate::settings::Size;
use crate::sync::{Deadline, Spin};
use crate::task::{Frame, FrameId, PoolId};

/// Calls `work`, which makes forks and waits for them. If it is new work from outside for a pool that
/// is ending, they run on this thread: a few such callers could keep the pool busy for ever.
#[inline]
pub fn on_caller_if_ending<R>(pool: &Scheduler, work: impl FnOnce() -> R) -> R {
    match is_too_late(pool) {
        true => Frame::returned(pool.id(), work),
        false => work(),
    }
}

#[inline]
pub fn is_too_late(pool: &Scheduler) -> bool {
    Worker::with_current(|worker| worker.is_none())
        && Frame::with_current(|frame| frame.is_none())
        && pool.is_ending()
}

/// Waits until `latch`, whose forks were given to `pool`, is done.
pub fn for_latch(pool: &Arc<Scheduler>, latch: &Latch) {
    Worker::with_current(|worker| match worker {
        Some(worker) => for_latch_on(worker, pool, latch),
        None => block(pool, latch.frame(), || latch.is_done(), || latch.park()),
    });
}

#[inline]
pub(super) fn for_latch_on(worker: &Worker, pool: &Arc<Scheduler>, latch: &Latch) {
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

/// Runs one fork of `frame` that no worker has begun. Returns `false` if it finds none.
pub fn run_untaken(worker: &Worker, frame: &Frame) -> bool {
    let find = || worker.find_fork_elsewhere(Some(&[frame.id()]));
    while let Some(fork) = worker.core().forks().pop().or_else(find) {
        if fork.frame().id() == frame.id() {
            worker.cache().run(fork, None);
            return true;
        }
        Helper::new(worker, worker.pool(), frame).run_or_pass_on(fork, &[]);
    }
    false
}

/// Runs one fork, whatever it is part of: this worker's own or, if it `may_steal`, any. Returns
/// `false` if it finds none.
pub fn yield_once(worker: &Worker, may_steal: bool) -> bool {
    let own = || (worker.core().forks().pop()).or_else(|| worker.take_mail(|_| true));
    let fork = own().or_else(|| may_steal.then(|| worker.find_fork_elsewhere(None))?);
    fork.map(|it| run_aside(worker, it)).is_some()
}

/// As `deadline.park()`, in a wait for a task that `depends_on` some frames. A worker that has mail
/// runs that instead, since the task may be waiting for it.
pub fn park_for_task(deadline: Deadline, depends_on: impl Fn(&Frame) -> bool) -> bool {
    Worker::with_current(|worker| {
        let Some(worker) = worker.filter(|_| !deadline.has_passed()) else {
            return deadline.park();
        };
        let entry = worker.pool().forks().waiters().in_tasks().watch();
        let Some(mail) = worker.take_mail(depends_on) else {
            return deadline.park();
        };
        drop(entry);
        run_aside(worker, mail);
        true
    })
}

/// Runs a fork in the middle of code that need not depend on it.
fn run_aside(worker: &Worker, fork: Fork) {
    Worker::at_home(|| worker.cache().run(fork, None));
    worker.cache().flush();
    // An adopted worker never comes to see that this was the last work of the pool.
    if worker.pool().registry().adopted() > 0 {
        worker.pool().notify();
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
                own.forks().waiters().blocked_elsewhere(block)
            }
            None => block(),
        },
    )
}

fn block(pool: &Arc<Scheduler>, frame: &Frame, done: impl Fn() -> bool, park: impl Fn()) {
    while !done() {
        if !run_stranded(pool, frame) && !Spin::until(&done) {
            park_unless_stranded(pool, frame, &park);
        }
    }
}

/// For a thread that is not a worker of `pool`.
fn park_unless_stranded(pool: &Scheduler, frame: &Frame, park: impl Fn()) {
    let _entry = pool.forks().waiters().outsiders().watch();
    if !(pool.registry().is_stopped() && pool.forks().list().has_within(frame.id())) {
        park();
    }
}

/// Runs one of the frame's forks here, if no worker will.
fn run_stranded(pool: &Arc<Scheduler>, frame: &Frame) -> bool {
    let (list, is_for_workers) = pool.forks().list_for(frame, pool.id());
    let has_no_worker = || {
        !pool.gate().load().has_workers()
            && !list.is_empty()
            && !growth::find_worker(pool, Size::Wanted)
    };
    let fork = (!is_for_workers || pool.registry().is_stopped() || has_no_worker())
        .then(|| list.take_within(frame.id()));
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
                match self.worker.core().forks().pop() {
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
        if (is_foreign || self.frame.is_returned_by(own.id()))
            && run_stranded(self.pool, self.frame)
        {
            return;
        }
        let (mut fork, mut mail) = (None, None);
        let mut is_ready = |callers: &[FrameId]| {
            done() || {
                let all = (!callers.is_empty()).then(|| [&[id], callers].concat());
                fork = self
                    .worker
                    .find_fork_elsewhere(Some(all.as_deref().unwrap_or(&[id])));
                mail = fork
                    .is_none()
                    .then(|| self.worker.take_mail(|it| it.is_within(id)))
                    .flatten();
                fork.is_some() || mail.is_some()
            }
        };
        let mut callers = Vec::new();
        if !Spin::until(|| is_ready(&[])) {
            let is_in_graph = is_foreign || own.forks().waiters().has_blocked_elsewhere();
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
            if !callers.is_empty() && growth::available(own) != Available::Nobody {
                callers.clear();
            }
            let waiters = own.forks().waiters();
            waiters.wait(self.frame, &callers, || {
                if !is_ready(&callers) && (is_in_graph || !waiters.has_blocked_elsewhere()) {
                    match is_foreign {
                        true => park_unless_stranded(self.pool, self.frame, park),
                        false => park(),
                    }
                }
            });
        }
        if let Some(fork) = fork {
            self.run_or_pass_on(fork, &callers);
        } else if let Some(mail) = mail {
            run_aside(self.worker, mail);
        }
    }
}
