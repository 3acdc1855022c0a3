//! The scheduler under `millpond`. **Use that crate instead**: this API is for millpond's own
//! crates only, and changes in any release.

pub mod admission;
pub mod forks;
pub mod monitor;
pub mod os;
pub mod queue;
pub mod registry;
pub mod scheduler;
pub mod settings;
pub mod submit;
pub mod sync;
pub mod task;
pub mod trace;
pub mod worker;
