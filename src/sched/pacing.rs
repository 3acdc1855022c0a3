//! Keeping workers out of each other's way, and the submitter's, when tasks are tiny.
//!
//! Moving a cache line between cores can cost more than ten such tasks. None of this affects which
//! tasks run or in what order, only which worker takes them and how soon it looks.

use std::time::Duration;

use super::limits::nanos;
use super::patience::SHORT_SLEEP;
use super::worker::Worker;
use crate::control::Place;
use crate::sync::{Instant, MODELLED, Ordering, Spin, thread};
use crate::work::{Entry, Waiter};

/// A worker that takes tasks faster than this is slowed down by help.
const TINY_TASK_NANOS: u64 = 64;
const FIRST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_micros(400);
/// After a lost race, this many tasks taken by others during one short delay suggest tiny ones.
const BRISK: u64 = if MODELLED { 2 } else { 8 };
/// How many tasks a worker stays behind the submitter, and the pauses it gives it to get there
/// for as long as it keeps submitting.
const DISTANCE: u64 = 96;
const DISTANCE_DELAYS: [u32; 4] = [12, 64, 96, 96];
const LONG_STREAK: usize = 32;

impl Worker {
    pub(super) fn take_after_collision(&self) -> Option<Entry> {
        let tasks = &self.pool.tasks;
        let before = tasks.taken();
        Spin::new().back_off();
        if tasks.taken() - before >= BRISK {
            self.stand_by();
            return None;
        }
        tasks.pop_injector()
    }

    /// Naps for as long as the others do better without help. Meanwhile this worker counts as
    /// searching, so that submitters wake no more.
    fn stand_by(&self) {
        let pool = &*self.pool;
        self.start_searching();
        let others_napping = pool.nappers.fetch_add(1, Ordering::Relaxed);
        let mut nap = FIRST_NAP;
        let mut place = Place::default();
        // An eviction would count as a task taken, though nobody ran it.
        let may_nap = || !pool.evicts();
        let mut go_on = may_nap() && others_napping + pool.idle.sleepers() + 1 < pool.live();
        while go_on {
            let (taken, start) = (pool.tasks.taken(), Instant::now());
            pool.naps.enlist(&mut place, Waiter::this_thread());
            thread::park_timeout(nap);
            let away = Instant::now().saturating_duration_since(start);
            let tiny_tasks = (pool.tasks.taken() - taken) * TINY_TASK_NANOS > nanos(away);
            go_on = !pool.naps.leave(&place) && tiny_tasks && may_nap() && !pool.has_forks();
            nap = LONGEST_NAP.min(nap * 2);
        }
        pool.nappers.fetch_sub(1, Ordering::Relaxed);
    }

    /// Whether the searchers that are awake are few enough to spin: half the CPUs, and one more.
    ///
    /// Spinners soon yield. Without the extra one, every wake-up on one CPU preempts the submitter.
    pub(super) fn may_spin(&self) -> bool {
        let pool = &*self.pool;
        pool.idle.searchers() <= pool.cpus / 2 + 1 + pool.nappers.load(Ordering::Relaxed)
    }

    /// In a long run of tasks, lets the submitter get well ahead. Following close behind it would
    /// make both wait for every cache line.
    #[inline(never)]
    pub(super) fn keep_distance(&self) {
        let tasks = &self.pool.tasks;
        if tasks.holds_at_least(DISTANCE) || tasks.has_stocked_deques() {
            return;
        }
        let mut queued = tasks.len();
        for pauses in DISTANCE_DELAYS {
            Spin::delay(pauses);
            let before = std::mem::replace(&mut queued, tasks.len());
            if queued <= before {
                return;
            }
        }
    }

    /// A worker spins only if work came soon after it last ran out, or there has been much of it.
    pub(super) fn spin_budget(&self) -> Option<Spin> {
        (self.last_sleep.get() < SHORT_SLEEP || self.streak.get() >= LONG_STREAK)
            .then(Spin::patient)
    }
}
