//! A task on its way through the pool: queued, claimed, ended, published.

use super::cell::{Claim, HandleRef, Publisher, QueueRef};
use super::header::Source;
use super::inline::InlineFn;
use super::outcome::TaskError;
use super::record::Record;
use crate::sync::unwind::Payload;
use crate::sync::{Time, unwind};

/// A task as a queue holds it.
pub enum Entry {
    /// Nobody else knows of it, so it needs no allocation and no claim.
    Bare(InlineFn),
    Cell(QueueRef),
}

impl Entry {
    #[inline(always)]
    pub fn bare(f: impl FnOnce() + Send + 'static) -> Self {
        Self::Bare(InlineFn::new(f))
    }

    #[inline(always)]
    pub fn stamped(f: impl FnOnce() + Send + 'static, queued_at: Time) -> Self {
        Self::Bare(InlineFn::stamped(f, queued_at))
    }

    pub fn queued_at(&self) -> Option<Time> {
        match self {
            Self::Bare(f) => f.stamp(),
            Self::Cell(queue_ref) => queue_ref.queued_at(),
        }
    }

    /// The cell, if the task has options.
    #[inline]
    pub fn with_options(&self) -> Option<&QueueRef> {
        match self {
            Self::Cell(task) if task.has_options() => Some(task),
            _ => None,
        }
    }

    #[inline]
    pub fn record(&self) -> Option<&Record> {
        self.with_options().map(QueueRef::record)
    }

    /// `None` if the entry is dead.
    #[inline]
    pub fn claim_to_run(&mut self) -> Option<Claimed<'_>> {
        self.claim(true)
    }

    /// `None` if the entry is dead.
    pub fn claim_to_drop(&mut self) -> Option<Claimed<'_>> {
        self.claim(false)
    }

    /// As `claim_to_run`, but leaves a task that was handed back to whoever has it now.
    #[inline]
    pub fn claim_unless_returned(&mut self) -> Option<Claimed<'_>> {
        match self {
            Self::Bare(f) => Some(Claimed::Bare(f)),
            Self::Cell(task) => task.claim_unless_returned(),
        }
    }

    /// As `claim_to_drop`, but leaves a task that was handed back to whoever has it now.
    pub fn claim_to_evict(&mut self) -> Option<Claimed<'_>> {
        match self {
            Self::Bare(f) => Some(Claimed::Bare(f)),
            Self::Cell(task) => task.claim_queued_cell(false).map(Claimed::Cell),
        }
    }

    #[inline]
    fn claim(&mut self, to_run: bool) -> Option<Claimed<'_>> {
        match self {
            Self::Bare(f) => Some(Claimed::Bare(f)),
            Self::Cell(queue_ref) => Some(Claimed::Cell(queue_ref.claim_cell(to_run)?.0)),
        }
    }

    /// Takes the task out of the pool's accounts, leaving it unclaimed. `false` if it is dead.
    pub fn mark_returned(&self) -> bool {
        match self {
            Self::Bare(_) => true,
            Self::Cell(queue_ref) => queue_ref.mark_returned(),
        }
    }

    pub fn is_dead(&self) -> bool {
        matches!(self, Self::Cell(queue_ref) if queue_ref.is_dead())
    }
}

impl QueueRef {
    /// Claims the task wherever else it lies, which leaves its entry there dead.
    pub fn claim_to_run(&self) -> Option<(Claimed<'_>, Source)> {
        self.claim_cell(true)
            .map(|(claim, source)| (Claimed::Cell(claim), source))
    }

    /// As `claim_to_run`, but leaves a task that was handed back to whoever has it now.
    #[inline]
    pub fn claim_unless_returned(&self) -> Option<Claimed<'_>> {
        self.claim_queued_cell(true).map(Claimed::Cell)
    }

    /// As `claim_to_run`.
    pub fn claim_to_drop(&self) -> Option<(Claimed<'_>, Source)> {
        self.claim_cell(false)
            .map(|(claim, source)| (Claimed::Cell(claim), source))
    }
}

