//! The heuristics that are there for speed alone. None changes which work runs or in what order,
//! only which thread takes it and how soon that thread looks.
//!
//! Those of loops are in `parallel/loops/pace.rs` and `history.rs`, and those of maps in
//! `parallel/map/window.rs` and `job.rs`. Others are part of a data structure, and so live there:
//!
//! | Where | What | Why |
//! |---|---|---|
//! | `Injector` | takes a reused block's cache lines back in one sweep, and prefetches slots | each push would wait for a line |
//! | `ForkCache` | keeps a latch's shares, and nodes | each spawn would write a shared count, and allocate |
//! | `recycle` | keeps task cells, prefetches them, and passes memory back to submitters | freeing on another thread is slow |
//! | `SpawnBuffer` | batches one thread's many spawns | each would cross to another core alone |

use std::cell::Cell;
use std::time::Duration;

use super::idle::Idle;
use crate::os;
use crate::queue::Injector;
use crate::sync::{AtomicUsize, Instant, MODELLED, Ordering, Spin, WaitList, nanos, thread};

/// A sleep shorter than this would have been better spent spinning.
const SHORT_SLEEP: Duration = Duration::from_micros(200);

/// Whether an idle worker spins before it parks: only if work came soon after it last ran out.
/// Spinning spares the next task a wake-up, and wastes CPU time if tasks are rare.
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
/// both wait for every cache line.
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
/// turn long, so they sleep for a set time.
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
    /// More would take CPUs from the threads that have work.
    pub fn may_spin<C>(&self, idle: &Idle<C>, cpus: usize) -> bool {
        idle.searching() <= cpus / 2 + 1 + self.workers.load(Ordering::Relaxed)
            && !idle.has_borrowers()
    }
}

/// Which joins offer their second half to other workers. That costs several times a small join.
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
/// Short iterators nested in a long one make so many that offering them all would be most of the work.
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
    /// A long loop, too, ends with a few short halves.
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
/// that one wake-up serves many.
pub const BATCH_WAIT: Duration = Duration::from_millis(8);

/// Lets a submitter that has found the pool full `try_again` a few times before it parks, each time
/// once workers could have emptied much of the queue. A short queue empties in less time than a
/// yield takes.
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

/// Lets the body of a scope add to a short run of buffered spawns.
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
