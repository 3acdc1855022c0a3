//! The scheduler under `millpond`. **Use that crate instead**: this API is for millpond's own
//! crates only, and changes in any release.
//!
//! In the order in which a task meets them, its parts are [`submit`], [`admission`], [`queue`] and
//! [`worker`]. `docs/architecture.md` in millpond's repository follows one through.

#![allow(
    clippy::new_without_default,
    reason = "nobody outside uses these types"
)]

pub mod admission;
pub mod forks;
pub mod global;
pub mod monitor;
pub mod os;
pub mod queue;
pub mod registry;
pub mod scheduler;
pub mod settings;
pub mod spawn;
pub mod submit;
pub mod sync;
pub mod task;
pub mod trace;
pub mod worker;
