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
mod recycle;

pub use cell::{HandleRef, Publisher, QueueRef, Source};
pub use context::Context;
pub use entry::{Claimed, Ended, Entry};
pub use frame::{Cancellation, Frame, FrameId, Label, OwnedFrame};
pub use id::PoolId;
pub use inline::InlineFn;
pub use options::{Options, Priority, Record};
pub use outcome::{Panic, TaskError};
