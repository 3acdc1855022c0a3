//! The heuristics that are there for speed alone. None changes which work runs or in what order,
//! only which thread takes it and how soon that thread looks.
//!
//! Each names the benchmark row that gains most from it, and how many times as long that row takes
//! without it. Some are part of a data structure, and so live there:
//!
//! | Where | What | Row | Times |
//! |---|---|---|---|
//! | `Injector` | takes a reused block's cache lines back in one sweep | `flood` | 4.3 |
//! | `Injector` | prefetches slots | `futures` | 1.25 |
//! | `ForkCache` | keeps a latch's shares | `fan-out` | 2.8 |
//! | `ForkCache` | keeps nodes | `fan-out` | 2.1 |
//! | `recycle` | keeps task cells | `futures` | 1.4 |
//! | `recycle` | prefetches spares | `futures` | 1.2 |
//! | `recycle` | passes memory back to submitters | `shape-128-bytes` | 5 |
//! | `SpawnBuffer` | batches one thread's many spawns | `flat-scope` | 5.7 |

use std::cell::Cell;
use std::time::Duration;

use super::idle::Idle;
use crate::os;
use crate::queue::Injector;
use crate::sync::{AtomicUsize, Instant, MODELLED, Ordering, Spin, WaitList, nanos, thread};

/// A sleep shorter than this would have been better spent spinning.
const SHORT_SLEEP: Duration = Duration::from_micros(200);

/// Whether an idle worker spins before it parks: only if work came soon after it last ran out.
///
/// `round-trip-p50` takes 3.9 times as long if it never spins, and `trickle` 3.1 times if it always
/// does.
pub struct SpinBudget {
    last_sleep: Cell<Duration>,
    was_unhelpful: Cell<bool>,
}

impl Default for SpinBudget {
    fn default() -> Self {
        Self {
            last_sleep: Cell::new(Duration::MAX),
            was_unhelpful: Cell::new(false),
        }
    }
}

impl SpinBudget {
    /// Joining a loop that is over within microseconds only slows its caller.
    pub fn record_no_help(&self) {
        self.was_unhelpful.set(true);
        self.last_sleep.set(Duration::ZERO);
    }

    /// So a worker that has just done that lets the next few loops go by.
    /// `tiny-fold-1k-1ns-inside`: 1.3 times.
    pub fn rest_if_unhelpful(&self) {
        if self.was_unhelpful.take() {
            Spin::delay(1024);
        }
    }

    pub fn take(&self) -> Option<Spin> {
        (self.last_sleep.get() < SHORT_SLEEP).then(Spin::long)
    }

    /// A spin that has just failed is not tried again at once.
    pub fn record_sleep(&self, idle_since: Instant, spun: bool) {
        let slept = Instant::now().saturating_duration_since(idle_since);
        self.last_sleep
            .set(if spun { Duration::MAX } else { slept });
    }
}

/// In a long run of tasks, lets the submitter get well ahead. Following close behind it would make
/// both wait for every cache line. `futures`: 3.9 times; `flood`: 1.7.
#[inline(never)]
pub fn keep_distance<T>(tasks: &Injector<T>, capacity: usize) {
    const DISTANCE: usize = 96;
    if capacity <= DISTANCE || tasks.holds_at_least(DISTANCE as u64) {
        return;
    }
    let mut queued = tasks.len();
    for pauses in [32, 64, 96, 96, 128] {
        Spin::delay(pauses);
        if std::mem::replace(&mut queued, tasks.len()) >= queued {
            return;
        }
    }
}

/// Workers that back off because tasks are so tiny that one worker takes them faster than two.
/// They count as searching, so that submitters wake no more. No event marks the moment when tasks
/// turn long, so they sleep for a set time. `flood-producers`: 1.2 times.
#[derive(Default)]
pub struct BackOff {
    workers: AtomicUsize,
    sleeping: WaitList,
}

impl BackOff {
    /// Whether others are taking tasks fast, just after this worker has lost a race for one.
    pub fn is_contended<T>(tasks: &Injector<T>) -> bool {
        let before = tasks.taken();
        Spin::new().back_off();
        tasks.taken() - before >= if MODELLED { 2 } else { 8 }
    }

    /// Sleeps, for longer each time, while the count of tasks `taken` rises fast and `may_sleep`.
    /// At least one of the `awake` workers stays awake.
    pub fn sleep(&self, awake: usize, taken: impl Fn() -> u64, may_sleep: impl Fn() -> bool) {
        const TINY_TASK_NANOS: u64 = 64;
        let mut go_on = self.workers.fetch_add(1, Ordering::Relaxed) + 1 < awake;
        let mut length = Duration::from_micros(50);
        while go_on && may_sleep() {
            let (before, start, entry) = (taken(), Instant::now(), self.sleeping.watch());
            thread::park_timeout(length);
            let slept = nanos(Instant::now().saturating_duration_since(start));
            go_on = !entry.is_notified() && (taken() - before) * TINY_TASK_NANOS > slept;
            length = Duration::from_micros(400).min(length * 2);
        }
        self.workers.fetch_sub(1, Ordering::Relaxed);
    }

