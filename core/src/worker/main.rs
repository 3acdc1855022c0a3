//! A worker's loop: find work and run it, until it is time to park or to retire.
//!
//! A worker is *free* while it holds a permit of the gate, and only then takes a task from the main
//! lane as it comes. It releases a new one as each task ends, unless it goes straight on to a fork
//! or to a task that it has chosen. To run forks when it is free, it reacquires its permit.

use std::cell::Cell;
use std::sync::Arc;

use super::current::Worker;
use super::run;
use crate::admission::Wakeups;
use crate::forks::Fork;
use crate::queue::Injector;
use crate::registry::{BackOff, Core, RunState, Seat, WorkerState, tuning};
use crate::scheduler::{Retirement, Scheduler, growth, retirement};
use crate::settings::Rejection;
use crate::sync::unwind::Payload;
use crate::sync::{Instant, MODELLED, Spin, Steal, Time, Waiter, fence, thread};
use crate::task::{Claimed, Entry, Place, Priority, Publisher, QueueRef, Record};

/// Once in this many tasks or forks a worker looks at what it would otherwise leave for last.
const FAIRNESS_PERIOD: usize = if MODELLED { 4 } else { 32 };

/// Why the loop has returned.
pub(super) enum Pause {
    Idle { since: Instant, has_spun: bool },
    Retired(Retirement),
}

/// What a worker goes on to without becoming free.
enum Next {
    Fork(Fork),
    Mail,
    /// It has no place any more, unless it is plain.
    Task(Entry),
}

pub(super) struct Loop<'a> {
    worker: &'a Worker,
    pool: &'a Scheduler,
    core: &'a Core,
    seat: Option<&'a Arc<Seat>>,
    /// Whether `Idle` counts it as searching.
    searching: Cell<bool>,
    retired: Cell<Option<Retirement>>,
    /// Chosen as the last task ended. While there is one, the worker has no permit.
    next: Cell<Option<Next>>,
    /// For `run::observed`.
    last_end: Cell<Option<Time>>,
}

impl<'a> Loop<'a> {
    pub(super) fn new(worker: &'a Worker, seat: Option<&'a Arc<Seat>>) -> Self {
        Self {
            worker,
            pool: worker.pool(),
            core: worker.core(),
            seat,
            searching: Cell::new(false),
            retired: Cell::new(None),
            next: Cell::new(None),
            last_end: Cell::new(None),
        }
    }

    pub(super) fn start(self, first_task: Option<Entry>) -> Pause {
        if first_task.is_none() {
            self.start_searching();
        }
        self.pool.idle().finish_starting();
        match first_task {
            Some(task) => self.start_with(Next::Task(task)),
            None => self.mark_free(),
        }
        self.run_tasks();
        self.run(None)
    }

    /// For a worker that has been parked, and is counted as searching.
    pub(super) fn resume(self, idle_since: Instant, timed_out: bool) -> Pause {
        self.searching.set(true);
        self.run(self.search(None, Some(idle_since), timed_out))
    }

    fn run(&self, mut pause: Option<Pause>) -> Pause {
        loop {
            if let Some(why) = self.retired.get() {
                self.pool.notify();
                return Pause::Retired(why);
            } else if let Some(pause) = pause {
                // A future that was woken for this worker's permit may never be polled again.
                (self.pool.admission().take_waiters()).for_each(|waiter| self.wake(waiter));
                return pause;
            }
            self.run_out_of_work();
            pause = self.search(self.core.spin_budget().take(), None, false);
        }
    }

    /// For a worker whose permit someone else has released.
    fn mark_free(&self) {
        self.core.handle().set_state(WorkerState::Free);
        fence();
    }

