//! The pools that a collector reads, and the label of each.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::pool_set::WeakPoolSet;
use crate::pool::pool_ref::PoolRef;

/// A pool keeps its label and its place for good, so that no series changes its meaning.
#[derive(Default)]
pub(super) struct Scraped {
    labelled: Mutex<Vec<(String, PoolRef)>>,
    sets: Vec<WeakPoolSet>,
}

impl Scraped {
    pub(super) fn new(pools: impl Iterator<Item = PoolRef>) -> Scraped {
        let mut labelled = Vec::new();
        pools.for_each(|pool| add(&mut labelled, pool));
        Scraped {
            labelled: Mutex::new(labelled),
            sets: Vec::new(),
        }
    }

    pub(super) fn follow(&mut self, set: WeakPoolSet) {
        self.sets.push(set);
        // Labels its pools now, as `new` would.
        self.labelled();
    }

    /// Every pool, with any that the sets have gained.
    pub(super) fn labelled(&self) -> Vec<(String, PoolRef)> {
        let sets = self.sets.iter().filter_map(WeakPoolSet::pools);
        let in_sets = Vec::from_iter(sets.flat_map(|pools| pools.into_values()));
        let mut labelled = self.labelled.lock().unwrap_or_else(PoisonError::into_inner);
        for pool in in_sets {
            add(&mut labelled, pool);
        }
        labelled.clone()
    }
}

fn add(labelled: &mut Vec<(String, PoolRef)>, pool: PoolRef) {
    if labelled.iter().any(|(_, known)| known.is(&pool)) {
        return;
    }
    let name = pool.config().name;
    let (mut label, mut copies) = (name.clone(), 1);
    while labelled.iter().any(|(taken, _)| *taken == label) {
        copies += 1;
        label = format!("{name}#{copies}");
    }
    labelled.push((label, pool));
}

impl Clone for Scraped {
    fn clone(&self) -> Scraped {
        Scraped {
            labelled: Mutex::new(self.labelled()),
            sets: self.sets.clone(),
        }
    }
}

impl fmt::Debug for Scraped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.labelled().fmt(f)
    }
}
