//! The one allocation behind a task that has a handle: its closure, then its result.
//!
//! The state word's bits are only ever set:
//!
//! - `RETURNED`: the task is outside the pool's accounts; it was handed back, or never queued.
//! - `CLAIMED`: whoever sets it gets the one [`Claim`], and with it the stage, until `DONE`. A
//!   queue entry whose cell is claimed or returned is *dead*.
//! - `UNRUN`: the closure will never be called. Only with `CLAIMED`.
//! - `DONE`: the stage holds the outcome, and belongs to the [`HandleRef`]. Only with `CLAIMED`.
//! - `WATCHED`: there may be waiters to wake.
//! - `DETACHED`: the handle is gone. Whoever sets the later of this and `DONE` drops the outcome,
//!   so freeing a cell never runs user code. A claim that sees it drops the outcome and is done.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::frame::{Cancellation, Frame};
use super::options::Options;
use super::outcome::{Panic, TaskError};
use super::pair::{Memory, Owner};
use super::record::{MaybeRecord, Record};
use crate::sync::unwind::Payload;
use crate::sync::{AtomicBool, AtomicU32, Mutex, Ordering, Time, UnsafeCell, Waiter, unwind};

const RETURNED: u32 = 1;
const CLAIMED: u32 = 1 << 1;
const UNRUN: u32 = 1 << 2;
const DONE: u32 = 1 << 3;
const WATCHED: u32 = 1 << 4;
const DETACHED: u32 = 1 << 5;

/// Where a task was when it was claimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It holds a place in the pool, which the claimer must account for.
    Queue,
    Returned,
}

struct Header {
    state: AtomicU32,
    cancelled: AtomicBool,
    has_options: bool,
    /// Written before the task can be taken from a queue.
    queued_at: AtomicU64,
    deadline: Time,
    /// Out of line, so that a small task's cell is little more than a cache line.
    watchers: Mutex<Option<Box<Watchers>>>,
}

#[derive(Default)]
struct Watchers {
    waiters: Vec<Waiter>,
    /// A copy of `cancelled` for the task's maps, which may outlive the cell.
    cancelled: Option<Arc<AtomicBool>>,
}

impl Cancellation for Header {
    fn is_cancelled(&self) -> bool {
        // Acquire: pairs with `HandleRef::request_cancel`.
        self.cancelled.load(Ordering::Acquire) || self.deadline.has_passed()
    }

    fn share(&self) -> Arc<dyn Cancellation> {
        let mut watchers = self.watchers.lock();
        let copy = &mut watchers.get_or_insert_default().cancelled;
        let copy = copy.get_or_insert_with(|| Arc::new(AtomicBool::new(self.is_cancelled())));
        Arc::new((copy.clone(), self.deadline))
    }
}

impl Cancellation for (Arc<AtomicBool>, Time) {
    fn is_cancelled(&self) -> bool {
        // Acquire: pairs with `HandleRef::request_cancel`.
        self.0.load(Ordering::Acquire) || self.1.has_passed()
    }

    fn share(&self) -> Arc<dyn Cancellation> {
        Arc::new(self.clone())
    }
}

enum Stage<F, T> {
    Closure(F),
    Outcome(Result<T, TaskError>),
    Empty,
}

struct TaskCell<J: ?Sized> {
    header: Header,
    body: J,
}

struct Staged<F, T, R>(UnsafeCell<Stage<F, T>>, R);

// SAFETY: the state word gives the stage to one thread at a time, and its contents are `Send`.
unsafe impl<F: Send, T: Send, R: Sync> Sync for Staged<F, T, R> {}

/// A stage with its types erased. Each unsafe method needs the caller to own the stage.
trait Body: Send + Sync {
    fn record(&self) -> Option<&Record>;
    /// Calls the closure and stores what it returns.
    unsafe fn call(&self);
    /// Drops what the stage holds.
    unsafe fn clear(&self);
    /// Stores an error in the empty stage.
    unsafe fn fail(&self, error: TaskError);
}

trait BodyReturning<T>: Body {
    unsafe fn take_outcome(&self) -> Result<T, TaskError>;
}

impl<F, T, R> Staged<F, T, R> {
    /// # Safety
    ///
    /// The caller must own the stage.
    #[inline]
    unsafe fn swap(&self, stage: Stage<F, T>) -> Stage<F, T> {
        // SAFETY: the caller's promise.
        self.0.with_mut(|slot| unsafe { slot.replace(stage) })
    }
}

