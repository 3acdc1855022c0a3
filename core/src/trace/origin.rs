//! Running work in the span, and under the subscriber, of the code that handed it over.

use std::mem;
use std::sync::Arc;

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Span};

use super::chain::{Link, Running};
use super::subscriber::{self, Switch, guarded};

/// The subscriber and span of the code that hands work over.
pub struct Origin {
    subscriber: Dispatch,
    link: Option<Arc<Link>>,
}

// `Pool::execute` documents it.
const _: () = assert!(size_of::<Origin>() <= 32);

impl Origin {
    /// `None` if the process has no subscriber that wants anything.
    #[inline]
    pub fn current() -> Option<Self> {
        (LevelFilter::current() != LevelFilter::OFF).then(Self::capture)
    }

    fn capture() -> Self {
        let (subscriber, span) = (subscriber::of_caller(), current_span());
        // The two answers differ if another thread's scope has just revealed or hidden a callback.
        let own = |span: &Span| span.with_subscriber(|(_, own)| own.clone());
        Self {
            subscriber: span.as_ref().and_then(own).unwrap_or(subscriber),
            link: span.map(Link::new),
        }
    }

    /// Runs `work` there, having left the spans of whatever this thread was doing. Inside a
    /// subscriber's callback it runs as part of that callback.
    pub fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        let _visit = Visit::begin(self);
        work()
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        // This may be the last reference to the subscriber.
        guarded(|| drop(mem::replace(&mut self.subscriber, Dispatch::none())));
    }
}

/// What [`Origin::enter`] changed on this thread, to be undone in reverse.
struct Visit<'a> {
    running: Option<Running<'a>>,
    entered: Option<&'a Span>,
    interrupted: Vec<Span>,
    _switch: Switch,
}

impl<'a> Visit<'a> {
    fn begin(origin: &'a Origin) -> Option<Self> {
        /// Bounds the work for a subscriber whose current span never changes.
        const MOST_SPANS: usize = 256;
        let mut visit = Self {
            running: None,
            entered: None,
            interrupted: Vec::new(),
            _switch: Switch::to(&origin.subscriber)?,
        };
        let current = guarded(|| origin.subscriber.current_span().id().cloned()).flatten();
        let link = origin.link.as_ref();
        if link.is_none_or(|link| link.span.id() != current) {
            let link = link.filter(|link| !link.is_too_far());
            visit.running = Some(Running::new(link));
            if current.is_some() {
                let spans = std::iter::from_fn(current_span).take(MOST_SPANS);
                visit.interrupted.extend(spans.inspect(exit));
            }
            visit.entered = link.map(|link| &link.span).inspect(|span| enter(span));
        }
        Some(visit)
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        if let Some(span) = self.entered {
            exit(span);
        }
        while let Some(span) = self.interrupted.pop() {
            enter(&span);
            guarded(|| drop(span));
        }
        subscriber::close_postponed();
    }
}

fn current_span() -> Option<Span> {
    guarded(Span::current).filter(|span| span.id().is_some())
}

fn enter(span: &Span) {
    guarded(|| span.with_subscriber(|(id, to)| to.enter(id)));
}

fn exit(span: &Span) {
    guarded(|| span.with_subscriber(|(id, to)| to.exit(id)));
}
