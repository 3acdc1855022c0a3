//! The run state, and the workers that a pool has.
//!
//! A worker is *counted* from before its thread is started, *live* once that has succeeded, and
//! *listed* from then until its `on_thread_stop` has returned. It stops being counted and live when
//! it retires.
//!
//! Every change of the live workers, the settings or the run state is made under the lock, which
//! is never held around user code. The pool terminates when it is shut down, no worker is counted
//! or listed, and no delayed task is left.

use std::sync::Arc;

use super::ctl::{Ctl, RunState};
use super::exits::Exits;
use super::handle::{WorkerHandle, WorkerState};
use super::indexes::Indexes;
use crate::sync::{
    AtomicBool, AtomicU64, AtomicUsize, CachePadded, Deadline, Mutex, MutexGuard, Ordering,
    WaitList, fence,
};

#[derive(Default)]
struct List {
    workers: Vec<Arc<WorkerHandle>>,
    stripe_users: Vec<usize>,
    indexes: Indexes,
    largest: usize,
    /// Those finished by workers that are no longer listed.
    finished: u64,
}

pub struct Registry {
    ctl: Ctl,
    live: AtomicUsize,
    /// The live workers that are an application's own thread, and so are never free.
    adopted: AtomicUsize,
    /// A copy of `Indexes::end`.
    index_end: AtomicUsize,
    /// Whether the pool has been in `Stop`, which later states do not tell.
    was_stopped: AtomicBool,
    list: CachePadded<Mutex<List>>,
    /// Tasks that ended elsewhere than on a worker.
    finished_elsewhere: CachePadded<AtomicU64>,
    threads_named: AtomicU64,
    /// Those who wait for a thread's start to succeed or fail, or for termination.
    changes: WaitList,
    /// Callers of `wait_idle`.
    all_finished: WaitList,
    exits: Arc<Exits>,
}

impl Registry {
    pub fn new(stripes: usize) -> Self {
        Self {
            ctl: Ctl::new(),
            live: AtomicUsize::new(0),
            adopted: AtomicUsize::new(0),
            index_end: AtomicUsize::new(0),
            was_stopped: AtomicBool::new(false),
            list: CachePadded::new(Mutex::new(List {
                stripe_users: vec![0; stripes],
                ..List::default()
            })),
            finished_elsewhere: CachePadded::default(),
            threads_named: AtomicU64::new(0),
            changes: WaitList::default(),
            all_finished: WaitList::default(),
            exits: Arc::default(),
        }
    }

    /// The run state and the count of workers.
    #[inline]
    pub fn ctl(&self) -> &Ctl {
        &self.ctl
    }

    #[inline]
    pub fn live(&self) -> usize {
        self.live.load(Ordering::Relaxed)
    }

    pub fn adopted(&self) -> usize {
        self.adopted.load(Ordering::Relaxed)
    }

    /// One more than the highest index of a live worker.
    #[inline]
    pub fn index_end(&self) -> usize {
        self.index_end.load(Ordering::Relaxed)
    }

    /// Whether the pool is in `Stop` or has been. Work that runs on its callers can outlast that.
    pub fn is_stopped(&self) -> bool {
        // Relaxed: set under the lock, which the state cannot leave `Stop` without.
        self.ctl.state() == RunState::Stop || self.was_stopped.load(Ordering::Relaxed)
    }

    pub fn next_thread_number(&self) -> u64 {
        self.threads_named.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn exits(&self) -> &Arc<Exits> {
        &self.exits
    }

    pub fn lock(&self) -> Locked<'_> {
        let (registry, list) = (self, self.list.lock());
        Locked { registry, list }
    }

    /// The listed workers, oldest first.
    pub fn workers(&self) -> Vec<Arc<WorkerHandle>> {
        self.list.lock().workers.clone()
    }

    /// Waits for a `condition` on the workers or the run state.
    pub fn wait_until(&self, deadline: Deadline, condition: impl Fn() -> bool) -> bool {
        self.changes.wait_until(deadline, condition)
    }

    /// The caller has fenced since the change.
    pub fn notify(&self) {
        self.changes.notify_all();
    }

    /// Terminates, after `hook`, if the pool is shut down, its last worker has left, and it
    /// `has_no_tasks`.
    pub fn try_terminate(&self, has_no_tasks: impl FnOnce() -> bool, hook: impl FnOnce()) {
        let list = self.list.lock();
        let is_last = list.workers.is_empty() && has_no_tasks() && self.ctl.begin_tidying();
        drop(list);
        if is_last {
            hook();
            self.ctl.advance(RunState::Terminated);
            fence();
            self.notify();
        }
    }

