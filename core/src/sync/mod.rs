//! Everything the scheduler's threads share memory or wait through.
//!
//! The rest of the scheduler takes its atomics, locks, deques, threads and clock from here, so that
//! model checkers can replace them and still run the shipped code.

mod counter;
mod deadline;
#[cfg(millpond_models)]
mod model;
#[cfg(not(any(millpond_models, millpond_traffic)))]
mod real;
mod scoped;
#[cfg(not(any(millpond_models, millpond_traffic)))]
mod snapshot;
#[cfg(not(millpond_models))]
mod spin;
mod time;
#[cfg(millpond_traffic)]
#[path = "model/traffic/mod.rs"]
mod traffic;
pub mod unwind;
mod wait_list;
mod waiter;

pub use counter::Counter;
pub use crossbeam_utils::CachePadded;
pub use deadline::Deadline;
pub use scoped::Scoped;
pub use std::sync::atomic::Ordering;
pub use time::{Time, nanos};
pub use wait_list::{WaitEntry, WaitList};
pub use waiter::Waiter;

#[cfg(millpond_models)]
pub use model::*;
#[cfg(not(millpond_models))]
pub use spin::Spin;
#[cfg(millpond_traffic)]
pub use traffic::*;
#[cfg(not(any(millpond_models, millpond_traffic)))]
pub use {real::*, snapshot::Snapshot};

/// Whether this is a build for the model checkers. Some sizes are tiny then, so that a few tasks
/// reach what takes hundreds otherwise.
pub const MODELLED: bool = cfg!(millpond_models);
