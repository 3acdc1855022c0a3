//! One of each part, and the one place that wakes whoever a change lets go on.
//!
//! Three couplings are real:
//!
//! - Starting, retiring, reconfiguring and shutting down change the gate and the registry as one,
//!   under the registry's lock.
//! - A worker gives up its permit before it runs forks, or the bound would be wrong.
//! - "Work was pushed" and "I am going to park" each write, fence, and then read the other.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::pool_table::PoolTable;
use crate::admission::{Admission, Gate, GateState, RejectReason, Wakeups};
use crate::forks::Forks;
use crate::os::{Affinity, usable_cpus};
use crate::queue::{Queue, Ready};
use crate::registry::{
    BackOff, Core, Count, Hooks, Idle, Metrics, MonitorHandle, Registry, RunState, Standby,
    ThreadInfo, Token, UserCode,
};
use crate::settings::{InForce, Limits, MOST_INDEXES, Settings};
use crate::sync::{CachePadded, Waiter, fence, fence_after_rmw};
use crate::task::{Context, Entry, PRIORITIES, PoolId};

static POOLS: PoolTable<Scheduler> = PoolTable::new();

const MOST_STRIPES: usize = 64;

/// What a pool's threads run.
pub struct Threads {
    /// A worker's whole life, given its first task if it has one.
    pub worker: fn(Arc<Scheduler>, Box<Core>, ThreadInfo, Option<Entry>),
    pub monitor: fn(&Arc<Scheduler>),
}

pub struct Scheduler {
    id: PoolId,
    cpus: usize,
    affinity: Affinity,
    threads: Threads,
    user_code: UserCode,
    /// What the crate above keeps with each pool.
    extension: OnceLock<Box<dyn Any + Send + Sync>>,

    in_force: InForce,
    admission: Admission,
    registry: Registry,
    standby: Standby,
    queue: Queue,
    forks: Forks,
    idle: CachePadded<Idle<Box<Core>>>,
    monitor: CachePadded<MonitorHandle>,
    metrics: Metrics,
    back_off: CachePadded<BackOff>,
}

impl Scheduler {
    pub fn new(settings: Settings, hooks: Hooks, threads: Threads) -> Arc<Self> {
        let cpus = usable_cpus();
        let stripes = cpus.min(MOST_STRIPES);
        let pool = Arc::new(Self {
            id: PoolId::next(),
            cpus,
            affinity: Affinity::of_this_thread(),
            threads,
            user_code: UserCode::new(hooks),
            extension: OnceLock::new(),
            admission: Admission::new(&settings, stripes),
            in_force: InForce::new(settings),
            registry: Registry::new(stripes),
            standby: Standby::default(),
            queue: Queue::new(cpus),
            forks: Forks::default(),
            idle: CachePadded::default(),
            monitor: CachePadded::default(),
            metrics: Metrics::new(),
            back_off: CachePadded::default(),
        });
        POOLS.set(pool.id, Some(&pool));
        pool
    }

    /// `None` if the pool has terminated and been dropped.
    pub fn find(id: PoolId) -> Option<Arc<Self>> {
        POOLS.get(id)
    }

    #[inline]
    pub fn affinity(&self) -> &Affinity {
        &self.affinity
    }

    #[inline]
    pub fn user_code(&self) -> &UserCode {
        &self.user_code
    }

    #[inline]
    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    #[inline]
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn standby(&self) -> &Standby {
        &self.standby
    }

    #[inline]
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    #[inline]
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    #[inline]
    pub fn ready(&self) -> &Ready {
        self.queue.ready()
    }

    #[inline]
    pub fn forks(&self) -> &Forks {
        &self.forks
    }

    #[inline]
    pub fn monitor(&self) -> &MonitorHandle {
        &self.monitor
    }

    #[inline]
    pub fn idle(&self) -> &Idle<Box<Core>> {
        &self.idle
    }

    #[inline]
    pub fn back_off(&self) -> &BackOff {
        &self.back_off
    }

    #[inline]
    pub fn id(&self) -> PoolId {
        self.id
    }

