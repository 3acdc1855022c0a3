//! One thread's loop: find work, run it, park, and in the end retire.
//!
//! A worker is *free* while it holds a permit of the gate, and only then takes a task. It releases
//! a new one as each task ends. To run forks it reacquires its permit, or does not release one.
//! Nor does it release one if it goes straight on to a task from the side queues.

use std::cell::Cell;
use std::sync::Arc;

use super::run;
use crate::forks::{Fork, ForkCache};
use crate::os::Stack;
use crate::queue::LocalQueues;
use crate::registry::{
    BackOff, Count, Offers, Parker, RunState, Seat, SpinBudget, ThreadInfo, WorkerState, tuning,
};
use crate::scheduler::{Retirement, Scheduler, WorkerParts, growth, reconfigure, retirement};
use crate::settings::{Rejection, Size};
use crate::sync::unwind::Payload;
use crate::sync::{
    Deadline, Instant, MODELLED, Pinned, Scoped, Spin, Steal, Time, Waiter, fence,
    plain_thread_local, thread,
};
use crate::task::{Claimed, Context, Entry, Frame, FrameId, Label, Priority, Publisher, Record};
use crate::trace::event;

/// Once in this many turns a worker looks at what it would otherwise leave for last.
const FAIRNESS_PERIOD: usize = if MODELLED { 4 } else { 32 };
/// After a failed start, a worker passes up this many chances to try again for its forks.
const GROWTH_PAUSE: u32 = 1024;

plain_thread_local! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

plain_thread_local! {
    static OTHER_POOL: Scoped<Arc<Scheduler>> = Scoped::new();
}

/// What a worker goes on to without becoming free.
enum Next {
    Fork(Fork),
    Task(Entry),
}

pub struct Worker {
    pool: Arc<Scheduler>,
    parts: WorkerParts,
    cache: ForkCache,
    parker: Arc<Parker>,
    seat: Arc<Seat>,
    stack: Stack,
    is_temporary: bool,
    /// Whether `Idle` counts it as searching.
    searching: Cell<bool>,
    retired: Cell<Option<Retirement>>,
    /// A loop has left its work for a task, so a run of forks should pause too.
    is_taking_turns: Cell<bool>,
    is_blocked: Cell<bool>,
    /// For `run::observed`.
    last_end: Cell<Option<Time>>,
    tasks_run: Cell<usize>,
    growth_pause: Cell<u32>,
    /// How many tasks the others had finished when waiting for them was last in vain.
    others_stuck_at: Cell<Option<u64>>,
    spin_budget: SpinBudget,
    offers: Offers,
}

impl Worker {
    pub fn main(
        pool: Arc<Scheduler>,
        parts: WorkerParts,
        thread: ThreadInfo,
        first_task: Option<Entry>,
    ) {
        let _alive = pool.exit_token();
        thread::keep_until_exit(&thread.handle, pool.exit_token());
        let worker = Self {
            pool,
            seat: Seat::for_this_thread(parts.handle.clone()),
            parts,
            cache: ForkCache::new(),
            parker: Parker::for_this_thread(),
            stack: Stack::new(thread.stack_size),
            is_temporary: thread.is_temporary,
            searching: Cell::new(false),
            retired: Cell::new(None),
            is_taking_turns: Cell::new(false),
            is_blocked: Cell::new(false),
            last_end: Cell::new(None),
            tasks_run: Cell::new(0),
            growth_pause: Cell::new(0),
            others_stuck_at: Cell::new(None),
            spin_budget: SpinBudget::new(),
            offers: Offers::default(),
        };
        let pool = &worker.pool;
        if !worker.is_temporary {
            Context::set_thread_of(pool.id());
        }
        worker.parts.metrics.start_cpu_clock();
        pool.alert_monitor();
        Context::inside(pool.id(), || {
            // Not yet a worker to the hook: what it submits must not wait on this thread's deque.
            pool.user_code().call(|hooks| &hooks.on_thread_start);
            worker.enter(|| worker.work(first_task));
            while worker.retired.take() == Some(Retirement::Relieved)
                && let Some(first_task) = retirement::stand_by(pool, &worker.seat)
            {
                pool.alert_monitor();
                worker.enter(|| worker.work(first_task));
            }
            event!(
                pool,
                debug,
                "worker retired",
                pool_size = pool.registry().live()
            );
            pool.user_code().call(|hooks| &hooks.on_thread_stop);
        });
        retirement::remove_worker(pool, &worker.parts, thread);
    }

