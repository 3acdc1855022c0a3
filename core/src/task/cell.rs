//! The one allocation behind a task that has a handle: its closure, then its result.
//!
//! Its [`Header`] says who may touch those.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::body::{Body, BodyReturning, Calls, Staged};
use super::dependent::{self, Awaited, Input, Inputs, Link};
use super::frame::{Cancellation, Frame};
use super::header::{Header, Left, Source};
use super::options::Options;
use super::outcome::{Panic, TaskError};
use super::pair::{Memory, Owner};
use super::record::Record;
use super::watchers::{Inbox, Links};
use crate::os::prefetch_to_write;
use crate::sync::unwind::Payload;
use crate::sync::{Time, Waiter, unwind};

struct TaskCell<J: ?Sized> {
    header: Header,
    body: J,
}

/// Runs the user code that publishing an outcome can lead to: wakers, and late destructors.
pub trait Publisher {
    fn wake(&self, waiter: Waiter) {
        waiter.wake();
    }

    /// Tells the tasks that depend on this one.
    fn notify(&self, links: Links) {
        dependent::notify(links, self);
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

impl<T: Send + 'static> Unshared<T> {
    /// The cell of a task that calls `f` with what its `inputs` give.
    #[inline]
    pub fn dependent<I, F>(inputs: Inputs<I>, f: F, options: Options) -> Self
    where
        I: Input,
        F: FnOnce(I::Output) -> T + Send + 'static,
    {
        let (task, handle) = QueueRef::fill(Memory::new(), f, None, (Record::new(options), inputs));
        Self(task, handle)
    }
}

impl<T> Unshared<T> {
    #[inline]
    pub fn with_handle(self) -> (QueueRef, HandleRef<T>) {
        (self.0, self.1)
    }

