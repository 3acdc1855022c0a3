//! The real `rayon` and `millpond` together, with this crate patched in.

mod broadcasts;
mod indexes;
mod spawns;
#[path = "../../../tests/pool/support.rs"]
mod support;
mod thread_pools;
mod together;