    fn work(&self, first_task: Option<Entry>) {
        if first_task.is_none() {
            self.start_searching();
        }
        self.pool.idle().finish_starting();
        match first_task {
            Some(task) => self.go_on(Next::Task(task)),
            None => self.mark_free(),
        }
        self.run_tasks();
        while !self.has_retired() {
            self.search();
        }
        self.pool.notify();
    }

    /// For a worker whose permit someone else has released.
    fn mark_free(&self) {
        self.parts.handle.set_state(WorkerState::Free);
        fence();
    }

    /// Returns after running tasks, trying for a fork, or retiring. Tasks come first.
    #[cold]
    fn search(&self) {
        let (pool, queues) = (&*self.pool, self.pool.queues());
        self.start_searching();
        queues.mark_if_empty(self.queues());
        fence();
        pool.notify_if_finished();
        // Releasing its permit woke only a submitter of normal priority.
        let others = [Priority::High, Priority::Low].map(|it| pool.admission().room(it).pop());
        others.into_iter().flatten().for_each(|it| self.wake(it));
        self.spin_budget.rest_if_unhelpful();
        let mut spin = self.spin_budget.take();
        let (mut idle_since, mut timed_out) = (None, false);
        while !((queues.has_tasks() && self.run_tasks()) || self.has_retired()) {
            if pool.can_dispatch() {
                self.detain(&mut || pool.dispatch_ready());
            } else if queues.has_forks() {
                return self.try_forks();
            } else if let Some(why) = self.reason_to_retire(timed_out) {
                // It cannot while a task is on its way to the queue, so wait for that.
                if !self.retire(why, true) {
                    thread::yield_now();
                }
            } else if !(pool.back_off().may_spin(pool.idle(), pool.cpus())
                && spin.as_mut().is_some_and(Spin::pause))
            {
                let since = *idle_since.get_or_insert_with(Instant::now);
                timed_out = self.park(since);
                self.spin_budget.record_sleep(since, spin.is_some());
            }
        }
    }

    /// Returns `true` if the keep-alive ran out. Either way the worker is searching again.
    fn park(&self, idle_since: Instant) -> bool {
        let (pool, idle) = (&*self.pool, self.pool.idle());
        // A future that was woken for this worker's permit may never be polled again.
        (pool.admission().take_waiters()).for_each(|waiter| self.wake(waiter));
        idle.register(&self.parker, std::ptr::from_ref(self).expose_provenance());
        // A borrower may use this worker's cells from here on, so nothing may run user code.
        let needed = pool.queues().has_tasks()
            || pool.can_dispatch()
            || pool.queues().has_forks()
            || self.reason_to_retire(false).is_some();
        if !needed && pool.is_idle() {
            pool.back_off().end();
        }
        let timed_out = !needed && !self.parker.park(self.keep_alive(idle_since));
        if !idle.deregister(&self.parker) {
            // That can run user code, to which this thread must not be the worker.
            Scoped::set(&CURRENT, None, || growth::find_successor(&self.pool));
            self.parker.park(Deadline::NEVER);
            return false;
        }
        timed_out
    }

    fn keep_alive(&self, idle_since: Instant) -> Deadline {
        let limits = self.pool.limits();
        match self.pool.registry().live() > limits.floor() {
            true => Deadline::since(idle_since, limits.keep_alive()),
            false => Deadline::NEVER,
        }
    }

    fn reason_to_retire(&self, timed_out: bool) -> Option<Retirement> {
        let (limits, live) = (self.pool.limits(), self.pool.registry().live());
        if self.is_temporary || self.pool.is_drained() {
            Some(Retirement::Done)
        } else if self.pool.is_oversized() {
            Some(self.why_oversized())
        } else {
            (timed_out && live > limits.floor()).then_some(Retirement::KeepAlive)
        }
    }

