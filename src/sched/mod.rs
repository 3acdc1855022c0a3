//! The scheduler: admission, the workers, and the pool's life cycle.
//!
//! Each file adds one job to [`Shared`], the pool's state, or to [`Worker`], one thread's.

mod admission;
mod consumers;
pub(crate) mod context;
mod ending;
mod events;
mod exits;
mod forks;
mod hiring;
mod hooks;
mod join;
#[cfg(feature = "rayon")]
mod lending;
mod lifecycle;
mod limits;
mod pacing;
pub(crate) mod patience;
mod reconfigure;
mod registry;
mod retiring;
mod room;
mod roster;
mod running;
mod searching;
mod shared;
mod sifting;
mod tally;
mod tickets;
mod worker;

pub use admission::RejectReason;
pub(crate) use admission::{Permit, Refusal};
pub(crate) use consumers::Standing;
pub(crate) use events::in_current_span;
pub use hiring::WorkerThread;
pub(crate) use hooks::Hooks;
pub use hooks::TaskInfo;
pub(crate) use registry::PoolId;
pub(crate) use shared::Shared;
pub(crate) use tally::{BUCKETS, Count, Durations};
pub(crate) use tickets::{Ticket, Tickets};
