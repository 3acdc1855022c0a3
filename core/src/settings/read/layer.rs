//! The keys that one source sets, each with where it came from.

use std::collections::BTreeMap;
use std::fmt;

use super::error::{ConfigError, excerpt};
use super::hint::{Hint, hint};
use super::key::Key;
use super::presets::Presets;
use super::value::{self, Parsed, Written};

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Nothing set it.
    Default,
    /// A top-level key of the file.
    TopLevel,
    /// The `[pools.<name>]` table of this name.
    Table(String),
    /// The environment variable of this name.
    Variable(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        match self {
            Origin::Default => f.write_str("default"),
            Origin::TopLevel => f.write_str("top level"),
            Origin::Table(name) if name.chars().all(bare) => write!(f, "[pools.{}]", excerpt(name)),
            Origin::Table(name) => write!(f, "[pools.\"{}\"]", excerpt(name)),
            Origin::Variable(name) => f.write_str(&excerpt(name)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub parsed: Parsed,
    /// The key and value in the user's own spelling.
    pub written: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Layer {
    entries: BTreeMap<Key, Entry>,
}

impl Layer {
    pub fn of_presets(presets: &Presets) -> Layer {
        let settings = presets.settings();
        let entry = |key: Key| Entry {
            parsed: Parsed::of(key, settings),
            written: format!("{} = {} (set in code)", key.name(), key.show(settings)),
            origin: Origin::Default,
        };
        Layer {
            entries: presets.keys().map(|key| (key, entry(key))).collect(),
        }
    }

    /// Parses and adds a key that may be spelled in any of its ways, or be no key at all.
    pub fn read(
        &mut self,
        spelling: &str,
        value: &Written,
        origin: Origin,
    ) -> Result<(), ConfigError> {
        let written = format!("{} = {}", excerpt(spelling), value::show(value));
        let refuse = |mend: String| ConfigError::new(format!("{written}: {mend}"));
        let unknown = || format!("unknown key; {}", mend_key(spelling, value, &origin));
        let key = Key::parse(spelling).ok_or_else(|| refuse(unknown()))?;
        if let Some(first) = self.entries.get(&key) {
            let first = first.quote();
            return Err(refuse(format!(
                "{} is set twice, also as {first}; keep one",
                key.name()
            )));
        }
        // A null leaves the key out.
        if *value == Written::Null {
            return Ok(());
        }
        let (parsed, outcome) = match value::parse(key, value) {
            Ok(parsed) => (parsed, Ok(())),
            Err(mend) => (Parsed::Invalid, Err(refuse(mend))),
        };
        self.insert(
            key,
            Entry {
                parsed,
                written,
                origin,
            },
        );
        outcome
    }

    pub fn insert(&mut self, key: Key, entry: Entry) {
        self.entries.insert(key, entry);
    }

    pub fn remove(&mut self, key: Key) -> Option<Entry> {
        self.entries.remove(&key)
    }

    /// Lays `later` over this layer.
    pub fn overlaid(mut self, later: Layer) -> Layer {
        self.entries.extend(later.entries);
        self
    }

    pub fn get(&self, key: Key) -> Option<&Entry> {
        self.entries.get(&key)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_invalid(&self, key: Key) -> bool {
        self.get(key)
            .is_some_and(|entry| matches!(entry.parsed, Parsed::Invalid))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }
}

impl Entry {
    /// The entry as written, naming its variable if it is not in the file.
    pub fn quote(&self) -> String {
        match &self.origin {
            variable @ Origin::Variable(_) => format!("{} (from {variable})", self.written),
            _ => self.written.clone(),
        }
    }
}

fn mend_key(spelling: &str, value: &Written, origin: &Origin) -> String {
    let is_in_named_pool = matches!(origin, Origin::Table(_));
    let text = match value {
        Written::Text(text) | Written::Bare(text) => text.as_str(),
        _ => "",
    };
    let stem = text.trim_end_matches(['-', '_']);
    match hint(spelling, is_in_named_pool) {
        Some(Hint::Advice(advice)) => advice.into(),
        _ if matches!(value, Written::Table | Written::List) => {
            "settings go at the top level, or under [pools.<name>] for a named pool".into()
        }
        Some(Hint::Key(Key::Name)) if !stem.is_empty() && stem != text => {
            let name = excerpt(stem);
            format!("threads are named <name>-<n>, so write name = \"{name}\"")
        }
        Some(Hint::KeepAliveSeconds) => match text.parse::<u64>() {
            Ok(seconds) => format!("write keep_alive = \"{seconds}s\""),
            Err(_) => "set keep_alive, with a unit as in \"60s\"".into(),
        },
        Some(Hint::Key(key)) => format!("did you mean {}?", key.name()),
        Some(Hint::BothSizes) if value::parse(Key::MaxSize, value).is_ok() => {
            let size = value::show(value);
            format!(
                "to run that many tasks at once, remove any other sizes and \
                 write core_size = {size} and max_size = {size}"
            )
        }
        Some(Hint::BothSizes) => {
            "set core_size and max_size to the number of tasks to run at once".into()
        }
        None => {
            let keys = Key::ALL.into_iter();
            let keys = keys.filter(|key| !is_in_named_pool || *key != Key::Name);
            format!(
                "the keys are {}",
                Vec::from_iter(keys.map(Key::name)).join(", ")
            )
        }
    }
}
