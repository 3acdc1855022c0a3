//! The exact bound on the queue, kept as two totals that only grow.
//!
//! A worker *releases* a permit each time it becomes free. A submitter *acquires* one for each
//! task. When a free worker starts a task neither total changes, so always
//!
//! ```text
//! acquired - released = queued tasks - free workers
//! ```
//!
//! and a task is admitted while that *backlog* is below the capacity. A task that leaves the queue
//! in another way (cancelled, evicted, run inline) has its permit released. A free worker that wants
//! to retire or run forks must *reacquire* its own, which it cannot once a task counts on it.
//!
//! A normal task that cannot start when it comes, such as one that waits for its key, has a *held*
//! permit. It counts against the capacity, and no worker counts on it.
//!
//! The gate also keeps the one count of accepted tasks, with a permit or without.
//!
//! Releases are spread over stripes, and submitters add them up only when the last sum says full.
//!
//! The acquired total shares a word with five flags, so that the exchange that admits a task also
//! proves that none is set, and that no free worker has left since the submitter read the word:
//!
//! - `CLOSED`: the pool is shut down. Never cleared.
//! - `STOPPED`: the unstarted tasks are being handed back. Only with `CLOSED`.
//! - `EXITING`: the process is exiting, and waits only for follow-ups. Never cleared.
//! - `NO_WORKERS`: there is no live worker.
//! - `FROZEN`: the holder of the registry's lock is changing what admission depends on.

use crate::sync::{AtomicU64, CachePadded, Ordering, fence, fence_after_rmw};

const CLOSED: u64 = 1;
const NO_WORKERS: u64 = 1 << 1;
const FROZEN: u64 = 1 << 2;
const EXITING: u64 = 1 << 3;
const STOPPED: u64 = 1 << 4;
const PERMIT: u64 = 1 << 5;
const HOLDING: u64 = 1 << 44;

/// The gate's word at one moment.
#[derive(Clone, Copy, PartialEq)]
pub struct GateState(u64);

impl GateState {
    /// No flag is set.
    #[inline]
    pub fn is_open(self) -> bool {
        self.0.is_multiple_of(PERMIT)
    }

    pub fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    pub fn is_stopped(self) -> bool {
        self.0 & STOPPED != 0
    }

    pub fn is_exiting(self) -> bool {
        self.0 & EXITING != 0
    }

    pub fn has_workers(self) -> bool {
        self.0 & NO_WORKERS == 0
    }

    pub fn is_frozen(self) -> bool {
        self.0 & FROZEN != 0
    }

    #[inline]
    fn acquired(self) -> u64 {
        self.0 / PERMIT
    }
}

struct Acquired {
    word: AtomicU64,
    /// A past sum of the releases. It can only be too low, which is safe.
    known_released: AtomicU64,
    /// Raised after their permits are acquired, and lowered before they are released, so whoever
    /// reads it after the releases counts no worker as free that is not.
    ///
    /// Its high bits count the threads between those two steps, where the queue looks too full.
    held: AtomicU64,
    /// Tasks that were accepted without acquiring a permit.
    without_permit: AtomicU64,
    /// The permits that were not for new tasks: counted just before each is tried, and just after.
    others_at_most: AtomicU64,
    others_at_least: AtomicU64,
}

pub struct Gate {
    acquired: CachePadded<Acquired>,
    released: Box<[CachePadded<AtomicU64>]>,
}

impl Gate {
    pub fn new(stripes: usize) -> Self {
        Self {
            acquired: CachePadded::new(Acquired {
                word: AtomicU64::new(NO_WORKERS),
                known_released: AtomicU64::new(0),
                held: AtomicU64::new(0),
                without_permit: AtomicU64::new(0),
                others_at_most: AtomicU64::new(0),
                others_at_least: AtomicU64::new(0),
            }),
            released: (0..stripes).map(|_| CachePadded::default()).collect(),
        }
    }

    #[inline]
    pub fn load(&self) -> GateState {
        // Acquire: pairs with `frozen`, so that what changed meanwhile is visible.
        GateState(self.acquired.word.load(Ordering::Acquire))
    }

    /// Whether nothing read since `state` was loaded had begun to change.
    pub fn is_still(&self, state: GateState) -> bool {
        // Pairs with the fence in `frozen`.
        fence();
        self.acquired.held.load(Ordering::Acquire) < HOLDING && self.load() == state
    }

    /// For a task that has just taken a place other than a permit: whether the flags are as in
    /// `state`. If so, whoever changes them will see that place.
    #[inline]
    pub fn confirm(&self, state: GateState) -> bool {
        // Pairs with the fence in `frozen`.
        fence_after_rmw();
        self.load().0 % PERMIT == state.0 % PERMIT
    }

    /// Whether, as of `state`, the backlog is below `capacity` or a free worker has no task.
    #[inline]
    pub fn has_room(&self, state: GateState, capacity: usize) -> bool {
        let below = |released: u64, most: u64| state.acquired() < released.saturating_add(most);
        let (known, capacity) = (&self.acquired.known_released, capacity as u64);
        below(known.load(Ordering::Relaxed), capacity)
            || below(self.refresh(), capacity.max(self.held()))
    }

    #[inline]
    pub fn held(&self) -> u64 {
        self.acquired.held.load(Ordering::Acquire) % HOLDING
    }

    #[cold]
    fn refresh(&self) -> u64 {
        let (released, known) = (self.released(), &self.acquired.known_released);
        if released > known.load(Ordering::Relaxed) {
            known.store(released, Ordering::Relaxed);
        }
        released
    }

