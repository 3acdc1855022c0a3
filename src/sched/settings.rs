//! The configuration in force, as its user gave it. Hot paths read `Limits` instead.

use std::sync::OnceLock;

use crate::config::{Config, Presets};
use crate::control::{WaitEntry, WaitList};
use crate::sync::{Mutex, MutexGuard};

pub(crate) struct Settings {
    config: Mutex<Config>,
    presets: OnceLock<Presets>,
    editing: Mutex<()>,
    watchers: WaitList,
}

impl Settings {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config: Mutex::new(config),
            presets: OnceLock::new(),
            editing: Mutex::default(),
            watchers: WaitList::default(),
        }
    }

    pub(crate) fn get(&self) -> Config {
        self.config.lock().clone()
    }

    /// For the builder, before it hands the pool out.
    pub(crate) fn keep_presets(&self, presets: Presets) {
        self.presets.get_or_init(|| presets);
    }

    pub(crate) fn presets(&self) -> Option<&Presets> {
        self.presets.get()
    }

    /// Makes reconfigurations take turns. Nothing else waits for it, so user code may run under it.
    pub(super) fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.editing.lock()
    }

    pub(super) fn set(&self, config: Config) {
        *self.config.lock() = config;
    }

    /// Has this thread unparked when the limits change.
    pub(crate) fn watch(&self) -> WaitEntry<'_> {
        self.watchers.watch()
    }

    pub(super) fn notify(&self) {
        self.watchers.notify_all();
    }
}
