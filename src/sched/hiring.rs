//! Starting workers.
//!
//! The starter reserves a count, starts a thread, and only then decides to employ it. The thread
//! waits at its `Post` meanwhile. So a failed start has touched no task, and no task is ever queued
//! for a worker that may not come.

use std::sync::Arc;
use std::{fmt, io};

use super::context;
use super::events::event;
use super::shared::Shared;
use super::tally::Count;
use super::worker::{Kit, Tenure, Worker};
use crate::control::{Local, WaitList};
use crate::sync::thread::{self, JoinHandle, ThreadId};
use crate::sync::{Deadline, Mutex, Ordering, fence};
use crate::work::Entry;

enum Orders {
    /// The factory has not returned.
    Undecided,
    /// The start succeeded, and `Work` follows at once.
    Promised,
    Work(Box<Kit>),
    /// The start failed, or the `WorkerThread` was dropped before it was promised work.
    Dismissed,
}

struct Post {
    orders: Mutex<Orders>,
    waiting: WaitList,
    starter: ThreadId,
}

impl Post {
    fn give(&self, orders: Orders) {
        *self.orders.lock() = orders;
        self.waiting.wake_all();
    }

    /// Replaces `Undecided`, and tells whether it did.
    fn decide(&self, decision: Orders) -> bool {
        let mut orders = self.orders.lock();
        let undecided = matches!(*orders, Orders::Undecided);
        if undecided {
            *orders = decision;
        }
        undecided
    }

    fn await_work(&self) -> Option<Box<Kit>> {
        let arrived = || matches!(*self.orders.lock(), Orders::Work(_) | Orders::Dismissed);
        self.waiting.wait_until(Deadline::NEVER, arrived);
        match std::mem::replace(&mut *self.orders.lock(), Orders::Dismissed) {
            Orders::Work(kit) => Some(kit),
            _ => None,
        }
    }
}

/// A worker in need of a thread, as given to a [`thread_factory`](crate::Builder::thread_factory).
///
/// Dropping it unrun fails the start. If the factory has already reported success, the drop first
/// does the work that the pool was counting on it for.
pub struct WorkerThread {
    name: String,
    stack_size: Option<usize>,
    post: Arc<Post>,
}

impl WorkerThread {
    /// The name for the thread: the pool's name, a dash and a number.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The configured [`stack_size`](crate::Config::stack_size), which the thread should have.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool until the worker retires. Call it on the new thread.
    pub fn run(self) {
        // Called by the factory itself, it would wait for the factory to return.
        if thread::current().id() != self.post.starter {
            self.report(Tenure::Regular);
        }
    }

    fn report(&self, tenure: Tenure) {
        if let Some(kit) = self.post.await_work() {
            Worker::run(*kit, self.stack_size, tenure);
        }
    }

    fn spawn(self) -> io::Result<JoinHandle<()>> {
        let mut builder = thread::Builder::new().name(self.name.clone());
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        builder.spawn(|| self.run())
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        if !self.post.decide(Orders::Dismissed) {
            self.report(Tenure::StandIn);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread")
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// A started thread that waits to be employed.
pub(crate) struct Recruit {
    post: Arc<Post>,
    thread: JoinHandle<()>,
}

impl Shared {
    /// Starts a thread for a count that the caller has reserved. Failure gives the count back.
    pub(super) fn start_thread(&self) -> Option<Recruit> {
        let post = Arc::new(Post {
            orders: Mutex::new(Orders::Undecided),
            waiting: WaitList::default(),
            starter: thread::current().id(),
        });
        let worker = self.worker_thread(post.clone());
        let started = context::hiring_for(self, || match &self.hooks.thread_factory {
            Some(factory) => self.contain(|| factory(worker)),
            None => Some(worker.spawn()),
        });
        let error = match started {
            Some(Ok(thread)) if post.decide(Orders::Promised) => {
                return Some(Recruit { post, thread });
            }
            Some(Err(error)) => error,
            _ => io::Error::other("the thread factory did not run its worker"),
        };
        post.give(Orders::Dismissed);
        self.count(Count::SpawnFailures);
        self.ctl.release();
        fence();
        self.changes.wake_all();
        self.try_terminate();
        event!(
            self,
            warn,
            "thread start failed",
            error = error.to_string().as_str()
        );
        self.contain(|| drop(error));
        None
    }

    fn worker_thread(&self, post: Arc<Post>) -> WorkerThread {
        let mut staff = self.staff.lock();
        staff.threads_named += 1;
        let config = self.config.lock();
        WorkerThread {
            name: format!("{}-{}", config.name, staff.threads_named),
            stack_size: config.stack_size,
            post,
        }
    }

    /// Makes the recruit a live worker: busy with `first_task`, or else free.
    #[cold]
    pub(super) fn employ(self: &Arc<Self>, recruit: Recruit, first_task: Option<Entry>) {
        let (tasks, forks) = (Local::fifo(), Local::lifo());
        let mut staff = self.staff.lock();
        let peer = self.enrol(&mut staff, tasks.stealer(), forks.stealer());
        if first_task.is_some() {
            staff.first_tasks += 1;
        } else {
            self.hungry.fetch_add(1, Ordering::Relaxed);
            self.gate.offer(peer.stripe, 1);
        }
        let live = self.live() + 1;
        self.set_live(&mut staff, live);
        drop(staff);
        recruit.post.give(Orders::Work(Box::new(Kit {
            pool: self.clone(),
            peer,
            tasks,
            forks,
            thread: recruit.thread,
            first_task,
        })));
        fence();
        self.changes.wake_all();
        self.pass_on_room();
        // Those who went to sleep at the floor have no timeout set.
        if live == self.limits.floor() + 1 || live > self.limits.max() {
            self.idle.wake_all();
        }
        event!(self, debug, "worker started", pool_size = live);
    }

    /// Starts a free worker for a count that the caller has reserved, and tells whether it could.
    pub(super) fn hire(self: &Arc<Self>) -> bool {
        self.start_thread()
            .map(|recruit| self.employ(recruit, None))
            .is_some()
    }

    /// Returns how many workers it started.
    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        // Bounded, because with `allow_core_timeout` workers can retire as fast as they start.
        let core = self.limits.core();
        (0..core)
            .take_while(|_| self.ctl.reserve(core) && self.hire())
            .count()
    }

    pub(super) fn prestart_if_configured(self: &Arc<Self>) {
        let wanted = self.config.lock().prestart;
        if wanted {
            self.prestart();
        }
    }
}