    #[cold]
    fn why_oversized(&self) -> Retirement {
        match self.pool.registry().live() > self.pool.limits().max() || self.is_temporary {
            true => Retirement::Surplus,
            false => Retirement::Relieved,
        }
    }

    #[inline]
    fn has_retired(&self) -> bool {
        self.retired.get().is_some()
    }

    #[cold]
    fn retire(&self, why: Retirement, is_free: bool) -> bool {
        if retirement::retire(&self.pool, (&self.parts, &self.seat), why, is_free) {
            self.retired.set(Some(why));
            Scoped::clear(&CURRENT);
            if self.searching.replace(false) {
                _ = self.pool.idle().stop_searching();
                // Until now it made a busy worker look idle.
                self.pool.monitor().wake_if_dormant();
            }
            retirement::replace_retired(&self.pool);
        }
        self.has_retired()
    }

    fn start_searching(&self) {
        self.last_end.set(None);
        if !self.searching.replace(true) {
            self.pool.idle().start_searching();
        }
    }

    #[inline]
    fn stop_searching(&self) {
        if self.searching.get() {
            self.searching.set(false);
            let is_last = self.pool.idle().stop_searching();
            self.pool.monitor().wake_if_dormant();
            if is_last {
                growth::find_successor(&self.pool);
            }
        }
    }

    /// Releases a permit, or retires if the pool is oversized. Returns whom to wake.
    #[inline(always)]
    fn become_free(&self, pool: &Scheduler) -> Option<Waiter> {
        if pool.is_oversized() && self.retire(self.why_oversized(), false) {
            return None;
        }
        self.parts.handle.set_state(WorkerState::Free);
        pool.admission().release(self.parts.handle.stripe())
    }

    /// Runs user code on a worker that may be free, so that no work is left to it meanwhile.
    #[cold]
    fn detain(&self, user_code: &mut dyn FnMut()) {
        let was_searching = self.searching.get();
        self.last_end.set(None);
        self.pool.idle().detain(|| {
            self.stop_searching();
            user_code();
        });
        if was_searching {
            self.start_searching();
        }
    }

    // Tasks.

    /// Runs tasks until it finds none or retires. Returns `false` if it found none at all.
    #[inline(never)]
    fn run_tasks(&self) -> bool {
        let (pool, queues) = (&*self.pool, self.pool.queues());
        let (injector, mut found) = (queues.tasks().injector(), false);
        while !self.has_retired() {
            let injector_first =
                queues.is_injector_first() & !pool.registry().ctl().has_reached(RunState::Stop);
            if injector_first && self.is_fairness_turn() {
                self.last_end.set(None);
                tuning::keep_distance(injector, pool.limits().capacity());
            }
            let ran = (!injector_first && self.run_if_any(Self::task_before_injector))
                || match injector.steal_with(
                    // Not from the middle of a move to the front.
                    || !queues.tasks().is_front_in_use(),
                    #[inline(always)]
                    |entry| self.run_entry(pool, entry),
                ) {
                    Steal::Success(()) => true,
                    Steal::Empty => self.run_if_any(Self::steal_task),
                    Steal::Retry if self.backed_off() => false,
                    Steal::Retry => continue,
                };
            if !ran {
                break;
            }
            found = true;
        }
        found
    }

    #[inline]
    fn is_fairness_turn(&self) -> bool {
        self.tasks_run.get() % FAIRNESS_PERIOD == FAIRNESS_PERIOD - 1
    }

    fn task_before_injector(&self) -> Option<Entry> {
        if self.pool.registry().ctl().has_reached(RunState::Stop) {
            // `shutdown_now` is collecting the tasks. Any left after it were still being submitted.
            drop(self.pool.registry().lock());
        }
        (self.pool.queues().tasks().pop_front())
            .or_else(|| self.is_fairness_turn().then(|| self.steal_task())?)
            .or_else(|| self.queues().pop_task())
    }

