//! The values that a pool is set with, and the sizes that follow from them.

mod in_force;
mod limits;
pub mod read;
mod values;

pub use in_force::InForce;
pub use limits::{Limits, Size};
pub use values::{
    Growth, MAX_COUNT, MIN_STACK_SIZE, MOST_INDEXES, Rejection, Settings, UNBOUNDED, sizes_for_cpus,
};
