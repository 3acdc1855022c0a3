//! What a thread does as a worker, and what other threads do with the workers.

pub mod borrow;
mod current;
pub mod handles;
mod helper;
mod hosted;
pub mod join;
pub mod life;
mod main;
mod map_forks;
pub mod nested;
pub mod run;
pub mod wait;

pub use current::Worker;
pub use helper::Helper;
pub use hosted::Hosted;
pub use map_forks::MapForks;
