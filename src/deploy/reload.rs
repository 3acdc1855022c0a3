//! Applying a file's text to running pools.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, mem};

use millpond_core::sync::unwind;

use super::change::Change;
use super::pool_set::WeakPoolSet;
use crate::config::{Affinity, Config, ConfigError, ConfigFile, Origin, is_blank, usable_cpus};
use crate::pool::builder::Builder;
use crate::pool::pool_ref::{PoolRef, RefusedFile};

pub(super) type Customize = dyn FnMut(&str, Builder) -> Builder + Send;

/// The builders of new pools, by table.
type Builders = BTreeMap<String, Builder>;

/// What came of a file that was applied.
pub(super) struct Applied {
    pub(super) changes: Vec<Change>,
    pub(super) warnings: Vec<String>,
}

/// The pools that follow one file.
pub(super) struct Followers {
    /// The pool that follows the top-level keys.
    top_level: Option<PoolRef>,
    /// The pools that follow a table, by its name.
    named: BTreeMap<String, PoolRef>,
    /// Where the pool of a new table goes.
    set: Option<WeakPoolSet>,
    /// What the builder of a new pool goes through.
    customize: Option<Box<Customize>>,
    /// Whether the set's pools have hooks that a new one will lack.
    lacks_hooks: bool,
    /// One for each pool, while the file is refused.
    refusals: Vec<RefusedFile>,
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
            customize: None,
            lacks_hooks: false,
            refusals: Vec::new(),
        }
    }

    /// A set, which is to have a pool for every table.
    pub(super) fn set(
        set: WeakPoolSet,
        affinity: Affinity,
        customize: Option<Box<Customize>>,
        lacks_hooks: bool,
    ) -> Followers {
        Followers {
            top_level: None,
            named: set.pools().unwrap_or_default(),
            set: Some(set),
            customize,
            lacks_hooks,
            refusals: Vec::new(),
            affinity,
        }
    }

    pub(super) fn affinity(&self) -> Affinity {
        self.affinity
    }

    /// Tells the pools' metrics whether the file is refused.
    pub(super) fn set_refused(&mut self, is_refused: bool) {
        let pools = self.top_level.iter().chain(self.named.values());
        self.refusals = pools.filter(|_| is_refused).map(RefusedFile::new).collect();
    }

    /// Whether `text` is valid for these pools.
    pub(super) fn check(&self, path: &Path, text: &str) -> Result<(), ConfigError> {
        self.load(path, text, &Builders::new()).map(drop)
    }

    /// What `text` comes to for these pools and the `new` ones, each over what its builder's
    /// setters gave.
    fn load(&self, path: &Path, text: &str, new: &Builders) -> Result<ConfigFile, ConfigError> {
        let cpus = self.affinity.apply(usable_cpus);
        ConfigFile::resolve_over(path, text, env::vars_os(), cpus, &|table| match table
            .map_or(self.top_level.as_ref(), |table| self.named.get(table))
        {
            Some(pool) => pool.presets().cloned(),
            None => new.get(table?).map(Builder::presets),
        })
    }

    /// Gives every pool its settings from `text`, or changes none.
    pub(super) fn reload(&mut self, path: &Path, text: &str) -> Result<Applied, ConfigError> {
        // An empty file is valid, but is far more often a failed write than a wish for defaults.
        if is_blank(text) {
            let mend = "the file is empty; to return to the defaults, leave a comment in it";
            return Err(ConfigError::new(mend).within(path.display()));
        }
        // Another watcher may have added to the set.
        self.follow_set();
        let mut file = self.load(path, text, &Builders::new())?;
        let new = match self.set.as_ref().is_some_and(WeakPoolSet::is_open) {
            true => (self.builders(&file)).map_err(|error| error.within(path.display()))?,
            false => Builders::new(),
        };
        if !new.is_empty() {
            file = self.load(path, text, &new)?;
        }
        // Loading has validated every pool, so nothing below can fail halfway.
        let added = self.add_pools(&file, new)?;
        let mut changes = Vec::from_iter(added.iter().cloned().map(|pool| Change::Added { pool }));
        let mut warnings = match &self.top_level {
            Some(pool) => {
                changes.extend(apply(pool, &file.top_level().name, file.top_level())?);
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
                Ok(settings) => changes.extend(apply(pool, table, settings)?),
                Err(_) => warn(
                    table,
                    "is missing; its pool keeps running with the settings it has",
                ),
            }
        }
        for table in added.iter().filter(|_| self.lacks_hooks) {
            warn(
                table,
                "is new, and its pool has no hooks from Pools::build; \
                 restart the application, or have it call Pools::watch_with",
            );
        }
        Ok(Applied { changes, warnings })
    }

    /// Takes on the pools that the set has gained.
    fn follow_set(&mut self) {
        let pools = self.set.as_ref().and_then(WeakPoolSet::pools);
        self.named.extend(pools.unwrap_or_default());
    }

    /// A builder for each table that has no pool.
    fn builders(&mut self, file: &ConfigFile) -> Result<Builders, ConfigError> {
        let mut builders = Builders::new();
        for (table, settings) in file.tables() {
            if self.named.contains_key(table) {
                continue;
            }
            let mut builder = Builder::from(settings.clone());
            if let Some(customize) = &mut self.customize {
                builder = unwind::catch(|| customize(table, builder)).map_err(|payload| {
                    unwind::dispose(payload);
                    ConfigError::new("the closure given to Pools::watch_with panicked")
                        .within(Origin::Table(table.clone()))
                })?;
            }
            builders.insert(table.clone(), builder);
        }
        Ok(builders)
    }

    /// Returns their names.
    fn add_pools(&mut self, file: &ConfigFile, new: Builders) -> Result<Vec<String>, ConfigError> {
        let mut added = BTreeMap::new();
        for (table, builder) in new {
            let config = file.pool(&table)?.clone();
            added.insert(table, self.affinity.apply(|| builder.build_as(config))?);
        }
        let names = self.set.as_ref().map(|set| set.add(added));
        self.follow_set();
        Ok(names.unwrap_or_default())
    }
}

fn apply(pool: &PoolRef, name: &str, settings: &Config) -> Result<Vec<Change>, ConfigError> {
    let mut before = settings.clone();
    pool.reconfigure(|config| mem::swap(config, &mut before))?;
    Ok(Change::between(name, before, settings.clone()))
}
