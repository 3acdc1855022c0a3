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

use super::activity::{Activity, WorkerDump};
use super::ctl::{Ctl, RunState};
use super::exits::Exits;
use crate::sync::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, CachePadded, Counter, Deadline, Mutex,
    MutexGuard, Ordering, WaitList, fence,
};

#[derive(Clone, Copy, PartialEq)]
pub enum WorkerState {
    /// Starting or leaving.
    Away,
    /// May take a task at any moment. A worker fences between entering this state and doing so.
    Free,
    Busy,
}

/// The half of a worker that other threads see.
#[derive(Default)]
pub struct WorkerHandle {
    state: CachePadded<AtomicU32>,
    stripe: usize,
    /// Tasks with nothing left to do, hooks and destructors included.
    finished: Counter,
    activity: Activity,
}

impl WorkerHandle {
    #[inline]
    pub fn set_state(&self, state: WorkerState) {
        self.state.store(state as u32, Ordering::Relaxed);
    }

    /// Which of the gate's stripes takes its releases.
    #[inline]
    pub fn stripe(&self) -> usize {
        self.stripe
    }

    #[inline]
    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn dump(&self) -> WorkerDump {
        (self.activity).dump(self.state.load(Ordering::Relaxed) == WorkerState::Busy as u32)
    }

    #[inline]
    pub fn finish_task(&self) {
        self.finished.add(1);
    }

    pub fn finished(&self) -> u64 {
        self.finished.get()
    }
}

#[derive(Default)]
struct List {
    workers: Vec<Arc<WorkerHandle>>,
    stripe_users: Vec<usize>,
    largest: usize,
    /// Those finished by workers that are no longer listed.
    finished: u64,
}

pub struct Registry {
    ctl: Ctl,
    live: AtomicUsize,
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

    fn are_all_finished(&self, awaited: impl Fn() -> u64) -> bool {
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
        let worker = Arc::new(WorkerHandle {
            stripe,
            activity: Activity::new(thread),
            ..WorkerHandle::default()
        });
        list.workers.push(worker.clone());
        worker
    }

    /// For a worker that is counted and listed.
    pub fn make_live(&mut self) {
        let (list, live) = (&mut *self.list, self.registry.live() + 1);
        list.largest = list.largest.max(live);
        self.registry.live.store(live, Ordering::Relaxed);
    }

    pub fn retire(&mut self, worker: &WorkerHandle) {
        worker.set_state(WorkerState::Away);
        let registry = self.registry;
        registry.live.store(registry.live() - 1, Ordering::Relaxed);
        registry.ctl.release();
    }

    pub fn remove(&mut self, worker: &Arc<WorkerHandle>) {
        let list = &mut *self.list;
        list.workers.retain(|other| !Arc::ptr_eq(other, worker));
        list.stripe_users[worker.stripe] -= 1;
        list.finished += worker.finished.get();
    }

    pub fn advance(&mut self, state: RunState) {
        self.registry.ctl.advance(state);
        if state == RunState::Stop {
            self.registry.was_stopped.store(true, Ordering::Relaxed);
        }
    }

    pub fn count(&self, state: WorkerState) -> usize {
        let states = (self.list.workers.iter()).map(|one| one.state.load(Ordering::Relaxed));
        states.filter(|one| *one == state as u32).count()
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
