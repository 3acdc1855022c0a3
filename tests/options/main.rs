//! Task options and what else the monitor thread serves, tested through the public API.

mod adaptive;
mod bad_input;
mod blocking;
mod deadlines;
mod delays;
mod dump;
mod endings;
mod fairness;
mod hooks;
mod keys;
mod mix;
#[cfg(target_os = "linux")]
mod monitor;
mod outcomes;
mod periodic;
mod policies;
mod priorities;
mod reconfigure;
#[cfg(feature = "tracing")]
mod spans;
#[path = "../pool/support.rs"]
mod support;
mod together;
