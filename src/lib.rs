//! A work-stealing thread pool that is bounded, elastic and set from a config file.

mod builder;
mod config;
mod control;
mod deploy;
mod fork_join;
mod handle;
mod invoke;
#[cfg(doctest)]
mod manual;
mod map;
#[cfg(doctest)]
mod misuse;
#[cfg(millpond_models)]
mod models;
mod pool;
#[cfg(feature = "rayon")]
mod rayon_bridge;
mod sched;
mod scope;
mod stats;
mod submit;
mod sync;
mod task;
mod work;

pub use crate::builder::Builder;
pub use crate::config::{
    Config, ConfigError, ConfigFile, Growth, Origin, Rejection, Setting, UNBOUNDED,
};
pub use crate::control::RunState;
#[cfg(feature = "prometheus")]
pub use crate::deploy::PoolCollector;
pub use crate::deploy::{Pools, Watcher};
pub use crate::fork_join::{join, scope};
pub use crate::handle::{TaskHandle, is_cancelled};
pub use crate::invoke::InvokeError;
pub use crate::map::{Map, MapUnordered};
pub use crate::pool::Pool;
pub use crate::sched::{RejectReason, TaskInfo, WorkerThread};
pub use crate::scope::Scope;
pub use crate::stats::{Histogram, Rejections, Stats, Timing};
pub use crate::task::{Overflow, Rejected, Task};
pub use crate::work::{Panic, TaskError};
