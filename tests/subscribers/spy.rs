//! A layer that counts open spans, and calls a test's closure from its callbacks.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Event, Span, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

type Hook = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Spy {
    opened: Counter,
    closed: Counter,
    hook: Arc<Mutex<Option<Hook>>>,
}

impl Spy {
    pub fn dispatch(&self) -> Dispatch {
        tracing_subscriber::registry().with(self.clone()).into()
    }

    pub fn open_spans(&self) -> usize {
        let closed = self.closed.get();
        self.opened.get() - closed
    }

    /// `hook` is given "enter", "exit", "close" or an event's target.
    pub fn on_call(&self, hook: impl Fn(&str) + Send + Sync + 'static) {
        let _old = self.hook.lock().unwrap().replace(Arc::new(hook));
    }

    fn call(&self, what: &str) {
        let hook = self.hook.lock().unwrap().clone();
        hook.inspect(|hook| hook(what));
    }
}

impl<S: Subscriber> Layer<S> for Spy {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.opened.bump();
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        self.call(event.metadata().target());
    }

    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        self.call("enter");
    }

    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        self.call("exit");
    }

    fn on_close(&self, _: Id, _: Context<'_, S>) {
        self.closed.bump();
        self.call("close");
    }
}

/// Runs `test` under the watchdog with the global subscriber to itself.
pub fn alone(test: impl FnOnce(&Spy) + Send + 'static) {
    static GLOBAL: LazyLock<Mutex<Spy>> = LazyLock::new(|| {
        let spy = Spy::default();
        tracing::dispatcher::set_global_default(spy.dispatch()).unwrap();
        Mutex::new(spy)
    });
    let turn = GLOBAL.lock().unwrap_or_else(PoisonError::into_inner);
    let spy = Spy::clone(&turn);
    let _reset = OnDrop(|| turn.on_call(|_| ()));
    watched(move || test(&spy));
}

pub fn current_span() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

/// Calls `f` in a span that has a parent, and keeps neither.
pub fn in_two_spans<R>(f: impl FnOnce() -> R) -> R {
    tracing::info_span!("request").in_scope(|| tracing::info_span!("step").in_scope(f))
}
