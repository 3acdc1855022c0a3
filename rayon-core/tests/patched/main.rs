//! The real `rayon` and `millpond` together, with this crate patched in.
//!
//! Nothing here may broadcast on the current pool, or no caller would work in a worker's place.

mod indexes;
mod spawns;
#[path = "../../../tests/pool/support.rs"]
mod support;
mod thread_pools;
mod together;
