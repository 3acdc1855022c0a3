//! The protocols that threads coordinate through, each independent of the others.

mod ctl;
mod gate;
mod idle;
mod lane;
mod wait_list;

pub(crate) use ctl::Ctl;
pub use ctl::RunState;
pub(crate) use gate::{Gate, Seen};
pub(crate) use idle::{Idle, Sleeper};
pub(crate) use lane::{Lane, Local, steal};
pub(crate) use wait_list::{Place, WaitList};