    /// Drops the handle with no read-modify-write.
    #[inline]
    pub fn detach(self) -> QueueRef {
        let Self(task, handle) = self;
        task.0.header.start_detached();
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
    fn fill<F, T, X>(
        memory: Memory<TaskCell<Staged<F, T, X>>>,
        f: F,
        queued_at: Option<Time>,
        extra: X,
    ) -> (Self, HandleRef<T>)
    where
        F: Send + 'static,
        T: Send + 'static,
        X: Calls<F, T>,
    {
        let deadline = extra
            .record()
            .map_or(Time::NEVER, |it| it.options().deadline);
        // SAFETY: every field is written.
        let cell = unsafe {
            memory.fill(|cell| {
                (&raw mut (*cell).header).write(Header::new(
                    extra.record().is_some(),
                    queued_at,
                    deadline,
                ));
                (&raw mut (*cell).body).write(Staged::new(f, extra));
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
        let source = self.0.header.claim(to_run)?;
        Some((Claim(&*self.0), source))
    }

    #[inline]
    pub(super) fn claim_queued_cell(&self, to_run: bool) -> Option<Claim<'_>> {
        (self.0.header.claim_unless_returned(to_run)).then(|| Claim(&*self.0))
    }

    /// Takes the task out of the pool's accounts. `false` if it was dead.
    pub fn mark_returned(&self) -> bool {
        self.0.header.mark_returned()
    }

    #[inline]
    pub fn is_dead(&self) -> bool {
        self.0.header.is_dead()
    }

    pub fn is_unclaimed(&self) -> bool {
        !self.0.header.is_claimed()
    }

    pub fn is_returned(&self) -> bool {
        self.0.header.is_returned()
    }

    /// Whether its handle is still waiting for an outcome.
    pub fn is_awaited(&self) -> bool {
        !(self.0.header.is_done() || self.0.header.is_detached())
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.header.is_cancelled()
    }

    /// Tells the task, if it is running, that it is no longer wanted.
    pub fn request_cancel(&self) {
        self.0.header.request_cancel();
    }

    /// Tells tasks apart for as long as both have a reference.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(&self.0.header).addr()
    }

    /// Hints that this thread is about to write to its cell.
    #[inline]
    pub fn prefetch(&self) {
        let start = std::ptr::from_ref(&self.0.header).cast::<u8>();
        let lines = (0..size_of_val(&*self.0)).step_by(64).take(5);
        lines.for_each(|at| prefetch_to_write(start.wrapping_add(at)));
    }

    /// What it waits for, if it depends on other tasks.
    #[inline]
    pub fn awaited(&self) -> Option<&dyn Awaited> {
        self.0.body.awaited()
    }

    /// Has the next `announce` tell `inbox`.
    pub fn subscribe(&self, inbox: &Arc<Inbox>) {
        _ = (self.0.header).watch(inbox.clone(), |watchers, it| watchers.add_inbox(it));
    }

    /// Tells those who have subscribed that there may be something for them to run.
    pub fn announce(&self) {
        let inboxes = self.0.header.with_watchers(|it| it.take_inboxes());
        (inboxes.into_iter().flatten()).for_each(|inbox| inbox.post(self.address()));
    }

    /// Whether the task cannot end before the forks of `frame` have.
    pub fn depends_on(&self, frame: &Frame) -> bool {
        frame.is_part_of(&self.0.header)
    }

    /// Whether the task is running, and cannot end before the code on this thread does.
    pub fn is_waiting_for_this_thread(&self) -> bool {
        Frame::with_current(|frame| frame.is_some_and(|it| self.depends_on(it)))
    }

    #[inline]
    pub fn has_options(&self) -> bool {
        self.0.header.has_options()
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
        self.0.header.set_queued_at(time);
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
        self.0.header.has_options()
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
        (self.0.header).mark_failed(matches!(error, TaskError::Panicked(_)));
        // SAFETY: the claim owns the stage.
        unsafe { self.0.body.fail(error) }
    }

    pub(super) fn fail_with_panic(&mut self, payload: Payload) {
        self.fail(TaskError::Panicked(Panic::new(payload)));
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.0.header.is_detached()
    }

    /// Makes the outcome visible.
    #[inline]
    pub(super) fn publish(mut self, publisher: &impl Publisher) {
        match self.0.header.publish() {
            Left::Nothing => {}
            Left::Outcome => publisher.drop_late(&mut || {
                unwind::catch(|| self.clear())
                    .unwrap_or_else(|panic| publisher.absorb_panic(panic));
            }),
            Left::Watchers => self.tell_watchers(publisher),
        }
    }

    #[inline(never)]
    fn tell_watchers(self, publisher: &impl Publisher) {
        if let Some(watchers) = self.0.header.take_watchers() {
            let (waiters, links) = watchers.into_parts();
            waiters.into_iter().for_each(|it| publisher.wake(it));
            publisher.notify(links);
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
        (self.cell.header.has_options()).then(|| self.cell.body.record())?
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
        self.cell.header.is_done()
    }

    /// For a task that is done: whether it has no result to take.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.spent || self.cell.header.has_failed()
    }

    /// Has `waiter` woken when the task is done. Returns `false` if it is done already.
    pub fn watch(&self, waiter: Waiter) -> bool {
        let added = (self.cell.header).watch(waiter, |watchers, it| watchers.add_waiter(it));
        let is_added = added.is_ok();
        added
            .unwrap_or_else(Some)
            .into_iter()
            .for_each(Waiter::discard);
        is_added
    }

    /// As `watch`, for a task that depends on this one.
    #[inline]
    pub(super) fn link(&self, link: impl FnOnce() -> Link) -> bool {
        !self.is_done() && (self.cell.header.watch(link, |all, it| all.add_link(it()))).is_ok()
    }

    pub fn to_queue_ref(&self) -> QueueRef {
        // SAFETY: `add_owner` has counted it.
        QueueRef(unsafe { Owner::<TaskCell<dyn Body>, false>::new(self.cell.add_owner()) })
    }

    /// As `QueueRef::awaited`.
    #[inline]
    pub fn awaited(&self) -> Option<&dyn Awaited> {
        (self.cell.header.has_options()).then(|| self.cell.body.awaited())?
    }

    /// The outcome, if the task is done and nobody has taken that.
    pub fn take_shared(&self) -> Option<Result<T, TaskError>> {
        let is_ours = self.is_done() && !self.spent && self.cell.header.mark_taken();
        // SAFETY: after `DONE` the stage belongs to the handle, and `TAKEN` lets one borrower in.
        is_ours.then(|| unsafe { self.cell.body.take_outcome() })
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
        !self.cell.header.is_claimed()
    }

    /// Whether the closure is known never to start.
    pub fn is_unrun(&self) -> bool {
        self.cell.header.is_unrun()
    }

    /// Tells the task, if it is running, that it is no longer wanted.
    pub fn request_cancel(&self) {
        self.cell.header.request_cancel();
    }

    pub(super) fn claim_cell(&self, to_run: bool) -> Option<(Claim<'_>, Source)> {
        let source = self.cell.header.claim(to_run)?;
        Some((Claim(&*self.cell), source))
    }
}

impl<T> Drop for HandleRef<T> {
    #[inline]
    fn drop(&mut self) {
        if self.spent {
            return;
        }
        match self.cell.header.detach() {
            Left::Nothing => {}
            // SAFETY: `DONE` came first, so the stage is ours.
            Left::Outcome => unsafe { self.cell.body.clear() },
            Left::Watchers => discard_watchers(&self.cell.header),
        }
    }
}

#[inline(never)]
fn discard_watchers(header: &Header) {
    let waiters = header.take_watchers().map(|it| it.into_parts().0);
    waiters.into_iter().flatten().for_each(Waiter::discard);
}
