//! One of each part, and the steps that span them.

pub mod growth;
pub mod mail;
mod parts;
mod pool_table;
pub mod reconfigure;
pub mod retirement;
pub mod shutdown;
pub mod withdraw;

pub use growth::{Available, Recruit};
pub use parts::{Scheduler, Threads};
pub use retirement::Retirement;
