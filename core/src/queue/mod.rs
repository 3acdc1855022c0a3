//! Where tasks wait, and the order in which they are taken.
//!
//! ```text
//! dependents --> timers --due--> keys --> the lane of its priority, or a worker's deque --> a worker
//! ```
//!
//! A task skips the steps that do not apply to it. An entry only points to a task: its record says
//! which place it has, and its cell who gets to run it. So an entry can be dead, or one of two.

mod dependents;
mod deques;
mod heap;
mod injector;
mod keys;
mod lane;
mod line;
mod ready;
mod timers;
mod waiting;

pub use deques::{Deques, Local};
pub use injector::Injector;
pub use keys::LockedKey;
pub use line::Ticket;
pub use ready::{Oldest, Ready};
pub use waiting::{Queue, Terms};
