//! The worker that this thread is, as the code that it runs sees it.

use std::cell::Cell;
use std::sync::Arc;

use crate::forks::{Fork, ForkCache};
use crate::os::Stack;
use crate::registry::{Core, Count, Offers, Splits};
use crate::scheduler::{Scheduler, growth, reconfigure};
use crate::settings::Size;
use crate::sync::{Pinned, Scoped, plain_thread_local};
use crate::task::{Frame, FrameId};

/// After a failed start, a worker passes up this many chances to try again for its forks.
const GROWTH_PAUSE: u32 = 1024;

plain_thread_local! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

plain_thread_local! {
    static OTHER_POOL: Scoped<Arc<Scheduler>> = Scoped::new();
}

/// A core, on the thread that has it now.
pub struct Worker {
    pool: Arc<Scheduler>,
    core: Box<Core>,
    stack: Stack,
    /// If the core goes back to another thread: the last frame that this one made before it had it.
    borrowed_after: Option<FrameId>,
    /// A loop has paused, so a run of forks should pause too.
    is_pausing: Cell<bool>,
    is_blocked: Cell<bool>,
    growth_pause: Cell<u32>,
    /// How many tasks the others had finished when waiting for them was last in vain.
    others_stuck_at: Cell<Option<u64>>,
    offers: Offers,
    splits: Splits,
}

impl Worker {
    pub(super) fn new(
        pool: Arc<Scheduler>,
        core: Box<Core>,
        stack: Stack,
        is_borrowed: bool,
    ) -> Self {
        Self {
            pool,
            core,
            stack,
            borrowed_after: is_borrowed.then(FrameId::latest),
            is_pausing: Cell::new(false),
            is_blocked: Cell::new(false),
            growth_pause: Cell::new(0),
            others_stuck_at: Cell::new(None),
            offers: Offers::default(),
            splits: Splits::default(),
        }
    }

    /// Goes on with the core that `exchange` gives for this one.
    pub(super) fn exchange_core(
        self,
        exchange: impl FnOnce(&Arc<Scheduler>, Box<Core>) -> Box<Core>,
    ) -> Self {
        let core = exchange(&self.pool, self.core);
        Self { core, ..self }
    }

    pub(super) fn into_core(self) -> Box<Core> {
        self.core
    }

    #[inline]
    pub fn pool(&self) -> &Arc<Scheduler> {
        &self.pool
    }

    #[inline]
    pub fn core(&self) -> &Core {
        &self.core
    }

    #[inline]
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    #[inline]
    pub fn cache(&self) -> &ForkCache {
        self.core.forks().cache()
    }

    /// `frame` is the fork's, which the caller keeps alive.
    #[inline(always)]
    pub(super) fn push_fork(&self, fork: Fork, frame: &Frame) {
        let pool = &*self.pool;
        (pool.forks()).push(self.core.forks(), (fork, frame), |id| {
            id.is_of_this_thread() && self.borrowed_after.is_none_or(|it| id.is_after(it))
        });
        if !pool.idle().notify_one() && growth::room_to_grow(pool) > 0 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&self) {
        if let Some(less) = self.growth_pause.get().checked_sub(1) {
            self.growth_pause.set(less);
        } else if growth::grow(&self.pool, Size::Wanted) == Some(false) {
            self.growth_pause.set(GROWTH_PAUSE);
        }
    }

    /// Whether a `join` should make a fork. There must be one for each worker that is idle or can
    /// be started.
    #[inline(always)]
    pub(super) fn should_offer(&self) -> bool {
        (self.offers).should_offer(self.core.forks().count(), self.takers())
    }

    #[inline(always)]
    pub(super) fn should_offer_split(&self) -> bool {
        (self.splits).should_offer(|| self.core.forks().count() > self.takers())
    }

    #[inline(always)]
    fn takers(&self) -> usize {
        let (pool, idle) = (&*self.pool, self.pool.idle());
        idle.count() + idle.starting() + growth::room_to_grow(pool)
    }

    /// With `frames`, a fork that is within one of them, or else one that may be hiding such a fork.
    pub(super) fn find_fork_elsewhere(&self, frames: Option<&[FrameId]>) -> Option<Fork> {
        let forks = self.pool.forks();
        let listed = match frames {
            Some(all) => all.iter().find_map(|id| forks.list().take_within(*id)),
            None => forks.list().pop(),
        };
        let steal = || {
            forks
                .steal(self.core.forks(), frames)
                .inspect(|_| self.core.metrics().count_steal())
        };
        listed.or_else(steal)
    }

    /// Its oldest mail that is urgent, or whose frame it `may_run`.
    #[inline]
    pub(super) fn take_mail(&self, may_run: impl Fn(&Frame) -> bool) -> Option<Fork> {
        let handle = self.core.handle();
        let take = || (self.pool.registry().lock().indexes()).take(handle.index(), may_run);
        handle.has_mail().then(take)?
    }

    #[inline]
    pub(super) fn are_tasks_waiting(&self) -> bool {
        self.pool.ready().has_main() || self.pool.ready().has_side()
    }

    /// Whether a long run of forks should pause: for a task, or for the pool to shrink.
    pub(super) fn is_wanted_elsewhere(&self) -> bool {
        self.pool.is_oversized() || (!self.pool.idle().has_any() && self.are_tasks_waiting())
    }

    /// Whether forks of other callers may be waiting for this worker.
    pub(super) fn are_forks_waiting(&self) -> bool {
        self.core.handle().has_mail()
            || (!self.pool.forks().list().is_empty() && !self.pool.idle().has_any())
    }

