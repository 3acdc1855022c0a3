//! The `MILLPOND_` environment variables.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::error::{ConfigError, excerpt};
use super::hint::{Hint, hint};
use super::key::Key;
use super::layer::{Layer, Origin};
use super::resolve::Resolved;
use super::value::Written;
use crate::os::usable_cpus;
use crate::settings::{MOST_INDEXES, Settings};

const PREFIX: &str = "MILLPOND_";

/// The count that rayon's variables give, if they give one. Zero asks for the default.
pub fn rayon_threads() -> Option<usize> {
    let read = |name| std::env::var(name).ok()?.trim().parse::<usize>().ok();
    let count = read("RAYON_NUM_THREADS").or_else(|| read("RAYON_RS_NUM_CPUS"))?;
    (count > 0).then(|| count.min(MOST_INDEXES))
}

/// What rayon's variables set, in a program that runs rayon on this crate.
fn rayon_layer() -> Layer {
    let mut layer = Layer::default();
    if let Some(count) = rayon_threads().filter(|_| cfg!(feature = "under-rayon")) {
        let origin = Origin::Variable("RAYON_NUM_THREADS".into());
        _ = layer.read(
            Key::CoreSize.name(),
            &Written::Bare(count.to_string()),
            origin,
        );
    }
    layer
}

/// The defaults with each valid `MILLPOND_<KEY>` laid over them, and a message about each other.
pub fn from_env() -> (Settings, Vec<String>) {
    let mut errors = Vec::new();
    let usable = std::env::vars_os().filter(|variable| {
        let before = errors.len();
        // Tried alone, so that a bad value cannot shadow another spelling of its key.
        let is_for_named_pool = variable.0.to_string_lossy().contains("__");
        Overrides::read([variable.clone()], &[], &mut errors);
        errors.len() == before && !is_for_named_pool
    });
    let overrides = Overrides::read(Vec::from_iter(usable), &[], &mut errors);
    let mut warnings = overrides.warnings;
    warnings.extend(
        errors
            .iter()
            .map(|error| format!("{error} (it is ignored)")),
    );

    let (mut layer, cpus) = (overrides.top_level, usable_cpus());
    loop {
        let resolved = Resolved::new(&rayon_layer(), layer.clone(), cpus);
        // The defaults are valid, so each fault has a variable to drop.
        let dropped = resolved.first_fault().and_then(|(keys, fault)| {
            let entry = keys.iter().rev().find_map(|key| layer.remove(*key))?;
            Some(format!("{fault} ({} is ignored)", entry.origin))
        });
        match dropped {
            Some(warning) => warnings.push(warning),
            None => return (resolved.settings, warnings),
        }
    }
}

/// What the environment sets, for every pool and for named ones.
#[derive(Default)]
pub struct Overrides {
    pub top_level: Layer,
    pub pools: BTreeMap<String, Layer>,
    pub warnings: Vec<String>,
}

impl Overrides {
    pub fn read(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        pools: &[&str],
        errors: &mut Vec<ConfigError>,
    ) -> Overrides {
        // Sorted, so that the same environment always gives the same messages.
        let variables: BTreeMap<_, _> = variables.into_iter().collect();
        let mut overrides = Overrides::default();
        for (variable, value) in variables {
            let variable = variable.to_string_lossy();
            // Deployment templates turn a value that is not given into an empty variable.
            if variable.starts_with(PREFIX) && !value.is_empty() {
                let outcome = overrides.add(&variable, value, pools);
                errors.extend(outcome.err().map(|error| error.within(excerpt(&variable))));
            }
        }
        overrides
    }

    fn add(&mut self, variable: &str, value: OsString, pools: &[&str]) -> Result<(), ConfigError> {
        let rest = &variable[PREFIX.len()..];
        let (pool, spelling) = rest
            .rsplit_once("__")
            .map_or((None, rest), |(pool, key)| (Some(pool), key));
        let Some(key) = Key::parse(spelling) else {
            let stem = excerpt(&variable[..variable.len() - spelling.len()]);
            let mend = match hint(spelling, pool.is_some()) {
                Some(Hint::Key(key)) => {
                    format!("; did you mean {stem}{}?", key.name().to_uppercase())
                }
                Some(Hint::BothSizes) => format!("; set both {stem}CORE_SIZE and {stem}MAX_SIZE"),
                Some(Hint::KeepAliveSeconds) => {
                    format!("; set {stem}KEEP_ALIVE, with a unit as in 60s")
                }
                Some(Hint::Advice(advice)) => format!("; {advice}"),
                None => String::new(),
            };
            self.ignore(variable, &format!("it names no setting{mend}"));
            return Ok(());
        };
        let layer = match pool.map(|pool| find_pool(pool, pools)).transpose()? {
            None => &mut self.top_level,
            Some(Some(pool)) => self.pools.entry(pool.to_owned()).or_default(),
            Some(None) => {
                self.ignore(
                    variable,
                    "the file has no such pool; add its [pools.<name>] table",
                );
                return Ok(());
            }
        };
        let text = value
            .into_string()
            .map_err(|_| ConfigError::new("the value is not UTF-8; set it again as UTF-8 text"))?;
        layer.read(
            key.name(),
            &Written::Text(text),
            Origin::Variable(variable.to_owned()),
        )
    }

    fn ignore(&mut self, variable: &str, why: &str) {
        self.warnings
            .push(format!("{} is ignored: {why}", excerpt(variable)));
    }
}

/// The pool that a variable calls `written`. A variable's name cannot hold `-` or `.`.
fn find_pool<'a>(written: &str, pools: &[&'a str]) -> Result<Option<&'a str>, ConfigError> {
    let spell = |name: &str| {
        name.to_uppercase()
            .replace(|c: char| !c.is_alphanumeric(), "_")
    };
    let written = spell(written);
    let mut matches = pools.iter().copied().filter(|pool| spell(pool) == written);
    match (matches.next(), matches.next()) {
        (Some(a), Some(b)) => Err(ConfigError::new(format!(
            "this could mean pool \"{}\" or \"{}\"; rename one of them",
            excerpt(a),
            excerpt(b)
        ))),
        (pool, _) => Ok(pool),
    }
}
