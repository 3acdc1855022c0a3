//! Bringing workers to a job whose work lies outside the deques: a loop's range, a map's items, or
//! a large scope's spawns.
//!
//! The job's *driver* is a fork that is out whenever there is work to claim, and never out twice.
//!
//! - Whoever adds work then calls [`Driver::offer`].
//! - The worker that takes the driver calls [`Driver::arrive`], claims its share, and offers the
//!   driver again if work is left. It does so before it runs that share, which may block.
//!
//! Each writes and then reads what the other wrote, so one of them sees that the driver is needed.

use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, fence};

#[derive(Default)]
pub struct Driver {
    is_out: AtomicBool,
}

impl Driver {
    #[inline]
    pub fn is_out(&self) -> bool {
        self.is_out.load(Relaxed)
    }

    /// Has `post` give the pool the fork, unless it is out. The caller has fenced since it added
    /// the work, or added it under the lock that claims take.
    #[inline]
    pub fn offer(&self, post: impl FnOnce()) {
        if !self.is_out() && !self.is_out.swap(true, Relaxed) {
            post();
        }
    }

    /// The fork's first step.
    #[inline]
    pub fn arrive(&self) {
        self.is_out.store(false, Relaxed);
        fence();
    }
}