    /// Whether a loop should leave the rest of its work to its drivers: for what a run of forks
    /// pauses for, and for other forks if it `has_had_turn`.
    pub fn should_pause(&self, has_had_turn: impl FnOnce() -> bool) -> bool {
        self.is_wanted_elsewhere() || (self.are_forks_waiting() && has_had_turn())
    }

    /// Says that a loop has paused, so that its driver is not the next thing to run.
    pub fn pause(&self) {
        self.is_pausing.set(true);
    }

    /// If a loop has paused since the last call, moves this worker's forks to the list and returns
    /// `true`. There they go behind those that waited, and workers in other loops see them.
    #[inline]
    pub fn hand_over_if_paused(&self) -> bool {
        let has_paused = self.is_pausing.take();
        if has_paused {
            (self.pool.forks()).spill(self.core.forks(), usize::MAX, &Pinned::new());
        }
        has_paused
    }

    /// Whether a worker could take a fork now: one that is idle, can be started, or waits for forks.
    #[inline(always)]
    pub fn has_takers(&self) -> bool {
        (self.takers() > 0) | self.pool.forks().waiters().has_any()
    }

    /// Runs the second half of another worker's split.
    pub(super) fn run_stolen<R>(&self, half: impl FnOnce() -> R) -> R {
        let (result, is_of_help) = self.splits.run_stolen(half);
        if !is_of_help {
            self.note_no_help();
        }
        result
    }

    pub fn note_no_help(&self) {
        self.core.spin_budget().record_no_help();
    }

    /// Enters `blocking` or leaves it, and tells whether that is a change.
    pub fn set_blocked(&self, is_blocked: bool) -> bool {
        let is_change = self.is_blocked.replace(is_blocked) != is_blocked;
        if is_change {
            reconfigure::count_blocked(&self.pool, is_blocked);
        }
        is_change
    }

    /// What goes on in this worker's place on a further stack, once that is given to it. It has
    /// deques of its own. This one must not be used meanwhile, because each counter has one writer.
    pub(super) fn successor(&self) -> impl FnOnce(Stack) -> Self + Send + use<> {
        let (pool, is_blocked) = (self.pool.clone(), self.is_blocked.get());
        let (handle, metrics) = (self.core.handle().clone(), self.core.metrics().clone());
        self.cache().flush();
        move |stack| {
            let core = Core::new(handle, metrics, pool.queue(), pool.forks());
            Self {
                is_blocked: Cell::new(is_blocked),
                ..Self::new(pool, core, stack, true)
            }
        }
    }

    /// Calls `wait`, which tells whether another worker came, unless none did the last time and
    /// none has finished a task since.
    pub fn unless_others_are_stuck(&self, wait: impl FnOnce() -> bool) {
        let finished = Some(self.pool.registry().lock().finished() - self.core.handle().finished());
        if self.others_stuck_at.get() != finished && !wait() {
            self.others_stuck_at.set(finished);
        }
    }

    /// Counts items of a map or a loop that this thread has run.
    #[inline]
    pub fn count_items(pool: &Scheduler, items: usize) {
        Self::with_current_of(pool, |worker| match worker {
            Some(worker) => worker.core.metrics().count_items(items as u64),
            None => pool.metrics().add(Count::Items, items as u64),
        });
    }

    /// Makes this the thread's worker while `run` runs.
    pub(super) fn enter<R>(&self, run: impl FnOnce() -> R) -> R {
        Scoped::set(&CURRENT, Some(self), || Self::at_home(run))
    }

    /// Makes this the thread's worker for as long as the thread lives.
    pub(super) fn enter_for_good(self) {
        Scoped::keep(&CURRENT, Box::leak(Box::new(self)));
    }

    /// For the rest of `enter`, the thread is no worker.
    pub(super) fn leave() {
        Scoped::clear(&CURRENT);
    }

    #[inline(always)]
    pub fn with_current<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        Scoped::with(&CURRENT, read)
    }

    #[inline(always)]
    pub fn with_current_of<R>(pool: &Scheduler, read: impl FnOnce(Option<&Self>) -> R) -> R {
        Self::with_current(|worker| read(worker.filter(|it| std::ptr::eq(&*it.pool, pool))))
    }

    /// The current worker, if the free functions use its pool.
    #[inline(always)]
    pub fn with_current_at_home<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        let at_home = Scoped::with(&OTHER_POOL, |other| other.is_none());
        Self::with_current(|worker| read(worker.filter(|_| at_home)))
    }

    /// The pool that the free functions use.
    pub fn with_current_pool<R>(read: impl FnOnce(Option<&Arc<Scheduler>>) -> R) -> R {
        Scoped::with(&OTHER_POOL, |other| {
            Self::with_current(|worker| read(other.or(worker.map(Self::pool))))
        })
    }

    /// Has the free functions use `pool` while `run` runs.
    pub fn using<R>(pool: &Arc<Scheduler>, run: impl FnOnce() -> R) -> R {
        let is_other = Self::with_current_of(pool, |worker| worker.is_none());
        Scoped::set(&OTHER_POOL, is_other.then_some(pool), run)
    }

    /// Has the free functions use the worker's own pool while `run` runs.
    #[inline]
    pub fn at_home<R>(run: impl FnOnce() -> R) -> R {
        Scoped::set(&OTHER_POOL, None, run)
    }
}
