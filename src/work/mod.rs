//! Units of work and their results. Knows no pool.
//!
//! A *task* ([`Entry`]) is owned and counted, and can be refused, evicted or handed back. A
//! [`Fork`] may borrow, so none of that can happen to it.

mod cell;
mod entry;
mod fork;
mod frame;
mod inline;
mod latch;
mod options;
mod outcome;
mod pair;
mod recycle;
mod slots;
mod waiter;

pub(crate) use crate::sync::unwind;
pub(crate) use cell::{HandleRef, Publisher, QueueRef, Source};
pub(crate) use entry::{Claimed, Ended, Entry};
pub(crate) use fork::{Fork, ForkCache};
pub(crate) use frame::{Cancellation, Frame, FrameId, Label, OwnedFrame};
pub(crate) use inline::InlineFn;
pub(crate) use latch::Latch;
pub use options::Priority;
pub(crate) use options::{Options, Record};
pub use outcome::{Panic, TaskError};
pub(crate) use slots::{Reader, Segment, Writer};
pub(crate) use waiter::Waiter;
