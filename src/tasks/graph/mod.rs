//! Tasks that depend on tasks.

mod after;
mod dependency;
mod group;
mod leaf;
mod shared;

pub use after::After;
pub use dependency::{Dependency, First, Settled, first, settled};
pub use shared::SharedHandle;
