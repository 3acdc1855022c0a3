//! The `tracing` feature under subscribers that are scoped, use the pool themselves, or panic.
//!
//! `tracing` acts differently while any thread has a scoped subscriber, so these tests take turns.

#![cfg(feature = "tracing")]

mod callbacks;
mod chains;
mod closing;
mod spy;
#[path = "../pool/support.rs"]
mod support;
