//! Bounding the spans that a chain of follow-ups holds.
//!
//! A span keeps its parents open, and closes them recursively. So work that opens a span and hands
//! over its successor would hold every earlier span. Nested work differs in that its ancestors are
//! still running, and the stacks bound those. So only ancestors that have ended count.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use tracing::Span;

use super::subscriber;

/// Work with more ended ancestors than this runs in no span.
const MOST_ENDED: usize = 64;

thread_local! {
    /// The link of the work that this thread is running.
    static CURRENT: Cell<Option<Arc<Link>>> = const { Cell::new(None) };
}

/// A span that was handed over with some work.
pub(super) struct Link {
    pub(super) span: Span,
    /// How many of the work's ancestors added a span.
    depth: usize,
    /// How much of the chain is running. The first link has none, which saves most tasks the cost.
    running: Option<Arc<AtomicUsize>>,
    submitter: Weak<Link>,
}

impl Link {
    pub(super) fn new(span: Span) -> Arc<Self> {
        let submitter = replace_current(None);
        replace_current(submitter.clone());
        let submitter = submitter.as_ref();
        Arc::new(Self {
            depth: submitter.map_or(0, |it| it.depth + usize::from(it.span != span)),
            running: submitter.map(|it| it.running.clone().unwrap_or_default()),
            submitter: submitter.map_or_else(Weak::new, Arc::downgrade),
            span,
        })
    }

    /// Whether the work must start a new chain.
    pub(super) fn is_too_far(&self) -> bool {
        let running = self.running.as_ref().map_or(0, |it| it.load(Relaxed));
        let ended = self.depth.saturating_sub(running);
        // A submitter that is still running may be waiting, so the cut is put off for a while.
        ended > MOST_ENDED && (self.submitter.strong_count() == 0 || ended > 2 * MOST_ENDED)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let span = std::mem::replace(&mut self.span, Span::none());
        subscriber::close(span);
    }
}

/// Makes a link this thread's current one until it is dropped.
pub(super) struct Running<'a> {
    count: Option<&'a AtomicUsize>,
    interrupted: Option<Arc<Link>>,
}

impl<'a> Running<'a> {
    pub(super) fn new(link: Option<&'a Arc<Link>>) -> Self {
        let count = link.and_then(|link| link.running.as_deref());
        if let Some(count) = count {
            count.fetch_add(1, Relaxed);
        }
        let interrupted = replace_current(link.cloned());
        Self { count, interrupted }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        replace_current(self.interrupted.take());
        if let Some(count) = self.count {
            count.fetch_sub(1, Relaxed);
        }
    }
}

/// A thread-local's destructor may use a pool after this one is gone.
fn replace_current(link: Option<Arc<Link>>) -> Option<Arc<Link>> {
    CURRENT.try_with(|current| current.replace(link)).ok()?
}
