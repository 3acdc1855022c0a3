//! Finding a pool by its number.
//!
//! A handle holds only that number. Counting references instead would have every submitter and
//! joiner write to one cache line, for the sake of the few tasks that are cancelled.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use super::id::PoolId;
use super::shared::Shared;

static POOLS: RwLock<BTreeMap<PoolId, Weak<Shared>>> = RwLock::new(BTreeMap::new());

impl PoolId {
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
