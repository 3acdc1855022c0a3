//! The settings that hot paths read, as atomics.
//!
//! They are written while the gate is frozen, so a submitter whose claim succeeds read them all
//! from one configuration.

use std::time::Duration;

use crate::config::{Config, Growth, Rejection};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

const NO_TIMEOUT: u64 = u64::MAX;

const POLICIES: [Rejection; 5] = [
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
    Rejection::Block,
];

#[derive(Default)]
pub(super) struct Limits {
    core: AtomicUsize,
    max: AtomicUsize,
    first_growth: AtomicUsize,
    floor: AtomicUsize,
    capacity: AtomicUsize,
    rejection: AtomicUsize,
    keep_alive: AtomicU64,
    queue_timeout: AtomicU64,
    eager: AtomicBool,
    timing: AtomicBool,
    stamping: AtomicBool,
}

/// Saturates at 584 years.
pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Limits {
    pub(super) fn new(config: &Config) -> Self {
        let limits = Self::default();
        limits.set(config);
        limits
    }

    pub(super) fn set(&self, config: &Config) {
        let (core, max) = (config.core_size, config.max_size);
        let eager = config.growth == Growth::Eager;
        let policy = POLICIES
            .iter()
            .position(|policy| *policy == config.rejection);
        self.core.store(core, Relaxed);
        self.max.store(max, Relaxed);
        self.first_growth
            .store(if eager { max } else { core.max(1) }, Relaxed);
        self.floor
            .store(if config.allow_core_timeout { 0 } else { core }, Relaxed);
        self.capacity.store(config.queue_capacity, Relaxed);
        self.rejection
            .store(policy.expect("every policy is listed"), Relaxed);
        self.keep_alive.store(nanos(config.keep_alive), Relaxed);
        self.queue_timeout
            .store(config.queue_timeout.map_or(NO_TIMEOUT, nanos), Relaxed);
        self.eager.store(eager, Relaxed);
        self.timing.store(config.timing, Relaxed);
        self.stamping
            .store(config.timing || config.queue_timeout.is_some(), Relaxed);
    }

    pub(super) fn core(&self) -> usize {
        self.core.load(Relaxed)
    }

    #[inline]
    pub(super) fn max(&self) -> usize {
        self.max.load(Relaxed)
    }

    /// The size that the pool grows to before it queues anything.
    #[inline]
    pub(super) fn first_growth(&self) -> usize {
        self.first_growth.load(Relaxed)
    }

    /// The size that keep-alive shrinks the pool to.
    pub(super) fn floor(&self) -> usize {
        self.floor.load(Relaxed)
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    #[inline]
    pub(super) fn rejection(&self) -> Rejection {
        POLICIES[self.rejection.load(Relaxed)]
    }

    pub(super) fn keep_alive(&self) -> Duration {
        Duration::from_nanos(self.keep_alive.load(Relaxed))
    }

    pub(super) fn is_stale(&self, waited: Duration) -> bool {
        nanos(waited) > self.queue_timeout.load(Relaxed)
    }

    pub(super) fn is_eager(&self) -> bool {
        self.eager.load(Relaxed)
    }

    #[inline]
    pub(super) fn is_timing(&self) -> bool {
        self.timing.load(Relaxed)
    }

    /// Whether tasks carry the time at which they were queued.
    #[inline]
    pub(super) fn is_stamping(&self) -> bool {
        self.stamping.load(Relaxed)
    }
}