impl<F: FnOnce() -> T + Send, T: Send, R: MaybeRecord> Body for Staged<F, T, R> {
    fn record(&self) -> Option<&Record> {
        self.1.get()
    }

    unsafe fn call(&self) {
        // SAFETY: the caller owns the stage.
        if let Stage::Closure(f) = unsafe { self.swap(Stage::Empty) } {
            let outcome = Stage::Outcome(Ok(f()));
            // SAFETY: as above.
            unsafe { self.swap(outcome) };
        }
    }

    unsafe fn clear(&self) {
        // SAFETY: the caller owns the stage.
        unsafe { self.swap(Stage::Empty) };
    }

    unsafe fn fail(&self, error: TaskError) {
        // SAFETY: the caller owns the stage.
        unsafe { self.swap(Stage::Outcome(Err(error))) };
    }
}

impl<F: FnOnce() -> T + Send, T: Send, R: MaybeRecord> BodyReturning<T> for Staged<F, T, R> {
    unsafe fn take_outcome(&self) -> Result<T, TaskError> {
        // SAFETY: the caller owns the stage.
        match unsafe { self.swap(Stage::Empty) } {
            Stage::Outcome(outcome) => outcome,
            _ => panic!("a task's result was asked for twice"),
        }
    }
}

impl Header {
    /// Tries to set `CLAIMED`, together with `more`.
    #[inline]
    fn claim(&self, more: u32) -> Option<Source> {
        let unclaimed = |state| (state & CLAIMED == 0).then_some(state | CLAIMED | more);
        // Relaxed: the closure was written before the cell was shared.
        let before = self
            .state
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, unclaimed)
            .ok()?;
        Some(if before & RETURNED == 0 {
            Source::Queue
        } else {
            Source::Returned
        })
    }

    #[inline]
    fn queued_at(&self) -> Option<Time> {
        Time::from_word(self.queued_at.load(Ordering::Relaxed))
    }

    fn take_waiters(&self) -> impl Iterator<Item = Waiter> {
        let watchers = self.watchers.lock().take();
        watchers.into_iter().flat_map(|watchers| watchers.waiters)
    }
}

/// Runs the user code that publishing an outcome can lead to: wakers, and a late destructor.
pub trait Publisher {
    fn wake(&self, waiter: Waiter) {
        waiter.wake();
    }

    fn drop_late(&self, drop: &mut dyn FnMut()) {
        drop();
    }

    /// Takes the panic of a destructor.
    fn absorb_panic(&self, payload: Payload) {
        unwind::dispose(payload);
    }
}

/// For a task whose pool is gone.
impl Publisher for () {}

/// The memory for a task with options, so that building it under a lock allocates nothing.
pub struct Blank<F, T>(Memory<TaskCell<Staged<F, T, Record>>>);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Blank<F, T> {
    #[inline]
    pub fn allocate() -> Self {
        Self(Memory::new())
    }

    #[inline]
    pub fn fill(self, f: F, options: Options) -> Unshared<T> {
        let (task, handle) = QueueRef::fill(self.0, f, None, Record::new(options));
        Unshared(task, handle)
    }
}

/// Both references to a new cell.
pub struct Unshared<T>(QueueRef, HandleRef<T>);

impl<T> Unshared<T> {
    #[inline]
    pub fn with_handle(self) -> (QueueRef, HandleRef<T>) {
        (self.0, self.1)
    }

    /// Drops the handle with no read-modify-write.
    #[inline]
    pub fn detach(self) -> QueueRef {
        let Self(task, handle) = self;
        task.0.header.state.store(DETACHED, Ordering::Relaxed);
        mem::forget(handle);
        // SAFETY: the only other owner has just been forgotten.
        unsafe { task.0.become_sole() };
        task
    }
}

/// A queue's reference to a cell.
#[derive(Clone)]
pub struct QueueRef(Owner<TaskCell<dyn Body>, false>);

impl QueueRef {
    #[inline(always)]
    pub fn new<F, T>(f: F, queued_at: Option<Time>) -> (Self, HandleRef<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Self::fill(Memory::new(), f, queued_at, ())
    }