    pub fn in_force(&self) -> &InForce {
        &self.in_force
    }

    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    /// The first call makes it.
    pub fn extension<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        let extension = self.extension.get_or_init(|| Box::new(make()));
        extension
            .downcast_ref()
            .expect("only one crate keeps anything here")
    }

    pub fn cpus(&self) -> usize {
        self.cpus
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        self.admission.limits()
    }

    #[inline]
    pub fn gate(&self) -> &Gate {
        self.admission.gate()
    }

    /// The workers, including those whose threads are being started.
    #[inline]
    pub fn workers(&self) -> usize {
        self.registry.ctl().workers()
    }

    /// Every worker's index is below this. It is `max_size`, unless that has just been lowered.
    #[inline]
    pub fn index_count(&self) -> usize {
        (self.limits().max_size().min(MOST_INDEXES)).max(self.registry.index_end())
    }

    pub fn state(&self) -> RunState {
        self.registry.ctl().state()
    }

    pub fn settings(&self) -> Settings {
        self.in_force.get()
    }

    /// Hold no lock. Each change that `wakeups` tells of has ended with a read-modify-write.
    #[inline]
    pub fn wake(&self, wakeups: Wakeups) {
        self.wake_with(wakeups, Waiter::wake);
    }

    /// As `wake`, with a way to wake a submitter, whose waker is user code.
    #[inline]
    pub fn wake_with(&self, mut wakeups: Wakeups, wake: impl Fn(Waiter)) {
        fence_after_rmw();
        // A worker that is free and not yet idle will look for itself.
        if wakeups.worker && (self.idle.has_any() || !self.ready().is_side_busy()) {
            while self.ready().has_side() && !self.ready().dispatch(&self.admission, &mut wakeups) {
                self.stable_gate();
            }
            if self.idle.has_any() && self.ready().has_main() {
                self.idle.notify_one();
            }
        }
        if wakeups.monitor {
            self.monitor.wake();
        }
        if wakeups.joiners {
            self.queue.joiners().notify_all();
        }
        for priority in PRIORITIES
            .into_iter()
            .filter(|it| wakeups.room[*it as usize])
        {
            (self.admission.room(priority).pop().into_iter()).for_each(&wake);
        }
        wakeups.submitters.into_iter().for_each(wake);
        if wakeups.everyone {
            self.notify();
            self.try_terminate();
        }
    }

    /// Calls `change`, and then wakes whoever it lets go on.
    #[inline]
    pub fn change<R>(&self, change: impl FnOnce(&mut Wakeups) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let result = change(&mut wakeups);
        self.wake(wakeups);
        result
    }

    /// Wakes whoever the pool's state now lets go on.
    pub fn notify(&self) {
        fence();
        self.dispatch();
        self.registry.notify();
        self.notify_if_finished();
        self.idle.notify_watchers();
        if self.idle.has_any() && (self.is_drained() || self.ready().has_main()) {
            self.idle.notify_one();
        }
        self.admission.notify(self.workers());
    }

    /// Has every submitter that waits try again.
    pub fn notify_submitters(&self) {
        self.change(|wakeups| {
            wakeups.submitters.extend(self.admission.take_waiters());
            if self.ready().is_mixed() {
                self.queue.keys().follow_limits(&self.admission, wakeups);
            }
        });
    }

    /// Whether a worker that has registered as parked, or whose core has been lent, is needed.
    pub fn has_work_for_parked_worker(&self) -> bool {
        self.ready().has_main() || self.can_dispatch() || self.forks.has_any()
    }

    /// The caller has fenced since it finished a task.
    pub fn notify_if_finished(&self) {
        (self.registry).notify_if_finished(|| self.accepted_but_open_runs());
    }

    /// Periodic tasks may follow each other without a break.
    pub fn accepted_but_open_runs(&self) -> u64 {
        let open_runs = self.admission.timers().open_runs();
        self.accepted() - open_runs
    }

    /// May be too high for a moment.
    pub fn accepted(&self) -> u64 {
        self.gate().accepted_at_most()
    }

    /// Call when the last worker has run out of work.
    pub fn trim(&self) {
        if self.ready().is_mixed() || self.monitor.is_started() {
            self.ready().trim();
            self.sweep_if_due();
        }
    }

    pub fn sweep_if_due(&self) {
        (self.queue.dependents()).sweep_if_due(|| self.admission.unstarted());
        if (self.queue.timers()).needs_sweep(|| self.admission.unstarted()) {
            self.monitor.wake();
        }
    }

    /// Whether a worker should stop as soon as it can.
    #[inline(always)]
    pub fn is_oversized(&self) -> bool {
        self.limits().is_exceeded_by(self.registry.live())
    }

    /// Whether every worker is searching or parked.
    pub fn is_idle(&self) -> bool {
        self.idle.count() >= self.registry.live()
    }

    /// Whether something is waiting for a worker, or for room.
    pub fn has_waiting_work(&self) -> bool {
        self.has_waiting_tasks() || self.forks.has_any() || self.admission.has_waiters()
    }

    pub fn has_waiting_tasks(&self) -> bool {
        self.gate().backlog() > 0 || self.has_ready_aside()
    }

    /// Whether a task that has no permit of its own could start now.
    pub fn has_ready_aside(&self) -> bool {
        self.ready().is_mixed() && self.admission.has_ready_aside()
    }

    /// Whether a task is in a side lane, and a worker is free for it.
    pub fn can_dispatch(&self) -> bool {
        self.ready().has_side() && self.gate().backlog() < 0
    }

    pub fn dispatch(&self) {
        if self.ready().has_side() {
            self.ready().set_side_busy(false);
            self.change(|wakeups| wakeups.worker = true);
        }
    }

    #[inline]
    pub fn start_monitor(self: &Arc<Self>) -> Result<(), RejectReason> {
        if self.monitor.is_started() || self.state() >= RunState::Tidying {
            return Ok(());
        }
        let (pool, alive, _starting) = (self.clone(), self.exit_token(), self.exit_token());
        let main = move || {
            let _alive = alive;
            Context::set_thread_of(pool.id);
            (pool.threads.monitor)(&pool);
            // Before the token, because the hooks may go with it.
            drop(pool);
        };
        let name = format!("{}-monitor", self.settings().name);
        let started = self.affinity.apply(|| self.monitor.start(name, main));
        let thread = started.map_err(|_| {
            self.metrics.add(Count::SpawnFailures, 1);
            RejectReason::SpawnFailed
        })?;
        (thread.into_iter()).for_each(|it| self.registry.exits().join_at_termination(it));
        Ok(())
    }

    /// Has the monitor look at the workers, if a setting needs that. Without it, tasks expire only
    /// when a worker reaches them, and the next worker to start tries again.
    pub fn alert_monitor(self: &Arc<Self>) {
        if self.limits().needs_monitor() && self.registry.live() > 0 {
            _ = self.start_monitor();
            self.monitor.wake();
        }
    }

    /// The gate, at a moment when it is not frozen.
    pub fn stable_gate(&self) -> GateState {
        loop {
            match self.gate().load() {
                gate if gate.is_frozen() => drop(self.registry.lock()),
                gate => return gate,
            }
        }
    }

    pub fn exit_token(&self) -> Token {
        self.registry.exits().token()
    }

    /// Whether the pool is shut down, with nothing queued, delayed or detached and every worker free. The workers stay
    /// until then, so that the last tasks keep their parallelism for forks.
    pub fn is_drained(&self) -> bool {
        self.registry.ctl().has_reached(RunState::Shutdown)
            && !self.admission.has_any_aside()
            && self.gate().backlog() <= self.registry.adopted() as i64 - self.registry.live() as i64
            && self.forks.detached().is_done()
    }

    /// Whether the pool is shut down and has no task left, so that only forks keep it from ending.
    #[inline]
    pub fn is_ending(&self) -> bool {
        self.registry.ctl().has_reached(RunState::Shutdown)
            && !self.admission.has_any_aside()
            && self.registry.are_all_finished(|| self.accepted())
    }

    pub fn try_terminate(&self) {
        let hook = || {
            self.monitor.wake();
            Context::inside(self.id, || {
                self.user_code.call(|hooks| &hooks.on_terminated)
            });
        };
        (self.registry).try_terminate(|| !self.admission.has_any_aside(), hook);
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        POOLS.set(self.id, None);
    }
}
