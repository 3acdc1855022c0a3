//! Groups of forks: those of a scope, those that nothing waits for, and one for each worker.

mod buffer;
pub mod detached;
pub mod enlist;
mod scope;

pub use scope::Scope;
