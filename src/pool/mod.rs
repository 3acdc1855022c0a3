//! The pool itself: building it, asking after it, and ending it.

pub(crate) mod builder;
pub(crate) mod dump;
pub(crate) mod ending;
pub(crate) mod extension;
pub(crate) mod global;
mod handle;
pub(crate) mod pool_ref;
pub(crate) mod stats;

pub use handle::Pool;
pub(crate) use handle::RejectionHandler;
