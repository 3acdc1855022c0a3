//! Building pools from a file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use millpond_core::scheduler::shutdown;
use millpond_core::sync::Deadline;

use super::pool_set::{SharedPoolSet, WeakPoolSet};
use super::reload::{Customize, Followers};
use crate::config::{Affinity, Config, ConfigError, ConfigFile};
use crate::pool::Pool;
use crate::pool::builder::Builder;
use crate::pool::ending::{self, Unfinished};

impl Pool {
    /// Builds the pool that the top-level keys of a `pool.toml` describe, with `MILLPOND_<KEY>`
    /// variables laid over them.
    ///
    /// It leaves out the `[pools.<name>]` tables, which [`Pools`] builds. To add hooks, or to see
    /// the file's warnings without feature `tracing`, start from a [`ConfigFile`].
    ///
    /// ```
    /// let pool = millpond::Pool::from_file("pool.toml")?;
    /// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or any part of it or of the variables is invalid.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Pool, ConfigError> {
        Builder::from(Config::from_file(path)?).build()
    }
}

/// The named pools of a `pool.toml`: one for each `[pools.<name>]` table.
///
/// Clones share one set, which [`watch`](Self::watch) can add to. Dropping the last one closes the
/// pools that have no other [`Pool`] clone, in order of name. If tasks hold clones, the program
/// waits as it does for a [`Pool`].
///
/// ```no_run
/// let pools = millpond::Pools::from_file("pool.toml")?;
/// let io = pools.get("io").expect("pool.toml has a [pools.io] table");
/// io.execute(|| println!("on an io worker"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pools {
    set: SharedPoolSet,
    affinity: Affinity,
    /// Whether the program changed the builders, which `watch` cannot do for a pool that it adds.
    customized: bool,
}

impl Pools {
    /// Builds every named pool in the file. The top-level keys are only their defaults.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or any part of it or of the variables is invalid.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Pools, ConfigError> {
        let file = ConfigFile::load(path)?;
        file.report_source_warnings();
        Ok(Pools {
            customized: false,
            ..Pools::build(&file, |_, builder| builder)?
        })
    }

    /// Builds every named pool in `file`, passing each name and builder through `customize`.
    /// To do the same for the pools that a reload adds, use [`watch_with`](Self::watch_with).
    ///
    /// ```
    /// use millpond::{ConfigFile, Pools};
    ///
    /// let pools = Pools::build(&ConfigFile::load("pool.toml")?, |name, builder| {
    ///     let name = name.to_owned();
    ///     builder.on_panic(move |_| eprintln!("a task panicked in {name}"))
    /// })?;
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `customize` makes a pool's settings invalid.
    pub fn build(
        file: &ConfigFile,
        mut customize: impl FnMut(&str, Builder) -> Builder,
    ) -> Result<Pools, ConfigError> {
        let mut by_name = BTreeMap::new();
        for config in file.pools() {
            let name = &config.name;
            let pool = customize(name, Builder::from(config.clone()))
                .build()
                .map_err(|error| error.within(format_args!("pool {name:?}")))?;
            by_name.insert(name.clone(), pool);
        }
        Ok(Pools {
            set: SharedPoolSet::new(by_name),
            affinity: Affinity::of_this_thread(),
            customized: true,
        })
    }

    /// The pool of the table `[pools.<name>]`, including one that a reload has added.
    pub fn get(&self, name: &str) -> Option<&Pool> {
        self.set.get(name)
    }

    /// Every pool there is now, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = &Pool> {
        self.set.by_name().into_values()
    }

    /// [Closes](Pool::close) the pools together: none shuts down before all have finished. So a
    /// task of one can still submit follow-ups to any other. From this call on, a reload adds no pool.
    pub fn close(&self) {
        let pools: Vec<_> = (self.set.close().into_iter())
            .map(|pool| &**pool.scheduler())
            .collect();
        shutdown::close(&pools, Deadline::NEVER);
    }

    /// Does what [`close`](Self::close) does for up to `limit`, and then stops every pool as
    /// [`Pool::close_within`] does.
    ///
    /// # Errors
    ///
    /// If work was left at the limit. It holds that of all the pools, in order of name.
    pub fn close_within(&self, limit: Duration) -> Result<(), Unfinished> {
        ending::close_within(&self.set.close(), limit)
    }

    pub(super) fn downgrade(&self) -> WeakPoolSet {
        self.set.downgrade()
    }

    pub(super) fn followers(&self, customize: Option<Box<Customize>>) -> Followers {
        let lacks_hooks = self.customized && customize.is_none();
        Followers::set(self.downgrade(), self.affinity, customize, lacks_hooks)
    }
}

impl fmt::Debug for Pools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pools")
            .field("by_name", &self.set.by_name())
            .finish()
    }
}