impl<T> HandleRef<T> {
    /// Claims the task wherever it lies, which leaves its entry dead.
    pub fn claim_to_run(&self) -> Option<(Claimed<'_>, Source)> {
        self.claim_cell(true)
            .map(|(claim, source)| (Claimed::Cell(claim), source))
    }

    /// As `claim_to_run`.
    pub fn claim_to_drop(&self) -> Option<(Claimed<'_>, Source)> {
        self.claim_cell(false)
            .map(|(claim, source)| (Claimed::Cell(claim), source))
    }
}

/// A task that only its holder can run or drop.
pub enum Claimed<'a> {
    Bare(&'a mut InlineFn),
    Cell(Claim<'a>),
}

impl<'a> Claimed<'a> {
    #[inline]
    pub fn queued_at(&self) -> Option<Time> {
        match self {
            Self::Bare(f) => f.stamp(),
            Self::Cell(claim) => claim.queued_at(),
        }
    }

    #[inline]
    pub fn record(&self) -> Option<&'a Record> {
        match self {
            Self::Bare(_) => None,
            Self::Cell(claim) => claim.record(),
        }
    }

    #[inline]
    pub fn is_past_deadline(&self) -> bool {
        (self.record()).is_some_and(|record| record.options().deadline.has_passed())
    }

    #[inline(always)]
    pub fn run(self) -> Ended<'a> {
        match self {
            Self::Bare(f) => Ended {
                panic: unwind::catch(|| f.call()).err(),
                claim: None,
            },
            Self::Cell(mut claim) => Ended {
                panic: unwind::catch(|| claim.call()).err(),
                claim: Some(claim),
            },
        }
    }

    /// Drops the closure unrun. A panic of its destructor goes to `publisher`.
    pub fn abandon(self, why: TaskError, publisher: &impl Publisher) -> Ended<'a> {
        let (dropped, claim) = match self {
            Self::Bare(f) => (unwind::catch(|| f.clear()), None),
            Self::Cell(mut claim) => {
                let dropped = unwind::catch(|| claim.clear());
                claim.fail(why);
                (dropped, Some(claim))
            }
        };
        dropped.unwrap_or_else(|payload| publisher.absorb_panic(payload));
        Ended { panic: None, claim }
    }

    /// Drops the closure unrun, and shows the handle why.
    pub fn discard(self, why: TaskError, publisher: &impl Publisher) {
        self.abandon(why, publisher).publish(publisher, || ());
    }
}

/// A task whose closure is gone and whose outcome is not yet visible.
#[must_use]
pub struct Ended<'a> {
    panic: Option<Payload>,
    claim: Option<Claim<'a>>,
}

impl Ended<'_> {
    #[inline]
    pub fn panic(&self) -> Option<&(dyn std::any::Any + Send)> {
        self.panic.as_deref()
    }

    /// Whether publishing it runs no user code and wakes nobody.
    #[inline]
    pub fn is_bare_success(&self) -> bool {
        self.panic.is_none() && self.claim.is_none()
    }

    /// Drops what nobody will read, calls `just_before`, and shows the handle its outcome.
    #[inline(always)]
    pub fn publish(self, publisher: &impl Publisher, just_before: impl FnOnce()) {
        let on_panic = |payload| publisher.absorb_panic(payload);
        let Some(mut claim) = self.claim else {
            if let Some(payload) = self.panic {
                unwind::catch(|| drop(payload)).unwrap_or_else(on_panic);
            }
            return just_before();
        };
        if let Some(payload) = self.panic {
            claim.fail_with_panic(payload);
        }
        if claim.is_detached() {
            unwind::catch(|| claim.clear()).unwrap_or_else(on_panic);
            return just_before();
        }
        just_before();
        claim.publish(publisher);
    }
}