    fn released(&self) -> u64 {
        // Acquire: pairs with `release`.
        let stripes = self.released.iter();
        stripes.map(|stripe| stripe.load(Ordering::Acquire)).sum()
    }

    /// Queued tasks less free workers, without the held permits. While others are active it can be
    /// too low, and too high by a permit that is becoming held or being released.
    pub fn backlog(&self) -> i64 {
        let acquired = self.load().acquired();
        acquired.wrapping_sub(self.released() + self.held()) as i64
    }

    /// Takes one permit, unless the word is no longer `state`.
    #[inline]
    pub fn acquire(&self, state: GateState) -> bool {
        // Release: whoever counts this permit also sees the `others_at_most` that went before it.
        let word = &self.acquired.word;
        word.compare_exchange(
            state.0,
            state.0 + PERMIT,
            Ordering::AcqRel,
            Ordering::Relaxed,
        )
        .is_ok()
    }

    /// Takes one permit, whatever the flags say, for something other than a new task.
    pub fn force(&self) {
        let acquired = &self.acquired;
        acquired.others_at_most.fetch_add(1, Ordering::Relaxed);
        acquired.word.fetch_add(PERMIT, Ordering::AcqRel);
        acquired.others_at_least.fetch_add(1, Ordering::Release);
    }

    /// Ends with a fence, whose partner is in `WaitList::register`: check for waiters next.
    #[inline]
    pub fn release(&self, stripe: usize, permits: u64) {
        self.released[stripe].fetch_add(permits, Ordering::Release);
        fence_after_rmw();
    }

    /// Takes back a free worker's permit, unless that would leave more than `waiting` tasks with no
    /// free worker.
    pub fn reacquire(&self, waiting: usize) -> bool {
        loop {
            let state = self.load();
            if !self.has_room(state, waiting) {
                return false;
            } else if self.acquire_uncounted(state) {
                return true;
            }
        }
    }

    /// As `acquire`, for a permit that is not for a new task.
    pub fn acquire_uncounted(&self, state: GateState) -> bool {
        let acquired = &self.acquired;
        acquired.others_at_most.fetch_add(1, Ordering::Relaxed);
        let is_acquired = self.acquire(state);
        match is_acquired {
            // Release: pairs with `accepted_at_most`.
            true => acquired.others_at_least.fetch_add(1, Ordering::Release),
            false => acquired.others_at_most.fetch_sub(1, Ordering::Relaxed),
        };
        is_acquired
    }

    /// Makes a held permit of the one that `acquire` takes, if it does.
    pub fn hold(&self, acquire: impl FnOnce() -> bool) -> bool {
        // `acquire` releases this, and the subtraction pairs with `is_still`.
        self.acquired.held.fetch_add(HOLDING, Ordering::Relaxed);
        let is_acquired = acquire();
        (self.acquired.held).fetch_sub(HOLDING - u64::from(is_acquired), Ordering::Release);
        is_acquired
    }

    /// Makes an ordinary permit of a held one, for a free worker that starts its task.
    pub fn stop_holding(&self) {
        self.acquired.held.fetch_sub(1, Ordering::Release);
    }

    pub fn release_held(&self, stripe: usize) {
        self.acquired.held.fetch_add(HOLDING - 1, Ordering::Release);
        self.release(stripe, 1);
        self.acquired.held.fetch_sub(HOLDING, Ordering::Release);
    }

    /// Fails every `acquire` whose state was loaded before now, and leaves the backlog as it is.
    pub fn invalidate(&self) {
        self.force();
        self.release(0, 1);
    }

    /// Counts a task that is accepted without `acquire`.
    #[inline]
    pub fn accept_without_permit(&self) {
        self.acquired.without_permit.fetch_add(1, Ordering::Relaxed);
    }

    /// Rises with each task that is accepted, and never falls.
    #[inline]
    pub fn age(&self) -> u64 {
        self.load().acquired() + self.acquired.without_permit.load(Ordering::Relaxed)
    }

    /// How many tasks have been accepted; too high while a `reacquire` is under way.
    pub fn accepted_at_most(&self) -> u64 {
        let others = self.acquired.others_at_least.load(Ordering::Acquire);
        self.age() - others
    }

    /// How many tasks have been accepted; too low while a `reacquire` is under way.
    pub fn accepted_at_least(&self) -> u64 {
        let all = self.age();
        all.saturating_sub(self.acquired.others_at_most.load(Ordering::Relaxed))
    }

    /// Sends submitters to wait for the registry's lock, which the caller holds, during `change`.
    pub fn frozen<R>(&self, change: impl FnOnce() -> R) -> R {
        self.acquired.word.fetch_or(FROZEN, Ordering::AcqRel);
        // Pairs with `is_still`, and with `ForkList::push`.
        fence_after_rmw();
        let result = change();
        self.acquired.word.fetch_and(!FROZEN, Ordering::Release);
        result
    }

    pub fn close(&self, is_stopped: bool) {
        let flags = CLOSED | (STOPPED * u64::from(is_stopped));
        self.acquired.word.fetch_or(flags, Ordering::Release);
    }

    pub fn set_exiting(&self) {
        self.acquired.word.fetch_or(EXITING, Ordering::Release);
    }

    pub fn set_has_workers(&self, has_workers: bool) {
        match has_workers {
            true => self.acquired.word.fetch_and(!NO_WORKERS, Ordering::Release),
            false => self.acquired.word.fetch_or(NO_WORKERS, Ordering::Release),
        };
    }
}
