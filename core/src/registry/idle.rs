//! The workers that could take new work, and which of them to wake.
//!
//! A worker with nothing to do is *searching* or *parked*. Whoever adds work fences, and then
//! unparks a worker only if nobody is searching. That leaves no work unseen because:
//!
//! - a searcher registers as parked, fences, and looks for work once more before it parks;
//! - the last searcher to stop fences, and notifies a successor if work is left;
//! - a worker is counted as searching by whoever unparks it, so one wake-up is under way at a time.
//!
//! The worker that parked last is unparked first, so that the others reach their keep-alive.
//!
//! A searcher runs no user code. A free worker that must is *starting* (its thread is new, or in
//! `on_thread_start`) or *detained* (in a waker or a destructor), and nobody leaves work to it.
//!
//! A parked worker can be *lent* to a caller, who works in its place. It is not idle then, and is
//! unparked only once it has been taken back.
//!
//! A worker that waits for forks is not idle. It registers the labels of the forks that it may
//! run, fences, and looks once more. Whoever adds a fork fences, and unparks every such waiter.

use std::sync::Arc;

use crate::sync::thread::Thread;
use crate::sync::{
    AtomicBool, AtomicU64, AtomicUsize, Deadline, Mutex, Ordering, WaitEntry, WaitList, fence,
    fence_after_rmw, thread,
};
use crate::task::Label;

const SEARCHING: u64 = 1;
const PARKED: u64 = 1 << 32;

/// Parks one worker.
pub struct Parker {
    thread: Thread,
    notified: AtomicBool,
}

impl Parker {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            notified: AtomicBool::new(false),
        })
    }

    /// Parks until notified or until `deadline`, and tells whether it was notified.
    pub fn park(&self, deadline: Deadline) -> bool {
        while !self.is_notified() {
            if !deadline.park() {
                return false;
            }
        }
        true
    }

    fn is_notified(&self) -> bool {
        // Acquire: pairs with `Idle::remove`.
        self.notified.load(Ordering::Acquire)
    }
}

struct Parked {
    parker: Arc<Parker>,
    /// What a borrower is given.
    address: usize,
    is_lent: bool,
    /// It was to be unparked while it was lent.
    is_overdue: bool,
}

#[derive(Default)]
pub struct Idle {
    /// Searching workers in the low half, parked ones in the high half.
    counts: AtomicU64,
    starting: AtomicUsize,
    /// The union of the labels in `fork_waiters`.
    awaited: AtomicU64,
    /// Threads that have left work to the idle or starting workers, and must learn if those go.
    watchers: WaitList,
    detained: AtomicUsize,
    /// Workers that wait for another pool, and run no forks meanwhile.
    blocked_elsewhere: AtomicUsize,
    /// How many callers want a searcher to park, so that they can borrow it.
    borrowers: AtomicUsize,
    parked: Mutex<Vec<Parked>>,
    fork_waiters: Mutex<Vec<(Label, Thread)>>,
}

impl Idle {
    /// Whether a worker is searching or parked.
    #[inline]
    pub fn has_any(&self) -> bool {
        self.counts.load(Ordering::Relaxed) != 0
    }

