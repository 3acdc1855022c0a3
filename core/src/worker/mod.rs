//! What a thread does as a worker.

pub mod borrow;
mod driver;
pub mod join;
pub mod lend;
mod main;
pub mod run;
pub mod wait;

pub use driver::Driver;
pub use main::Worker;