    fn steal_task(&self) -> Option<Entry> {
        self.pool.queues().mark_if_empty(self.queues());
        let task = self.pool.queues().steal_task(Some(self.queues()));
        task.inspect(|_| self.parts.metrics.count_steal())
    }

    /// After a lost race for a task, sleeps if others do better without this worker.
    #[cold]
    fn backed_off(&self) -> bool {
        let (pool, tasks) = (&*self.pool, self.pool.queues().tasks());
        if !BackOff::is_contended(tasks.injector()) {
            return false;
        }
        self.start_searching();
        let since = Instant::now();
        let timed_out = || self.keep_alive(since).has_passed();
        // An eviction would count as a task taken, though nobody ran it.
        let evicts = || pool.limits().rejection() == Rejection::DiscardOldest;
        let awake = pool.registry().live().saturating_sub(pool.idle().parked());
        let may_sleep = || !(evicts() || pool.queues().has_forks() || timed_out());
        (pool.back_off()).sleep(awake, || tasks.injector().taken(), may_sleep);
        if timed_out() {
            self.retire(Retirement::NotNeeded, true);
        }
        true
    }

    #[inline(never)]
    fn run_if_any(&self, take: impl FnOnce(&Self) -> Option<Entry>) -> bool {
        let mut entry = take(self);
        entry.as_mut().map(|entry| self.run_apart(entry)).is_some()
    }

    /// The one copy of `run_entry` outside the inner loop.
    #[inline(never)]
    fn run_apart(&self, entry: &mut Entry) {
        self.run_entry(&self.pool, entry);
    }

    /// Runs a task that this worker took while free, and leaves it free or retired. `pool` is its
    /// own, passed down so that it stays in a register.
    #[inline(always)]
    fn run_entry(&self, pool: &Scheduler, entry: &mut Entry) {
        let Some(task) = entry.claim_to_run() else {
            return pool.queues().forget_dead(1);
        };
        self.start_task();
        if task.has_options() | pool.limits().is_observing() {
            return self.run_observed_and_go_on(task);
        }
        let mut next = None;
        run::plain(
            pool,
            &self.parts,
            task,
            self,
            #[inline(always)]
            || self.end_task(pool, None, &mut next),
        );
        if let Some(next) = next {
            self.go_on(next);
        }
    }

    #[inline(always)]
    fn start_task(&self) {
        self.parts.handle.set_state(WorkerState::Busy);
        self.stop_searching();
        self.tasks_run.set(self.tasks_run.get().wrapping_add(1));
    }

    /// Passes on the turn of a `keyed` task. Then sets `next`, or else becomes free.
    #[inline(always)]
    fn end_task(&self, pool: &Scheduler, keyed: Option<&Record>, next: &mut Option<Next>) {
        if keyed.is_some() || pool.queues().may_have_other_work() {
            self.choose_next(keyed, next);
        }
        if next.is_none()
            && let Some(submitter) = self.become_free(pool)
        {
            self.wake(submitter);
        }
    }

    #[inline(never)]
    fn choose_next(&self, keyed: Option<&Record>, next: &mut Option<Next>) {
        let fork = self.fork_before_next_task();
        let task = self.ready_task(keyed, fork.is_none());
        *next = fork.map(Next::Fork).or(task);
    }

    /// Passes on the turn of a `keyed` task and, if it `may_take` one, takes a ready task.
    fn ready_task(&self, keyed: Option<&Record>, may_take: bool) -> Option<Next> {
        let pool = &self.pool;
        let may_take = may_take && !pool.is_oversized();
        let task = pool.take_ready(keyed, may_take);
        if keyed.is_some() {
            growth::grow_for_ready_tasks(pool);
        }
        task.map(Next::Task)
    }

    #[inline(never)]
    fn run_observed_and_go_on(&self, task: Claimed<'_>) {
        if let Some(next) = self.run_observed(task) {
            self.go_on(next);
        }
    }

