//! Making a pool, and the one that is used outside any other.

use std::sync::{Arc, OnceLock};

use crate::monitor;
use crate::registry::Hooks;
use crate::scheduler::{Scheduler, Threads, growth};
use crate::settings::Settings;
use crate::settings::read::{env, events};
use crate::worker::{Worker, life};

static GLOBAL: OnceLock<Arc<Scheduler>> = OnceLock::new();

/// A pool with no workers yet. `settings` must be valid.
pub fn new_pool(settings: Settings, hooks: Hooks) -> Arc<Scheduler> {
    let (worker, monitor) = (life::main, monitor::main);
    Scheduler::new(settings, hooks, Threads { worker, monitor })
}

/// There is no caller to return an error to, so an invalid variable is left out.
#[cold]
fn start() -> &'static Arc<Scheduler> {
    let mut to_report = None;
    let pool = GLOBAL.get_or_init(|| {
        let (settings, _) = to_report.insert(env::from_env());
        let mut hooks = Hooks::default();
        // As on rayon's own global pool: nobody would ever learn of it.
        hooks.on_detached_panic = Some(Box::new(|_| std::process::abort()));
        new_pool(settings.clone(), hooks)
    });
    // Only now, since a subscriber may itself use the global pool.
    if let Some((settings, warnings)) = to_report {
        growth::prestart_if_configured(pool);
        (warnings.iter()).for_each(|warning| events::report_env_warning(warning));
        settings.report_warnings();
    }
    pool
}

/// The pool that this thread is using, or else the global one.
#[inline]
pub fn with_current_pool<R>(run: impl FnOnce(&Arc<Scheduler>) -> R) -> R {
    Worker::with_current_pool(|pool| run(pool.or_else(|| GLOBAL.get()).unwrap_or_else(|| start())))
}

pub fn is_set() -> bool {
    GLOBAL.get().is_some()
}

/// Returns `false` if there is a global pool already.
pub fn set(pool: &Arc<Scheduler>) -> bool {
    GLOBAL.set(pool.clone()).is_ok()
}
