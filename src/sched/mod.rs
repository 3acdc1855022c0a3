//! The scheduler: admission, the workers, and the pool's life cycle.

// State. `Shared` is the pool's and `Worker` one thread's; the rest is what they refer to.
mod dead;
mod exits;
mod hooks;
mod id;
mod limits;
mod peer;
mod post;
mod shared;
mod tally;
mod tickets;
mod worker;

// Behaviour. Most of these add one job to `Shared` or `Worker`, and no file above imports them.
mod admission;
mod career;
mod consumers;
pub(crate) mod context;
mod counting;
mod ending;
mod events;
mod forks;
mod hiring;
mod join;
#[cfg(feature = "rayon")]
mod lending;
mod lifecycle;
mod pacing;
pub(crate) mod patience;
mod reconfigure;
mod registry;
mod retiring;
mod room;
mod roster;
mod running;
mod searching;
mod sifting;
mod ticketing;
mod user_code;

pub use admission::RejectReason;
pub(crate) use admission::{Permit, Refusal};
pub(crate) use consumers::Standing;
pub(crate) use events::in_current_span;
pub(crate) use hooks::Hooks;
pub use hooks::TaskInfo;
pub(crate) use id::PoolId;
pub use post::WorkerThread;
pub(crate) use shared::Shared;
pub(crate) use tally::{BUCKETS, Count, Durations};
pub(crate) use ticketing::Ticket;
pub(crate) use tickets::Tickets;
