//! Why a pool could not be built.

use std::error::Error;
use std::{fmt, io};

/// The error of building a pool: a thread could not be started, there is a global pool already, or
/// the thread for [`use_current_thread`](crate::ThreadPoolBuilder::use_current_thread) is in a pool.
#[derive(Debug)]
pub struct ThreadPoolBuildError(pub(crate) Cause);

#[derive(Debug)]
pub(crate) enum Cause {
    GlobalPoolAlreadyInitialized,
    CurrentThreadAlreadyInPool,
    Io(io::Error),
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // Programs compare this text, as the error has no kind to ask for.
            Cause::GlobalPoolAlreadyInitialized => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Cause::CurrentThreadAlreadyInPool => {
                f.write_str("this thread is a worker of a pool already")
            }
            Cause::Io(error) => error.fmt(f),
        }
    }
}

impl Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Cause::Io(error) => Some(error),
            _ => None,
        }
    }
}
