//! One worker thread's state and life.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::context;
use super::events::event;
use super::roster::{Peer, Phase};
use super::shared::Shared;
use super::tickets::Outstanding;
use crate::control::{Local, Sleeper};
use crate::sync::thread::JoinHandle;
use crate::sync::{Ordering, fence};
use crate::work::{Credits, Entry, Fork};

/// Assumed where `stack_size` is not set: half of the standard library's default.
const ASSUMED_STACK: usize = 1 << 20;

/// What a new worker is handed.
pub(super) struct Kit {
    pub(super) pool: Arc<Shared>,
    pub(super) peer: Arc<Peer>,
    pub(super) tasks: Local<Entry>,
    pub(super) forks: Local<Fork>,
    pub(super) thread: JoinHandle<()>,
    pub(super) first_task: Option<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tenure {
    Regular,
    /// Runs in the destructor of a `WorkerThread`, and leaves as soon as no work depends on it.
    StandIn,
}

pub(crate) struct Worker {
    pub(super) pool: Arc<Shared>,
    pub(super) peer: Arc<Peer>,
    pub(super) tasks: Local<Entry>,
    pub(super) forks: Local<Fork>,
    pub(super) credits: Credits,
    pub(super) sleeper: Arc<Sleeper>,
    pub(super) tenure: Tenure,
    /// Whether `Idle` counts this worker as searching.
    pub(super) searching: Cell<bool>,
    pub(super) retired: Cell<bool>,
    /// Whether it last looked in the shared queue for forks while it was waiting for others.
    pub(super) helping: Cell<bool>,
    /// A map's ticket that has been run, kept until this worker is free.
    pub(super) last_ticket: Cell<Option<Outstanding>>,
    /// Tasks run since the worker last ran out.
    pub(super) streak: Cell<usize>,
    pub(super) last_sleep: Cell<Duration>,
    /// Counts steals tried, to spread them over the peers.
    pub(super) victim: Cell<usize>,
    /// How many chances to start a worker for forks to pass up, after a start has failed.
    pub(super) hiring_pause: Cell<u32>,
    /// The stack position of the last join that was offered to others.
    pub(super) last_offer: Cell<usize>,
    /// Below this stack position a waiting worker takes on no unrelated forks.
    pub(super) deep_below: usize,
}

/// About where the stack pointer is. Stacks grow downwards on every platform with threads.
#[inline(always)]
pub(super) fn stack_position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

impl Worker {
    pub(crate) fn pool(&self) -> &Arc<Shared> {
        &self.pool
    }

    pub(super) fn run(kit: Kit, stack_size: Option<usize>, tenure: Tenure) {
        let worker = Self {
            pool: kit.pool,
            victim: Cell::new(kit.peer.stripe),
            peer: kit.peer,
            tasks: kit.tasks,
            forks: kit.forks,
            credits: Credits::new(),
            sleeper: Sleeper::for_this_thread(),
            tenure,
            searching: Cell::new(false),
            retired: Cell::new(false),
            helping: Cell::new(false),
            last_ticket: Cell::new(None),
            streak: Cell::new(0),
            last_sleep: Cell::new(Duration::MAX),
            hiring_pause: Cell::new(0),
            last_offer: Cell::new(0),
            deep_below: stack_position().saturating_sub(stack_size.unwrap_or(ASSUMED_STACK) / 4),
        };
        let pool = &worker.pool;
        if tenure == Tenure::Regular {
            context::belong_to(pool);
        }
        context::inside(pool, || {
            // Not yet a worker to the hook: what it submits must not wait on this thread's deque.
            pool.call_hook(&pool.hooks.on_thread_start);
            context::as_worker(&worker, || worker.work(kit.first_task));
            worker.peer.set_phase(Phase::Away);
            event!(pool, debug, "worker retired", pool_size = pool.live());
            pool.call_hook(&pool.hooks.on_thread_stop);
        });
        let earlier = pool.exits.leave(kit.thread, tenure == Tenure::Regular);
        pool.strike_off(&worker.peer);
        pool.try_terminate();
        drop(worker);
        earlier.join();
    }

    fn work(&self, first_task: Option<Entry>) {
        match first_task {
            Some(entry) => _ = self.run_if_any(|_| Some(entry)),
            None => {
                self.start_searching();
                self.pool.hungry.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.peer.set_phase(Phase::Free);
        fence();
        self.run_tasks();
        while !self.retired.get() {
            self.seek_work();
        }
        self.pool.announce_if_quiet();
    }
}
