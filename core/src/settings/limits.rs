//! The settings that hot paths read, as atomics, and the sizes that follow from them.
//!
//! Everything but the count of blocked workers changes under the registry's lock.

use std::time::Duration;

use super::values::{Growth, Rejection, Settings};
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Time, fence_after_rmw, nanos};

const OFF: u64 = u64::MAX;

const POLICIES: [Rejection; 5] = [
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
    Rejection::Block,
];

/// How far a pool grows for some work.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// To `first_growth`.
    Wanted,
    Max,
    /// To `max_size`, whatever an adaptive pool has chosen.
    All,
}

#[derive(Default)]
pub struct Limits {
    core: AtomicUsize,
    max_size: AtomicUsize,
    floor: AtomicUsize,
    capacity: AtomicUsize,
    timer_capacity: AtomicUsize,
    rejection: AtomicUsize,
    keep_alive: AtomicU64,
    queue_timeout: AtomicU64,
    slow_task: AtomicU64,
    eager: AtomicBool,
    adaptive: AtomicBool,
    timing: AtomicBool,
    stamping: AtomicBool,
    observing: AtomicBool,
    has_stack_size: AtomicBool,

    /// Workers inside `blocking`.
    blocked: AtomicUsize,
    /// Live workers that were started in the place of blocked ones.
    stand_ins: AtomicUsize,
    /// The size that an adaptive pool has chosen, before the bounds are applied.
    target: AtomicUsize,
    /// These two as they are while no worker is blocked.
    least_max: AtomicUsize,
    least_first_growth: AtomicUsize,
}

