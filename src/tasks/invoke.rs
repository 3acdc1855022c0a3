//! Running a group of tasks until all have ended, one has succeeded, or a deadline passes.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond_core::admission::{Miss, RejectReason};
use millpond_core::registry::{RunState, UserCode};
use millpond_core::scheduler::growth;
use millpond_core::submit::{Refusal, Request, Waiting, admit};
use millpond_core::sync::thread::Thread;
use millpond_core::sync::{AtomicBool, AtomicUsize, Deadline, Ordering, Waiter, thread, unwind};
use millpond_core::task::{Cancellation, Frame, TaskError};
use millpond_core::worker::{Worker, join, wait};

use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::submission::with_handle;
use crate::tasks::task::Rejected;

const NO_WINNER: usize = usize::MAX;
/// How long a caller in a hurry leaves its tasks to busy workers, which may be nearly done.
const GRACE: Duration = Duration::from_millis(10);
/// With no deadline, how long it waits for a task on another worker before it runs the next. A slow
/// task cannot be told from one that never ends without the next.
const PATIENCE: Duration = Duration::from_secs(1);

/// Why [`Pool::invoke_all`] has no result for a task, or [`Pool::invoke_any`] none at all.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError {
    /// The task was accepted, and then panicked or never ran.
    Task(TaskError),
    /// The pool refused the task: it is shut down, or has no worker and cannot start one.
    Rejected(RejectReason),
    /// The deadline passed first.
    TimedOut,
    /// `invoke_any` was given no tasks.
    NoTasks,
}

impl fmt::Display for InvokeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(error) => error.fmt(f),
            Self::Rejected(reason) => reason.fmt(f),
            Self::TimedOut => f.write_str("the deadline passed before there was a result"),
            Self::NoTasks => f.write_str("invoke_any needs at least one task"),
        }
    }
}

impl Error for InvokeError {}

impl Pool {
    /// Runs every task, and returns their outcomes in the same order.
    ///
    /// When the pool is full this waits for room, whatever the rejection policy. At `deadline` it
    /// returns, with [`InvokeError::TimedOut`] for each task that has not finished: unstarted ones
    /// are dropped, and running ones see [`is_cancelled`](crate::is_cancelled) turn true.
    ///
    /// On a worker of this pool, the caller may run tasks itself, and cannot return before such a
    /// task does. So with a deadline it runs one only if no other worker is running any of them,
    /// or is about to. With none, it runs those that no other worker is free for.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = millpond::Pool::builder().build()?;
    /// let deadline = Instant::now() + Duration::from_secs(600);
    /// let outcomes = pool.invoke_all((1..=3).map(|n| move || n * n), Some(deadline));
    /// let squares = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(squares, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn invoke_all<I, F, T>(
        &self,
        tasks: I,
        deadline: Option<Instant>,
    ) -> Vec<Result<T, InvokeError>>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let user_code = self.scheduler().user_code();
        let mut group = Group::new(self, Wanted::All, deadline);
        for task in &mut *user_code.guard(tasks.into_iter()) {
            group.submit(task);
        }
        group.wait();
        let outcomes = group.members.drain(..);
        outcomes.map(|it| outcome_so_far(it, user_code)).collect()
    }

    /// Runs the tasks until one returns without a panic, and returns its result. The others are
    /// cancelled and not waited for; those not yet taken from `tasks` stay there. A task that
    /// returns an `Err` has returned, and so can be the first.
    ///
    /// Room and calls from a worker are as for [`invoke_all`](Self::invoke_all) with a deadline.
    /// If there is none, a worker that has waited a second for a task elsewhere runs the next.
    ///
    /// # Errors
    ///
    /// [`InvokeError::TimedOut`] at the deadline, and [`InvokeError::NoTasks`] if there are none.
    /// If every task fails, the error of the first in `tasks`.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().core_size(2).build()?;
    /// let search = |first: u64| {
    ///     move || {
    ///         let mut candidates = (first..).step_by(2).take_while(|_| !millpond::is_cancelled());
    ///         candidates.find(|n| n % 1000 == 999)
    ///     }
    /// };
    /// // The search of the even numbers would never end by itself.
    /// assert_eq!(pool.invoke_any([search(0), search(1)], None)?, Some(999));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn invoke_any<I, F, T>(&self, tasks: I, deadline: Option<Instant>) -> Result<T, InvokeError>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let mut group = Group::new(self, Wanted::First, deadline);
        for task in &mut *self.scheduler().user_code().guard(tasks.into_iter()) {
            if !group.submit(task) || group.call.is_over() {
                break;
            }
        }
        if group.members.is_empty() {
            return Err(InvokeError::NoTasks);
        }
        group.wait();
        let all_failed = !group.call.is_over();
        // Acquire: pairs with `Call::accept_result`.
        let index = match group.call.winner.load(Ordering::Acquire) {
            NO_WINNER if all_failed => 0,
            NO_WINNER => return Err(InvokeError::TimedOut),
            winner => winner,
        };
        flatten(group.members.swap_remove(index)?.join())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    All,
    First,
}

