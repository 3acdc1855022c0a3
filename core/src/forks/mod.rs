//! Work that may borrow, and so is never refused, evicted or handed back.

mod driver;
mod fork;
mod latch;
mod lineage;
mod list;
mod store;
mod wait_graph;
mod waiters;

pub use driver::Driver;
pub use fork::{Fork, ForkCache};
pub use latch::Latch;
pub use list::ForkList;
pub use store::{Forks, LocalForks};
pub use wait_graph::{Edge, Waiting};
