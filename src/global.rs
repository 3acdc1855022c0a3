//! The pool that the free functions use outside any other.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::config;
use crate::pool::Pool;
use crate::sched::{Hooks, Scheduler, Worker};

static GLOBAL: OnceLock<Pool> = OnceLock::new();

/// Invalid variables leave it with the defaults: there is no caller to return an error to.
fn from_environment() -> Pool {
    let config = config::from_env().unwrap_or_default();
    config.report_warnings();
    Pool::new(config, Hooks::default(), None)
}

pub(crate) fn with_current_pool<R>(run: impl FnOnce(&Arc<Scheduler>) -> R) -> R {
    let global = || GLOBAL.get_or_init(from_environment).scheduler();
    Worker::with_current_pool(|pool| run(pool.unwrap_or_else(|| global())))
}

/// The error of [`Pool::set_global`]: there is a global pool already.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GlobalPoolError;

impl fmt::Display for GlobalPoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a global pool is in use already; call set_global once, \
             before any join, scope or loop outside a pool",
        )
    }
}

impl Error for GlobalPoolError {}

impl Pool {
    /// Makes this the pool that [`join`](crate::join), [`for_each`](crate::for_each) and the other
    /// free functions use outside any pool. It then stays open until it is shut down by hand. Like
    /// any pool in a `static`, it is not waited for at exit, so [`close`](Self::close) it if you
    /// give it tasks.
    ///
    /// ```
    /// millpond::Pool::from_file("pool.toml")?.set_global()?;
    /// assert_eq!(millpond::map_vec(1..4, |n| n * n), [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a global pool has been set, or a free function has started the default one.
    pub fn set_global(&self) -> Result<(), GlobalPoolError> {
        GLOBAL.set(self.clone()).map_err(|_| GlobalPoolError)?;
        self.scheduler().release_exit();
        Ok(())
    }
}
