//! The scheduler's promises, a module for each, tested through the public API.

mod admission;
mod api;
mod callers;
mod closing;
mod destructors;
mod endings;
mod fork_stress;
mod forks;
mod futures;
mod handles;
mod hooks;
mod invoke;
mod isolation;
mod jdk;
mod keep_alive;
mod layouts;
mod lifecycle;
mod map_changes;
mod map_forms;
mod maps;
mod nesting;
mod order;
mod panics;
mod policies;
#[cfg(feature = "rayon")]
mod rayon_bridge;
mod reconfigure;
mod returned;
#[cfg(feature = "tracing")]
mod spans;
mod spawn_failure;
mod stats;
mod support;
mod task_sets;
mod timing;
mod wake_ups;
