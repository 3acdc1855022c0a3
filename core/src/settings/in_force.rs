//! The settings in force, as the user gave them. Hot paths read `Limits` instead.

use super::values::Settings;
use crate::sync::{Mutex, MutexGuard, WaitEntry, WaitList};

pub struct InForce {
    settings: Mutex<Settings>,
    editing: Mutex<()>,
    watchers: WaitList,
}

impl InForce {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Mutex::new(settings),
            editing: Mutex::default(),
            watchers: WaitList::default(),
        }
    }

    pub fn get(&self) -> Settings {
        self.settings.lock().clone()
    }

    /// Keeps other reconfigurations out. Nothing else waits for it, so user code may run under it.
    pub fn begin_edit(&self) -> MutexGuard<'_, ()> {
        self.editing.lock()
    }

    pub fn set(&self, settings: Settings) {
        *self.settings.lock() = settings;
    }

    /// Has this thread unparked when the limits change.
    pub fn watch(&self) -> WaitEntry<'_> {
        self.watchers.watch()
    }

    pub fn notify(&self) {
        self.watchers.notify_all();
    }
}
