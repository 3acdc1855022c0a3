//! The exact bound on the queue, kept as two totals that only grow.
//!
//! A worker *offers* itself each time it becomes free. A submitter *claims* once for each task.
//! A worker that starts a task uses up its offer and the task's claim together, which changes
//! neither total, so always
//!
//! ```text
//! claims - offers = queued tasks - free workers
//! ```
//!
//! and a task is admitted while that *backlog* is below the capacity. A task that leaves the queue
//! without using up an offer (cancelled, evicted, run inline) makes an offer in its stead. A free
//! worker that wants to retire or run forks *withdraws*: it claims its own offer, which it can only
//! while the backlog is negative. So no task is left by the worker it was admitted for.
//!
//! Offers are spread over stripes, and submitters add them up only when the last sum says full.
//!
//! The claims share a word with three flags, so that the exchange that admits a task also proves
//! that none is set, and that no free worker has left since the submitter looked:
//!
//! - `CLOSED`: the pool is shut down. Never cleared.
//! - `UNSTAFFED`: there is no live worker.
//! - `FROZEN`: the holder of the staff lock is changing what admission depends on.

use crate::sync::{AtomicU64, CachePadded, Ordering, fence, fence_after_rmw};

const CLOSED: u64 = 1;
const UNSTAFFED: u64 = 1 << 1;
const FROZEN: u64 = 1 << 2;
const CLAIM: u64 = 1 << 3;

/// The gate's word at one moment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seen(u64);

impl Seen {
    /// No flag is set.
    #[inline]
    pub(crate) fn is_open(self) -> bool {
        self.0.is_multiple_of(CLAIM)
    }

    pub(crate) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    pub(crate) fn is_unstaffed(self) -> bool {
        self.0 & UNSTAFFED != 0
    }

    pub(crate) fn is_frozen(self) -> bool {
        self.0 & FROZEN != 0
    }

    #[inline]
    fn claims(self) -> u64 {
        self.0 / CLAIM
    }
}

struct Claims {
    word: AtomicU64,
    /// A past sum of the offers. It can only be too low, which is safe.
    known_offers: AtomicU64,
    /// The claims that are not tasks: counted just before each is tried, and just after it is made.
    withdrawals_at_most: AtomicU64,
    withdrawals_at_least: AtomicU64,
}

pub(crate) struct Gate {
    claims: CachePadded<Claims>,
    offers: Box<[CachePadded<AtomicU64>]>,
}

impl Gate {
    pub(crate) fn new(stripes: usize) -> Self {
        Self {
            claims: CachePadded::new(Claims {
                word: AtomicU64::new(UNSTAFFED),
                known_offers: AtomicU64::new(0),
                withdrawals_at_most: AtomicU64::new(0),
                withdrawals_at_least: AtomicU64::new(0),
            }),
            offers: (0..stripes)
                .map(|_| CachePadded::new(AtomicU64::new(0)))
                .collect(),
        }
    }

    #[inline]
    pub(crate) fn look(&self) -> Seen {
        // Acquire: pairs with `thaw`, so that what changed under the freeze is visible.
        Seen(self.claims.word.load(Ordering::Acquire))
    }

    /// `look`, to check that nothing read since an earlier one had begun to change.
    pub(crate) fn look_again(&self) -> Seen {
        // Pairs with the fence in `freeze`.
        fence();
        self.look()
    }

    /// Whether the backlog, with the claims as `seen`, is below `capacity`.
    #[inline]
    pub(crate) fn has_room(&self, seen: Seen, capacity: usize) -> bool {
        let below = |offers: u64| seen.claims() < offers.saturating_add(capacity as u64);
        below(self.claims.known_offers.load(Ordering::Relaxed)) || below(self.refresh_offers())
    }

    #[cold]
    fn refresh_offers(&self) -> u64 {
        let offers = self.offers();
        if offers > self.claims.known_offers.load(Ordering::Relaxed) {
            self.claims.known_offers.store(offers, Ordering::Relaxed);
        }
        offers
    }

    fn offers(&self) -> u64 {
        // Acquire: pairs with `offer`.
        self.offers
            .iter()
            .map(|stripe| stripe.load(Ordering::Acquire))
            .sum()
    }

    /// Queued tasks less free workers. While others are active, it can only be too low.
    pub(crate) fn backlog(&self) -> i64 {
        let claims = self.look().claims();
        claims.wrapping_sub(self.offers()) as i64
    }

    /// Makes one claim, unless the word has changed since it was `seen`.
    #[inline]
    pub(crate) fn claim(&self, seen: Seen) -> bool {
        // Release: whoever counts this claim also sees the withdrawal count that went before it.
        let word = &self.claims.word;
        word.compare_exchange(seen.0, seen.0 + CLAIM, Ordering::AcqRel, Ordering::Relaxed)
            .is_ok()
    }

    /// Admits a task in the place of one that the caller has taken from the queue.
    pub(crate) fn exchange_place(&self) {
        self.claims.word.fetch_add(CLAIM, Ordering::AcqRel);
        self.offer(0, 1);
    }

    /// Ends with a fence, whose partner is in `WaitList::enlist`: check for waiters next.
    #[inline]
    pub(crate) fn offer(&self, stripe: usize, count: u64) {
        self.offers[stripe].fetch_add(count, Ordering::Release);
        fence_after_rmw();
    }

    /// Takes back the caller's offer, unless a task has been admitted for it.
    pub(crate) fn withdraw(&self) -> bool {
        let claims = &self.claims;
        loop {
            let seen = self.look();
            if !self.has_room(seen, 0) {
                return false;
            }
            claims.withdrawals_at_most.fetch_add(1, Ordering::Relaxed);
            if self.claim(seen) {
                // Release: pairs with `tasks_at_most`.
                claims.withdrawals_at_least.fetch_add(1, Ordering::Release);
                return true;
            }
            claims.withdrawals_at_most.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Fails every claim whose submitter looked before now, and leaves the backlog as it is.
    /// Fences, as `offer` does.
    pub(crate) fn invalidate(&self) {
        self.claims
            .withdrawals_at_most
            .fetch_add(1, Ordering::Relaxed);
        self.exchange_place();
        self.claims
            .withdrawals_at_least
            .fetch_add(1, Ordering::Release);
    }

    /// How many tasks have been admitted; too high while a withdrawal is under way.
    pub(crate) fn tasks_at_most(&self) -> u64 {
        let withdrawals = self.claims.withdrawals_at_least.load(Ordering::Acquire);
        self.look().claims() - withdrawals
    }

    /// How many tasks have been admitted; too low while a withdrawal is under way.
    pub(crate) fn tasks_at_least(&self) -> u64 {
        let claims = self.look().claims();
        claims.saturating_sub(self.claims.withdrawals_at_most.load(Ordering::Relaxed))
    }

    /// Sends submitters to wait for the staff lock, which the caller holds, until `thaw`.
    ///
    /// Ends with a fence, whose partners are the pushes to the shared fork queue.
    pub(crate) fn freeze(&self) {
        self.claims.word.fetch_or(FROZEN, Ordering::AcqRel);
        fence_after_rmw();
    }

    pub(crate) fn thaw(&self) {
        self.claims.word.fetch_and(!FROZEN, Ordering::Release);
    }

    pub(crate) fn close(&self) {
        self.claims.word.fetch_or(CLOSED, Ordering::Release);
    }

    pub(crate) fn set_staffed(&self, staffed: bool) {
        if staffed {
            self.claims.word.fetch_and(!UNSTAFFED, Ordering::Release);
        } else {
            self.claims.word.fetch_or(UNSTAFFED, Ordering::Release);
        }
    }
}
