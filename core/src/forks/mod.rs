//! Work that may borrow, and so is never refused, evicted or handed back.

mod fork;
mod latch;
mod list;
mod wait_graph;

pub use fork::{Fork, ForkCache};
pub use latch::Latch;
pub use list::ForkList;
pub use wait_graph::{Edge, Waiting};