    #[inline(always)]
    fn run_observed(&self, task: Claimed<'_>) -> Option<Next> {
        let (pool, mut next) = (&*self.pool, None);
        let keyed = task.record().filter(|it| it.options().key.is_some());
        let end_task = || self.end_task(pool, keyed, &mut next);
        run::observed(pool, &self.parts, (task, &self.last_end), self, end_task);
        next
    }

    /// Starts with no permit, and ends free or retired.
    #[inline(never)]
    fn go_on(&self, first: Next) {
        let mut next = Some(first);
        while let Some(work) = next {
            next = match work {
                Next::Fork(fork) => self.run_forks(fork),
                Next::Task(mut entry) => match entry.claim_to_run() {
                    Some(task) => {
                        self.start_task();
                        self.run_observed(task)
                    }
                    // Whoever claimed it has released a permit, which is now this worker's.
                    None => {
                        self.pool.queues().forget_dead(1);
                        return self.mark_free();
                    }
                },
            };
        }
    }

    /// Runs a task whose permit has been released, in the middle of other work. If the stack is
    /// low, the worker goes on on a new thread until that task ends.
    pub fn run_nested(&self, task: Claimed<'_>, is_returned: bool) {
        let run = |worker: &Self, (task, is_returned, context): (_, _, Context), moved: bool| {
            let (pool, user_code) = (&*worker.pool, worker.pool.user_code());
            let run = || match is_returned {
                true => run::on_caller(user_code, task),
                false => Frame::root(None, || {
                    let keyed = task.record().filter(|it| it.options().key.is_some());
                    let pass_turn = || _ = worker.ready_task(keyed, false);
                    let task = (task, &Cell::new(None));
                    run::observed(pool, &worker.parts, task, user_code, pass_turn);
                }),
            };
            if !moved {
                return Self::at_home(run);
            }
            Context::set_thread_of(pool.id());
            context.enter(|| {
                user_code.call(|hooks| &hooks.on_thread_start);
                worker.enter(run);
                user_code.call(|hooks| &hooks.on_thread_stop);
            });
        };
        let nested = (task, is_returned, Context::get());
        self.stack.nest(|| match self.stack.is_low(0) {
            true => self.stack.extend(self, nested, run),
            false => run(self, nested, false),
        });
        self.pool.notify();
    }

    // Forks.

    /// The fork to run instead of becoming free, if the queued tasks would otherwise starve it.
    #[inline(never)]
    fn fork_before_next_task(&self) -> Option<Fork> {
        let (pool, queues) = (&*self.pool, self.pool.queues());
        queues.mark_if_empty(self.queues());
        let is_due = self.is_fairness_turn()
            || (queues.has_own_or_shared_forks(self.queues()) && self.are_tasks_waiting());
        (is_due && !pool.is_oversized()).then(|| self.find_fork())?
    }

    fn find_fork(&self) -> Option<Fork> {
        (self.queues().pop_fork())
            .or_else(|| self.pool.queues().forks().pop())
            .or_else(|| self.steal_fork(None))
    }

    /// A fork that is within one of the `frames`, or else one that may be hiding such a fork.
    pub fn find_fork_within(&self, frames: [&[FrameId]; 2]) -> Option<Fork> {
        let frames = || frames.into_iter().flatten();
        let is_wanted = |fork: &Fork| frames().any(|id| fork.frame().is_within(*id));
        let label = frames().fold(0, |all, id| all | id.label());
        (self.pool.queues().forks().take(is_wanted)).or_else(|| self.steal_fork(Some(label)))
    }

    fn steal_fork(&self, label: Option<Label>) -> Option<Fork> {
        self.pool.queues().mark_if_empty(self.queues());
        let fork = self.pool.queues().steal_fork(self.queues(), label);
        fork.inspect(|_| self.parts.metrics.count_steal())
    }

    /// Has this free worker run forks, if it gets one and no task is counting on it. It has the
    /// fork before it gives up its permit, so that losing a race for one never makes it look busy.
    fn try_forks(&self) {
        let Some(fork) = self.find_fork() else { return };
        if self.pool.admission().gate().reacquire(0) {
            return self.go_on(Next::Fork(fork));
        }
        // The task may still be on its way to the queue.
        growth::push_fork(&self.pool, fork);
        thread::yield_now();
    }