    #[inline(always)]
    fn fill<F, T, R>(
        memory: Memory<TaskCell<Staged<F, T, R>>>,
        f: F,
        queued_at: Option<Time>,
        record: R,
    ) -> (Self, HandleRef<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        R: MaybeRecord,
    {
        let deadline = record.get().map_or(Time::NEVER, |it| it.options().deadline);
        // SAFETY: every field is written.
        let cell = unsafe {
            memory.fill(|cell| {
                let header = &raw mut (*cell).header;
                (&raw mut (*header).state).write(AtomicU32::new(0));
                (&raw mut (*header).cancelled).write(AtomicBool::new(false));
                (&raw mut (*header).has_options).write(record.get().is_some());
                (&raw mut (*header).queued_at).write(AtomicU64::new(Time::to_word(queued_at)));
                (&raw mut (*header).deadline).write(deadline);
                (&raw mut (*header).watchers).write(Mutex::new(None));
                (&raw mut (*cell).body).write(Staged(UnsafeCell::new(Stage::Closure(f)), record));
            })
        };
        // SAFETY: these are the two first owners.
        let (queue_ref, cell) = unsafe {
            (
                Owner::<TaskCell<dyn Body>, false>::new(cell),
                Owner::<TaskCell<dyn BodyReturning<T>>, true>::new(cell),
            )
        };
        (
            Self(queue_ref),
            HandleRef {
                cell,
                spent: false,
                cancels_on_drop: false,
            },
        )
    }

    #[inline]
    pub(super) fn claim_cell(&self, to_run: bool) -> Option<(Claim<'_>, Source)> {
        let source = self.0.header.claim(if to_run { 0 } else { UNRUN })?;
        Some((Claim(&*self.0), source))
    }

    #[inline]
    pub(super) fn claim_queued_cell(&self, to_run: bool) -> Option<Claim<'_>> {
        let bits = if to_run { CLAIMED } else { CLAIMED | UNRUN };
        let queued = |state| (state & (CLAIMED | RETURNED) == 0).then_some(state | bits);
        let state = &self.0.header.state;
        let claimed = state.fetch_update(Ordering::Relaxed, Ordering::Relaxed, queued);
        claimed.ok().map(|_| Claim(&*self.0))
    }

    /// Takes the task out of the pool's accounts. `false` if it was dead.
    pub fn mark_returned(&self) -> bool {
        let queued = |state| (state & (CLAIMED | RETURNED) == 0).then_some(state | RETURNED);
        let state = &self.0.header.state;
        (state.fetch_update(Ordering::Relaxed, Ordering::Relaxed, queued)).is_ok()
    }

    #[inline]
    pub fn is_dead(&self) -> bool {
        self.0.header.state.load(Ordering::Relaxed) & (CLAIMED | RETURNED) != 0
    }

    /// Whether the task is running, and cannot end before the code on this thread does.
    pub fn is_waiting_for_this_thread(&self) -> bool {
        Frame::with_current(|frame| frame.is_some_and(|it| it.is_part_of(&self.0.header)))
    }

    #[inline]
    pub fn has_options(&self) -> bool {
        self.0.header.has_options
    }

    /// Panics unless the task was made with options.
    #[inline]
    pub fn record(&self) -> &Record {
        self.0.body.record().expect("the task has options")
    }

    pub(super) fn queued_at(&self) -> Option<Time> {
        self.0.header.queued_at()
    }

    pub fn set_queued_at(&self, time: Option<Time>) {
        (self.0.header.queued_at).store(Time::to_word(time), Ordering::Relaxed);
    }
}

/// The right to run or drop a cell's closure, and the duty to publish an outcome.
pub struct Claim<'a>(&'a TaskCell<dyn Body>);

impl<'a> Claim<'a> {
    #[inline]
    pub(super) fn queued_at(&self) -> Option<Time> {
        self.0.header.queued_at()
    }

    #[inline]
    pub(super) fn has_options(&self) -> bool {
        self.0.header.has_options
    }

    #[inline]
    pub(super) fn record(&self) -> Option<&'a Record> {
        self.has_options().then(|| self.0.body.record())?
    }

    #[inline]
    pub(super) fn call(&mut self) {
        // SAFETY: the claim owns the stage.
        Frame::root(Some(&self.0.header), || unsafe { self.0.body.call() });
    }

    /// Drops the closure or the result.
    pub(super) fn clear(&mut self) {
        // SAFETY: the claim owns the stage.
        unsafe { self.0.body.clear() }
    }

    /// Records why there is no result. The stage must be empty.
    pub(super) fn fail(&mut self, error: TaskError) {
        if !matches!(error, TaskError::Panicked(_)) {
            self.0.header.state.fetch_or(UNRUN, Ordering::Relaxed);
        }
        // SAFETY: the claim owns the stage.
        unsafe { self.0.body.fail(error) }
    }

    pub(super) fn fail_with_panic(&mut self, payload: Payload) {
        self.fail(TaskError::Panicked(Panic::new(payload)));
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.0.header.state.load(Ordering::Relaxed) & DETACHED != 0
    }

    /// Makes the outcome visible.
    #[inline]
    pub(super) fn publish(mut self, publisher: &impl Publisher) {
        let header = &self.0.header;
        // Release: pairs with `HandleRef::is_done`, `watch` and `drop`.
        let before = header.state.fetch_or(DONE, Ordering::AcqRel);
        if before & DETACHED != 0 {
            publisher.drop_late(&mut || {
                unwind::catch(|| self.clear())
                    .unwrap_or_else(|panic| publisher.absorb_panic(panic));
            });
        } else if before & WATCHED != 0 {
            (header.take_waiters()).for_each(|waiter| publisher.wake(waiter));
        }
    }
}

