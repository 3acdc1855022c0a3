//! A worker's decision to leave.
//!
//! It is made under the staff lock, so simultaneous ones never undershoot, and with the gate
//! frozen, so no submitter sees a worker that is neither free nor replaceable.

use super::context;
use super::peer::Phase;
use super::worker::Worker;
use crate::sync::fence;

#[derive(Clone, Copy)]
pub(super) enum Reason {
    Surplus,
    KeepAlive,
    /// The pool has no more use for it.
    Done,
}

impl Worker {
    /// Returns `false` if the worker is needed after all. A `Free` one holds an offer.
    #[cold]
    pub(super) fn retire(&self, reason: Reason, phase: Phase) -> bool {
        let pool = &*self.pool;
        let mut staff = pool.staff.lock();
        let live = pool.live();
        let keep = match reason {
            Reason::Surplus => pool.limits.max(),
            Reason::KeepAlive => pool.limits.floor(),
            Reason::Done => 0,
        };
        if live <= keep {
            return false;
        }
        pool.gate.freeze();
        let strands_forks = live == 1 && !(pool.forks.is_empty() && self.forks.is_empty());
        let leaving = !strands_forks && (phase == Phase::Busy || pool.gate.withdraw());
        if leaving {
            self.peer.set_phase(Phase::Away);
            self.tasks.hand_over(&pool.tasks);
            self.forks.hand_over(&pool.forks);
            pool.set_live(&mut staff, live - 1);
            pool.ctl.release();
        }
        pool.gate.thaw();
        drop(staff);
        if leaving {
            self.retired.set(true);
            context::resign();
            self.say_goodbye();
        }
        leaving
    }

    /// Passes on every duty that others may have counted on this worker for.
    fn say_goodbye(&self) {
        let pool = &*self.pool;
        if self.searching.replace(false) {
            pool.idle.resign();
        }
        fence();
        pool.deep_waiters.wake_all();
        pool.changes.wake_all();
        pool.room.wake_one();
        self.pass_on_work();
        if pool.is_drained() {
            pool.idle.alert();
        }
    }
}
