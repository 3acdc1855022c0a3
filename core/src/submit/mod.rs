//! How a task comes in.

pub mod admit;
pub mod room;
pub mod tasks;
pub mod with_options;

pub use admit::{Admitted, Refusal};
pub use room::Turn;
pub use tasks::{NoVictim, end_returned};
