//! One task: its closure, its options and its outcome. Knows no pool.

mod body;
mod cell;
mod context;
pub mod dependent;
mod entry;
mod frame;
mod header;
mod id;
mod inline;
mod options;
mod outcome;
mod pair;
mod record;
mod recycle;
mod watchers;

pub use cell::{Blank, HandleRef, Publisher, QueueRef, Unshared};
pub use context::Context;
pub use entry::{Claimed, Ended, Entry};
pub use frame::{Cancellation, DEPTHS, Frame, FrameId, OwnedFrame};
pub use header::Source;
pub use id::PoolId;
pub use inline::InlineFn;
pub use options::{Options, PRIORITIES, Priority};
pub use outcome::{Panic, TaskError};
pub use record::{Place, Record, Standing};
pub use watchers::{Inbox, Links};
