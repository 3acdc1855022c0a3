//! Which handles keep a pool open, and what their drops do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use millpond_core::os;
use millpond_core::registry::RunState;
use millpond_core::scheduler::{Scheduler, shutdown};
use millpond_core::sync::{Deadline, MODELLED, thread};
use millpond_core::task::Context;

use super::exit;
use crate::pool::Pool;
use crate::pool::extension::Extension;
use crate::tasks::task::Overflow;

pub(crate) type RejectionHandler = Box<dyn Fn(Overflow<'_>, &Pool) + Send + Sync>;

/// How long a drop waits there for threads to exit. It cannot tell whether it runs in a
/// thread-local's destructor, under a lock that they need for that.
const WINDOWS_EXIT_WAIT: Duration = Duration::from_secs(1);

/// What a `Pool` points to. The workers keep the scheduler alive, so its own count says nothing.
pub(crate) struct Handle {
    scheduler: Arc<Scheduler>,
    rejection_handler: Option<Arc<RejectionHandler>>,
    role: Role,
}

enum Role {
    /// The one that was built. Its clones share the owner that it holds.
    Original(Arc<Handle>),
    /// Closes the pool when it is dropped.
    Owner {
        /// The original is gone, and the program waits for the pool as it returns.
        is_left: AtomicBool,
    },
    /// Does not keep the pool open.
    Guest,
}

impl Handle {
    pub(crate) fn original(
        rejection_handler: Option<RejectionHandler>,
        build: impl FnOnce(Weak<RejectionHandler>) -> Arc<Scheduler>,
    ) -> Arc<Self> {
        let rejection_handler = rejection_handler.map(Arc::new);
        let scheduler = build(
            rejection_handler
                .as_ref()
                .map_or(Weak::new(), Arc::downgrade),
        );
        let is_left = AtomicBool::new(false);
        let owner = Self::new(&scheduler, Role::Owner { is_left });
        Self::new(&scheduler, Role::Original(owner))
    }

    pub(crate) fn guest(scheduler: &Arc<Scheduler>) -> Arc<Self> {
        Self::new(scheduler, Role::Guest)
    }

    fn new(scheduler: &Arc<Scheduler>, role: Role) -> Arc<Self> {
        Arc::new(Self {
            scheduler: scheduler.clone(),
            rejection_handler: Extension::of(scheduler).rejection_handler().upgrade(),
            role,
        })
    }

    /// What a clone points to.
    #[inline]
    pub(crate) fn shared(self: &Arc<Self>) -> &Arc<Self> {
        match &self.role {
            Role::Original(owner) => owner,
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    pub(crate) fn rejection_handler(&self) -> Option<&RejectionHandler> {
        self.rejection_handler.as_deref()
    }

    /// Whether dropping this would wait for the pool's tasks.
    pub(crate) fn would_wait(self: &Arc<Self>) -> bool {
        Arc::strong_count(self.shared()) == 1 && self.may_wait()
    }

    fn may_wait(&self) -> bool {
        !os::are_other_threads_killed()
            && !thread::panicking()
            && self.scheduler.state() == RunState::Running
            && !Context::get().is_inside(self.scheduler.id())
    }

    /// The application has let go of the pool, but its tasks may still hold clones.
    pub(crate) fn leave(&self) {
        match &self.role {
            Role::Original(owner) => owner.leave(),
            Role::Owner { is_left } if !thread::panicking() && !is_left.swap(true, Relaxed) => {
                exit::wait_for(&self.scheduler);
            }
            _ => {}
        }
    }

    fn close(&self, is_left: bool) {
        let pool = &*self.scheduler;
        if os::are_other_threads_killed() {
            // Nothing is left to wait for, and a lock may be held for ever.
        } else if is_left
            && (thread::panicking() || Context::get().is_inside_any())
            && pool.state() == RunState::Running
        {
            // Not even another pool's worker may wait: the two could be waiting for each other.
            if MODELLED || !self.close_later() {
                shutdown::shutdown(pool);
            }
        } else if self.may_wait() && cfg!(windows) {
            shutdown::finish(&[pool], Deadline::NEVER);
            shutdown::shutdown(pool);
            shutdown::await_workers(pool, WINDOWS_EXIT_WAIT);
        } else if self.may_wait() {
            shutdown::close(&[pool], Deadline::NEVER);
        } else {
            shutdown::shutdown(pool);
        }
    }

    /// Has another thread wait, so that follow-ups still run. Returns `false` if there is none.
    fn close_later(&self) -> bool {
        let guest = Self::guest(&self.scheduler);
        let close = move || {
            shutdown::finish(&[&guest.scheduler], Deadline::NEVER);
            shutdown::shutdown(&guest.scheduler);
        };
        let builder = thread::Builder::new().name("millpond-closer".into());
        builder.spawn(close).is_ok()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        match &self.role {
            Role::Original(owner) if !(Arc::strong_count(owner) == 1 && self.may_wait()) => {
                self.leave();
            }
            Role::Owner { is_left } => self.close(is_left.load(Relaxed)),
            _ => {}
        }
        (self.scheduler.user_code()).drop_each(self.rejection_handler.take());
    }
}
