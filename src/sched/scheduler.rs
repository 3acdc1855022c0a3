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

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::admission::Admission;
use super::context::Context;
use super::exits::Token;
use super::hooks::{Hooks, UserCode};
use super::id::PoolId;
use super::limits::Limits;
use super::metrics::{Count, Metrics, WorkerMetrics};
use super::monitor_handle::MonitorHandle;
use super::pool_table::PoolTable;
use super::queues::{LocalQueues, Queues};
use super::registry::{Registry, WorkerHandle};
use super::returned::Returned;
use super::settings::Settings;
use super::spawn::ThreadInfo;
use super::standby::Standby;
use super::tuning::BackOff;
use crate::config::{Affinity, Config, usable_cpus};
use crate::control::{Gate, GateState, Idle, RunState};
use crate::reject_reason::RejectReason;
use crate::side_queues::{self, Changes, MainQueue, SideQueues};
use crate::sync::{CachePadded, fence};
use crate::work::{Entry, Priority, Record, Waiter};

static POOLS: PoolTable<Scheduler> = PoolTable::new();

const MOST_STRIPES: usize = 64;

/// A worker's part of each component.
pub(crate) struct WorkerParts {
    pub(super) handle: Arc<WorkerHandle>,
    pub(super) queues: LocalQueues,
    pub(super) metrics: Arc<WorkerMetrics>,
}

/// What a pool's threads run.
pub(crate) struct Threads {
    /// A worker's whole life, given its first task if it has one.
    pub(crate) worker: fn(Arc<Scheduler>, WorkerParts, ThreadInfo, Option<Entry>),
    pub(crate) monitor: fn(&Arc<Scheduler>),
}

pub(crate) struct Scheduler {
    id: PoolId,
    cpus: usize,
    affinity: Affinity,
    threads: Threads,
    user_code: UserCode,
    /// Cleared once the application has shut the pool down by hand, or made it the global one.
    holds_exit: AtomicBool,

