//! A group of tasks whose outcomes are taken as they finish.

use std::collections::{HashSet, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::{fmt, mem};

use millpond_core::sync::{AtomicBool, CachePadded, Deadline, Mutex, Ordering, Spin, Waiter};
use millpond_core::task::{PoolId, TaskError};
use millpond_core::worker::{Helper, Worker};

use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::task::Rejected;

/// The members whose closures have returned or been dropped, in that order. A member's outcome
/// shows a moment later, after the pool's hooks.
#[derive(Default)]
struct Ended {
    non_empty: CachePadded<AtomicBool>,
    members: CachePadded<Mutex<(VecDeque<usize>, Option<Waiter>)>>,
}

/// Goes in a member's closure.
struct ReportOnDrop(Arc<Link>, usize);

/// Shared by a few members in a row, so that the submitter and the workers seldom change the same
/// count of references.
type Link = CachePadded<Arc<Ended>>;
const MEMBERS_A_LINK: usize = 32;

impl Ended {
    fn report(&self, member: usize) {
        let mut members = self.members.lock();
        if members.0.is_empty() {
            self.non_empty.store(true, Ordering::Relaxed);
        }
        members.0.push_back(member);
        let waiter = members.1.take();
        drop(members);
        waiter.into_iter().for_each(Waiter::wake);
    }
}

impl Drop for ReportOnDrop {
    fn drop(&mut self) {
        self.0.report(self.1);
    }
}

/// Watches a member that was inserted, whose closure is out of reach.
struct ReportOnWake(Arc<Link>, usize);

impl Wake for ReportOnWake {
    fn wake(self: Arc<Self>) {
        self.0.report(self.1);
    }
}

/// Tasks whose outcomes are taken in the order that they finish, like Java's
/// `ExecutorCompletionService`. Dropping it cancels the tasks that are left.
///
/// As an iterator it waits for the next outcome, and ends when there is none left to take. On a
/// worker it runs its unstarted tasks of that pool instead of waiting, as [`TaskHandle::join`] does.
/// With the feature `futures` it is also a `Stream`. Where `StreamExt` is in scope, name the trait
/// for a method that both have: `StreamExt::next(&mut set)`.
///
/// ```
/// let pool = millpond::Pool::builder().build()?;
/// let mut set = pool.task_set();
/// for n in 1..=4 {
///     set.submit(move || n * n)?;
/// }
/// assert_eq!(set.sum::<Result<u32, _>>()?, 30);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskSet<T> {
    pool: Pool,
    /// Indexed by member.
    handles: Vec<Option<TaskHandle<T>>>,
    vacant: Vec<usize>,
    ended: Arc<Ended>,
    link: Option<Arc<Link>>,
    /// Taken from `ended`, and not yet given out.
    ready: VecDeque<usize>,
    /// The members that may not have started, oldest first, for a worker to run.
    unstarted: VecDeque<usize>,
    /// Has the members that a worker of that pool has taken from `unstarted`.
    helper: Option<Box<(PoolId, Helper)>>,
}

impl Pool {
    /// An empty [`TaskSet`] on this pool. It keeps the pool open.
    pub fn task_set<T>(&self) -> TaskSet<T> {
        TaskSet {
            pool: self.clone(),
            handles: Vec::new(),
            vacant: Vec::new(),
            ended: Arc::default(),
            link: None,
            ready: VecDeque::new(),
            unstarted: VecDeque::new(),
            helper: None,
        }
    }
}

impl<T> TaskSet<T> {
    /// Submits `f` as [`Pool::submit`] does.
    ///
    /// # Errors
    ///
    /// As for [`Pool::submit`]. A refused task is not in the set.
    pub fn submit<F>(&mut self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (member, link) = (
            self.next_member(),
            Self::link(self.len(), &mut self.link, &self.ended),
        );
        let handle = self.pool.submit_adapted(f, |f| {
            let report = ReportOnDrop(link.clone(), member);
            move || {
                let _report = report;
                f()
            }
        })?;
        self.add(handle);
        Ok(())
    }

