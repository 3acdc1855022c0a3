//! Counting a map's tickets, the forks that bring workers to it.

use std::sync::Arc;

use super::shared::Shared;
use crate::sync::{AtomicUsize, Ordering};

/// One map's count of tickets that are queued, running, or just run by a worker not yet free.
pub(crate) struct Tickets {
    pub(super) pool: Arc<Shared>,
    outstanding: AtomicUsize,
}

pub(super) struct Outstanding(pub(super) Arc<Tickets>);

impl Drop for Outstanding {
    fn drop(&mut self) {
        // Release: pairs with `Tickets::are_all_back`.
        self.0.outstanding.fetch_sub(1, Ordering::Release);
    }
}

impl Tickets {
    pub(crate) fn new(pool: &Arc<Shared>) -> Arc<Self> {
        let (pool, outstanding) = (pool.clone(), AtomicUsize::new(0));
        Arc::new(Self { pool, outstanding })
    }

    pub(crate) fn pool(&self) -> &Arc<Shared> {
        &self.pool
    }

    pub(super) fn issue(self: &Arc<Self>) -> Outstanding {
        self.outstanding.fetch_add(1, Ordering::Relaxed);
        Outstanding(self.clone())
    }

    pub(crate) fn are_all_back(&self) -> bool {
        // Acquire: pairs with `Outstanding::drop`.
        self.outstanding.load(Ordering::Acquire) == 0
    }
}