    /// Runs a fork and those it leaves behind. Starts with no permit, and ends free or retired
    /// unless it returns a task.
    fn run_forks(&self, first: Fork) -> Option<Next> {
        let pool = &*self.pool;
        self.parts.handle.set_state(WorkerState::Busy);
        self.stop_searching();
        fence();
        pool.notify_if_finished();
        // Held until this worker is free, which a map that has ended waits for.
        let mut driver = first.driver_frame().cloned();
        self.cache.run(first, None);
        for turn in 1usize.. {
            if (self.is_taking_turns.take() || turn.is_multiple_of(FAIRNESS_PERIOD))
                && self.is_wanted_elsewhere()
            {
                break;
            }
            let Some(fork) = self.queues().pop_fork() else {
                break;
            };
            driver = None;
            self.cache.run(fork, None);
        }
        let (next, mut submitter) = (self.ready_task(None, true), None);
        self.last_end.set(None);
        if next.is_none() {
            // Idle in every way before the forks' results are visible.
            self.start_searching();
            submitter = self.become_free(pool);
        }
        self.cache.flush();
        drop(driver);
        submitter.into_iter().for_each(|waiter| self.wake(waiter));
        next
    }

    #[inline]
    fn are_tasks_waiting(&self) -> bool {
        self.pool.queues().has_tasks() || self.pool.side().has_ready()
    }

    /// Whether a long run of forks should pause: for a task, or for the pool to shrink.
    fn is_wanted_elsewhere(&self) -> bool {
        let pool = &*self.pool;
        // A task could join a returned one, whose forks would then be stuck on this deque.
        let may_take_task = || !pool.is_returned_running_after_stop();
        pool.is_oversized()
            || (!pool.idle().has_any() && self.are_tasks_waiting() && may_take_task())
    }

    /// Whether a loop should leave the rest of its work to its driver.
    pub fn take_turns(&self) -> bool {
        self.is_taking_turns.set(self.is_wanted_elsewhere());
        self.is_taking_turns.get()
    }

    pub fn note_no_help(&self) {
        self.spin_budget.record_no_help();
    }

    /// Does `work` on the thread of a caller that has borrowed this worker and its permit. Leaves
    /// it free, and returns whom to wake for that.
    pub fn work_for_caller(&self, work: impl FnOnce()) -> Option<Waiter> {
        let (pool, handle) = (&*self.pool, &*self.parts.handle);
        handle.set_state(WorkerState::Busy);
        pool.monitor().wake_if_dormant();
        // Reacquiring the permit made one task too many seem admitted, for a moment.
        pool.notify_if_finished();
        self.stack
            .on_this_thread(|| Context::inside(pool.id(), || self.enter(work)));
        self.cache.flush();
        pool.queues().mark_if_empty(self.queues());
        handle.set_state(WorkerState::Free);
        pool.admission().release(handle.stripe())
    }

    #[inline]
    pub fn push_fork(&self, fork: Fork, label: Label) {
        let pool = &*self.pool;
        if !self.queues().has_room_for_fork() {
            self.spill_forks();
        }
        pool.queues().push_fork(self.queues(), fork, label);
        pool.idle().notify_fork_waiters(label);
        if !pool.idle().notify_one() && growth::can_grow_for_forks(pool) {
            self.grow();
        }
    }

    #[cold]
    fn spill_forks(&self) {
        (self.pool.queues()).spill_forks(self.queues(), &Pinned::new());
        // A waiter may have looked while its fork was in neither place.
        self.pool.idle().notify_fork_waiters(Label::MAX);
    }

    #[cold]
    fn grow(&self) {
        if let Some(less) = self.growth_pause.get().checked_sub(1) {
            self.growth_pause.set(less);
        } else if growth::grow(&self.pool, Size::Wanted) == Some(false) {
            self.growth_pause.set(GROWTH_PAUSE);
        }
    }

