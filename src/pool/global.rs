//! The pool that the free functions use outside any other.

use std::error::Error;
use std::fmt;
use std::sync::OnceLock;

use millpond_core::global;
use millpond_core::settings::read::env;

use crate::pool::Pool;
use crate::pool::extension::Extension;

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
    /// A message about each `MILLPOND_<KEY>` variable that the default global pool ignores: one that
    /// is invalid, conflicts with another or names no setting. The other variables still apply.
    ///
    /// It reads the environment as it is now, and starts no pool.
    ///
    /// ```
    /// for warning in millpond::Pool::env_warnings() {
    ///     eprintln!("warning: {warning}");
    /// }
    /// ```
    pub fn env_warnings() -> Vec<String> {
        env::from_env().1
    }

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
        global::set_with(|| Ok((self.scheduler().clone(), ()))).ok_or(GlobalPoolError)??;
        static KEPT_OPEN: OnceLock<Pool> = OnceLock::new();
        KEPT_OPEN.get_or_init(|| self.clone());
        Extension::of(self.scheduler()).release_exit();
        Ok(())
    }
}
