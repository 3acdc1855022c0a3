//! Everything the scheduler's threads share memory or wait through.
//!
//! The rest of the scheduler takes its atomics, locks, queues, threads and clock from here, so that
//! model checkers can replace them and still run the shipped code.

mod deadline;
mod injector;
mod prefetch;
mod real;
mod snapshot;
mod spin;

pub(crate) use crossbeam_utils::CachePadded;
pub(crate) use deadline::Deadline;
pub(crate) use injector::Injector;
pub(crate) use prefetch::{prefetch_to_read, prefetch_to_write};
pub(crate) use real::*;
pub(crate) use snapshot::Snapshot;
pub(crate) use spin::Spin;
pub(crate) use std::sync::atomic::Ordering;
