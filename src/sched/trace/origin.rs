//! Running work in the span, and under the subscriber, of the code that handed it over.

use std::cell::Cell;
use std::sync::Arc;
use std::{mem, ptr};

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Span};

use super::chain::{Link, Running};
use super::subscriber::{self, Route, Switch, guarded};

thread_local! {
    /// An address in the innermost [`Origin::enter`] on this thread's stack.
    static FRAME: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The subscriber and span of the code that hands work over.
pub(crate) struct Origin(Kind);

enum Kind {
    Bare {
        subscriber: Dispatch,
        /// Where the work was handed over, unless that was under a scoped subscriber.
        frame: usize,
    },
    InSpan(Arc<Link>),
}

/// The frame of work that was handed over under a scoped subscriber. It is no address.
pub(super) const SCOPED: usize = 0;

// `Pool::execute` documents it.
const _: () = assert!(size_of::<Origin>() <= 32);

impl Origin {
    /// `None` if the process has no subscriber that wants anything.
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        (LevelFilter::current() != LevelFilter::OFF).then(Self::capture)
    }

    fn capture() -> Self {
        subscriber::close_postponed();
        let frame = match Route::current() {
            Route::Scoped => SCOPED,
            Route::Global | Route::Nowhere => current_frame(),
        };
        Self(match current_span() {
            Some(span) => Kind::InSpan(Link::new(span, frame)),
            None => Kind::Bare {
                subscriber: Dispatch::default(),
                frame,
            },
        })
    }

    /// Runs `work` there, having left the spans of whatever this thread was doing. Inside a
    /// subscriber's callback it runs as part of that callback.
    pub(crate) fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        let mut visit = Visit::default();
        visit.begin(self);
        work()
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        // This may be the last reference to the subscriber.
        if let Kind::Bare { subscriber, .. } = &mut self.0 {
            guarded(|| drop(mem::replace(subscriber, Dispatch::none())));
        }
    }
}

/// What [`Origin::enter`] changed on this thread, to be undone in reverse.
#[derive(Default)]
struct Visit<'a> {
    outer_frame: Option<usize>,
    running: Option<Running<'a>>,
    entered: Option<&'a Span>,
    interrupted: Vec<Span>,
    switch: Option<Switch>,
}

impl<'a> Visit<'a> {
    fn begin(&mut self, origin: &'a Origin) {
        let here = current_frame();
        self.outer_frame = FRAME.replace(Some(ptr::from_ref(self).addr()));
        match &origin.0 {
            Kind::Bare { subscriber, frame } => self.go(subscriber, None, *frame == here),
            Kind::InSpan(link) => {
                let go = |(_, to): (&_, &_)| self.go(to, Some(link), link.frame == here);
                link.span.with_subscriber(go);
            }
        }
    }

    fn go(&mut self, to: &Dispatch, link: Option<&'a Arc<Link>>, is_from_here: bool) {
        /// Bounds the work for a subscriber whose current span never changes.
        const MOST_SPANS: usize = 256;
        match Route::current() {
            Route::Nowhere => return,
            // The code that handed it over is running it, perhaps in a callback.
            Route::Global if is_from_here => {}
            // Even to the global subscriber: under a scoped default, work that a callback hands
            // over is silent, so a subscriber that ships events on a pool does not feed itself.
            _ => match Switch::to(to) {
                None => return,
                switch => self.switch = switch,
            },
        }
        let current = guarded(|| to.current_span().id().cloned()).flatten();
        if link.is_some_and(|link| link.span.id() == current) {
            return;
        }
        let link = link.filter(|link| !link.is_too_far());
        self.running = Some(Running::new(link));
        if current.is_some() {
            let spans = std::iter::from_fn(current_span).take(MOST_SPANS);
            self.interrupted.extend(spans.inspect(exit));
        }
        self.entered = link.map(|link| &link.span).inspect(|span| enter(span));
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
        FRAME.set(self.outer_frame);
    }
}

/// Tells this thread from others, and the work that it is running from the work around that.
fn current_frame() -> usize {
    FRAME.with(|frame| frame.get().unwrap_or(ptr::from_ref(frame).addr()))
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
