//! Finding a pool by its number.
//!
//! A handle holds only that number. Counting references instead would have every submitter and
//! joiner write to one cache line, for the sake of the few tasks that are cancelled.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use crate::sync::CachePadded;
use crate::task::PoolId;

/// Only pools whose numbers are this far apart share a lock.
const SHARDS: usize = 256;

type Shard<T> = RwLock<BTreeMap<PoolId, Weak<T>>>;

pub struct PoolTable<T>([CachePadded<Shard<T>>; SHARDS]);

impl<T> PoolTable<T> {
    pub const fn new() -> Self {
        Self([const { CachePadded::new(RwLock::new(BTreeMap::new())) }; SHARDS])
    }

    fn shard(&self, id: PoolId) -> &Shard<T> {
        &self.0[id.number() as usize % SHARDS]
    }

    pub fn get(&self, id: PoolId) -> Option<Arc<T>> {
        let pools = self
            .shard(id)
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        pools.get(&id)?.upgrade()
    }

    pub fn set(&self, id: PoolId, pool: Option<&Arc<T>>) {
        let mut pools = self
            .shard(id)
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        match pool {
            Some(pool) => _ = pools.insert(id, Arc::downgrade(pool)),
            // An emptied map would keep a node.
            None if pools.len() == 1 => *pools = BTreeMap::new(),
            None => _ = pools.remove(&id),
        }
    }
}
