//! Deciding what becomes of a new task: a new worker, a place in the queue, or a refusal.
//!
//! The decision comes before the closure is touched, so that a refusal can hand it back as it came.

use crate::admission::{GateState, RejectReason};
use crate::queue::Attempt;
use crate::scheduler::{Recruit, Scheduler, growth};
use crate::settings::{Rejection, Size};
use crate::sync::Spin;
use crate::task::Context;

/// With no worker at all, a submitter tries this often to start one.
const START_ATTEMPTS: u32 = 2;

/// The right and the duty to hand the pool one task, at once.
#[must_use]
pub enum Admitted {
    ToQueue,
    ToNewWorker(Recruit),
}

pub enum Refusal {
    /// With the policy in force at the time.
    Full(Rejection),
    Other(RejectReason),
}

impl Refusal {
    pub fn reason(self) -> RejectReason {
        match self {
            Self::Full(_) => RejectReason::Full,
            Self::Other(reason) => reason,
        }
    }
}

/// Admits a task to the queue, if that needs no second thought.
#[inline]
pub fn try_acquire(pool: &Scheduler) -> bool {
    pool.admission().try_acquire(|| pool.workers())
}

pub fn admit(pool: &Scheduler) -> Result<Admitted, Refusal> {
    admit_with(pool, || true, |gate| try_queue(pool, gate))
}

fn try_queue(pool: &Scheduler, gate: GateState) -> Attempt {
    // A held permit is counted in two steps, between which the queue looks too full.
    let has_room = || pool.admission().has_room(gate);
    if !(has_room() || (pool.side().is_used() && (pool.lock_side(), has_room()).1)) {
        Attempt::NoRoom
    } else if pool.gate().acquire(gate) {
        Attempt::Queued
    } else {
        Attempt::Retry
    }
}

/// Each pass decides from one look at the gate, and starts again if the gate has changed.
pub fn admit_with(
    pool: &Scheduler,
    may_grow: impl Fn() -> bool,
    mut try_queue: impl FnMut(GateState) -> Attempt,
) -> Result<Admitted, Refusal> {
    let (mut failed_starts, mut spin) = (0, Spin::new());
    loop {
        let gate = open_gate(pool).map_err(Refusal::Other)?;
        let reserve = |size| {
            pool.workers() < size
                && (!gate.has_workers() || may_grow())
                && pool.registry().ctl().reserve(size)
        };
        // 1. Below the core size, start a worker with this task.
        if reserve(
            pool.admission()
                .size_before_queueing(gate, pool.workers(), failed_starts),
        ) {
            match growth::recruit(pool, Size::Wanted) {
                Some(recruit) => return Ok(Admitted::ToNewWorker(recruit)),
                None => failed_starts += 1,
            }
            continue;
        } else if !gate.has_workers() {
            if failed_starts >= START_ATTEMPTS || !growth::await_first_worker(pool) {
                return Err(Refusal::Other(RejectReason::SpawnFailed));
            }
            continue;
        }
        // 2. Else queue it.
        match try_queue(gate) {
            Attempt::Queued => return Ok(Admitted::ToQueue),
            Attempt::Retry => spin.back_off(),
            // 3. Else start a worker up to the maximum, or refuse.
            Attempt::NoRoom if failed_starts < START_ATTEMPTS && reserve(pool.limits().max()) => {
                match growth::recruit(pool, Size::Max) {
                    Some(recruit) => return Ok(Admitted::ToNewWorker(recruit)),
                    None => failed_starts = START_ATTEMPTS,
                }
            }
            Attempt::NoRoom => {
                let policy = pool.limits().rejection();
                if pool.gate().is_still(gate) {
                    return Err(Refusal::Full(policy));
                }
            }
        }
    }
}

/// Admits a task however full the queue is.
pub fn admit_past_bound(pool: &Scheduler) -> Result<Admitted, RejectReason> {
    loop {
        let gate = open_gate(pool)?;
        if !gate.has_workers() {
            match admit(pool) {
                Err(Refusal::Full(_)) => {}
                decided => return decided.map_err(Refusal::reason),
            }
        } else if pool.gate().acquire(gate) {
            return Ok(Admitted::ToQueue);
        }
    }
}

/// Admits a task in the place of one that the caller has claimed, to evict it. A shutdown comes too
/// late to refuse it: the other would be lost for nothing, and its place still keeps the workers.
pub fn admit_in_exchange(pool: &Scheduler) -> Result<Admitted, RejectReason> {
    match admit_past_bound(pool) {
        Err(RejectReason::ShutDown) if pool.gate().load().has_workers() => {
            pool.gate().force();
            Ok(Admitted::ToQueue)
        }
        decision => decision,
    }
}

/// Whether a task would be refused for want of room. Only a hint.
pub fn is_full(pool: &Scheduler) -> bool {
    !pool.admission().has_room(pool.gate().load()) && pool.workers() >= pool.limits().max()
}

/// As the process exits, only the follow-ups of other work are taken.
pub fn is_open_to_caller(gate: GateState) -> bool {
    !gate.is_closed() && (!gate.is_exiting() || Context::get().is_inside_any())
}

fn open_gate(pool: &Scheduler) -> Result<GateState, RejectReason> {
    let gate = Some(pool.stable_gate()).filter(|gate| is_open_to_caller(*gate));
    gate.ok_or(RejectReason::ShutDown)
}
