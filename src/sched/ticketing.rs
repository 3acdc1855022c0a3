//! The forks that bring workers to a map.
//!
//! Unlike other forks, a ticket may grow the pool to its maximum, and is taken back when its map no
//! longer needs it, so that a finished map leaves no worker looking busy.

use std::sync::Arc;

use super::context;
use super::forks::Reach;
use super::shared::Shared;
use super::tickets::{Outstanding, Tickets};
use crate::sync::Ordering;
use crate::work::Fork;

/// Goes in a ticket's closure, and counts it as queued until it is redeemed or dropped.
pub(crate) struct Ticket(Option<Outstanding>);

impl Ticket {
    pub(crate) fn redeem(mut self, run: impl FnOnce()) {
        let (pool, outstanding) = match self.leave_queue() {
            Some(outstanding) => (Arc::as_ptr(&outstanding.0.pool), outstanding),
            None => return,
        };
        context::with_worker_of(pool, |worker| {
            let soon_free = worker.filter(|worker| !worker.helping.get());
            // It may be the last to hold the map's function, and so run its destructor.
            outstanding.0.pool.contain(run);
            soon_free.inspect(|worker| worker.last_ticket.set(Some(outstanding)));
        });
    }

    fn leave_queue(&mut self) -> Option<Outstanding> {
        let outstanding = self.0.take()?;
        (outstanding.0.pool.queued_tickets).fetch_sub(1, Ordering::Relaxed);
        Some(outstanding)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave_queue();
    }
}

impl Tickets {
    /// Queues the fork that `make` builds. Returns `false`, having taken it back, if the pool has no
    /// worker and can get none.
    pub(crate) fn post(self: &Arc<Self>, make: impl FnOnce(Ticket) -> Fork) -> bool {
        let outstanding = self.issue();
        self.pool.queued_tickets.fetch_add(1, Ordering::Relaxed);
        let fork = make(Ticket(Some(outstanding)));
        self.pool.inject(fork.labelled(self.label()), Reach::Max) || !self.take_back()
    }

    /// Drops the ticket if it is queued, and tells whether it was.
    pub(crate) fn take_back(&self) -> bool {
        let queued = self.pool.forks.pick(|fork| fork.label() == self.label());
        queued.map(Fork::discard).is_some()
    }

    fn label(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Shared {
    /// How far the pool may grow for what is in the shared queue of forks.
    pub(super) fn reach_of_queue(&self) -> Reach {
        match self.queued_tickets.load(Ordering::Relaxed) > 0 && !self.forks.is_empty() {
            true => Reach::Max,
            false => Reach::Usual,
        }
    }
}