/// What the caller and its tasks share. The tasks end the call themselves, because the caller may
/// be busy running one of them.
struct Call {
    wanted: Wanted,
    deadline: Deadline,
    ended: AtomicBool,
    winner: AtomicUsize,
    caller: Thread,
}

impl Call {
    fn is_over(&self) -> bool {
        // Acquire: pairs with `end`.
        self.ended.load(Ordering::Acquire) || self.deadline.has_passed()
    }

    fn end(&self) {
        self.ended.store(true, Ordering::Release);
    }

    /// Gives nothing if the call is over before the task is: the task may have stopped halfway.
    fn run<T>(self: &Arc<Self>, index: usize, task: impl FnOnce() -> T) -> Option<T> {
        if self.is_over() {
            return unwanted(task);
        }
        let result = Frame::root(Some(&CallIsOver(self.clone())), task);
        match !self.is_over() && self.accept_result(index) {
            true => Some(result),
            false => unwanted(result),
        }
    }

    fn accept_result(&self, index: usize) -> bool {
        if self.wanted == Wanted::All {
            return true;
        }
        let winner = &self.winner;
        let race = winner.compare_exchange(NO_WINNER, index, Ordering::AcqRel, Ordering::Acquire);
        self.end();
        self.caller.unpark();
        race.is_ok()
    }
}

fn unwanted<T>(value: impl Sized) -> Option<T> {
    unwind::catch(|| drop(value)).unwrap_or_else(join::absorb_panic);
    None
}

/// Tells a call's tasks that it is over.
#[derive(Clone)]
struct CallIsOver(Arc<Call>);

impl Cancellation for CallIsOver {
    fn is_cancelled(&self) -> bool {
        self.0.is_over()
    }

    fn share(&self) -> Arc<dyn Cancellation> {
        Arc::new(self.clone())
    }
}

/// A task that the pool accepted, or the reason it did not.
type Member<T> = Result<TaskHandle<Option<T>>, InvokeError>;

fn flatten<T>(outcome: Result<Option<T>, TaskError>) -> Result<T, InvokeError> {
    let result = outcome.map_err(InvokeError::Task)?;
    result.ok_or(InvokeError::TimedOut)
}

fn outcome_so_far<T>(member: Member<T>, user_code: &UserCode) -> Result<T, InvokeError> {
    let handle = member?;
    if handle.is_finished() {
        return flatten(handle.join());
    }
    handle.cancel();
    user_code.drop_each([handle]);
    Err(InvokeError::TimedOut)
}

/// The caller's side of a call. Dropping it cancels what is left.
struct Group<'a, T> {
    pool: &'a Pool,
    call: Arc<Call>,
    members: Vec<Member<T>>,
    on_worker: bool,
    /// Whether it may have to return while tasks still run, which one run here would prevent.
    is_in_a_hurry: bool,
    /// The members before this one have left the queue.
    first_queued: usize,
    /// The members before this one have ended.
    first_unfinished: usize,
    is_grace_over: bool,
}

