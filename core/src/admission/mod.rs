//! Whether there is room for one more task.

mod bound;
mod gate;
mod places;
mod reject_reason;
mod wakeups;

pub use bound::{Admission, Miss, Need};
pub use gate::{Gate, GateState};
pub use places::Excess;
pub use reject_reason::RejectReason;
pub use wakeups::Wakeups;
