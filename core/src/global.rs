//! Making a pool, and the one that is used outside any other.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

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
    let started = set_with(|| {
        let (settings, warnings) = env::from_env();
        Ok::<_, Infallible>((new_pool(settings, Hooks::aborting()), warnings))
    });
    let pool = GLOBAL.get().expect("this thread or another has set it");
    // Only now, since a subscriber may itself use the global pool.
    if let Some(Ok(warnings)) = started {
        growth::prestart_if_configured(pool);
        (warnings.iter()).for_each(|warning| events::report_env_warning(warning));
        pool.settings().report_warnings();
    }
    pool
}

/// The pool that this thread is using, or else the global one.
#[inline]
pub fn with_current_pool<R>(run: impl FnOnce(&Arc<Scheduler>) -> R) -> R {
    Worker::with_current_pool(|pool| run(pool.or_else(|| GLOBAL.get()).unwrap_or_else(|| start())))
}

/// Makes the pool that `build` gives the global one, while any thread that needs one waits. Returns
/// the rest of its result, or `None` without calling it if there is a global pool already.
pub fn set_with<T, E>(
    build: impl FnOnce() -> Result<(Arc<Scheduler>, T), E>,
) -> Option<Result<T, E>> {
    static SETTING: Mutex<()> = Mutex::new(());
    let _lock = SETTING.lock().unwrap_or_else(PoisonError::into_inner);
    let set = |(pool, rest)| (GLOBAL.get_or_init(|| pool), rest).1;
    GLOBAL.get().is_none().then(|| build().map(set))
}
