//! What a free worker does: look for work, spin a little, sleep, and in the end retire.

use super::retiring::Reason;
use super::roster::Phase;
use super::worker::{Tenure, Worker};
use crate::control::RunState;
use crate::sync::{Deadline, Instant, Spin, thread};
use crate::work::Entry;

/// Once in this many turns a worker looks at what it would otherwise leave for last.
pub(super) const FAIRNESS_PERIOD: usize = 32;

impl Worker {
    /// Tasks come oldest first: the front list, then this worker's deque, then the injector.
    #[inline]
    pub(super) fn next_task(&self) -> Option<Entry> {
        let pool = &*self.pool;
        if pool.ctl.has_reached(RunState::Stop) {
            // `shutdown_now` is collecting the tasks. Any left after it were still being submitted.
            pool.await_thaw();
        }
        self.tick.set(self.tick.get().wrapping_add(1));
        if let Some(task) = pool.tasks.pop_front() {
            return Some(task);
        }
        if self.tick.get().is_multiple_of(FAIRNESS_PERIOD)
            && let Some(task) = self.steal_task()
        {
            return Some(task);
        }
        self.tasks
            .pop()
            .or_else(|| pool.tasks.pop_injector())
            .or_else(|| self.steal_task())
    }

    #[inline]
    fn steal_task(&self) -> Option<Entry> {
        self.tasks.unstock(&self.pool.tasks);
        if !self.pool.tasks.has_stocked_deques() {
            return None;
        }
        self.steal(|peer| &peer.tasks)
    }

    /// Returns after running something, or retiring.
    #[cold]
    pub(super) fn seek_work(&self) {
        let pool = &self.pool;
        self.start_searching();
        self.forks.unstock(&pool.forks);
        pool.announce_if_quiet();
        let mut spin = Spin::new();
        let mut idle_since = None;
        let mut expired = false;
        loop {
            if let Some(entry) = self.next_task() {
                return self.run_entry(entry);
            }
            // An offer cannot be withdrawn while a task is on its way to the queue, so wait for it.
            if pool.has_forks() {
                if pool.gate.withdraw() {
                    return self.run_forks();
                }
                thread::yield_now();
            } else if let Some(reason) = self.reason_to_leave(expired) {
                if self.retire(reason, Phase::Free) {
                    return;
                }
                thread::yield_now();
            } else if pool.idle.searchers() > pool.most_spinners || !spin.pause() {
                expired = self.sleep(*idle_since.get_or_insert_with(Instant::now));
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
        pool.idle.lie_down(&self.sleeper);
        let needed = pool.has_tasks() || pool.has_forks() || self.reason_to_leave(false).is_some();
        let deadline = if pool.live() > pool.limits.floor() {
            Deadline::since(idle_since, pool.limits.keep_alive())
        } else {
            Deadline::NEVER
        };
        let expired = !needed && !self.sleeper.sleep(deadline);
        pool.idle.get_up(&self.sleeper);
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
            self.advertise_fork();
        } else if pool.idle.has_any() && pool.has_tasks() {
            pool.idle.alert();
        }
    }
}
