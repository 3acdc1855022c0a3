//! Tasks that depend on tasks, retries and sets, tested through the public API.

mod endings;
mod failures;
mod joins;
mod options;
mod outcomes;
mod random;
mod results;
mod retries;
mod sets;
mod size;
#[path = "../pool/support.rs"]
mod support;
