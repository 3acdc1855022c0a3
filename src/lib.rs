//! A work-stealing thread pool that is bounded, elastic and set from a config file.
//!
//! ```
//! let pool = millpond::Pool::from_file("pool.toml")?;
//!
//! let answer = pool.submit(|| 6 * 7)?;
//! assert_eq!(answer.join()?, 42);
//!
//! let squares: Vec<u32> = pool.map(1..=4, |n| n * n).collect();
//! assert_eq!(squares, [1, 4, 9, 16]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Pool`] keeps `core_size` workers, starts more up to `max_size` under load, and retires them
//! when they are idle. Its queue holds `queue_capacity` tasks, and when that is full too, a
//! [`Rejection`] policy decides. [`Config`] lists the settings, and [`Builder`] adds hooks.
//!
//! | To | Use |
//! |---|---|
//! | Run single tasks | [`Pool::execute`], [`Pool::submit`], [`Pool::submit_async`] |
//! | Give a task a priority, a key, a delay or a deadline, or retry or repeat it | [`Pool::task`] |
//! | Run a task on the results of others | [`Pool::after`], [`TaskHandle::share`], [`first`], [`settled`] |
//! | Loop over a slice, a range or a vector | [`Pool::for_each`], [`Pool::map_vec`], [`Pool::fold`], [`Pool::reduce`] |
//! | Apply a function to a stream | [`Pool::map`], [`Pool::map_unordered`], [`Pool::fold_unordered`] |
//! | Split work that borrows | [`join`], [`scope()`], [`Pool::install`] |
//! | Take results as they finish | [`Pool::task_set`] |
//! | Run a group by a deadline | [`Pool::invoke_all`], [`Pool::invoke_any`] |
//! | Operate it | [`Pools`], [`Pool::watch`], [`Pool::reconfigure`], [`Pool::stats`], [`Pool::dump`] |
//! | Stop it | [`Pool::close`], [`Pool::close_within`], [`Pool::shutdown`], [`Pool::shutdown_now`] |
//!
//! # Features
//!
//! None is on by default.
//!
//! - `rayon`: `Pool::with_rayon` runs parallel iterators on the pool's workers, in a program that
//!   does not patch `rayon-core` with ours.
//! - `futures`: a [`TaskSet`] is a `Stream`.
//! - `prometheus`: `PoolCollector` exports the statistics through `prometheus-client`.
//! - `tracing`: work runs in the span of the code that handed it over, and changes to the pool are events.
//! - `cli`: the `millpond` command checks a file, and tries it under load.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_docs, unreachable_pub, clippy::missing_errors_doc)]
#![cfg_attr(
    not(any(millpond_models, millpond_traffic)),
    warn(missing_debug_implementations, unnameable_types)
)]

mod config;
mod contained;
mod deploy;
#[cfg(doctest)]
mod manual;
#[cfg(doctest)]
mod misuse;
#[cfg(millpond_models)]
mod models;
mod parallel;
mod pool;
mod tasks;

pub use crate::config::{
    Config, ConfigError, ConfigFile, Growth, Origin, Rejection, Setting, UNBOUNDED,
};
#[cfg(feature = "prometheus")]
pub use crate::deploy::PoolCollector;
pub use crate::deploy::{Change, Pools, Watcher};
pub use crate::parallel::fold_unordered::fold_unordered;
pub use crate::parallel::fork_join::{join, scope};
pub use crate::parallel::loops::{
    fold, for_each, map_vec, reduce, try_fold, try_for_each, try_map_vec,
};
pub use crate::parallel::map::{Map, MapUnordered, map, map_unordered};
pub use crate::parallel::scope::Scope;
pub use crate::parallel::split::{
    Chunks, ChunksMut, Enumerate, Split, Stepped, VecPart, chunks, chunks_mut, enumerate,
};
pub use crate::pool::Pool;
pub use crate::pool::builder::Builder;
pub use crate::pool::dump::Dump;
pub use crate::pool::ending::Unfinished;
pub use crate::pool::global::GlobalPoolError;
pub use crate::pool::stats::{Histogram, Rejections, Stats, Timing};
pub use crate::tasks::blocking::blocking;
pub use crate::tasks::graph::{After, Dependency, First, Settled, SharedHandle, first, settled};
pub use crate::tasks::handle::{TaskHandle, is_cancelled};
pub use crate::tasks::invoke::InvokeError;
pub use crate::tasks::periodic::Periodic;
pub use crate::tasks::task::{Overflow, Rejected, Task};
pub use crate::tasks::task_builder::TaskBuilder;
pub use crate::tasks::task_set::TaskSet;
///
/// Unlike `Rejected`, it does not name the closure's type, so it can go in a
/// signature or in an application's own error:
///
/// ```
/// use millpond::{Pool, RejectReason, TaskHandle};
///
/// fn square(pool: &Pool, n: u64) -> Result<TaskHandle<u64>, RejectReason> {
///     Ok(pool.submit(move || n * n)?)
/// }
/// assert_eq!(square(&Pool::builder().build()?, 7)?.join()?, 49);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub use millpond_core::admission::RejectReason;
pub use millpond_core::registry::RunState;
pub use millpond_core::registry::{TaskInfo, WorkerDump, WorkerThread};
///
/// ```
/// use millpond::{Pool, TaskError};
///
/// let pool = Pool::builder().build()?;
/// let Err(TaskError::Panicked(panic)) = pool.submit(|| panic!("bad record"))?.join() else {
///     unreachable!()
/// };
/// assert_eq!(panic.message(), Some("bad record"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub use millpond_core::task::Panic;
pub use millpond_core::task::{Priority, TaskError};
