//! Everything the scheduler's threads share memory or wait through.
//!
//! The rest of the scheduler takes its atomics, locks, queues, threads and clock from here, so that
//! model checkers can replace them and still run the shipped code.

mod counter;
mod deadline;
mod injector;
#[cfg(millpond_models)]
mod model;
pub(crate) mod os;
mod prefetch;
#[cfg(not(millpond_models))]
mod real;
mod scoped;
#[cfg(not(millpond_models))]
mod snapshot;
#[cfg(not(millpond_models))]
mod spin;
mod stack;
mod time;
pub(crate) mod unwind;

pub(crate) use counter::Counter;
pub(crate) use crossbeam_utils::CachePadded;
pub(crate) use deadline::Deadline;
pub(crate) use injector::Injector;
pub(crate) use prefetch::{prefetch_to_read, prefetch_to_write};
pub(crate) use scoped::Scoped;
pub(crate) use stack::Stack;
pub(crate) use std::sync::atomic::Ordering;
pub(crate) use time::{Time, nanos};

#[cfg(millpond_models)]
pub(crate) use model::*;
#[cfg(not(millpond_models))]
pub(crate) use {real::*, snapshot::Snapshot, spin::Spin};

/// Whether this is a build for the model checkers. Some sizes are tiny then, so that a few tasks
/// reach what takes hundreds otherwise.
pub(crate) const MODELLED: bool = cfg!(millpond_models);
