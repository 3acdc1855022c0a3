//! What a builder's setters gave, which a reload returns to where the file leaves a key out.

use std::collections::BTreeSet;

use super::key::Key;
use super::settings::Config;

/// The keys that were set in code, and their values.
#[derive(Clone)]
pub(crate) struct Presets {
    keys: BTreeSet<Key>,
    config: Config,
}

impl Presets {
    pub(crate) fn new(keys: BTreeSet<Key>, config: Config) -> Presets {
        Presets { keys, config }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().copied()
    }

    /// Only the fields of [`keys`](Self::keys) were set in code.
    pub(super) fn config(&self) -> &Config {
        &self.config
    }
}