    pub fn finish_elsewhere(&self, tasks: u64) {
        // Release: pairs with `are_all_finished`.
        self.finished_elsewhere.fetch_add(tasks, Ordering::Release);
    }

    /// Waits until as many tasks as are `awaited`, have finished.
    pub fn wait_for_tasks(&self, deadline: Deadline, awaited: impl Fn() -> u64) -> bool {
        (self.all_finished).wait_until(deadline, || self.are_all_finished(&awaited))
    }

    /// Ends that wait if it is over. The caller has fenced since it finished a task.
    pub fn notify_if_finished(&self, awaited: impl Fn() -> u64) {
        if !self.all_finished.is_empty() && self.are_all_finished(awaited) {
            self.all_finished.notify_all();
        }
    }

    pub fn are_all_finished(&self, awaited: impl Fn() -> u64) -> bool {
        let finished = self.lock().finished();
        // In this order, so that the second includes whatever the finished tasks submitted.
        finished >= awaited()
    }
}

/// The registry, with its lock held.
pub struct Locked<'a> {
    registry: &'a Registry,
    list: MutexGuard<'a, List>,
}

impl Locked<'_> {
    /// Lists a new worker, on the stripe with the fewest users.
    pub fn add(&mut self, thread: String) -> Arc<WorkerHandle> {
        let list = &mut *self.list;
        let users = &mut list.stripe_users;
        let stripe = (0..users.len()).min_by_key(|at| users[*at]).unwrap_or(0);
        users[stripe] += 1;
        let worker = Arc::new(WorkerHandle::new(thread, stripe));
        list.workers.push(worker.clone());
        worker
    }

    /// For a worker that is counted and listed.
    pub fn make_live(&mut self, worker: &Arc<WorkerHandle>, max_size: usize) {
        let (list, live) = (&mut *self.list, self.registry.live() + 1);
        list.largest = list.largest.max(live);
        self.registry.live.store(live, Ordering::Relaxed);
        self.edit_indexes(|it| it.assign(worker, max_size));
    }

    /// Gives a lower index to a worker that is running nothing, unless it has mail.
    pub fn renumber(&mut self, worker: &Arc<WorkerHandle>, max_size: usize) {
        if !worker.has_mail() {
            self.edit_indexes(|it| _ = (it.vacate(worker), it.assign(worker, max_size)));
        }
    }

    fn edit_indexes(&mut self, edit: impl FnOnce(&mut Indexes)) {
        edit(&mut self.list.indexes);
        (self.registry.index_end).store(self.list.indexes.end(), Ordering::Relaxed);
    }

    pub fn indexes(&mut self) -> &mut Indexes {
        &mut self.list.indexes
    }

    pub fn count_adopted(&mut self) {
        self.registry.adopted.fetch_add(1, Ordering::Relaxed);
    }

    /// Calls `meanwhile` when the worker is no longer live, but is still counted.
    pub fn retire(&mut self, worker: &WorkerHandle, meanwhile: impl FnOnce()) {
        worker.set_state(WorkerState::Away);
        self.edit_indexes(|it| it.vacate(worker));
        let registry = self.registry;
        registry.live.store(registry.live() - 1, Ordering::Relaxed);
        meanwhile();
        registry.ctl.release();
    }

    pub fn remove(&mut self, worker: &Arc<WorkerHandle>) {
        let list = &mut *self.list;
        list.workers.retain(|other| !Arc::ptr_eq(other, worker));
        list.stripe_users[worker.stripe()] -= 1;
        list.finished += worker.finished();
    }

    pub fn advance(&mut self, state: RunState) {
        self.registry.ctl.advance(state);
        if state == RunState::Stop {
            self.registry.was_stopped.store(true, Ordering::Relaxed);
        }
    }

    pub fn count(&self, state: WorkerState) -> usize {
        self.list.workers.iter().filter(|it| it.is(state)).count()
    }

    /// How many tasks have ended, in any way.
    pub fn finished(&self) -> u64 {
        let here: u64 = self.list.workers.iter().map(|one| one.finished()).sum();
        here + self.list.finished + self.registry.finished_elsewhere.load(Ordering::Acquire)
    }

    pub fn largest(&self) -> usize {
        self.list.largest
    }
}
