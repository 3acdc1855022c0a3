//! Finding a pool by its number.
//!
//! A handle holds only that number. Counting references instead would have every submitter and
//! joiner write to one cache line, for the sake of the few tasks that are cancelled.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use crate::task::PoolId;

pub struct PoolTable<T>(RwLock<BTreeMap<PoolId, Weak<T>>>);

impl<T> PoolTable<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn get(&self, id: PoolId) -> Option<Arc<T>> {
        let pools = self.0.read().unwrap_or_else(PoisonError::into_inner);
        pools.get(&id)?.upgrade()
    }

    pub fn set(&self, id: PoolId, pool: Option<&Arc<T>>) {
        let mut pools = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match pool {
            Some(pool) => pools.insert(id, Arc::downgrade(pool)),
            None => pools.remove(&id),
        };
    }
}