    #[cold]
    fn run_out_of_work(&self) {
        let pool = self.pool;
        self.start_searching();
        pool.ready().deques().unmark_if_empty(self.core.tasks());
        pool.forks().unmark_if_empty(self.core.forks());
        fence();
        pool.notify_if_finished();
        // Releasing its permit woke only a submitter of normal priority.
        let others = [Priority::High, Priority::Low].map(|it| pool.admission().room(it).pop());
        others.into_iter().flatten().for_each(|it| self.wake(it));
        self.core.spin_budget().rest_if_unhelpful();
    }

    /// Gives `None` after running tasks, trying for a fork, or retiring. Tasks come first.
    #[cold]
    fn search(
        &self,
        mut spin: Option<Spin>,
        idle_since: Option<Instant>,
        timed_out: bool,
    ) -> Option<Pause> {
        let pool = self.pool;
        while !((pool.ready().has_main() && self.run_tasks()) || self.has_retired()) {
            if pool.can_dispatch() {
                self.detain(&mut || pool.dispatch());
            } else if self.has_mail() {
                self.try_mail();
                break;
            } else if pool.forks().has_any() {
                self.try_forks();
                break;
            } else if let Some(why) = retirement::reason(pool, self.seat.is_none(), timed_out) {
                // It cannot while a task is on its way to the queue, so wait for that.
                if !self.retire(why, true) {
                    thread::yield_now();
                }
            } else if !(pool.back_off().may_spin(pool.idle(), pool.cpus())
                && spin.as_mut().is_some_and(Spin::pause))
            {
                let (since, has_spun) = (idle_since.unwrap_or_else(Instant::now), spin.is_some());
                return Some(Pause::Idle { since, has_spun });
            }
        }
        None
    }

    #[inline(always)]
    fn has_mail(&self) -> bool {
        self.core.handle().has_mail()
    }

    #[inline]
    fn has_retired(&self) -> bool {
        self.retired.get().is_some()
    }