    pub fn searching(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) % PARKED) as usize
    }

    /// The searching and the parked, at one moment.
    pub fn count(&self) -> usize {
        let counts = self.counts.load(Ordering::Relaxed);
        (counts % PARKED + counts / PARKED) as usize
    }

    pub fn parked(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) / PARKED) as usize
    }

    #[inline]
    pub fn has_starting(&self) -> bool {
        // Acquire: pairs with `finish_starting`, so that the worker is then seen searching.
        self.starting.load(Ordering::Acquire) > 0
    }

    pub fn detained(&self) -> usize {
        self.detained.load(Ordering::Relaxed)
    }

    pub fn add_starting(&self) {
        self.starting.fetch_add(1, Ordering::Relaxed);
    }

    /// A free worker must be searching already.
    pub fn finish_starting(&self) {
        self.starting.fetch_sub(1, Ordering::Release);
        fence_after_rmw();
        self.notify_watchers();
    }

    /// Counts a free worker, which is not searching, as detained while `user_code` runs.
    pub fn detain(&self, user_code: impl FnOnce()) {
        self.detained.fetch_add(1, Ordering::Relaxed);
        user_code();
        self.detained.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn start_searching(&self) {
        self.counts.fetch_add(SEARCHING, Ordering::Relaxed);
    }

    /// Returns `true` for the last searcher, who must then pass on any work that is left.
    #[must_use]
    pub fn stop_searching(&self) -> bool {
        let before = self.counts.fetch_sub(SEARCHING, Ordering::Relaxed);
        fence_after_rmw();
        self.notify_watchers();
        before % PARKED == SEARCHING
    }

    /// Counts a searcher as parked. It must look for work once more before it parks.
    pub fn register(&self, parker: &Arc<Parker>, address: usize) {
        let mut parked = self.parked.lock();
        parker.notified.store(false, Ordering::Relaxed);
        parked.push(Parked {
            parker: parker.clone(),
            address,
            is_lent: false,
            is_overdue: false,
        });
        self.counts.fetch_add(PARKED - SEARCHING, Ordering::Relaxed);
        fence_after_rmw();
        drop(parked);
        if self.has_borrowers() {
            self.notify_watchers();
        }
    }

    /// Counts it as searching again, unless whoever notified it has. Returns `false` if it is lent:
    /// it must then park until it is notified.
    #[must_use]
    pub fn deregister(&self, parker: &Arc<Parker>) -> bool {
        if parker.is_notified() {
            return true;
        }
        let mut parked = self.parked.lock();
        match parked
            .iter()
            .rposition(|it| Arc::ptr_eq(&it.parker, parker))
        {
            Some(index) if parked[index].is_lent => {
                parked[index].is_overdue = true;
                return false;
            }
            Some(index) => _ = self.remove(&mut parked, index),
            None => {}
        }
        true
    }

    /// Lends a parked worker, if `may_lend`.
    pub fn lend(&self, may_lend: impl FnOnce() -> bool) -> Option<usize> {
        let mut parked = (self.parked() > 0).then(|| self.parked.lock())?;
        let worker = parked
            .iter_mut()
            .rfind(|it| !it.is_lent)
            .filter(|_| may_lend())?;
        worker.is_lent = true;
        let address = worker.address;
        self.counts.fetch_sub(PARKED, Ordering::Relaxed);
        fence_after_rmw();
        drop(parked);
        self.notify_watchers();
        Some(address)
    }

    /// Counts a lent worker as parked again. The caller must look for work on its behalf.
    pub fn take_back(&self, address: usize) {
        let mut parked = self.parked.lock();
        let index = parked.iter().rposition(|it| it.address == address);
        let index = index.expect("a lent worker stays registered");
        parked[index].is_lent = false;
        self.counts.fetch_add(PARKED, Ordering::Relaxed);
        fence_after_rmw();
        let overdue = parked[index]
            .is_overdue
            .then(|| self.remove(&mut parked, index));
        drop(parked);
        overdue.inspect(|parker| parker.thread.unpark());
    }

    /// While `wait` runs, searchers do not spin, and each that parks notifies the watchers.
    pub fn asking_to_park<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.borrowers.fetch_add(1, Ordering::Relaxed);
        let result = wait();
        self.borrowers.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub fn has_borrowers(&self) -> bool {
        self.borrowers.load(Ordering::Relaxed) > 0
    }

    /// Sees to it that an idle worker will look for work, and returns `false` if there is none. The
    /// caller must have fenced since adding the work.
    #[inline]
    pub fn notify_one(&self) -> bool {
        let counts = self.counts.load(Ordering::Relaxed);
        !counts.is_multiple_of(PARKED) || (counts != 0 && self.unpark_one())
    }

    #[cold]
    fn unpark_one(&self) -> bool {
        let mut parked = self.parked.lock();
        if self.searching() > 0 {
            return true;
        }
        let parker = self.pop(&mut parked);
        drop(parked);
        parker.map(|parker| parker.thread.unpark()).is_some()
    }

    /// Has every parked worker look again at the pool's settings and state.
    pub fn notify_all(&self) {
        let mut parked = self.parked.lock();
        let all: Vec<_> = std::iter::from_fn(|| self.pop(&mut parked)).collect();
        parked.iter_mut().for_each(|lent| lent.is_overdue = true);
        drop(parked);
        all.iter().for_each(|parker| parker.thread.unpark());
    }

    fn pop(&self, parked: &mut Vec<Parked>) -> Option<Arc<Parker>> {
        let index = parked.iter().rposition(|it| !it.is_lent)?;
        Some(self.remove(parked, index))
    }

    fn remove(&self, parked: &mut Vec<Parked>, index: usize) -> Arc<Parker> {
        let parker = parked.remove(index).parker;
        self.counts.fetch_sub(PARKED - SEARCHING, Ordering::Relaxed);
        parker.notified.store(true, Ordering::Release);
        parker
    }

    /// Has this thread unparked when a worker stops being idle, or has started.
    pub fn watch(&self) -> WaitEntry<'_> {
        self.watchers.watch()
    }

    pub fn notify_watchers(&self) {
        self.watchers.notify_all();
    }

    /// Has this thread unparked if a fork that matches `label` is added while `wait` runs.
    pub fn await_forks<R>(&self, label: Label, wait: impl FnOnce() -> R) -> R {
        let this = thread::current();
        let id = this.id();
        self.edit_fork_waiters(|waiters| waiters.push((label, this)));
        fence();
        let result = wait();
        self.edit_fork_waiters(|waiters| waiters.retain(|(_, thread)| thread.id() != id));
        result
    }

    /// Counts a worker as waiting for another pool during `block`, and tells the fork waiters.
    pub fn blocked_elsewhere<R>(&self, block: impl FnOnce() -> R) -> R {
        self.blocked_elsewhere.fetch_add(1, Ordering::Relaxed);
        fence_after_rmw();
        self.notify_fork_waiters(Label::MAX);
        let result = block();
        self.blocked_elsewhere.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub fn has_blocked_elsewhere(&self) -> bool {
        self.blocked_elsewhere.load(Ordering::Relaxed) > 0
    }

    /// The caller must have fenced since adding the fork.
    #[inline]
    pub fn notify_fork_waiters(&self, label: Label) {
        if self.awaited.load(Ordering::Relaxed) & label != 0 {
            self.unpark_fork_waiters(label);
        }
    }

    /// Unparks every fork waiter, even one whose label matches no fork.
    pub fn unpark_all_fork_waiters(&self) {
        let woken = self.edit_fork_waiters(std::mem::take);
        woken.iter().for_each(|(_, thread)| thread.unpark());
    }

    #[cold]
    fn unpark_fork_waiters(&self, label: Label) {
        let matches = |(awaited, _): &mut (Label, Thread)| *awaited & label != 0;
        let woken: Vec<_> = self.edit_fork_waiters(|all| all.extract_if(.., matches).collect());
        woken.iter().for_each(|(_, thread)| thread.unpark());
    }

    fn edit_fork_waiters<R>(&self, edit: impl FnOnce(&mut Vec<(Label, Thread)>) -> R) -> R {
        let mut waiters = self.fork_waiters.lock();
        let result = edit(&mut waiters);
        let awaited = waiters.iter().fold(0, |all, (label, _)| all | label);
        self.awaited.store(awaited, Ordering::Relaxed);
        result
    }
}
