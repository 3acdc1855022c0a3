//! Changing a thread's default subscriber, which panics inside one of that subscriber's callbacks.
//!
//! While any thread has a scoped default, `tracing` borrows the thread's own for each callback, and
//! says so. While none has, it neither borrows nor says, even if a borrow from before still lasts.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::dispatcher::{DefaultGuard, set_default};
use tracing::{Dispatch, Span};
// `get_default` answers alike in a callback and on a thread that has no subscriber.
use tracing_core::dispatcher::get_current;

use crate::work::unwind;

thread_local! {
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
    /// Spans let go inside a callback, where closing one would leave its parent open for ever.
    static POSTPONED: RefCell<Vec<Closing>> = const { RefCell::new(Vec::new()) };
}

/// Where a thread's events go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Nowhere: it is in a callback, and its default cannot change.
    Nowhere,
    /// To the global subscriber, if there is one. It may be in a callback.
    Global,
    /// To a default of its own, which can change.
    Scoped,
}

impl Route {
    pub(super) fn current() -> Self {
        static GLOBAL: AtomicUsize = AtomicUsize::new(0);
        let route = get_current(|default| {
            let address = std::ptr::from_ref(default).addr();
            if address != GLOBAL.load(Relaxed) {
                // Only while no thread has a scoped default do these calls nest.
                if get_current(|_| ()).is_none() {
                    return Self::Scoped;
                }
                GLOBAL.store(address, Relaxed);
            }
            Self::Global
        });
        route.unwrap_or(Self::Nowhere)
    }
}

/// Makes a subscriber this thread's default until it is dropped.
pub(super) struct Switch(Option<DefaultGuard>);

impl Switch {
    /// `None` in a callback that [`Route`] could not see.
    pub(super) fn to(subscriber: &Dispatch) -> Option<Self> {
        guarded(|| Self(Some(set_default(subscriber))))
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        unwind::ignore(|| drop(self.0.take()));
    }
}

/// Calls a subscriber, whose panic must not take the place of any work or result.
pub(super) fn guarded<R>(call: impl FnOnce() -> R) -> Option<R> {
    unwind::catch(call).map_err(unwind::dispose).ok()
}

/// Lets go of `span`, once this thread is out of any callback.
pub(super) fn close(span: Span, is_global: bool) {
    let closing = Closing { span, is_global };
    if Route::current() == Route::Nowhere {
        _ = POSTPONED.try_with(|spans| spans.borrow_mut().push(closing));
    }
}

/// Lets go of the spans that had to wait for a callback to return, if it has.
pub(super) fn close_postponed() {
    let has_any = POSTPONED.try_with(|spans| !spans.borrow().is_empty());
    if has_any == Ok(true) && Route::current() != Route::Nowhere {
        drop(POSTPONED.take());
    }
}

/// Drops a span under its own subscriber, since a registry closes the parent through the default.
struct Closing {
    span: Span,
    is_global: bool,
}

impl Drop for Closing {
    fn drop(&mut self) {
        let span = std::mem::replace(&mut self.span, Span::none());
        let _switch = match self.is_global && Route::current() == Route::Global {
            true => None,
            false => span.with_subscriber(|(_, subscriber)| Switch::to(subscriber)),
        };
        unwind::ignore(|| drop(span));
    }
}

/// Calls `report`, unless another report led here: a subscriber may answer "task rejected" with a
/// task, which is rejected.
pub(crate) fn unless_reporting(report: impl FnOnce()) {
    struct Reporting;
    impl Drop for Reporting {
        fn drop(&mut self) {
            IS_REPORTING.set(false);
        }
    }
    if !IS_REPORTING.replace(true) {
        let _reporting = Reporting;
        report();
    }
}
