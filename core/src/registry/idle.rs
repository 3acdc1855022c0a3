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
//! A parked worker leaves its core here, which can be *lent* to a caller who works in its place.
//! The worker is not idle then, and is unparked only once the core is back.

use std::sync::Arc;

use crate::sync::thread::Thread;
use crate::sync::{
    AtomicBool, AtomicU64, AtomicUsize, Deadline, Mutex, Ordering, WaitEntry, WaitList,
    fence_after_rmw, thread,
};

const SEARCHING: u64 = 1;
const PARKED: u64 = 1 << 32;

/// Parks one worker.
pub struct Parker<C> {
    thread: Thread,
    core: Mutex<Option<C>>,
    notified: AtomicBool,
}

impl<C> Parker<C> {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            core: Mutex::new(None),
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

struct Parked<C> {
    parker: Arc<Parker<C>>,
    is_lent: bool,
    /// It was to be unparked while it was lent.
    is_overdue: bool,
}

/// `C` is a worker's core.
pub struct Idle<C> {
    /// Searching workers in the low half, parked ones in the high half.
    counts: AtomicU64,
    starting: AtomicUsize,
    /// Threads that have left work to the idle or starting workers, and must learn if those go.
    watchers: WaitList,
    detained: AtomicUsize,
    /// How many callers want a searcher to park, so that they can borrow it.
    borrowers: AtomicUsize,
    parked: Mutex<Vec<Parked<C>>>,
}

impl<C> Default for Idle<C> {
    fn default() -> Self {
        Self {
            counts: AtomicU64::new(0),
            starting: AtomicUsize::new(0),
            watchers: WaitList::default(),
            detained: AtomicUsize::new(0),
            borrowers: AtomicUsize::new(0),
            parked: Mutex::default(),
        }
    }
}

impl<C> Idle<C> {
    /// Whether a worker is searching or parked.
    #[inline]
    pub fn has_any(&self) -> bool {
        self.counts.load(Ordering::Relaxed) != 0
    }

    pub fn searching(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) % PARKED) as usize
    }

    /// The searching and the parked, at one moment.
    #[inline]
    pub fn count(&self) -> usize {
        let counts = self.counts.load(Ordering::Relaxed);
        (counts % PARKED + counts / PARKED) as usize
    }

    pub fn parked(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) / PARKED) as usize
    }

    #[inline]
    pub fn starting(&self) -> usize {
        // Acquire: pairs with `finish_starting`, so that the worker is then seen searching.
        self.starting.load(Ordering::Acquire)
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
    pub fn register(&self, parker: &Arc<Parker<C>>, core: C) {
        *parker.core.lock() = Some(core);
        let mut parked = self.parked.lock();
        parker.notified.store(false, Ordering::Relaxed);
        parked.push(Parked {
            parker: parker.clone(),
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

    /// Counts it as searching again, unless whoever notified it has. Returns its core, or `None`
    /// if that is lent: it must then park until it is notified.
    #[must_use]
    pub fn deregister(&self, parker: &Arc<Parker<C>>) -> Option<C> {
        if parker.is_notified() {
            return parker.core.lock().take();
        }
        let mut parked = self.parked.lock();
        match parked
            .iter()
            .rposition(|it| Arc::ptr_eq(&it.parker, parker))
        {
            Some(index) if parked[index].is_lent => {
                parked[index].is_overdue = true;
                return None;
            }
            Some(index) => _ = self.remove(&mut parked, index),
            None => {}
        }
        parker.core.lock().take()
    }

    /// Lends a parked worker's core, if `may_lend`.
    pub fn lend(&self, may_lend: impl FnOnce() -> bool) -> Option<(C, Arc<Parker<C>>)> {
        let mut parked = (self.parked() > 0).then(|| self.parked.lock())?;
        let worker = parked
            .iter_mut()
            .rfind(|it| !it.is_lent)
            .filter(|_| may_lend())?;
        worker.is_lent = true;
        let owner = worker.parker.clone();
        self.counts.fetch_sub(PARKED, Ordering::Relaxed);
        fence_after_rmw();
        drop(parked);
        self.notify_watchers();
        let core = owner.core.lock().take();
        Some((core.expect("a parked worker has left its core"), owner))
    }

    /// Counts a lent worker as parked again. The caller must look for work on its behalf.
    pub fn take_back(&self, core: C, owner: &Arc<Parker<C>>) {
        *owner.core.lock() = Some(core);
        let mut parked = self.parked.lock();
        let index = parked.iter().rposition(|it| Arc::ptr_eq(&it.parker, owner));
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

    /// Unparks a worker although one may be searching, for a job that has work for both.
    pub fn notify_another(&self) {
        let parker = (self.parked() > 0).then(|| self.pop(&mut self.parked.lock()));
        parker.flatten().inspect(|parker| parker.thread.unpark());
    }

    /// Has every parked worker look again at the pool's settings and state.
    pub fn notify_all(&self) {
        let mut parked = self.parked.lock();
        let all: Vec<_> = std::iter::from_fn(|| self.pop(&mut parked)).collect();
        parked.iter_mut().for_each(|lent| lent.is_overdue = true);
        drop(parked);
        all.iter().for_each(|parker| parker.thread.unpark());
    }

    fn pop(&self, parked: &mut Vec<Parked<C>>) -> Option<Arc<Parker<C>>> {
        let index = parked.iter().rposition(|it| !it.is_lent)?;
        Some(self.remove(parked, index))
    }

    fn remove(&self, parked: &mut Vec<Parked<C>>, index: usize) -> Arc<Parker<C>> {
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
}
