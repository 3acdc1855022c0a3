//! A reference to a pool that does not keep it open.

use std::fmt;
use std::sync::Arc;

use millpond_core::registry::RunState;
use millpond_core::scheduler::{Scheduler, reconfigure};

use crate::config::{Affinity, Config, ConfigError, Presets};
use crate::pool::extension::Extension;
use crate::pool::stats::Stats;

/// Watches and retunes a pool without keeping it open.
#[derive(Clone)]
pub(crate) struct PoolRef(Arc<Scheduler>);

impl PoolRef {
    pub(crate) fn new(pool: Arc<Scheduler>) -> Self {
        Self(pool)
    }

    pub(crate) fn state(&self) -> RunState {
        self.0.state()
    }

    pub(crate) fn config(&self) -> Config {
        Config::of(self.0.settings())
    }

    /// What the setters of the pool's builder gave.
    pub(crate) fn presets(&self) -> Option<&Presets> {
        Extension::of(&self.0).presets()
    }

    /// The CPUs of the thread that built the pool.
    pub(crate) fn affinity(&self) -> &Affinity {
        self.0.affinity()
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats::of(&self.0)
    }

    pub(crate) fn reconfigure(&self, edit: impl FnOnce(&mut Config)) -> Result<(), ConfigError> {
        reconfigure::reconfigure(&self.0, |settings| {
            let mut config = Config::of(settings);
            edit(&mut config);
            config.validate().map(|()| config.into_settings())
        })
    }
}

#[cfg(feature = "prometheus")]
impl PoolRef {
    pub(crate) fn is(&self, other: &PoolRef) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn has_refused_file(&self) -> bool {
        Extension::of(&self.0).has_refused_file()
    }

    pub(crate) fn oldest_running(&self) -> Option<std::time::Duration> {
        super::stats::oldest_running(&self.0)
    }
}

/// While it lives, the pool's metrics show that its watched file is refused.
pub(crate) struct RefusedFile(PoolRef);

impl RefusedFile {
    pub(crate) fn new(pool: &PoolRef) -> Self {
        Extension::of(&pool.0).count_refused_file(true);
        Self(pool.clone())
    }
}

impl Drop for RefusedFile {
    fn drop(&mut self) {
        Extension::of(&self.0.0).count_refused_file(false);
    }
}

impl fmt::Debug for PoolRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stats = self.stats();
        f.debug_struct("Pool")
            .field("name", &self.config().name)
            .field("state", &self.state())
            .field("pool_size", &stats.pool_size)
            .field("active", &stats.active)
            .field("queued", &stats.queued)
            .finish_non_exhaustive()
    }
}