fn duration_if_on(setting: &AtomicU64) -> Option<Duration> {
    let nanos = setting.load(Relaxed);
    (nanos != OFF).then(|| Duration::from_nanos(nanos))
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let limits = Self::default();
        limits.set(settings);
        limits
    }

    pub fn set(&self, settings: &Settings) {
        let core = settings.core_size;
        let floor = if settings.allow_core_timeout { 0 } else { core };
        let policy = POLICIES.iter().position(|it| *it == settings.rejection);
        let stamping = settings.timing || settings.queue_timeout.is_some();
        self.core.store(core, Relaxed);
        self.max_size.store(settings.max_size, Relaxed);
        self.floor.store(floor, Relaxed);
        self.capacity.store(settings.queue_capacity, Relaxed);
        self.timer_capacity.store(settings.timer_capacity, Relaxed);
        (self.rejection).store(policy.expect("every policy is listed"), Relaxed);
        self.keep_alive.store(nanos(settings.keep_alive), Relaxed);
        (self.queue_timeout).store(settings.queue_timeout.map_or(OFF, nanos), Relaxed);
        (self.slow_task).store(settings.slow_task.map_or(OFF, nanos), Relaxed);
        self.eager.store(settings.growth == Growth::Eager, Relaxed);
        (self.adaptive).store(settings.growth == Growth::Adaptive, Relaxed);
        self.timing.store(settings.timing, Relaxed);
        self.stamping.store(stamping, Relaxed);
        (self.observing).store(stamping || settings.slow_task.is_some(), Relaxed);
        (self.has_stack_size).store(settings.stack_size.is_some(), Relaxed);
        self.set_target(if self.is_adaptive() {
            self.target.load(Relaxed)
        } else {
            0
        });
    }

    pub fn set_target(&self, target: usize) {
        self.target.store(target, Relaxed);
        let (most, wanted) = (self.max_size(), self.target().min(self.max_size()));
        (self.least_first_growth).store(if self.is_eager() { most } else { wanted }, Relaxed);
        (self.least_max).store(if self.is_adaptive() { wanted } else { most }, Relaxed);
    }

    /// Ends with a fence, whose partner is that of a push: look for waiting work next.
    pub fn count_blocked(&self, is_entering: bool) {
        self.blocked
            .fetch_add(if is_entering { 1 } else { usize::MAX }, Relaxed);
        fence_after_rmw();
    }

    /// Changes the count of stand-ins. Only those of the `live` workers that the pool would not
    /// want anyway can be among them.
    pub fn count_stand_ins(&self, change: isize, live: usize) {
        let unwanted = if self.is_eager() {
            0
        } else {
            live.saturating_sub(self.target())
        };
        let count = self.stand_ins.load(Relaxed).saturating_add_signed(change);
        self.stand_ins.store(count.min(unwanted), Relaxed);
    }

    /// Whether a blocked worker has come back, so that its stand-in should stop.
    pub fn has_spare_stand_in(&self) -> bool {
        self.stand_ins.load(Relaxed) > self.blocked()
    }

    /// Whether one of the `live` workers should stop as soon as it can.
    #[inline(always)]
    pub fn is_exceeded_by(&self, live: usize) -> bool {
        ((live > self.least_max.load(Relaxed)) | (self.stand_ins.load(Relaxed) > 0))
            && (live > self.max() || self.has_spare_stand_in())
    }

    #[inline]
    fn with_blocked(&self, size: &AtomicUsize) -> usize {
        match self.blocked() {
            0 => size.load(Relaxed),
            blocked => (size.load(Relaxed) + blocked).min(self.max_size()),
        }
    }

    pub fn core(&self) -> usize {
        self.core.load(Relaxed)
    }

    /// The setting. An adaptive pool's `max` may be lower.
    #[inline]
    pub fn max_size(&self) -> usize {
        self.max_size.load(Relaxed)
    }

    /// How many workers the pool wants at work: the core, at least one, or an adaptive pool's choice.
    pub fn target(&self) -> usize {
        (self.target.load(Relaxed).min(self.max_size())).max(self.core().max(1))
    }

    #[inline]
    pub fn blocked(&self) -> usize {
        self.blocked.load(Relaxed)
    }

    /// The size above which workers retire at once.
    #[inline]
    pub fn max(&self) -> usize {
        self.with_blocked(&self.least_max)
    }

    /// The size that the pool grows to before it lets anything wait.
    #[inline]
    pub fn first_growth(&self) -> usize {
        self.with_blocked(&self.least_first_growth)
    }

    pub fn size(&self, size: Size) -> usize {
        match size {
            Size::Wanted => self.first_growth(),
            Size::Max => self.max(),
            Size::All => self.max_size(),
        }
    }

    /// The size that keep-alive shrinks the pool to.
    pub fn floor(&self) -> usize {
        self.floor.load(Relaxed)
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    pub fn timer_capacity(&self) -> usize {
        self.timer_capacity.load(Relaxed)
    }

    #[inline]
    pub fn rejection(&self) -> Rejection {
        POLICIES[self.rejection.load(Relaxed)]
    }

    pub fn keep_alive(&self) -> Duration {
        Duration::from_nanos(self.keep_alive.load(Relaxed))
    }

    #[inline]
    pub fn queue_timeout(&self) -> Option<Duration> {
        duration_if_on(&self.queue_timeout)
    }

    /// When a task that was queued at this time outwaits `queue_timeout`.
    pub fn stale_at(&self, queued_at: Time) -> Time {
        (self.queue_timeout()).map_or(Time::NEVER, |timeout| queued_at.plus(timeout))
    }

    pub fn slow_task(&self) -> Option<Duration> {
        duration_if_on(&self.slow_task)
    }

    pub fn has_stack_size(&self) -> bool {
        self.has_stack_size.load(Relaxed)
    }

    pub fn is_eager(&self) -> bool {
        self.eager.load(Relaxed)
    }

    pub fn is_adaptive(&self) -> bool {
        self.adaptive.load(Relaxed)
    }

    #[inline]
    pub fn is_timing(&self) -> bool {
        self.timing.load(Relaxed)
    }

    /// Whether tasks carry the time at which they were queued.
    #[inline]
    pub fn is_stamping(&self) -> bool {
        self.stamping.load(Relaxed)
    }

    /// Whether workers read the clock for each task.
    #[inline]
    pub fn is_observing(&self) -> bool {
        self.observing.load(Relaxed)
    }

    /// Whether the monitor has something to watch while a worker is busy.
    pub fn needs_monitor(&self) -> bool {
        self.is_adaptive() || self.queue_timeout().is_some() || self.slow_task().is_some()
    }
}
