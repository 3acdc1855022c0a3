//! The sizes of one thread's batches and steps, from how long its last batch took.

use std::time::Duration;

use millpond_core::sync::{Deadline, Instant, MODELLED, Spin, nanos};

/// Long enough that claiming and timing a batch cost nothing beside it.
const BATCH_NANOS: u64 = 40_000;
/// Less than this is not worth another thread's claim.
const LEAST_BATCH_NANOS: u64 = 4_000;
/// Slow items in one step cannot spread, so a step is this short.
const STEP_NANOS: u64 = 500;
/// Changing loops costs a worker its cache, so it stays this long before other forks get it.
const TURN_NANOS: u64 = 500_000;
/// After a pause, a thread stays for half as long as that took, up to this. Behind a queue of long
/// tasks, a loop would otherwise get one batch for each.
const LONGEST_SHARE_NANOS: u64 = 5_000_000;

pub(super) struct Pace {
    longest_step: usize,
    /// How long it works before it pauses for anything.
    share_nanos: u64,
    joined: Instant,
    start: Instant,
    last_items: usize,
    last_nanos: u64,
}

fn nanos_since(earlier: Instant) -> u64 {
    nanos(Instant::now().saturating_duration_since(earlier))
}

/// Tells whether the batch that another thread is running ends about when it should.
pub(super) fn await_batch(has_ended: impl Fn() -> bool) -> bool {
    let deadline = Deadline::after(Duration::from_nanos(4 * LEAST_BATCH_NANOS));
    while !(MODELLED || has_ended() || deadline.has_passed()) {
        Spin::delay(2);
    }
    has_ended()
}

impl Pace {
    /// Its first batch is one item, so that a few slow items spread singly.
    pub(super) fn new(longest_step: usize, paused_at: Option<Instant>) -> Self {
        let (away, start) = (paused_at.map_or(0, nanos_since), Instant::now());
        Self {
            longest_step,
            share_nanos: (away / 2).clamp(BATCH_NANOS, LONGEST_SHARE_NANOS),
            joined: start,
            start,
            last_items: 0,
            last_nanos: 0,
        }
    }

    fn items_in(&self, nanos: u64) -> usize {
        let items = (self.last_items as u64).saturating_mul(nanos) / self.last_nanos.max(1);
        items.try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn full_batch(&self) -> usize {
        self.items_in(BATCH_NANOS)
    }

    /// Grows gradually, and leaves a quarter of what is `unclaimed` to the other `threads`.
    pub(super) fn batch(&self, unclaimed: usize, threads: usize) -> usize {
        let share = match threads {
            1 if unclaimed <= self.items_in(2 * LEAST_BATCH_NANOS) => unclaimed,
            _ => (unclaimed - unclaimed / 4).max(self.items_in(LEAST_BATCH_NANOS)),
        };
        (self.full_batch().min(self.last_items.saturating_mul(64))).min(share)
    }

    pub(super) fn step(&self) -> usize {
        self.items_in(STEP_NANOS).min(self.longest_step)
    }

    /// How many items to run between looks for waiting work: a step, were the input long, and
    /// enough that the early batches of a short loop need no look.
    pub(super) fn stretch(&self) -> usize {
        self.items_in(STEP_NANOS).max(64)
    }

    /// Whether the running batch, of `len` items, has taken clearly longer than it was meant to.
    pub(super) fn is_overdue(&self, len: usize) -> bool {
        self.items_in(nanos_since(self.start).saturating_sub(BATCH_NANOS)) >= len
    }

    /// Records a batch of `items`, and returns `true` if they were far slower than those before.
    /// If it was `cut_short` too, the pace starts again from one item.
    pub(super) fn record(&mut self, items: usize, cut_short: bool) -> bool {
        let start = std::mem::replace(&mut self.start, Instant::now());
        let spent = nanos(self.start.saturating_duration_since(start));
        let is_slow = self.items_in(spent.saturating_sub(BATCH_NANOS) / 2) >= items;
        self.last_items = if is_slow && cut_short { 0 } else { items };
        self.last_nanos = spent;
        is_slow
    }

    /// From joining to the end of the last batch.
    pub(super) fn nanos_worked(&self) -> u64 {
        nanos(self.start.saturating_duration_since(self.joined))
    }

    /// With tasks always waiting, a thread that paused any sooner would get nothing done.
    pub(super) fn has_had_share(&self) -> bool {
        MODELLED || self.nanos_worked() >= self.share_nanos
    }

    pub(super) fn has_had_turn(&self) -> bool {
        MODELLED || nanos_since(self.joined) >= TURN_NANOS
    }
}
