//! Whether there is room for one more task.

mod bound;
mod gate;
mod reject_reason;

pub use bound::Admission;
pub use gate::{Gate, GateState};
pub use reject_reason::RejectReason;
