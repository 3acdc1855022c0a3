//! Warnings as `tracing` events. Without that feature nothing is emitted.
//!
//! A subscriber is user code, so nothing here may be called under a lock.

#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use std::path::Path;

use crate::settings::Settings;

pub fn report_file_warning(path: &Path, warning: &str) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "millpond", path = %path.display(), %warning, "doubtful setting");
}

pub fn report_env_warning(warning: &str) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "millpond", %warning, "doubtful setting");
}

impl Settings {
    /// Emits the warnings about these settings, for a pool that is about to use them.
    pub fn report_warnings(&self) {
        #[cfg(feature = "tracing")]
        for finding in super::rules::warnings(self) {
            let warning = self.describe(&finding);
            tracing::warn!(target: "millpond", pool = self.name, %warning, "doubtful setting");
        }
    }
}