    #[cold]
    fn retire(&self, why: Retirement, is_free: bool) -> bool {
        if retirement::retire(self.pool, (self.core, self.seat), why, is_free) {
            self.retired.set(Some(why));
            Worker::leave();
            if self.searching.replace(false) {
                _ = self.pool.idle().stop_searching();
                // Until now it made a busy worker look idle.
                self.pool.monitor().wake_if_dormant();
            }
            retirement::replace_retired(self.worker.pool());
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
                growth::find_successor(self.worker.pool());
            }
        }
    }

    /// Releases a permit, or retires if the pool is oversized. Returns whom to wake.
    #[inline(always)]
    fn become_free(&self, pool: &Scheduler) -> Option<Waiter> {
        if pool.is_oversized() && self.retire(retirement::why_oversized(pool), false) {
            return None;
        }
        self.core.handle().set_state(WorkerState::Free);
        pool.admission().release(self.core.handle().stripe())
    }

    /// Runs user code on a worker that may be free, so that no work is left to it meanwhile.
    #[cold]
    fn detain(&self, user_code: &mut dyn FnMut()) {
        self.put_back_next();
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

    /// Leaves what it had chosen to any worker, and becomes free.
    fn put_back_next(&self) {
        let (pool, mut wakeups) = (self.pool, Wakeups::default());
        match self.next.take() {
            Some(Next::Fork(fork)) => _ = growth::push_fork(self.worker.pool(), fork),
            Some(Next::Task(task)) => pool.queue().put_back(pool.admission(), task, &mut wakeups),
            Some(Next::Mail) => {}
            None => return,
        }
        wakeups.submitters.extend(self.become_free(pool));
        pool.wake_with(wakeups, |it| self.wake(it));
    }

    // Tasks.

    /// Runs tasks until it finds none or retires. Returns `false` if it found none at all.
    #[inline(never)]
    fn run_tasks(&self) -> bool {
        let (pool, ready) = (self.pool, self.pool.ready());
        let (injector, mut found) = (ready.main().injector(), false);
        while !self.has_retired() {
            let injector_first = ready.is_injector_first() & !self.is_stopped();
            if injector_first && self.is_fairness_due() {
                self.keep_distance(injector);
            }
            let ran = (!injector_first && self.run_if_any(Self::task_before_injector))
                || match injector.steal_with(
                    // Not from the middle of a move to the front.
                    || !ready.main().is_front_in_use(),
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
    fn is_stopped(&self) -> bool {
        self.pool.registry().ctl().has_reached(RunState::Stop)
    }

    /// `shutdown_now` may be collecting the tasks. Any left after it were still being submitted.
    fn wait_if_stopped(&self) {
        if self.is_stopped() {
            drop(self.pool.registry().lock());
        }
    }

    #[inline]
    fn is_fairness_due(&self) -> bool {
        self.core.tasks_run() % FAIRNESS_PERIOD == FAIRNESS_PERIOD - 1
    }

    #[inline]
    fn keep_distance(&self, tasks: &Injector<Entry>) {
        self.last_end.set(None);
        tuning::keep_distance(tasks, self.pool.limits().capacity());
    }

    fn task_before_injector(&self) -> Option<Entry> {
        self.wait_if_stopped();
        (self.pool.ready().main().pop_front())
            .or_else(|| self.is_fairness_due().then(|| self.steal_task())?)
            .or_else(|| self.core.tasks().pop())
    }

    fn steal_task(&self) -> Option<Entry> {
        let (deques, own) = (self.pool.ready().deques(), self.core.tasks());
        deques.unmark_if_empty(own);
        (deques.steal(Some(own), |()| true)).inspect(|_| self.core.metrics().count_steal())
    }

    /// After a lost race for a task, sleeps if others do better without this worker.
    #[cold]
    fn backed_off(&self) -> bool {
        let (pool, injector) = (self.pool, self.pool.ready().main().injector());
        if !BackOff::is_contended(injector) {
            return false;
        }
        self.start_searching();
        let since = Instant::now();
        let timed_out = || retirement::keep_alive(pool, since).has_passed();
        // An eviction would count as a task taken, though nobody ran it.
        let evicts = || pool.limits().rejection() == Rejection::DiscardOldest;
        let awake = pool.registry().live().saturating_sub(pool.idle().parked());
        let may_sleep = || !(evicts() || pool.forks().has_any() || self.has_mail() || timed_out());
        (pool.back_off()).sleep(awake, || injector.taken(), may_sleep);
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
        self.run_entry(self.pool, entry);
    }

    /// Runs a task that this worker took while free, and leaves it free or retired. `pool` is its
    /// own, passed down so that it stays in a register.
    #[inline(always)]
    fn run_entry(&self, pool: &Scheduler, entry: &mut Entry) {
        if let Some(task) = entry.with_options() {
            return self.run_with_options(task);
        }
        let Some(task) = entry.claim_to_run() else {
            return;
        };
        self.start_task();
        if pool.limits().is_observing() {
            return self.run_observed_and_go_on(task);
        }
        let mut has_chosen = false;
        run::plain(
            pool,
            self.core,
            task,
            self,
            #[inline(always)]
            || has_chosen = self.end_task(pool, None),
        );
        if has_chosen {
            self.go_on();
        }
    }

    #[inline(never)]
    fn run_with_options(&self, task: &QueueRef) {
        let (pool, record) = (self.pool, task.record());
        let may_start = !pool.ready().pass_if_blocked(task, pool.limits());
        if let Some(claimed) = may_start.then(|| task.claim_unless_returned()).flatten() {
            let mut wakeups = Wakeups::default();
            let place = pool.queue().take_place(record, &mut wakeups);
            (pool.admission()).start(place, record.options().priority, &mut wakeups);
            self.start_task();
            if place != Place::Queue || !wakeups.submitters.is_empty() {
                pool.wake(wakeups);
            }
            self.run_observed_and_go_on(claimed);
        }
    }

    #[inline(always)]
    fn start_task(&self) {
        self.core.handle().set_busy_with_task();
        self.stop_searching();
        self.core.count_task();
    }

    /// Passes on the turn of the task that has `ended`. Then chooses what to go on to and returns
    /// `true`, or else becomes free.
    #[inline(always)]
    fn end_task(&self, pool: &Scheduler, ended: Option<&Record>) -> bool {
        let has_choice = pool.ready().is_mixed() | pool.forks().may_have_any() | self.has_mail();
        if has_choice && self.choose_next(ended) {
            return true;
        }
        if let Some(submitter) = self.become_free(pool) {
            self.wake(submitter);
        }
        false
    }

    #[inline(never)]
    fn choose_next(&self, ended: Option<&Record>) -> bool {
        let fork = || (self.pool.forks().may_have_any()).then(|| self.fork_before_next_task())?;
        let next = (self.has_mail().then_some(Next::Mail)).or_else(|| fork().map(Next::Fork));
        let has_fork = next.map(|it| self.next.set(Some(it))).is_some();
        self.choose_task(ended, !has_fork) | has_fork
    }

    /// Passes on the turn of the task that has `ended` and, if it `may_take` one, chooses the task
    /// that should go before those that a free worker would take.
    #[inline]
    fn choose_task(&self, ended: Option<&Record>, may_take: bool) -> bool {
        let (pool, admission, ready) = (self.pool, self.pool.admission(), self.pool.ready());
        if !ready.is_mixed() {
            return false;
        }
        let mut wakeups = Wakeups::default();
        let resumed = ended.and_then(|it| pool.queue().pass_turn(admission, it, &mut wakeups));
        let has_passed_turn = resumed.is_some() || wakeups.worker;
        self.wait_if_stopped();
        let task = match may_take && !pool.is_oversized() {
            true => ready.next(
                admission,
                self.core.tasks(),
                (resumed, has_passed_turn),
                &mut wakeups,
            ),
            false => (resumed.map(|it| ready.resume(it, &mut wakeups)), None).1,
        };
        let has_chosen = task.is_some();
        if let Some(entry) = task {
            // If it has taken the one task that the turn has made ready, that needs no other worker.
            let key = |task: Option<&Record>| task?.options().key;
            wakeups.worker &= key(ended).is_none() || key(ended) != key(entry.record());
            let place = |it| {
                (
                    pool.queue().take_place(it, &mut wakeups),
                    it.options().priority,
                )
            };
            let (place, priority) =
                (entry.record()).map_or((Place::Queue, Priority::Normal), place);
            admission.free(place, priority, self.core.handle().stripe(), &mut wakeups);
            self.next.set(Some(Next::Task(entry)));
        }
        if has_chosen || ended.is_some() {
            pool.wake_with(wakeups, |it| self.wake(it));
        }
        if has_passed_turn {
            growth::grow_for_ready_tasks(self.worker.pool());
        }
        has_chosen
    }

    #[inline(never)]
    fn run_observed_and_go_on(&self, task: Claimed<'_>) {
        if self.run_observed(task) {
            self.go_on();
        }
    }

    /// Tells whether it has chosen what to go on to.
    #[inline(always)]
    fn run_observed(&self, task: Claimed<'_>) -> bool {
        let (pool, mut has_chosen) = (self.pool, false);
        let keyed = task.record().filter(|it| it.options().key.is_some());
        let end_task = || has_chosen = self.end_task(pool, keyed);
        run::observed(pool, self.core, (task, &self.last_end), self, end_task);
        self.core.handle().finish_task();
        has_chosen
    }

    fn start_with(&self, first: Next) {
        self.next.set(Some(first));
        self.go_on();
    }

    /// Runs what it has chosen, and ends free or retired.
    #[inline(never)]
    fn go_on(&self) {
        while let Some(next) = self.next.take() {
            match next {
                Next::Fork(fork) => self.run_forks(Some(fork)),
                Next::Mail => self.run_forks(None),
                Next::Task(entry) => self.run_chosen(entry),
            }
        }
    }

    #[inline]
    fn run_chosen(&self, mut entry: Entry) {
        let priority = entry.record().map(|it| it.options().priority);
        if self.is_fairness_due() {
            let lane = self.pool.ready().lane(priority.unwrap_or_default());
            self.keep_distance(lane.injector());
        }
        let is_plain = priority.is_none();
        match entry.claim_unless_returned() {
            Some(task) => {
                // Another worker that had chosen it, by its other entry, may have put it back.
                if task
                    .record()
                    .is_some_and(|it| it.take_place().place() != Place::None)
                {
                    let admission = self.pool.admission();
                    (self.pool).change(|it| admission.free(Place::Queue, Priority::Normal, 0, it));
                }
                self.start_task();
                self.run_observed(task);
            }
            // Whoever claimed it has released a permit, which is now this worker's.
            None if is_plain => self.mark_free(),
            None => _ = self.end_task(self.pool, None),
        }
    }

    // Forks.

    /// The fork to run instead of becoming free, if the queued tasks would otherwise starve it.
    #[inline(never)]
    fn fork_before_next_task(&self) -> Option<Fork> {
        let (forks, own) = (self.pool.forks(), self.core.forks());
        forks.unmark_if_empty(own);
        let is_due = self.is_fairness_due()
            || (forks.has_own_or_listed(own) && self.worker.are_tasks_waiting());
        (is_due && !self.pool.is_oversized()).then(|| self.find_fork())?
    }

    fn find_fork(&self) -> Option<Fork> {
        (self.core.forks().pop()).or_else(|| self.worker.find_fork_elsewhere(None))
    }

    /// Has this free worker run forks, if it gets one and no task is counting on it. It has the
    /// fork before it gives up its permit, so that losing a race for one never makes it look busy.
    fn try_forks(&self) {
        let Some(fork) = self.find_fork() else { return };
        if self.pool.gate().reacquire(0) {
            return self.start_with(Next::Fork(fork));
        }
        // The task may still be on its way to the queue.
        growth::push_fork(self.worker.pool(), fork);
        thread::yield_now();
    }

    /// Has this free worker run its mail, unless a task is counting on it.
    fn try_mail(&self) {
        match self.pool.gate().reacquire(0) {
            true => self.start_with(Next::Mail),
            false => thread::yield_now(),
        }
    }

    /// Runs a fork, those on its deque, and its mail. Starts with no permit, and ends free or retired
    /// unless it has chosen a task.
    fn run_forks(&self, first: Option<Fork>) {
        let (pool, cache) = (self.pool, self.worker.cache());
        self.core.handle().set_state(WorkerState::Busy);
        self.stop_searching();
        fence();
        pool.notify_if_finished();
        // Held until this worker is free, which a map that has ended waits for.
        let mut map_frame = first.as_ref().and_then(Fork::owned_frame).cloned();
        first.into_iter().for_each(|fork| cache.run(fork, None));
        for count in 1usize.. {
            if self.worker.hand_over_if_paused()
                || (count.is_multiple_of(FAIRNESS_PERIOD) && self.worker.is_wanted_elsewhere())
            {
                break;
            }
            let Some(fork) = (self.core.forks().pop()).or_else(|| self.worker.take_mail(|_| true))
            else {
                break;
            };
            map_frame = None;
            cache.run(fork, None);
        }
        let (has_chosen, mut submitter) = (self.choose_task(None, true), None);
        self.last_end.set(None);
        if !has_chosen {
            // Idle in every way before the forks' results are visible.
            self.start_searching();
            submitter = self.become_free(pool);
        }
        cache.flush();
        drop(map_frame);
        submitter.into_iter().for_each(|waiter| self.wake(waiter));
    }
}

impl Publisher for Loop<'_> {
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
