//! Where tasks wait, and the order in which they are taken.

pub mod deque;
mod heap;
mod injector;
mod keys;
mod places;
mod priorities;
mod queues;
mod shared;
pub mod state;
mod timers;

pub use deque::steal;
pub use injector::Injector;
pub use places::Place;
pub use queues::{LocalQueues, Queues};
pub use state::{Attempt, Bounds, Changes, Locked, MainQueue, SideQueues};
