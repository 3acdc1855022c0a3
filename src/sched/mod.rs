//! The scheduler. Each module imports only from the groups above its own, and its own.

// Plain parts.
mod activity;
mod context;
mod exits;
mod hooks;
mod id;
mod limits;
mod spawn;
pub(crate) mod trace;
pub(crate) mod tuning;
mod wait_graph;

// Components, each with its own state. `Idle` is in `control`, and `SideQueues` beside it.
mod admission;
mod metrics;
mod monitor_handle;
mod queues;
mod registry;
mod returned;
mod settings;
mod standby;

// What ties them together.
mod pool_table;
mod scheduler;

// The steps that span components.
pub(crate) mod admit;
pub(crate) mod growth;
pub(crate) mod reconfigure;
mod retirement;
pub(crate) mod shutdown;

// One thread's loop.
pub(crate) mod run;
mod worker;

// What callers do, on a worker or elsewhere.
pub(crate) mod borrow;
mod driver;
pub(crate) mod fork;
#[cfg(feature = "rayon")]
pub(crate) mod lend;
pub(crate) mod options;
pub(crate) mod room;
pub(crate) mod tasks;
pub(crate) mod wait;

pub use activity::WorkerDump;
pub(crate) use admit::{Admitted, Refusal};
pub(crate) use context::Context;
pub(crate) use driver::Driver;
pub use hooks::TaskInfo;
pub(crate) use hooks::{Hooks, UserCode};
pub(crate) use id::PoolId;
pub(crate) use metrics::{BUCKETS, Count, Durations};
pub(crate) use registry::WorkerState;
pub(crate) use scheduler::{Scheduler, Threads};
pub use spawn::WorkerThread;
pub(crate) use worker::Worker;

#[cfg(millpond_models)]
pub(crate) mod components {
    pub(crate) use super::{
        admission::Admission, metrics::Metrics, queues::Queues, registry::Registry,
    };
}
