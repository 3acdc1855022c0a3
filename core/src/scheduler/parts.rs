//! One of each component, and whom to wake when they change. The steps that span them are in
//! `admit`, `growth`, `retirement`, `reconfigure` and `shutdown`.
//!
//! Three couplings are real:
//!
//! - Starting, retiring, reconfiguring and shutting down change the gate and the registry as one,
//!   under the registry's lock.
//! - A worker gives up its permit before it runs forks, or the bound would be wrong.
//! - "Work was pushed" and "I am going to park" each write, fence, and then read the other.
//!
//! After a push and after a task, the wake-up is inline. Every other change calls `notify`.

use std::any::Any;
use std::sync::Arc;

use super::pool_table::PoolTable;
use crate::admission::{Admission, Gate, GateState, RejectReason};
use crate::os::{Affinity, usable_cpus};
use crate::queue::{Changes, LocalQueues, MainQueue, Queues, SideQueues, state};
use crate::registry::{
    BackOff, Count, Hooks, Idle, Metrics, MonitorHandle, Registry, Returned, RunState, Standby,
    ThreadInfo, Token, UserCode, WorkerHandle, WorkerMetrics,
};
use crate::settings::{InForce, Limits, Settings};
use crate::sync::{CachePadded, Waiter, fence};
use crate::task::{Context, Entry, PoolId, Priority, Record};

static POOLS: PoolTable<Scheduler> = PoolTable::new();

const MOST_STRIPES: usize = 64;

/// A worker's part of each component.
pub struct WorkerParts {
    pub handle: Arc<WorkerHandle>,
    pub queues: LocalQueues,
    pub metrics: Arc<WorkerMetrics>,
}

/// What a pool's threads run.
pub struct Threads {
    /// A worker's whole life, given its first task if it has one.
    pub worker: fn(Arc<Scheduler>, WorkerParts, ThreadInfo, Option<Entry>),
    pub monitor: fn(&Arc<Scheduler>),
}

pub struct Scheduler {
    id: PoolId,
    cpus: usize,
    affinity: Affinity,
    threads: Threads,
    user_code: UserCode,
    /// What the crate above keeps with each pool.
    extension: Box<dyn Any + Send + Sync>,

    in_force: InForce,
    admission: Admission,
    registry: Registry,
    standby: Standby,
    returned: Returned,
    queues: Queues,
    side: SideQueues,
    idle: CachePadded<Idle>,
    monitor: CachePadded<MonitorHandle>,
    metrics: Metrics,
    back_off: CachePadded<BackOff>,
}

