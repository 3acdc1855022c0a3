//! The API of rayon-core 1.13, on millpond's scheduler. With these lines in an application's
//! `Cargo.toml`, `rayon` and every crate that is built on it run on millpond:
//!
//! ```toml
//! [patch.crates-io]
//! rayon-core = { git = "URL of millpond" }
//! ```
//!
//! The free functions use the *current pool*. That is the pool whose worker calls them, be it a
//! [`ThreadPool`] or a `millpond::Pool`, and elsewhere the global pool that the two crates share.
//! `docs/from-rayon.md` in millpond's repository lists the differences from rayon.

mod broadcast;
mod builder;
mod callers;
mod configuration;
mod current;
mod error;
mod join;
mod pool;
mod scope;
mod spawn;
mod thread;

pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
#[allow(deprecated)]
pub use configuration::{Configuration, initialize};
pub use current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index,
    max_num_threads, yield_local, yield_now,
};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_fifo};
pub use thread::ThreadBuilder;

/// Lets `millpond::Pool::with_rayon` tell which rayon-core is linked.
#[doc(hidden)]
pub const IS_MILLPOND: bool = true;
