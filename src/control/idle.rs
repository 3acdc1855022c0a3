//! Which free workers are awake, and waking one when none is.
//!
//! A worker with nothing to do is *searching* or *sleeping*. Whoever adds work fences, and then
//! wakes a sleeper only if nobody is searching. That leaves no work unseen because:
//!
//! - a searcher lies down first, then fences, then looks for work once more;
//! - the last searcher to stop fences, and wakes a successor if work is left;
//! - a woken worker is counted as searching by its waker, so one wake-up is under way at a time.
//!
//! The most recent sleeper is woken first, so that the others reach their keep-alive.

use std::sync::Arc;

use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicBool, AtomicU64, Deadline, Mutex, Ordering, fence_after_rmw};

const SEARCHER: u64 = 1;
const SLEEPER: u64 = 1 << 32;

/// A worker's bed.
pub(crate) struct Sleeper {
    thread: Thread,
    woken: AtomicBool,
}

impl Sleeper {
    pub(crate) fn for_this_thread() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            woken: AtomicBool::new(false),
        })
    }

    /// Parks until woken or until `deadline`, and tells whether it was woken.
    pub(crate) fn sleep(&self, deadline: Deadline) -> bool {
        while !self.is_woken() {
            if !deadline.park() {
                return false;
            }
        }
        true
    }

    fn is_woken(&self) -> bool {
        // Acquire: pairs with `Idle::pop`.
        self.woken.load(Ordering::Acquire)
    }
}

#[derive(Default)]
pub(crate) struct Idle {
    /// Searchers in the low half, sleepers in the high half.
    counts: AtomicU64,
    sleepers: Mutex<Vec<Arc<Sleeper>>>,
}

impl Idle {
    #[inline]
    pub(crate) fn has_any(&self) -> bool {
        self.counts.load(Ordering::Relaxed) != 0
    }

    pub(crate) fn searchers(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) % SLEEPER) as usize
    }

    pub(crate) fn sleepers(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) / SLEEPER) as usize
    }

    pub(crate) fn start_searching(&self) {
        self.counts.fetch_add(SEARCHER, Ordering::Relaxed);
    }

    /// Returns `true` for the last searcher, who must then pass on any work that is left.
    #[must_use]
    pub(crate) fn stop_searching(&self) -> bool {
        let before = self.counts.fetch_sub(SEARCHER, Ordering::Relaxed);
        fence_after_rmw();
        before % SLEEPER == SEARCHER
    }

    /// Forgets a searcher that retires. It must fence, and pass on any work that is left.
    pub(crate) fn resign(&self) {
        self.counts.fetch_sub(SEARCHER, Ordering::Relaxed);
    }

    /// Turns a searcher into a sleeper. It must look for work once more before it sleeps.
    pub(crate) fn lie_down(&self, sleeper: &Arc<Sleeper>) {
        let mut sleepers = self.sleepers.lock();
        sleeper.woken.store(false, Ordering::Relaxed);
        sleepers.push(sleeper.clone());
        self.counts.fetch_add(SLEEPER - SEARCHER, Ordering::Relaxed);
        fence_after_rmw();
    }

    /// Turns a sleeper back into a searcher, unless its waker has.
    pub(crate) fn get_up(&self, sleeper: &Arc<Sleeper>) {
        if sleeper.is_woken() {
            return;
        }
        let mut sleepers = self.sleepers.lock();
        if let Some(index) = sleepers
            .iter()
            .rposition(|other| Arc::ptr_eq(other, sleeper))
        {
            sleepers.remove(index);
            self.counts.fetch_sub(SLEEPER - SEARCHER, Ordering::Relaxed);
        }
    }

    /// Sees to it that a free worker will look for work, and returns `false` if there is none. The
    /// caller must have fenced since adding the work.
    #[inline]
    pub(crate) fn alert(&self) -> bool {
        let counts = self.counts.load(Ordering::Relaxed);
        !counts.is_multiple_of(SLEEPER) || (counts != 0 && self.wake_one())
    }

    #[cold]
    fn wake_one(&self) -> bool {
        let mut sleepers = self.sleepers.lock();
        if self.searchers() > 0 {
            return true;
        }
        let sleeper = self.pop(&mut sleepers);
        drop(sleepers);
        sleeper.map(|sleeper| sleeper.thread.unpark()).is_some()
    }

    /// Has every sleeper look again at the pool's settings and state.
    pub(crate) fn wake_all(&self) {
        let mut sleepers = self.sleepers.lock();
        let woken: Vec<_> = std::iter::from_fn(|| self.pop(&mut sleepers)).collect();
        drop(sleepers);
        woken.iter().for_each(|sleeper| sleeper.thread.unpark());
    }

    fn pop(&self, sleepers: &mut Vec<Arc<Sleeper>>) -> Option<Arc<Sleeper>> {
        let sleeper = sleepers.pop()?;
        self.counts.fetch_sub(SLEEPER - SEARCHER, Ordering::Relaxed);
        sleeper.woken.store(true, Ordering::Release);
        Some(sleeper)
    }
}