/// The handle's reference to a cell.
pub struct HandleRef<T> {
    cell: Owner<TaskCell<dyn BodyReturning<T>>, true>,
    /// The outcome has been taken.
    spent: bool,
    cancels_on_drop: bool,
}

impl<T> HandleRef<T> {
    /// Whether the task cannot end before the forks of `frame` have.
    pub fn depends_on(&self, frame: &Frame) -> bool {
        frame.is_part_of(&self.cell.header)
    }

    pub fn record(&self) -> Option<&Record> {
        (self.cell.header.has_options).then(|| self.cell.body.record())?
    }

    pub fn set_cancels_on_drop(&mut self) {
        self.cancels_on_drop = true;
    }

    #[inline]
    pub fn cancels_on_drop(&self) -> bool {
        self.cancels_on_drop
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        // Acquire: pairs with `Claim::publish`.
        self.cell.header.state.load(Ordering::Acquire) & DONE != 0
    }

    /// Has `waiter` woken when the task is done. Returns `false` if it is done already.
    pub fn watch(&self, waiter: Waiter) -> bool {
        let header = &self.cell.header;
        let mut watchers = header.watchers.lock();
        // Set under the lock, so a publisher that sees the bit finds the waiter.
        if header.state.fetch_or(WATCHED, Ordering::AcqRel) & DONE != 0 {
            drop(watchers);
            waiter.discard();
            return false;
        }
        let list = &mut watchers.get_or_insert_default().waiters;
        let stale = list.iter_mut().find(|old| old.is_replaced_by(&waiter));
        let replaced = match stale {
            Some(old) => Some(mem::replace(old, waiter)),
            None => {
                list.push(waiter);
                None
            }
        };
        drop(watchers);
        replaced.into_iter().for_each(Waiter::discard);
        true
    }

    /// The outcome. Panics unless the task is done and this is the first call.
    #[inline]
    pub fn take(&mut self) -> Result<T, TaskError> {
        assert!(self.is_done());
        self.spent = true;
        // SAFETY: after `DONE` the stage belongs to the handle, which we hold exclusively.
        unsafe { self.cell.body.take_outcome() }
    }

    pub fn is_unclaimed(&self) -> bool {
        self.cell.header.state.load(Ordering::Relaxed) & CLAIMED == 0
    }

    pub fn is_returned(&self) -> bool {
        self.cell.header.state.load(Ordering::Relaxed) & RETURNED != 0
    }

    /// Whether the closure is known never to start.
    pub fn is_unrun(&self) -> bool {
        self.cell.header.state.load(Ordering::Relaxed) & UNRUN != 0
    }

    /// Tells the task, if it is running, that it is no longer wanted.
    pub fn request_cancel(&self) {
        let header = &self.cell.header;
        // Release: pairs with `is_cancelled`.
        header.cancelled.store(true, Ordering::Release);
        let watchers = header.watchers.lock();
        if let Some(copy) = watchers.as_ref().and_then(|all| all.cancelled.as_ref()) {
            copy.store(true, Ordering::Release);
        }
    }

    pub(super) fn claim_cell(&self, to_run: bool) -> Option<(Claim<'_>, Source)> {
        let source = self.cell.header.claim(if to_run { 0 } else { UNRUN })?;
        Some((Claim(&*self.cell), source))
    }
}

impl<T> Drop for HandleRef<T> {
    #[inline]
    fn drop(&mut self) {
        if self.spent {
            return;
        }
        let header = &self.cell.header;
        // Acquire: pairs with `Claim::publish`.
        let before = header.state.fetch_or(DETACHED, Ordering::AcqRel);
        if before & DONE != 0 {
            // SAFETY: `DONE` came first, so the stage is ours.
            unsafe { self.cell.body.clear() };
        } else if before & WATCHED != 0 {
            header.take_waiters().for_each(Waiter::discard);
        }
    }
}
