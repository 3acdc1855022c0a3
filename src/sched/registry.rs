//! Finding a pool by its number.
//!
//! A handle holds only that number. Counting references instead would have every submitter and
//! joiner write to one cache line, for the sake of the few tasks that are cancelled.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, Weak};

use super::shared::Shared;

static POOLS: RwLock<BTreeMap<PoolId, Weak<Shared>>> = RwLock::new(BTreeMap::new());

/// Unique in the process, unlike an address, which a later pool may reuse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId(u64);

impl PoolId {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// `None` if the pool has terminated and been dropped.
    pub(crate) fn pool(self) -> Option<Arc<Shared>> {
        POOLS
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&self)?
            .upgrade()
    }
}

pub(super) fn register(pool: &Arc<Shared>) {
    let mut pools = POOLS.write().unwrap_or_else(PoisonError::into_inner);
    pools.insert(pool.id, Arc::downgrade(pool));
}

impl Drop for Shared {
    fn drop(&mut self) {
        POOLS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&self.id);
    }
}
