//! How a pool ends: when it is closed, when its last owner is dropped, and as the program returns.

mod exit;
mod hook;
mod owner;
mod unfinished;

pub(crate) use owner::{Handle, RejectionHandler};
pub use unfinished::Unfinished;
pub(crate) use unfinished::close_within;
