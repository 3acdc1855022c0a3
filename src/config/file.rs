//! A whole `pool.toml`, with the environment laid over it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::document::{Document, is_blank, read_text};
use super::settings::{Config, usable_cpus};
use millpond_core::settings::read::env::Overrides;
use millpond_core::settings::read::error::{ConfigError, excerpt};
use millpond_core::settings::read::events::report_file_warning;
use millpond_core::settings::read::key::Key;
use millpond_core::settings::read::layer::{Entry, Layer, Origin};
use millpond_core::settings::read::presets::Presets;
use millpond_core::settings::read::resolve::{Resolved, Setting};
use millpond_core::settings::read::rules;
use millpond_core::settings::read::value::Parsed;

impl Config {
    /// Loads the top-level keys of a `pool.toml`, with `MILLPOND_<KEY>` variables laid over them.
    ///
    /// [`ConfigFile`] also gives the named pools and the warnings. A file that has only named pools
    /// is among those: it is meant for [`Pools`](crate::Pools).
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or any part of it or of the variables is invalid.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Config, ConfigError> {
        let file = ConfigFile::load(path)?;
        file.report_source_warnings();
        if let Some(warning) = &file.only_named_pools {
            report_file_warning(&file.path, warning);
        }
        Ok(file.top_level.config)
    }
}

/// A loaded `pool.toml`: the settings of every pool in it, their origins, and any warnings.
///
/// Loading starts no pool and prints nothing.
///
/// ```
/// use millpond::ConfigFile;
///
/// let file = ConfigFile::load("pool.toml")?;
/// for warning in file.warnings() {
///     eprintln!("warning: {warning}");
/// }
/// println!("up to {} workers", file.top_level().max_size);
/// # Ok::<(), millpond::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ConfigFile {
    path: PathBuf,
    top_level: Loaded,
    pools: BTreeMap<String, Loaded>,
    warnings: Vec<String>,
    /// Those of `warnings` that no one pool's settings show.
    source_warnings: Vec<String>,
    /// The one of `warnings` that concerns only a user of the top-level keys.
    only_named_pools: Option<String>,
}

/// One pool's settings, and where they came from.
#[derive(Clone, Debug)]
struct Loaded {
    config: Config,
    resolved: Resolved,
}

impl From<Resolved> for Loaded {
    fn from(resolved: Resolved) -> Self {
        let config = Config::of(resolved.settings.clone());
        Self { config, resolved }
    }
}

impl ConfigFile {
    /// Reads the file and the `MILLPOND_` environment variables, and checks every pool.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or any part of it or of the variables is invalid.
    pub fn load(path: impl AsRef<Path>) -> Result<ConfigFile, ConfigError> {
        let path = path.as_ref();
        ConfigFile::from_text(path, &read_text(path)?, usable_cpus())
    }

    /// Loads `text`, which was read from `path`. Shares are of `cpus`.
    pub(crate) fn from_text(
        path: &Path,
        text: &str,
        cpus: usize,
    ) -> Result<ConfigFile, ConfigError> {
        ConfigFile::resolve(path, text, std::env::vars_os(), cpus)
    }

    pub(super) fn resolve(
        path: &Path,
        text: &str,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        cpus: usize,
    ) -> Result<ConfigFile, ConfigError> {
        ConfigFile::resolve_over(path, text, variables, cpus, &|_| None)
    }

