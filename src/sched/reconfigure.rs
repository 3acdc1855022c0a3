//! Changing a running pool's settings.

use std::sync::Arc;

use super::forks::Reach;
use super::shared::Shared;
use crate::config::{Config, ConfigError};

impl Shared {
    pub(crate) fn reconfigure(
        self: &Arc<Self>,
        edit: impl FnOnce(&mut Config),
    ) -> Result<(), ConfigError> {
        let turn = self.editing.lock();
        let mut config = self.config();
        edit(&mut config);
        config.validate()?;
        self.apply(config);
        drop(turn);

        self.idle.wake_all();
        let limit = self.limits.first_growth();
        while self.gate.backlog() > 0 && self.ctl.reserve_for_accepted_work(limit) && self.hire() {}
        if self.has_forks() {
            self.find_worker_for_forks(Reach::Usual);
        }
        self.prestart_if_configured();
        self.room.wake_all();
        Ok(())
    }

    fn apply(&self, config: Config) {
        let _staff = self.staff.lock();
        self.gate.freeze();
        self.limits.set(&config);
        *self.config.lock() = config;
        self.gate.invalidate();
        self.gate.thaw();
    }
}
