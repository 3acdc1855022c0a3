//! Applying a file's text to running pools.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use super::pool_set::WeakPoolSet;
use crate::config::{Affinity, ConfigError, ConfigFile, Origin, is_blank, usable_cpus};
use crate::pool::builder::Builder;
use crate::pool::pool_ref::PoolRef;

/// The pools that follow one file.
pub(super) struct Followers {
    /// The pool that follows the top-level keys.
    top_level: Option<PoolRef>,
    /// The pools that follow a table, by its name.
    named: BTreeMap<String, PoolRef>,
    /// Where the pool of a new table goes.
    set: Option<WeakPoolSet>,
    /// Whether the set's pools have hooks that a new one will lack.
    customized: bool,
    /// The CPUs of the thread that built the pools. The watcher's own may be fewer.
    affinity: Affinity,
}

impl Followers {
    /// One pool, which follows `table`, or else the top-level keys.
    pub(super) fn one(pool: PoolRef, table: Option<String>) -> Followers {
        Followers {
            affinity: *pool.affinity(),
            top_level: table.is_none().then(|| pool.clone()),
            named: table.map(|table| (table, pool)).into_iter().collect(),
            set: None,
            customized: false,
        }
    }

    /// A set, which is to have a pool for every table.
    pub(super) fn set(set: WeakPoolSet, affinity: Affinity, customized: bool) -> Followers {
        Followers {
            top_level: None,
            named: set.pools().unwrap_or_default(),
            set: Some(set),
            customized,
            affinity,
        }
    }

    pub(super) fn affinity(&self) -> Affinity {
        self.affinity
    }

    /// What `text` comes to for these pools, each over what its builder's setters gave.
    pub(super) fn load(&self, path: &Path, text: &str) -> Result<ConfigFile, ConfigError> {
        let cpus = self.affinity.apply(usable_cpus);
        ConfigFile::resolve_over(path, text, env::vars_os(), cpus, &|table| {
            let pool = table.map_or(self.top_level.as_ref(), |table| self.named.get(table));
            pool?.presets().cloned()
        })
    }

    /// Gives every pool its settings from `text`, or changes none. Returns the warnings.
    pub(super) fn reload(&mut self, path: &Path, text: &str) -> Result<Vec<String>, ConfigError> {
        // An empty file is valid, but is far more often a failed write than a wish for defaults.
        if is_blank(text) {
            let mend = "the file is empty; to return to the defaults, leave a comment in it";
            return Err(ConfigError::new(mend).within(path.display()));
        }
        // Loading validates every pool, so nothing below can fail halfway.
        let file = self.load(path, text)?;
        let added = self.add_pools(&file)?;
        let mut warnings = match &self.top_level {
            Some(pool) => {
                pool.reconfigure(|config| config.clone_from(file.top_level()))?;
                file.warnings().to_vec()
            }
            None => file.named_pool_warnings(),
        };
        let mut warn = |table: &str, what: &str| {
            let table = Origin::Table(table.to_owned());
            warnings.push(format!("{}: {table} {what}", path.display()));
        };

        for (table, pool) in &self.named {
            match file.pool(table) {
                Ok(settings) => pool.reconfigure(|config| config.clone_from(settings))?,
                Err(_) => warn(
                    table,
                    "is missing; its pool keeps running with the settings it has",
                ),
            }
        }
        for table in added.iter().filter(|_| self.customized) {
            warn(
                table,
                "is new; until the application restarts, its pool has no hooks from Pools::build",
            );
        }
        Ok(warnings)
    }

    /// Builds a pool for each table that has none, and returns their names.
    fn add_pools(&mut self, file: &ConfigFile) -> Result<Vec<String>, ConfigError> {
        // Another watcher may have added to the set. Once it is dropped, nobody could get a new pool.
        let Some((set, existing)) = self.set.as_ref().and_then(|set| Some((set, set.pools()?)))
        else {
            return Ok(Vec::new());
        };
        let mut added = BTreeMap::new();
        for (table, settings) in file
            .tables()
            .filter(|(table, _)| !existing.contains_key(*table))
        {
            let builder = Builder::from(settings.clone());
            added.insert(table.clone(), self.affinity.apply(|| builder.build())?);
        }
        let names = added.keys().cloned().collect();
        set.add(added);
        self.named.extend(set.pools().unwrap_or_default());
        Ok(names)
    }
}
