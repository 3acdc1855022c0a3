//! How a task comes in. There is one path, whatever its options.
//!
//! `admit` decides where it goes. If the pool is full, `room` waits or `policy` says what happens.
//! The closure is touched only once it is accepted, so a refusal can hand it back as it came.

pub mod admit;
pub mod dependent;
pub mod policy;
pub mod room;
mod submission;

pub use room::Waiting;
pub use submission::{Refusal, Request, Submission};
