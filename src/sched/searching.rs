//! What a free worker does: look for work, spin a little, sleep, and in the end retire.

use std::time::Duration;

use super::peer::Phase;
use super::post::Tenure;
use super::retiring::Reason;
use super::worker::Worker;
use crate::control::RunState;
use crate::sync::{Deadline, Instant, MODELLED, Spin, Steal, thread};
use crate::work::Entry;

/// Once in this many turns a worker looks at what it would otherwise leave for last.
pub(super) const FAIRNESS_PERIOD: usize = if MODELLED { 4 } else { 32 };

impl Worker {
    /// Runs tasks until it finds none or retires. Returns `false` if it found none at all.
    ///
    /// Tasks come oldest first: the front list, then this worker's deque, then the injector.
    #[inline(never)]
    pub(super) fn run_tasks(&self) -> bool {
        let (pool, peer) = (&*self.pool, &*self.peer);
        let mut found = false;
        while !self.retired.get() {
            if self.is_fairness_turn() {
                self.keep_distance();
            }
            let injector_first = !(pool.ctl.has_reached(RunState::Stop)
                | pool.tasks.is_front_in_use()
                | pool.tasks.has_stocked_deques());
            let ran = (!injector_first && self.run_if_any(Self::task_before_injector))
                || match pool.tasks.try_injector(
                    #[inline(always)]
                    |entry| self.run_entry(pool, peer, entry),
                ) {
                    Steal::Success(()) => true,
                    Steal::Empty => self.run_if_any(Self::steal_task),
                    Steal::Retry => self.run_if_any(Self::take_after_collision),
                };
            if !ran {
                break;
            }
            found = true;
        }
        found
    }

    #[inline(never)]
    pub(super) fn run_if_any(&self, take: impl FnOnce(&Self) -> Option<Entry>) -> bool {
        take(self)
            .as_mut()
            .map(|entry| self.run_apart(entry))
            .is_some()
    }

    /// The one copy of `run_entry` outside the inner loop.
    #[inline(never)]
    fn run_apart(&self, entry: &mut Entry) {
        self.run_entry(&self.pool, &self.peer, entry);
    }

    #[inline]
    pub(super) fn is_fairness_turn(&self) -> bool {
        self.streak.get() % FAIRNESS_PERIOD == FAIRNESS_PERIOD - 1
    }

    fn task_before_injector(&self) -> Option<Entry> {
        let pool = &*self.pool;
        if pool.ctl.has_reached(RunState::Stop) {
            // `shutdown_now` is collecting the tasks. Any left after it were still being submitted.
            pool.await_thaw();
        }
        (pool.tasks.pop_front())
            .or_else(|| self.is_fairness_turn().then(|| self.steal_task())?)
            .or_else(|| self.tasks.pop())
    }

    #[inline]
    fn steal_task(&self) -> Option<Entry> {
        self.tasks.unstock(&self.pool.tasks);
        if !self.pool.tasks.has_stocked_deques() {
            return None;
        }
        self.steal(|peer| &peer.tasks)
    }

    /// Returns after running a task, trying for a fork, or retiring. Tasks come first.
    #[cold]
    pub(super) fn seek_work(&self) {
        let pool = &self.pool;
        self.start_searching();
        self.forks.unstock(&pool.forks);
        pool.announce_if_quiet();
        let mut spin = self.spin_budget();
        self.streak.set(0);
        let mut idle_since = None;
        let mut expired = false;
        loop {
            if pool.has_tasks() && self.run_tasks() {
                return;
            }
            if pool.has_forks() {
                return self.volunteer_for_forks();
            } else if let Some(reason) = self.reason_to_leave(expired) {
                if self.retire(reason, Phase::Free) {
                    return;
                }
                // It cannot withdraw while a task is on its way to the queue, so wait for that.
                thread::yield_now();
            } else if !(self.may_spin() && spin.as_mut().is_some_and(Spin::pause)) {
                expired = self.sleep(*idle_since.get_or_insert_with(Instant::now));
                if spin.is_some() {
                    // It had to sleep although it was ready to spin, so next time it is not.
                    self.last_sleep.set(Duration::MAX);
                }
            }
        }
    }

    fn reason_to_leave(&self, expired: bool) -> Option<Reason> {
        let pool = &*self.pool;
        if self.tenure == Tenure::StandIn || pool.is_drained() {
            Some(Reason::Done)
        } else if pool.live() > pool.limits.max() {
            Some(Reason::Surplus)
        } else {
            (expired && pool.live() > pool.limits.floor()).then_some(Reason::KeepAlive)
        }
    }

    /// Returns `true` if the keep-alive ran out. Either way the worker is searching again.
    fn sleep(&self, idle_since: Instant) -> bool {
        let pool = &*self.pool;
        // A future that was woken for this worker's offer may never be polled again.
        pool.room.wake_all();
        pool.idle.lie_down(&self.sleeper);
        let needed = pool.has_tasks() || pool.has_forks() || self.reason_to_leave(false).is_some();
        let deadline = if pool.live() > pool.limits.floor() {
            Deadline::since(idle_since, pool.limits.keep_alive())
        } else {
            Deadline::NEVER
        };
        if !needed && pool.idle.searchers() + pool.idle.sleepers() >= pool.live() {
            // Those standing by were relying on this worker.
            pool.naps.wake_all();
        }
        let expired = !needed && !self.sleeper.sleep(deadline);
        pool.idle.get_up(&self.sleeper);
        let away = Instant::now().saturating_duration_since(idle_since);
        self.last_sleep.set(away);
        expired
    }

    pub(super) fn start_searching(&self) {
        if !self.searching.replace(true) {
            self.pool.idle.start_searching();
        }
    }

    #[inline]
    pub(super) fn stop_searching(&self) {
        if self.searching.get() {
            self.searching.set(false);
            if self.pool.idle.stop_searching() {
                self.pass_on_work();
            }
        }
    }

    /// Finds another worker for whatever is waiting.
    pub(super) fn pass_on_work(&self) {
        let pool = &self.pool;
        if pool.has_forks() {
            self.advertise_fork(pool.reach_of_queue());
        } else if pool.idle.has_any() && pool.has_tasks() {
            pool.idle.alert();
        }
    }
}