impl Scheduler {
    pub fn new(
        settings: Settings,
        hooks: Hooks,
        threads: Threads,
        extension: Box<dyn Any + Send + Sync>,
    ) -> Arc<Self> {
        let cpus = usable_cpus();
        let stripes = cpus.min(MOST_STRIPES);
        let pool = Arc::new(Self {
            id: PoolId::next(),
            cpus,
            affinity: Affinity::of_this_thread(),
            threads,
            user_code: UserCode::new(hooks),
            extension,
            admission: Admission::new(&settings, stripes),
            in_force: InForce::new(settings),
            registry: Registry::new(stripes),
            standby: Standby::default(),
            returned: Returned::default(),
            queues: Queues::new(),
            side: SideQueues::default(),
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

    pub fn returned(&self) -> &Returned {
        &self.returned
    }

    #[inline]
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    #[inline]
    pub fn queues(&self) -> &Queues {
        &self.queues
    }

    #[inline]
    pub fn side(&self) -> &SideQueues {
        &self.side
    }

    #[inline]
    pub fn monitor(&self) -> &MonitorHandle {
        &self.monitor
    }

    #[inline]
    pub fn idle(&self) -> &Idle {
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

    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.extension.downcast_ref()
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

    pub fn state(&self) -> RunState {
        self.registry.ctl().state()
    }

    pub fn settings(&self) -> Settings {
        self.in_force.get()
    }

    /// Runs or drops a task that was handed back, in `run`, which must not unwind.
    pub fn run_returned(&self, run: impl FnOnce()) {
        self.returned.run(self.id, |is_awaited| {
            if is_awaited {
                self.idle.unpark_all_fork_waiters();
            }
            run();
        });
    }

    pub fn is_returned_running_after_stop(&self) -> bool {
        self.returned.is_running() && self.registry.ctl().has_reached(RunState::Stop)
    }

    /// Wakes whoever the pool's state now lets go on.
    pub fn notify(&self) {
        fence();
        self.dispatch_ready();
        self.registry.notify();
        self.notify_if_finished();
        self.idle.notify_watchers();
        if self.idle.has_any() && (self.is_drained() || self.queues.has_tasks()) {
            self.idle.notify_one();
        }
        self.admission.notify(self.workers());
    }

    /// Takes the last look that a worker takes before it parks, for one that has been lent.
    pub fn notify_for_parked_worker(&self) {
        if self.queues.has_tasks()
            || self.side.has_ready()
            || self.queues.has_forks()
            || self.is_drained()
            || self.is_oversized()
            || self.admission.has_waiters()
        {
            self.idle.notify_one();
        }
    }

    /// The caller has fenced since it finished a task.
    pub fn notify_if_finished(&self) {
        self.registry
            .notify_if_finished(|| self.admitted_but_open_runs());
    }

    /// Periodic tasks may follow each other without a break.
    pub fn admitted_but_open_runs(&self) -> u64 {
        let open_runs = self.side.open_runs();
        self.admitted_at_most() - open_runs
    }

    pub fn admitted_at_most(&self) -> u64 {
        self.gate().tasks_at_most() + self.side.accepted()
    }

    /// Whether a worker should stop as soon as it can.
    #[inline(always)]
    pub fn is_oversized(&self) -> bool {
        (self.registry.live() > self.limits().max()) | self.limits().has_spare_stand_in()
    }

    /// Whether every worker is searching or parked.
    pub fn is_idle(&self) -> bool {
        self.idle.count() >= self.registry.live()
    }

    /// Whether something is waiting for a worker, or for room.
    pub fn has_waiting_work(&self) -> bool {
        self.has_waiting_tasks() || self.queues.has_forks() || self.admission.has_waiters()
    }

    pub fn has_waiting_tasks(&self) -> bool {
        self.gate().backlog() > 0 || self.side.has_ready()
    }

    // The side queues and the monitor.

    /// For a look that changes nothing. The caller may hold the registry's lock.
    pub fn lock_side(&self) -> state::Locked<'_> {
        self.side.lock(MainQueue {
            gate: self.gate(),
            tasks: self.queues.tasks(),
            other_work: self.queues.other_work(),
        })
    }

    /// Makes a change to the side queues, and wakes whoever it lets go on. Hold no lock.
    pub fn edit_side<R>(&self, edit: impl FnOnce(&mut state::Locked<'_>) -> R) -> R {
        let mut side = self.lock_side();
        let result = edit(&mut side);
        self.act_on(side.unlock());
        result
    }

    pub fn act_on(&self, changes: Changes) {
        if changes.has_queued {
            self.idle.notify_one();
        }
        if changes.is_alarm_moved {
            self.monitor.wake();
        }
        let has_room = |priority: &Priority| changes.has_room[*priority as usize];
        (Priority::ALL.into_iter().filter(has_room)).for_each(|it| self.admission.notify_one(it));
        // The oldest submitter may be waiting for another key.
        if changes.is_key_freed && self.admission.has_waiters() && self.idle.has_any() {
            self.admission.take_waiters().for_each(Waiter::wake);
        }
        if changes.must_retry {
            self.stable_gate();
            self.act_on(self.lock_side().unlock());
        }
    }

    /// Whether a task in the side queues is ready, and a worker is free for it.
    pub fn can_dispatch(&self) -> bool {
        self.side.has_ready() && self.gate().backlog() < 0
    }

    pub fn dispatch_ready(&self) {
        if self.side.has_ready() {
            self.edit_side(|_| ());
        }
    }

    /// Passes on the turn of a `keyed` task that has ended. If `may_take`, returns the task that a
    /// worker with no permit should run next, unless that is one in the main queue.
    pub fn take_ready(&self, keyed: Option<&Record>, may_take: bool) -> Option<Entry> {
        if keyed.is_none() && !(may_take && self.side.has_ready()) {
            return None;
        }
        let plain_gone = self.queues.plain_gone();
        self.edit_side(|side| {
            keyed.inspect(|task| side.pass_turn(task));
            may_take
                .then(|| side.take_next(plain_gone))?
                .map(Entry::Cell)
        })
    }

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

    /// Whether the pool is shut down, with nothing queued or delayed and every worker free. The workers stay
    /// until then, so that the last tasks keep their parallelism for forks.
    pub fn is_drained(&self) -> bool {
        self.registry.ctl().has_reached(RunState::Shutdown)
            && !self.side.has_tasks()
            && self.gate().backlog() <= -(self.registry.live() as i64)
    }

    pub fn try_terminate(&self) {
        let hook = || {
            self.monitor.wake();
            Context::inside(self.id, || {
                self.user_code.call(|hooks| &hooks.on_terminated)
            });
        };
        (self.registry).try_terminate(|| self.lock_side().is_empty(), hook);
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        POOLS.set(self.id, None);
    }
}
