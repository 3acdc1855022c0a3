//! A set of named pools that can grow while references to its pools are held.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{iter, mem};

use millpond_core::scheduler::shutdown;
use millpond_core::sync::Deadline;

use crate::pool::Pool;
use crate::pool::pool_ref::PoolRef;

/// Owns the pools, and drops them in order of name on the thread that drops it.
pub(super) struct PoolSet {
    first: Arc<Batch>,
    weak: WeakPoolSet,
}

/// A share of a set. Dropping the one that was built is as dropping each pool that was built.
pub(super) struct SharedPoolSet {
    set: Arc<PoolSet>,
    is_original: bool,
}

impl SharedPoolSet {
    pub(super) fn new(pools: BTreeMap<String, Pool>) -> Self {
        let (set, is_original) = (Arc::new(PoolSet::new(pools)), true);
        Self { set, is_original }
    }
}

impl Deref for SharedPoolSet {
    type Target = PoolSet;

    fn deref(&self) -> &PoolSet {
        &self.set
    }
}

impl Clone for SharedPoolSet {
    fn clone(&self) -> Self {
        let (set, is_original) = (self.set.clone(), false);
        Self { set, is_original }
    }
}

impl Drop for SharedPoolSet {
    fn drop(&mut self) {
        if self.is_original && Arc::strong_count(&self.set) > 1 {
            (self.set.first.pools()).for_each(|(_, pool)| pool.handle().leave());
        }
    }
}

/// Pools that were added together. Batches are only appended, so no pool ever moves.
struct Batch {
    pools: BTreeMap<String, Pool>,
    next: OnceLock<Box<Batch>>,
}

/// Reaches a set without keeping it alive. An upgraded `Weak` could become the last owner, and
/// then the application's drop would not wait for the tasks.
#[derive(Clone)]
pub(super) struct WeakPoolSet(Arc<Mutex<Reach>>);

struct Reach {
    /// `None` once the set is dropped.
    first: Option<Arc<Batch>>,
    is_open: bool,
}

impl PoolSet {
    fn new(pools: BTreeMap<String, Pool>) -> PoolSet {
        let first = Arc::new(Batch::new(pools));
        let weak = WeakPoolSet(Arc::new(Mutex::new(Reach {
            first: Some(Arc::clone(&first)),
            is_open: true,
        })));
        PoolSet { first, weak }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Pool> {
        self.first.get(name)
    }

    pub(super) fn by_name(&self) -> BTreeMap<&String, &Pool> {
        self.first.pools().collect()
    }

    /// Ends the adding of pools, and returns all that there will ever be, in order of name.
    pub(super) fn close(&self) -> Vec<&Pool> {
        self.weak.lock().is_open = false;
        self.by_name().into_values().collect()
    }

    pub(super) fn downgrade(&self) -> WeakPoolSet {
        self.weak.clone()
    }
}

impl Drop for PoolSet {
    fn drop(&mut self) {
        *self.weak.lock() = Reach {
            first: None,
            is_open: false,
        };
        let Some(first) = Arc::get_mut(&mut self.first) else {
            return;
        };
        let mut pools = mem::take(&mut first.pools);
        let mut next = first.next.take();
        while let Some(mut batch) = next {
            pools.append(&mut batch.pools);
            next = batch.next.take();
        }
        // Together first, because one's tasks may have follow-ups for another.
        let closing = pools.values().filter(|pool| pool.handle().would_wait());
        let closing: Vec<_> = closing.map(|pool| &**pool.scheduler()).collect();
        shutdown::finish(&closing, Deadline::NEVER);
        drop(pools);
    }
}

impl WeakPoolSet {
    /// Every pool with its name, or `None` once the set is dropped.
    pub(super) fn pools(&self) -> Option<BTreeMap<String, PoolRef>> {
        let reach = self.lock();
        let pools = reach.first.as_ref()?.pools();
        Some(
            pools
                .map(|(name, pool)| (name.clone(), pool.downgrade()))
                .collect(),
        )
    }

    /// Whether the set is neither closed nor dropped.
    pub(super) fn is_open(&self) -> bool {
        self.lock().is_open
    }

    /// If the set is open, adds those of `pools` whose names are new, and returns the names. Drops
    /// the others.
    pub(super) fn add(&self, pools: BTreeMap<String, Pool>) -> Vec<String> {
        let reach = self.lock();
        let first = reach.first.as_deref().filter(|_| reach.is_open);
        let (pools, unwanted): (BTreeMap<_, _>, _) = pools
            .into_iter()
            .partition(|(name, _)| first.is_some_and(|it| it.get(name).is_none()));
        let names = pools.keys().cloned().collect();
        let last = first.and_then(|it| it.batches().last());
        if let Some(last) = last.filter(|_| !pools.is_empty()) {
            last.next.get_or_init(|| Box::new(Batch::new(pools)));
        }
        // Dropping a pool waits for its threads, so that comes after the lock.
        drop(reach);
        drop(unwanted);
        names
    }

    fn lock(&self) -> MutexGuard<'_, Reach> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Batch {
    fn new(pools: BTreeMap<String, Pool>) -> Batch {
        Batch {
            pools,
            next: OnceLock::new(),
        }
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        iter::successors(Some(self), |batch| batch.next.get().map(Box::as_ref))
    }

    fn pools(&self) -> impl Iterator<Item = (&String, &Pool)> {
        self.batches().flat_map(|batch| &batch.pools)
    }

    fn get(&self, name: &str) -> Option<&Pool> {
        self.batches().find_map(|batch| batch.pools.get(name))
    }
}
