//! Which of a loop's failures comes out: a panic, or else the earliest error.

use std::panic::resume_unwind;

use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{AtomicBool, Mutex};

use super::piece::Position;
use crate::contained::Contained;

pub(super) enum Failure<E> {
    /// Of the step that starts there.
    Error(Position, E),
    Panic(Payload),
}

impl<E> Failure<E> {
    /// The lowest wins.
    fn rank(&self) -> Option<Position> {
        match self {
            Self::Error(position, _) => Some(*position),
            Self::Panic(_) => None,
        }
    }

    /// Returns the error, or resumes the panic.
    pub(super) fn raise(self) -> E {
        match self {
            Self::Error(_, error) => error,
            Self::Panic(payload) => resume_unwind(payload),
        }
    }
}

pub(super) struct FirstFailure<E> {
    has_failed: AtomicBool,
    first: Mutex<Option<Failure<E>>>,
}

impl<E> FirstFailure<E> {
    pub(super) fn new() -> Self {
        Self {
            has_failed: AtomicBool::new(false),
            first: Mutex::new(None),
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// No item from here on need run. Earlier ones must, since one of them may fail too.
    pub(super) fn end(&self) -> Position {
        let first = (self.has_failed()).then(|| self.first.lock().as_ref().map(Failure::rank));
        first.flatten().map_or(Position::MAX, |it| it.unwrap_or(0))
    }

    /// Returns the loser, for the caller to drop once the other threads know.
    pub(super) fn record(&self, failure: Failure<E>) -> Contained<Option<Failure<E>>> {
        let mut first = self.first.lock();
        self.has_failed.store(true, Relaxed);
        let wins = first.as_ref().is_none_or(|it| failure.rank() < it.rank());
        Contained::new(match wins {
            true => first.replace(failure),
            false => Some(failure),
        })
    }

    pub(super) fn take(&self) -> Option<Failure<E>> {
        self.has_failed().then(|| self.first.lock().take())?
    }
}