    /// Adds a task that was submitted in any way, to any pool. Like the others, it is cancelled if
    /// the set is dropped.
    ///
    /// ```
    /// use millpond::{Pool, Priority};
    ///
    /// let pool = Pool::builder().build()?;
    /// let mut set = pool.task_set();
    /// set.insert(pool.task().priority(Priority::High).submit(|| 1)?);
    /// set.insert(pool.after(pool.submit(|| 1)?).submit(|n| n + 1)?);
    /// assert_eq!(set.sum::<Result<u32, _>>()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert(&mut self, handle: TaskHandle<T>) {
        let (member, link) = (
            self.next_member(),
            Self::link(self.len(), &mut self.link, &self.ended),
        );
        if !handle.watch(Waiter::Future(
            Arc::new(ReportOnWake(link.clone(), member)).into(),
        )) {
            self.ended.report(member);
        }
        self.add(handle);
    }

    fn next_member(&self) -> usize {
        self.vacant.last().copied().unwrap_or(self.handles.len())
    }

    fn link<'a>(len: usize, link: &'a mut Option<Arc<Link>>, ended: &Arc<Ended>) -> &'a Arc<Link> {
        if len.is_multiple_of(MEMBERS_A_LINK) {
            *link = None;
        }
        link.get_or_insert_with(|| Arc::new(ended.clone().into()))
    }

    fn add(&mut self, handle: TaskHandle<T>) {
        let member = self.next_member();
        match self.vacant.pop() {
            Some(_) => self.handles[member] = Some(handle),
            None => self.handles.push(Some(handle)),
        }
        if self.unstarted.len() > 2 * self.len() {
            self.forget_finished();
        }
        self.unstarted.push_back(member);
    }

    /// How many outcomes have not been taken, whether or not their tasks have finished.
    pub fn len(&self) -> usize {
        self.handles.len() - self.vacant.len()
    }

    /// Whether every outcome has been taken.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The outcome of a task that has finished, if there is one. Never waits.
    pub fn try_next(&mut self) -> Option<Result<T, TaskError>> {
        let is_finished = |set: &Self| {
            set.ready
                .iter()
                .position(|it| set.handle(*it).is_finished())
        };
        let at =
            is_finished(self).or_else(|| self.collect_ended(None).then(|| is_finished(self))?)?;
        let member = self.ready.remove(at)?;
        self.vacant.push(member);
        self.handles[member].take().map(TaskHandle::join)
    }

    /// Awaits the next outcome, or gives `None` if the set is empty. Dropping the future loses
    /// nothing.
    pub async fn next_async(&mut self) -> Option<Result<T, TaskError>> {
        poll_fn(|cx| self.poll_outcome(cx)).await
    }

    fn poll_outcome(&mut self, cx: &Context<'_>) -> Poll<Option<Result<T, TaskError>>> {
        loop {
            let outcome = self.try_next();
            if outcome.is_some() || self.is_empty() {
                return Poll::Ready(outcome);
            } else if self.watch(|| Waiter::Future(cx.waker().clone())) {
                return Poll::Pending;
            }
        }
    }

    fn handle(&self, member: usize) -> &TaskHandle<T> {
        self.handles[member].as_ref().expect("a member ends once")
    }

    /// Moves the members that have ended to `ready`. If there are none, leaves `waiter` for the next
    /// and returns `false`.
    fn collect_ended(&mut self, mut waiter: Option<Waiter>) -> bool {
        if waiter.is_none() && !self.ended.non_empty.load(Ordering::Relaxed) {
            return false;
        }
        let mut members = self.ended.members.lock();
        let found = !members.0.is_empty();
        self.ready.append(&mut members.0);
        self.ended.non_empty.store(false, Ordering::Relaxed);
        if !found {
            mem::swap(&mut members.1, &mut waiter);
        }
        drop(members);
        waiter.into_iter().for_each(Waiter::discard);
        found
    }

    /// Has `waiter` woken for the next outcome. Returns `false` if there may be one now.
    fn watch(&mut self, waiter: impl Fn() -> Waiter) -> bool {
        !self.collect_ended(Some(waiter()))
            && self.ready.iter().all(|it| self.handle(*it).watch(waiter()))
    }

    /// Leaves each unfinished member listed once, although its number may have been used before.
    fn forget_finished(&mut self) {
        let is_unfinished = |member: &usize| {
            self.handles[*member]
                .as_ref()
                .is_some_and(|it| !it.is_finished())
        };
        let mut seen = HashSet::new();
        let listed = self.unstarted.drain(..).filter(is_unfinished);
        self.unstarted = listed.filter(|member| seen.insert(*member)).collect();
    }

    /// Runs a task that a member needs, or else waits for news.
    fn help(&mut self, worker: &Worker) {
        let pool = worker.pool().id();
        if self.helper.take_if(|it| it.0 != pool).is_some() {
            self.unstarted = (0..self.handles.len()).collect();
        }
        let mut own = (self.helper.take()).unwrap_or_else(|| Box::new((pool, Helper::default())));
        let helper = &mut own.1;
        helper.set_has_alternatives(self.len() > 1);
        while !helper.run_one(Some(worker)) {
            let Some(member) = self.unstarted.pop_front() else {
                self.park_with(worker, helper);
                break;
            };
            (self.handles[member].iter()).for_each(|it| helper.add(it.to_upstream()));
        }
        self.helper = Some(own);
    }

    fn park_with(&mut self, worker: &Worker, helper: &mut Helper) {
        if self.may_park() {
            let members = || self.handles.iter().flatten();
            let depends_on = |frame: &_| members().any(|it| it.depends_on(frame));
            helper.run_or_park(Some(worker), || true, depends_on);
        }
    }

    /// Whether there is no news. If so, this thread is unparked for the next.
    fn may_park(&mut self) -> bool {
        let has_news = || {
            self.ended.non_empty.load(Ordering::Relaxed)
                || self.ready.iter().any(|it| self.handle(*it).is_finished())
        };
        !Spin::until(has_news) && self.watch(Waiter::this_thread)
    }
}

#[cfg(feature = "futures")]
impl<T> futures_core::Stream for TaskSet<T> {
    type Item = Result<T, TaskError>;

    fn poll_next(self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_outcome(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        Iterator::size_hint(self)
    }
}

impl<T> Iterator for TaskSet<T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let outcome = self.try_next();
            if outcome.is_some() || self.is_empty() {
                return outcome;
            }
            Worker::with_current(|worker| match worker {
                Some(worker) => self.help(worker),
                None if self.may_park() => _ = Deadline::NEVER.park(),
                None => {}
            });
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> Drop for TaskSet<T> {
    fn drop(&mut self) {
        // Newest first, so that no worker starts a later one in the place of a cancelled one.
        (self.handles.iter().rev().flatten()).for_each(|handle| _ = handle.cancel());
        (self.pool.scheduler().user_code()).drop_each(self.handles.drain(..));
        let waiter = self.ended.members.lock().1.take();
        waiter.into_iter().for_each(Waiter::discard);
    }
}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
