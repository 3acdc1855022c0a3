//! What a builder's setters gave, which a reload returns to where the file leaves a key out.

use std::collections::BTreeSet;

use super::key::Key;
use crate::settings::Settings;

/// The keys that were set in code, and their values.
#[derive(Clone)]
pub struct Presets {
    keys: BTreeSet<Key>,
    settings: Settings,
}

impl Presets {
    pub fn new(keys: BTreeSet<Key>, settings: Settings) -> Presets {
        Presets { keys, settings }
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().copied()
    }

    /// Only the fields of [`keys`](Self::keys) were set in code.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}
