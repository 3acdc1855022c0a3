//! One of each part, and the steps that span them.

pub mod growth;
mod parts;
mod pool_table;
pub mod reconfigure;
pub mod retirement;
pub mod shutdown;

pub use growth::{Available, Recruit};
pub use parts::{Scheduler, Threads, WorkerParts};
pub use retirement::Retirement;
