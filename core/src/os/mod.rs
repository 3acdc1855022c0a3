//! What the operating system knows, and the standard library does not tell.

mod affinity;
mod cgroup;
mod cpus;
mod prefetch;
mod stack;
mod this_thread;

pub use affinity::Affinity;
pub use cgroup::cpu_quota;
pub use cpus::usable_cpus;
pub use prefetch::{prefetch_to_read, prefetch_to_write};
pub use stack::Stack;
pub use this_thread::{CpuClock, are_other_threads_killed, keep_number_in_name, stack_position};