    /// The worker that the sleeping ones relied on has run out of work.
    pub fn end(&self) {
        self.sleeping.notify_all();
    }

    /// Whether the searchers that are awake are few enough to spin: half the CPUs, and one more.
    /// `scale-64-workers`: 1.3 times.
    pub fn may_spin<C>(&self, idle: &Idle<C>, cpus: usize) -> bool {
        idle.searching() <= cpus / 2 + 1 + self.workers.load(Ordering::Relaxed)
            && !idle.has_borrowers()
    }
}

/// Which joins offer their second half to other workers. That costs several times a small join.
/// `join`: 12 times.
#[derive(Default)]
pub struct Offers {
    /// The stack position of the last one that did.
    last: Cell<usize>,
}

impl Offers {
    /// One does if the deque has too few for the `takers` there may be, or if it lies deeper than
    /// the last. That keeps a lopsided tree from hiding all its work at once.
    #[inline(always)]
    pub fn should_offer(&self, on_deque: usize, takers: usize) -> bool {
        let here = os::stack_position();
        let offer = (here < self.last.get()) | (on_deque < 3 + takers);
        if offer {
            self.last.set(here);
        }
        offer
    }
}

/// Which splits of a parallel iterator offer their second half. It makes few, so as a rule each does.
/// `nested-16` among rayon's programs: 3 times.
#[derive(Default)]
pub struct Splits {
    count: Cell<u32>,
    since: Cell<Option<Instant>>,
    /// The last few came so fast that offering them would have been much of the work.
    are_brisk: Cell<bool>,
    credit: Cell<u8>,
}

impl Splits {
    const TIMED_TOGETHER: u32 = 64;
    const BRISK: Duration = Duration::from_micros(1);
    /// A stolen half can take several microseconds in moving cache lines alone.
    const LEAST_HALF_NANOS: u64 = 8_000;

    #[inline(always)]
    pub fn should_offer(&self, has_enough_on_deque: impl FnOnce() -> bool) -> bool {
        self.count.set(self.count.get().wrapping_add(1));
        if self.count.get().is_multiple_of(Self::TIMED_TOGETHER) {
            self.time();
        }
        !(self.are_brisk.get() && has_enough_on_deque())
    }

    #[cold]
    fn time(&self) {
        let now = Instant::now();
        let taken = (self.since.replace(Some(now))).map(|it| now.saturating_duration_since(it));
        (self.are_brisk).set(taken.is_some_and(|it| it < Self::BRISK * Self::TIMED_TOGETHER));
    }

    /// Runs a half that this worker has stolen, and tells whether stealing has been of help lately.
    /// A long loop, too, ends with a few short halves. `sum-1k-inside`: 9 times.
    pub fn run_stolen<R>(&self, half: impl FnOnce() -> R) -> (R, bool) {
        let (start, result) = (Instant::now(), half());
        let taken = nanos(Instant::now().saturating_duration_since(start));
        self.credit.set(match taken >= Self::LEAST_HALF_NANOS {
            true => 4,
            false => self.credit.get().saturating_sub(1),
        });
        (result, self.credit.get() > 0)
    }
}

/// How long a map's consumer waits for half a window of fast items before it settles for one, so
/// that one wake-up serves many. `short-map-2k-100ns`: 1.3 times.
pub const BATCH_WAIT: Duration = Duration::from_millis(8);

/// Lets a submitter that has found the pool full `try_again` a few times before it parks, each time
/// once workers could have emptied much of the queue. A short queue empties in less time than a
/// yield takes. `flood-producers`: 1.2 times; `shape-capacity-16`: 3 times without the polls.
pub fn spin_for_room<R>(capacity: usize, mut try_again: impl FnMut() -> Option<R>) -> Option<R> {
    let pauses = capacity.clamp(4, 256) as u32 / 2;
    let polls = (64 / pauses).min(8);
    (0..if MODELLED { 0 } else { polls + 2 }).find_map(|round| {
        if round >= polls {
            thread::yield_now();
        }
        Spin::delay(pauses);
        try_again()
    })
}

/// Lets the body of a scope add to a short run of buffered spawns. `flat-scope`: 1.3 times.
pub fn await_more_spawns() {
    Spin::delay(128);
}

#[cfg(all(test, not(millpond_models)))]
mod tests {
    use super::*;

    #[test]
    fn backing_off_ends_when_told_although_the_flood_goes_on() {
        let (taken, rounds) = (Cell::new(0), Cell::new(0));
        let flood = || taken.replace(taken.get() + (1 << 40));
        BackOff::default().sleep(2, flood, || rounds.replace(rounds.get() + 1) < 3);
        assert_eq!(taken.get(), 6 << 40);
    }
}