impl<'a, T: Send + 'static> Group<'a, T> {
    fn new(pool: &'a Pool, wanted: Wanted, deadline: Option<Instant>) -> Self {
        let left = |end: Instant| end.saturating_duration_since(Instant::now());
        Self {
            pool,
            call: Arc::new(Call {
                wanted,
                deadline: deadline.map(left).map_or(Deadline::NEVER, Deadline::after),
                ended: AtomicBool::new(false),
                winner: AtomicUsize::new(NO_WINNER),
                caller: thread::current(),
            }),
            members: Vec::new(),
            on_worker: Worker::with_current_of(pool.scheduler(), |worker| worker.is_some()),
            is_in_a_hurry: wanted == Wanted::First || deadline.is_some(),
            first_queued: 0,
            first_unfinished: 0,
            is_grace_over: false,
        }
    }

    /// Adds a member, and tells whether the pool accepted it.
    fn submit(&mut self, task: impl FnOnce() -> T + Send + 'static) -> bool {
        // A worker makes room by running its older tasks, so that they start in order.
        while admit::is_full(self.pool.scheduler()) && self.advance(true) {}
        let (call, index) = (self.call.clone(), self.members.len());
        let task = move || call.run(index, task);
        let is_over = || self.call.is_over();
        let submitted = match is_over() {
            true => Err(Rejected::new(RejectReason::TimedOut, task)),
            false => (self.pool.pending(task, with_handle)).blocking(self.call.deadline, is_over),
        };
        self.members.push(submitted.map_err(|rejected| {
            let reason = rejected.reason();
            self.pool.scheduler().user_code().drop_each([rejected]);
            match reason {
                RejectReason::TimedOut => InvokeError::TimedOut,
                _ => InvokeError::Rejected(reason),
            }
        }));
        self.members[index].is_ok()
    }

    /// Waits until every member has ended, or the call is over.
    fn wait(&mut self) {
        while self.advance(false) {}
        for handle in self.members.iter().flatten() {
            self.wait_for(handle, Deadline::NEVER);
        }
    }

    fn wait_for(&self, member: &TaskHandle<Option<T>>, limit: Deadline) {
        let (pool, limit) = (self.pool.scheduler().id(), limit.min(self.call.deadline));
        let depends_on = |frame: &_| self.call.deadline.is_never() && member.depends_on(frame);
        while !self.call.is_over()
            && member.watch(Waiter::this_thread())
            && wait::blocked_on(pool, || wait::park_for_task(limit, depends_on))
        {}
    }

    /// On a worker, sees to it that a member gets on: here, or else by waiting for one elsewhere.
    /// Returns `false` if there is nothing more to do about that.
    fn advance(&mut self, needs_room: bool) -> bool {
        if !self.on_worker || self.call.is_over() {
            return false;
        }
        let next = |from: usize, is_it: fn(&TaskHandle<Option<T>>) -> bool| {
            let mut later = self.members[from..].iter();
            let skipped = later.position(|member| member.as_ref().is_ok_and(is_it));
            skipped.map_or(self.members.len(), |skipped| from + skipped)
        };
        self.first_queued = next(self.first_queued, TaskHandle::is_unclaimed);
        self.first_unfinished = next(self.first_unfinished, |it| !it.is_finished());
        let member = |index| {
            self.members
                .get(index)
                .and_then(|it: &Member<T>| it.as_ref().ok())
        };
        // After `shutdown_now` no other worker would find the rest.
        let is_stopped = || self.pool.state() >= RunState::Stop;
        if self.is_in_a_hurry
            && self.first_unfinished < self.first_queued
            && !is_stopped()
            && let Some(running) = member(self.first_unfinished)
        {
            let limit = match self.call.deadline.is_never() {
                true => Deadline::after(PATIENCE),
                false => self.call.deadline,
            };
            match needs_room && self.pool.state() == RunState::Running {
                true => self.wait_for_room(running, limit),
                false => self.wait_for(running, limit),
            }
            self.is_in_a_hurry = !limit.has_passed();
            return true;
        }
        let Some(queued) = member(self.first_queued) else {
            return false;
        };
        // A task run here holds up the caller, so a free worker is the better place for it.
        let is_left = || queued.is_unclaimed() && !self.call.is_over();
        if self.is_in_a_hurry || !needs_room {
            queued.watch(Waiter::this_thread());
            let is_decided = || !is_left() || is_stopped();
            growth::wait_while_available(self.pool.scheduler(), self.call.deadline, is_decided);
        }
        if is_left() && self.is_in_a_hurry && !self.is_grace_over && !is_stopped() {
            self.give_grace(queued);
            self.is_grace_over = queued.is_unclaimed();
        } else if is_left() {
            queued.run_if_on_worker();
        }
        true
    }

    /// Waits until the pool is not full, or the `running` member has ended.
    fn wait_for_room(&self, running: &TaskHandle<Option<T>>, limit: Deadline) {
        let pool = self.pool.scheduler();
        let has_room = |_| match admit::is_full(pool) && pool.state() == RunState::Running {
            true => Err(Refusal::Full(pool.limits().rejection(), Miss::NoRoom)),
            false => Ok(()),
        };
        let is_over = || self.call.is_over() || running.is_finished();
        running.watch(Waiter::this_thread());
        _ = Waiting::new(pool, Request::default()).wait(limit, is_over, has_room);
    }

    /// Waits a moment for a busy worker to take `queued`, if that is what it would take next.
    fn give_grace(&self, queued: &TaskHandle<Option<T>>) {
        let pool = self.pool.scheduler();
        let own = (self.members.len() - self.first_queued) as i64;
        if pool.registry().live() > 1 && pool.admission().gate().backlog() <= own {
            Worker::with_current(|worker| {
                worker.map(|worker| {
                    worker.unless_others_are_stuck(|| {
                        self.wait_for(queued, Deadline::after(GRACE));
                        !queued.is_unclaimed()
                    });
                })
            });
        }
    }
}

impl<T> Drop for Group<'_, T> {
    fn drop(&mut self) {
        self.call.end();
        for handle in self.members.iter().flatten() {
            handle.cancel();
        }
        (self.pool.scheduler().user_code()).drop_each(self.members.drain(..));
    }
}