    /// Whether a `join` should make a fork. It must while a worker is idle or can be started.
    #[inline(always)]
    pub fn should_offer(&self) -> bool {
        let (pool, idle) = (&*self.pool, self.pool.idle());
        let wanted = idle.has_any() | idle.has_starting() | growth::can_grow_for_forks(pool);
        self.offers.should_offer(self.queues().forks(), wanted)
    }

    // What callers on this thread see.

    #[inline]
    pub fn pool(&self) -> &Arc<Scheduler> {
        &self.pool
    }

    /// Enters `blocking` or leaves it, and tells whether that is a change.
    pub fn set_blocked(&self, is_blocked: bool) -> bool {
        let is_change = self.is_blocked.replace(is_blocked) != is_blocked;
        if is_change {
            reconfigure::count_blocked(&self.pool, is_blocked);
        }
        is_change
    }

    /// Calls `wait`, which tells whether another worker came, unless none did the last time and
    /// none has finished a task since.
    pub fn unless_others_are_stuck(&self, wait: impl FnOnce() -> bool) {
        let finished = Some(self.pool.registry().lock().finished() - self.parts.handle.finished());
        if self.others_stuck_at.get() != finished && !wait() {
            self.others_stuck_at.set(finished);
        }
    }

    /// Counts items of a map or a loop that this thread has run.
    pub fn count_items(pool: &Scheduler, items: usize) {
        Self::with_current_of(pool, |worker| match worker {
            Some(worker) => worker.parts.metrics.count_items(items as u64),
            None => pool.metrics().add(Count::Items, items as u64),
        });
    }

    #[inline]
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    #[inline]
    pub fn cache(&self) -> &ForkCache {
        &self.cache
    }

    #[inline]
    pub fn queues(&self) -> &LocalQueues {
        &self.parts.queues
    }

    fn enter(&self, run: impl FnOnce()) {
        Scoped::set(&CURRENT, Some(self), || Self::at_home(run));
    }

    #[inline(always)]
    pub fn with_current<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        Scoped::with(&CURRENT, read)
    }

    #[inline(always)]
    pub fn with_current_of<R>(pool: &Scheduler, read: impl FnOnce(Option<&Self>) -> R) -> R {
        Self::with_current(|worker| read(worker.filter(|it| std::ptr::eq(&*it.pool, pool))))
    }

    /// The current worker, if the free functions use its pool.
    #[inline(always)]
    pub fn with_current_at_home<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        let at_home = Scoped::with(&OTHER_POOL, |other| other.is_none());
        Self::with_current(|worker| read(worker.filter(|_| at_home)))
    }

    /// The pool that the free functions use.
    pub fn with_current_pool<R>(read: impl FnOnce(Option<&Arc<Scheduler>>) -> R) -> R {
        Scoped::with(&OTHER_POOL, |other| {
            Self::with_current(|worker| read(other.or(worker.map(Self::pool))))
        })
    }

    /// Has the free functions use `pool` while `run` runs.
    pub fn using<R>(pool: &Arc<Scheduler>, run: impl FnOnce() -> R) -> R {
        let is_other = Self::with_current_of(pool, |worker| worker.is_none());
        Scoped::set(&OTHER_POOL, is_other.then_some(pool), run)
    }

    /// Has the free functions use the worker's own pool while `run` runs.
    #[inline]
    pub fn at_home<R>(run: impl FnOnce() -> R) -> R {
        Scoped::set(&OTHER_POOL, None, run)
    }
}

impl Publisher for Worker {
    fn wake(&self, waiter: Waiter) {
        match waiter {
            Waiter::Thread(thread) => thread.unpark(),
            future => {
                let mut future = Some(future);
                self.detain(&mut || future.take().into_iter().for_each(Waiter::wake));
            }
        }
    }

    fn drop_late(&self, drop: &mut dyn FnMut()) {
        self.detain(drop);
    }

    fn absorb_panic(&self, payload: Payload) {
        self.pool.user_code().absorb_panic(payload);
    }
}
