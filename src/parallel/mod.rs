//! Work that is split: joins, scopes, loops and maps.

pub(crate) mod fold_unordered;
pub(crate) mod fork_join;
pub(crate) mod loops;
pub(crate) mod map;
#[cfg(feature = "rayon")]
mod rayon_bridge;
pub(crate) mod scope;
pub(crate) mod split;
