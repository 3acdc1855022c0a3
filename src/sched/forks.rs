//! Getting forks to workers. Forks bypass the gate: a worker withdraws its offer to run them.

use std::sync::Arc;

use super::peer::{Peer, Phase};
use super::searching::FAIRNESS_PERIOD;
use super::shared::Shared;
use super::worker::Worker;
use crate::sync::{Ordering, Stealer, thread};
use crate::work::{Fork, Latch};

/// After a failed start, a worker passes up this many chances to try again for its forks.
const HIRING_PAUSE: u32 = 1024;

/// How far a fork may grow the pool.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// To the core size, or to the maximum under eager growth.
    Usual,
    Max,
}

impl Shared {
    /// Puts a fork in the shared queue. Returns `false` if there is no worker, and none to be had:
    /// the fork then stays there until the one who waits for it calls `rescue`.
    pub(crate) fn inject(self: &Arc<Self>, fork: Fork, reach: Reach) -> bool {
        self.forks.push_with(|| fork);
        self.deep_waiters.wake_all();
        self.find_worker_for_forks(reach)
    }

    /// The last worker checks the shared queue with the gate frozen, so either it stays for a fork
    /// that is there, or this sees it gone.
    pub(super) fn find_worker_for_forks(self: &Arc<Self>, reach: Reach) -> bool {
        loop {
            let seen = self.gate.look();
            if seen.is_frozen() {
                self.await_thaw();
            } else if !seen.is_unstaffed() {
                if !self.alert_for_fork() && self.reserve_for_fork(reach) {
                    self.hire();
                }
                return true;
            } else if self.reserve_for_fork(reach) {
                return self.hire() || !self.gate.look().is_unstaffed();
            } else if (seen.is_closed() && self.ctl.workers() == 0) || !self.await_first_worker() {
                return false;
            }
        }
    }

    #[inline]
    fn alert_for_fork(&self) -> bool {
        self.idle.alert() || self.helpers.wake_one()
    }

    #[inline]
    fn size_within(&self, reach: Reach) -> usize {
        match reach {
            Reach::Usual => self.limits.first_growth(),
            Reach::Max => self.limits.max(),
        }
    }

    #[inline]
    pub(super) fn reserve_for_fork(&self, reach: Reach) -> bool {
        let limit = self.size_within(reach);
        self.ctl.workers() < limit && self.ctl.reserve_for_accepted_work(limit)
    }

    /// Takes back a fork that `latch` waits for, if the pool has no worker to run it.
    pub(super) fn rescue(self: &Arc<Self>, latch: &Latch) -> Option<Fork> {
        let seen = self.gate.look();
        let stranded = seen.is_unstaffed()
            && !self.forks.is_empty()
            && !self.find_worker_for_forks(Reach::Usual);
        stranded.then(|| self.forks.pick(|fork| fork.serves(latch)))?
    }

    /// Whether some worker has nothing to do, or one could be started.
    #[inline]
    pub(super) fn wants_forks(&self) -> bool {
        self.idle.has_any()
            | (self.hungry.load(Ordering::Relaxed) > 0)
            | (self.ctl.workers() < self.limits.first_growth())
    }
}

impl Worker {
    #[inline]
    pub(super) fn push_fork(&self, fork: Fork) {
        self.forks.push(&self.pool.forks, fork);
        self.advertise_fork(Reach::Usual);
    }

    #[inline]
    pub(super) fn advertise_fork(&self, reach: Reach) {
        let pool = &*self.pool;
        if !pool.alert_for_fork() && pool.ctl.workers() < pool.size_within(reach) {
            self.hire_for_fork(reach);
        }
    }

    #[cold]
    fn hire_for_fork(&self, reach: Reach) {
        if let Some(less) = self.hiring_pause.get().checked_sub(1) {
            self.hiring_pause.set(less);
        } else if self.pool.reserve_for_fork(reach) && !self.pool.hire() {
            self.hiring_pause.set(HIRING_PAUSE);
        }
    }

    pub(super) fn steal<T>(&self, deque: impl Fn(&Peer) -> &Stealer<T>) -> Option<T> {
        let start = self.victim.replace(self.victim.get().wrapping_add(1));
        let item = self.pool.steal_from_peers(start, Some(&self.peer), deque)?;
        self.peer.tally.steals.add(1);
        Some(item)
    }

    /// A fork from anywhere but this worker's deque.
    pub(super) fn find_fork(&self) -> Option<Fork> {
        let lane = &self.pool.forks;
        self.forks.unstock(lane);
        lane.pop().or_else(|| {
            lane.has_stocked_deques()
                .then(|| self.steal(|peer| &peer.forks))?
        })
    }

    /// Whether to follow the task now ending with forks, which a full queue would otherwise starve.
    #[inline(always)]
    pub(super) fn is_forks_turn(&self, pool: &Shared) -> bool {
        let on_deques = || !self.forks.is_empty() || (self.is_fairness_turn() && pool.has_forks());
        let waiting = !pool.forks.is_empty() || (pool.forks.has_stocked_deques() && on_deques());
        waiting && pool.live() <= pool.limits.max()
    }

    fn next_fork(&self) -> Option<Fork> {
        self.forks.pop().or_else(|| self.find_fork())
    }

    /// Runs forks in place of the offer that follows a task.
    #[inline(never)]
    pub(super) fn take_forks_turn(&self) {
        self.run_forks(self.next_fork());
    }

    /// Has this free worker run forks, if it gets one and no task is counting on it.
    ///
    /// It has the fork before it withdraws, so that losing a race for one never makes it look busy.
    pub(super) fn volunteer_for_forks(&self) {
        let Some(fork) = self.next_fork() else { return };
        if self.pool.gate.withdraw() {
            return self.run_forks(Some(fork));
        }
        // The task may still be on its way to the queue.
        self.pool.inject(fork, Reach::Usual);
        thread::yield_now();
    }

    /// Runs a fork and those it leaves behind. Starts with no offer, and ends free or retired.
    fn run_forks(&self, mut next: Option<Fork>) {
        let pool = &*self.pool;
        pool.announce_if_quiet();
        self.helping.set(false);
        if next.is_some() {
            self.peer.set_phase(Phase::Busy);
            self.stop_searching();
        }
        for turn in 1usize.. {
            let Some(fork) = next else { break };
            self.credits.run(fork);
            if turn.is_multiple_of(FAIRNESS_PERIOD) && self.is_wanted_elsewhere() {
                break;
            }
            next = self.forks.pop();
            if turn == 1 && next.is_some() {
                self.last_ticket.take();
            }
        }
        // Idle in every way before the forks' results are visible.
        self.start_searching();
        self.become_free(pool, &self.peer);
        self.credits.flush();
        self.last_ticket.take();
    }

    /// Whether a long run of forks should pause: for a task, or for the pool to shrink.
    pub(crate) fn is_wanted_elsewhere(&self) -> bool {
        let pool = &*self.pool;
        pool.live() > pool.limits.max() || (!pool.idle.has_any() && pool.has_tasks())
    }
}
