//! What this crate keeps with each scheduler.

use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use millpond_core::scheduler::Scheduler;

use crate::config::Presets;
use crate::pool::ending::RejectionHandler;

pub(crate) struct Extension {
    presets: Option<Presets>,
    /// The handles own it, so that it is dropped with the last of them.
    rejection_handler: Weak<RejectionHandler>,
    holds_exit: AtomicBool,
    refused_files: AtomicUsize,
}

impl Extension {
    pub(crate) fn new(presets: Option<Presets>, rejection_handler: Weak<RejectionHandler>) -> Self {
        Self {
            presets,
            rejection_handler,
            holds_exit: AtomicBool::new(true),
            refused_files: AtomicUsize::new(0),
        }
    }

    pub(crate) fn of(pool: &Scheduler) -> &Self {
        // Another crate built it, or it is the default global pool.
        pool.extension(|| Self::new(None, Weak::new()))
    }

    /// What the setters of the pool's builder gave.
    pub(crate) fn presets(&self) -> Option<&Presets> {
        self.presets.as_ref()
    }

    pub(crate) fn rejection_handler(&self) -> &Weak<RejectionHandler> {
        &self.rejection_handler
    }

    /// Counts a watcher whose file cannot be applied, or takes it off the count.
    pub(crate) fn count_refused_file(&self, is_refused: bool) {
        match is_refused {
            true => self.refused_files.fetch_add(1, Relaxed),
            false => self.refused_files.fetch_sub(1, Relaxed),
        };
    }

    #[cfg(feature = "prometheus")]
    pub(crate) fn has_refused_file(&self) -> bool {
        self.refused_files.load(Relaxed) > 0
    }

    /// Whether the program may wait for this pool as it returns.
    pub(crate) fn holds_exit(&self) -> bool {
        self.holds_exit.load(Relaxed)
    }

    /// The application has shut the pool down by hand, or made it the global one.
    pub(crate) fn release_exit(&self) {
        self.holds_exit.store(false, Relaxed);
    }
}
