//! A pool's workers as other threads see them: starting, idle, counted, leaving.

mod activity;
mod core;
mod ctl;
mod exits;
mod handle;
mod hooks;
mod idle;
mod indexes;
mod metrics;
mod monitor_handle;
mod spawn;
mod standby;
pub mod tuning;
mod workers;

pub use activity::WorkerDump;
pub use core::Core;
pub use ctl::RunState;
pub use exits::Token;
pub use handle::{WorkerHandle, WorkerState};
pub use hooks::{Hooks, TaskInfo, UserCode};
pub use idle::{Idle, Parker};
pub use indexes::Letter;
pub use metrics::{BUCKETS, Count, Durations, Metrics, WorkerMetrics};
pub use monitor_handle::MonitorHandle;
pub use spawn::{NewThread, ThreadInfo, WorkerThread};
pub use standby::{Seat, Standby};
pub use tuning::{BATCH_WAIT, BackOff, Offers, SpinBudget, Splits};
pub use workers::{Locked, Registry};