    settings: Settings,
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
    pub(crate) fn new(config: Config, hooks: Hooks, threads: Threads) -> Arc<Self> {
        let cpus = usable_cpus();
        let stripes = cpus.min(MOST_STRIPES);
        let pool = Arc::new(Self {
            id: PoolId::next(),
            cpus,
            affinity: Affinity::of_this_thread(),
            threads,
            user_code: UserCode::new(hooks),
            holds_exit: AtomicBool::new(true),
            admission: Admission::new(&config, stripes),
            settings: Settings::new(config),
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
    pub(crate) fn find(id: PoolId) -> Option<Arc<Self>> {
        POOLS.get(id)
    }

    #[inline]
    pub(crate) fn affinity(&self) -> &Affinity {
        &self.affinity
    }

    #[inline]
    pub(crate) fn user_code(&self) -> &UserCode {
        &self.user_code
    }

    #[inline]
    pub(crate) fn admission(&self) -> &Admission {
        &self.admission
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn standby(&self) -> &Standby {
        &self.standby
    }

    pub(super) fn returned(&self) -> &Returned {
        &self.returned
    }

    #[inline]
    pub(crate) fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    #[inline]
    pub(crate) fn queues(&self) -> &Queues {
        &self.queues
    }

    #[inline]
    pub(crate) fn side(&self) -> &SideQueues {
        &self.side
    }

    #[inline]
    pub(crate) fn monitor(&self) -> &MonitorHandle {
        &self.monitor
    }

    #[inline]
    pub(super) fn idle(&self) -> &Idle {
        &self.idle
    }

    #[inline]
    pub(super) fn back_off(&self) -> &BackOff {
        &self.back_off
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.id
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(super) fn threads(&self) -> &Threads {
        &self.threads
    }

    /// Whether the program may wait for this pool as it returns.
    pub(crate) fn holds_exit(&self) -> bool {
        self.holds_exit.load(Relaxed)
    }

    pub(crate) fn release_exit(&self) {
        self.holds_exit.store(false, Relaxed);
    }

    pub(crate) fn cpus(&self) -> usize {
        self.cpus
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        self.admission.limits()
    }

    #[inline]
    pub(super) fn gate(&self) -> &Gate {
        self.admission.gate()
    }

    /// The workers, including those whose threads are being started.
    #[inline]
    pub(super) fn workers(&self) -> usize {
        self.registry.ctl().workers()
    }

    pub(crate) fn state(&self) -> RunState {
        self.registry.ctl().state()
    }

    pub(crate) fn config(&self) -> Config {
        self.settings.get()
    }

    /// Runs or drops a task that was handed back, in `run`, which must not unwind.
    pub(crate) fn run_returned(&self, run: impl FnOnce()) {
        self.returned.run(self.id, |is_awaited| {
            if is_awaited {
                self.idle.unpark_all_fork_waiters();
            }
            run();
        });
    }

    pub(super) fn is_returned_running_after_stop(&self) -> bool {
        self.returned.is_running() && self.registry.ctl().has_reached(RunState::Stop)
    }

    /// Wakes whoever the pool's state now lets go on.
    pub(super) fn notify(&self) {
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
    pub(super) fn notify_for_parked_worker(&self) {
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
    pub(super) fn notify_if_finished(&self) {
        self.registry
            .notify_if_finished(|| self.admitted_but_open_runs());
    }

    /// Periodic tasks may follow each other without a break.
    pub(super) fn admitted_but_open_runs(&self) -> u64 {
        let open_runs = self.side.open_runs();
        self.admitted_at_most() - open_runs
    }

    pub(super) fn admitted_at_most(&self) -> u64 {
        self.gate().tasks_at_most() + self.side.accepted()
    }

    /// Whether a worker should stop as soon as it can.
    #[inline(always)]
    pub(super) fn is_oversized(&self) -> bool {
        (self.registry.live() > self.limits().max()) | self.limits().has_spare_stand_in()
    }

    /// Whether every worker is searching or parked.
    pub(crate) fn is_idle(&self) -> bool {
        self.idle.count() >= self.registry.live()
    }

    /// Whether something is waiting for a worker, or for room.
    pub(crate) fn has_waiting_work(&self) -> bool {
        self.has_waiting_tasks() || self.queues.has_forks() || self.admission.has_waiters()
    }

    pub(super) fn has_waiting_tasks(&self) -> bool {
        self.gate().backlog() > 0 || self.side.has_ready()
    }

    // The side queues and the monitor.

    /// For a look that changes nothing. The caller may hold the registry's lock.
    pub(crate) fn lock_side(&self) -> side_queues::Locked<'_> {
        self.side.lock(MainQueue {
            gate: self.gate(),
            tasks: self.queues.tasks(),
            other_work: self.queues.other_work(),
        })
    }

    /// Makes a change to the side queues, and wakes whoever it lets go on. Hold no lock.
    pub(crate) fn edit_side<R>(&self, edit: impl FnOnce(&mut side_queues::Locked<'_>) -> R) -> R {
        let mut side = self.lock_side();
        let result = edit(&mut side);
        self.act_on(side.unlock());
        result
    }

    pub(super) fn act_on(&self, changes: Changes) {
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
    pub(super) fn can_dispatch(&self) -> bool {
        self.side.has_ready() && self.gate().backlog() < 0
    }

    pub(super) fn dispatch_ready(&self) {
        if self.side.has_ready() {
            self.edit_side(|_| ());
        }
    }

    /// Passes on the turn of a `keyed` task that has ended. If `may_take`, returns the task that a
    /// worker with no permit should run next, unless that is one in the main queue.
    pub(super) fn take_ready(&self, keyed: Option<&Record>, may_take: bool) -> Option<Entry> {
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

    pub(crate) fn start_monitor(self: &Arc<Self>) -> Result<(), RejectReason> {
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
        let name = format!("{}-monitor", self.config().name);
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
    pub(super) fn alert_monitor(self: &Arc<Self>) {
        if self.limits().needs_monitor() && self.registry.live() > 0 {
            _ = self.start_monitor();
            self.monitor.wake();
        }
    }

    /// The gate, at a moment when it is not frozen.
    pub(super) fn stable_gate(&self) -> GateState {
        loop {
            match self.gate().load() {
                gate if gate.is_frozen() => drop(self.registry.lock()),
                gate => return gate,
            }
        }
    }

    pub(super) fn exit_token(&self) -> Token {
        self.registry.exits().token()
    }

    /// Whether the pool is shut down, with nothing queued or delayed and every worker free. The workers stay
    /// until then, so that the last tasks keep their parallelism for forks.
    pub(super) fn is_drained(&self) -> bool {
        self.registry.ctl().has_reached(RunState::Shutdown)
            && !self.side.has_tasks()
            && self.gate().backlog() <= -(self.registry.live() as i64)
    }

    pub(super) fn try_terminate(&self) {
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
