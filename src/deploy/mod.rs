//! Pools as an operator sees them: built from a file, retuned by editing it, and scraped.

mod change;
#[cfg(feature = "prometheus")]
mod metrics;
mod pool_set;
mod pools;
mod reload;
#[cfg(feature = "prometheus")]
mod scraped;
mod settle;
mod watch;
mod writer;

pub use change::Change;
#[cfg(feature = "prometheus")]
pub use metrics::PoolCollector;
pub use pools::Pools;
pub use watch::Watcher;