    /// Loads `text` for running pools. `presets` gives those of a table's pool, or with `None` of
    /// the pool that follows the top-level keys.
    pub(crate) fn resolve_over(
        path: &Path,
        text: &str,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        cpus: usize,
        presets: &dyn Fn(Option<&str>) -> Option<Presets>,
    ) -> Result<ConfigFile, ConfigError> {
        let presets = |table: Option<&str>| {
            presets(table)
                .as_ref()
                .map(Layer::of_presets)
                .unwrap_or_default()
        };
        let file = path.display();
        let mut errors = Vec::new();
        let document = Document::parse(text, &mut errors).map_err(|error| error.within(&file))?;
        let mut errors = Vec::from_iter(errors.into_iter().map(|error| error.within(&file)));
        let names: Vec<&str> = document.pools.keys().map(String::as_str).collect();
        let mut overrides = Overrides::read(variables, &names, &mut errors);
        let mut source_warnings = overrides.warnings;
        if is_blank(text) {
            source_warnings.push(format!("{file}: the file is empty, so the defaults apply"));
        }
        let only_named_pools = (document.top_level.is_empty() && !names.is_empty()).then(|| {
            format!(
                "{file}: the file has only named pools, which Pool::from_file and \
                 Config::from_file leave out; build them with Pools::from_file"
            )
        });
        let mut warnings = Vec::from_iter(only_named_pools.clone());

        let shared = document.top_level.overlaid(overrides.top_level);
        let top_level = Resolved::over(presets(None), &Layer::default(), shared.clone(), cpus);
        let inherited_faults = top_level.faults();
        errors.extend(
            inherited_faults
                .iter()
                .map(|fault| fault.clone().within(&file)),
        );
        warnings.extend(
            top_level
                .warnings()
                .map(|warning| format!("{file}: {warning}")),
        );

        let mut pools = BTreeMap::new();
        for (name, table) in document.pools {
            let place = format!("{file}: {}", Origin::Table(name.clone()));
            let mut own = table.overlaid(overrides.pools.remove(&name).unwrap_or_default());
            let presets = presets(Some(&name));
            let misnamed = set_name(&mut own, &name, &presets).err();
            let pool = Resolved::over(presets, &shared, own, cpus);
            let faults = misnamed.into_iter().chain(pool.faults());
            errors.extend(
                faults
                    .filter(|fault| !inherited_faults.contains(fault))
                    .map(|fault| fault.within(&place)),
            );
            warnings.extend(pool.warnings().map(|warning| format!("{place}: {warning}")));
            pools.insert(name, Loaded::from(pool));
        }
        ConfigError::any(errors)?;
        let total = rules::total_size_warning(pools.values().map(|pool| &pool.resolved.settings));
        source_warnings.extend(total.map(|warning| format!("{file}: {warning}")));
        Ok(ConfigFile {
            path: path.to_owned(),
            top_level: top_level.into(),
            pools,
            warnings: [source_warnings.clone(), warnings].concat(),
            source_warnings,
            only_named_pools,
        })
    }

    /// The settings that the top-level keys give.
    pub fn top_level(&self) -> &Config {
        &self.top_level.config
    }

    /// The settings of the pool in the table `[pools.<name>]`.
    ///
    /// # Errors
    ///
    /// If there is no such table. The message lists those there are.
    pub fn pool(&self, name: &str) -> Result<&Config, ConfigError> {
        self.pools
            .get(name)
            .map(|pool| &pool.config)
            .ok_or_else(|| {
                let names: Vec<&str> = self.pools.keys().map(String::as_str).collect();
                let mend = match names.as_slice() {
                    [] => "add it".to_owned(),
                    names => format!("add it, or use one of: {}", excerpt(&names.join(", "))),
                };
                let table = Origin::Table(name.to_owned());
                ConfigError::new(format!("there is no table {table}; {mend}"))
                    .within(self.path.display())
            })
    }

    /// The settings of each named pool, in order of [`Config::name`].
    pub fn pools(&self) -> impl Iterator<Item = &Config> {
        self.pools.values().map(|pool| &pool.config)
    }

    /// Every setting of a named pool, or with `None` of the top level, and where it came from.
    ///
    /// The list is empty if there is no such pool.
    pub fn explain(&self, pool: Option<&str>) -> Vec<Setting> {
        let loaded = pool.map_or(Some(&self.top_level), |name| self.pools.get(name));
        loaded.map(|it| it.resolved.explain()).unwrap_or_default()
    }

    /// Messages about settings that are valid but probably not what was meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name of each table, with its settings.
    pub(crate) fn tables(&self) -> impl Iterator<Item = (&String, &Config)> {
        self.pools.iter().map(|(name, pool)| (name, &pool.config))
    }

    /// The warnings for a program that uses the named pools.
    pub(crate) fn named_pool_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        warnings.retain(|warning| Some(warning) != self.only_named_pools.as_ref());
        warnings
    }

    /// Emits the warnings that building a pool will not.
    pub(crate) fn report_source_warnings(&self) {
        for warning in &self.source_warnings {
            report_file_warning(&self.path, warning);
        }
    }
}

/// Gives a pool its table's name, unless only the code names it.
fn set_name(own: &mut Layer, name: &str, presets: &Layer) -> Result<(), ConfigError> {
    let misnamed = own
        .get(Key::Name)
        .filter(|entry| matches!(&entry.parsed, Parsed::Name(given) if given != name))
        .map(|entry| {
            ConfigError::new(format!(
                "{}: a named pool takes its table's name; remove this setting or rename the table",
                entry.quote()
            ))
        });
    let entry = Entry {
        parsed: Parsed::Name(name.to_owned()),
        written: format!("name = \"{}\"", excerpt(name)),
        origin: Origin::Table(name.to_owned()),
    };
    let preset = presets
        .get(Key::Name)
        .filter(|_| own.get(Key::Name).is_none());
    own.insert(Key::Name, preset.cloned().unwrap_or(entry));
    ConfigError::any(misnamed)
}
