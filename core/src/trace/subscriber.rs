//! Changing a thread's default subscriber, which panics inside one of that subscriber's callbacks.
//!
//! While any thread has a scoped default, `tracing` borrows the thread's own for each callback, and
//! says so. While none has, it neither borrows nor says, even if a borrow from before still lasts.
//! So a thread that may be in a callback keeps the global subscriber where that will do. A worker
//! between tasks is in none, and always changes: under a scoped default, work that a callback hands
//! over is silent, so a subscriber that ships events on a pool does not feed itself.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::dispatcher::{DefaultGuard, set_default};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span};
// `get_default` answers alike in a callback and on a thread that has no subscriber.
use tracing_core::dispatcher::get_current;

use crate::sync::unwind;

thread_local! {
    /// Whether this thread has handed work over, and so may be running it from a callback.
    static IS_CALLER: Cell<bool> = const { Cell::new(false) };
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
    /// Spans let go inside a callback, where closing one would leave its parent open for ever.
    static POSTPONED: RefCell<Postponed> = const { RefCell::new(Postponed(Vec::new())) };
}

/// The subscriber of a thread that is handing work over.
pub(super) fn of_caller() -> Dispatch {
    IS_CALLER.set(true);
    close_postponed();
    // Learns the address before any task has a scoped default.
    get_current(is_global);
    Dispatch::default()
}

/// Makes a subscriber this thread's default until it is dropped.
pub(super) struct Switch {
    guard: Option<DefaultGuard>,
    was_caller: bool,
}

impl Switch {
    /// `None` in a callback.
    pub(super) fn to(subscriber: &Dispatch) -> Option<Self> {
        let was_caller = IS_CALLER.get();
        let stays = get_current(|default| was_caller && can_stay(default, subscriber))?;
        let guard = match stays {
            true => None,
            false => Some(guarded(|| set_default(subscriber))?),
        };
        Some(Self { guard, was_caller })
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        IS_CALLER.set(self.was_caller);
        guarded(|| drop(self.guard.take()));
    }
}

/// Whether `default` will do for `wanted`.
fn can_stay(default: &Dispatch, wanted: &Dispatch) -> bool {
    if wanted.is::<NoSubscriber>() {
        return is_global(default);
    }
    // `Dispatch` has no equality, but it shows its subscriber's address.
    is_global(default) && format!("{default:?}") == format!("{wanted:?}")
}

/// Whether a thread's `default` is the global one. Call it from inside `get_current`.
fn is_global(default: &Dispatch) -> bool {
    static GLOBAL: AtomicUsize = AtomicUsize::new(0);
    let address = std::ptr::from_ref(default).addr();
    // Only while no thread has a scoped default do these calls nest.
    if address != GLOBAL.load(Relaxed) && get_current(|_| ()).is_some() {
        GLOBAL.store(address, Relaxed);
    }
    address == GLOBAL.load(Relaxed)
}

/// Calls a subscriber, whose panic must not take the place of any work or result.
pub(super) fn guarded<R>(call: impl FnOnce() -> R) -> Option<R> {
    unwind::catch(call).map_err(unwind::dispose).ok()
}

/// Lets go of `span` under its own subscriber, since a registry closes the parent through the default.
pub(super) fn close(span: Span) {
    match span.with_subscriber(|(_, subscriber)| Switch::to(subscriber)) {
        Some(Some(_switch)) => unwind::ignore(|| drop(span)),
        _ => unwind::ignore(|| _ = POSTPONED.try_with(|it| it.borrow_mut().0.push(span))),
    }
}

/// Lets go of the spans that had to wait for a callback to return, if it has.
pub(super) fn close_postponed() {
    let has_any = POSTPONED.try_with(|spans| !spans.borrow().0.is_empty());
    if has_any == Ok(true) && get_current(|_| ()).is_some() {
        drop(POSTPONED.replace(Postponed(Vec::new())));
    }
}

struct Postponed(Vec<Span>);

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.drain(..).for_each(close);
    }
}

/// Calls `report`, unless another report led here: a subscriber may answer "task rejected" with a
/// task, which is rejected.
pub fn unless_reporting(report: impl FnOnce()) {
    struct Reporting {
        was_caller: bool,
    }
    impl Drop for Reporting {
        fn drop(&mut self) {
            IS_REPORTING.set(false);
            IS_CALLER.set(self.was_caller);
        }
    }
    if !IS_REPORTING.replace(true) {
        let _reporting = Reporting {
            was_caller: IS_CALLER.get(),
        };
        report();
    }
}
