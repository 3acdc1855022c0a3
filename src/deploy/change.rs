//! What a reload did.

use std::fmt;

use crate::config::{Config, Key};

/// One thing that a reload did, as [`Watcher::on_change`](crate::Watcher::on_change) is told.
///
/// It displays as one line, such as `pool "io": max_size changed from 8 to 32`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// A new table started a pool.
    #[non_exhaustive]
    Added {
        /// The table's name, by which [`Pools::get`](crate::Pools::get) finds the pool.
        pool: String,
    },
    /// A setting of a running pool took another value.
    #[non_exhaustive]
    Setting {
        /// The name of the pool's table, or its own name if it follows the top-level keys.
        pool: String,
        /// The name of the [`Config`] field.
        key: &'static str,
        /// The value before, as a file would give it, such as `8` or `"block"`.
        from: String,
        /// The value now.
        to: String,
    },
}

impl Change {
    pub(super) fn between(pool: &str, before: Config, after: Config) -> Vec<Change> {
        let (before, after) = (before.into_settings(), after.into_settings());
        let change = |key: Key| {
            let (from, to) = (key.show(&before), key.show(&after));
            (from != to).then(|| Change::Setting {
                pool: pool.to_owned(),
                key: key.name(),
                from,
                to,
            })
        };
        Key::ALL.into_iter().filter_map(change).collect()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::Added { pool } => write!(f, "pool {pool:?}: added"),
            Change::Setting {
                pool,
                key,
                from,
                to,
            } => {
                write!(f, "pool {pool:?}: {key} changed from {from} to {to}")
            }
        }
    }
}
