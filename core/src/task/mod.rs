//! One task: its closure, its options and its outcome. Knows no pool.

mod cell;
mod context;
mod entry;
mod frame;
mod id;
mod inline;
mod options;
mod outcome;
mod pair;
mod record;
mod recycle;

pub use cell::{Blank, HandleRef, Publisher, QueueRef, Source, Unshared};
pub use context::Context;
pub use entry::{Claimed, Ended, Entry};
pub use frame::{Cancellation, DEPTHS, Frame, FrameId, OwnedFrame};
pub use id::PoolId;
pub use inline::InlineFn;
pub use options::{Options, PRIORITIES, Priority};
pub use outcome::{Panic, TaskError};
pub use record::{Place, Record, Standing};
