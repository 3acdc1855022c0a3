//! Models of the shipped code, for `loom` and `shuttle`. `.ci/models` runs them.
//!
//! A lost wake-up shows as a deadlock, which both checkers report, or as work left undone once
//! every thread is at rest.

mod support;
mod waking;
