//! A worker's thread, from its start to its exit: work, park, and in the end retire.

use std::sync::Arc;

use super::current::Worker;
use super::main::{Loop, Pause};
use crate::os::Stack;
use crate::registry::{Core, Parker, Seat, ThreadInfo, WorkerHandle};
use crate::scheduler::{Retirement, Scheduler, growth, retirement};
use crate::sync::{Deadline, Instant, thread};
use crate::task::{Context, Entry};
use crate::trace::event;

pub fn main(pool: Arc<Scheduler>, core: Box<Core>, thread: ThreadInfo, first_task: Option<Entry>) {
    let _alive = pool.exit_token();
    thread::keep_until_exit(&thread.handle, pool.exit_token());
    if !thread.is_temporary {
        Context::set_thread_of(pool.id());
    }
    let stack = Stack::new(thread.stack_size);
    let seat = (!thread.is_temporary).then(|| Seat::for_this_thread(core.handle().clone()));
    let worker = Worker::new(pool.clone(), core, stack, false);
    pool.alert_monitor();
    let core = Context::inside(pool.id(), || {
        // Not yet a worker to the hook: what it submits must not wait on this thread's deque.
        pool.user_code().call(|hooks| &hooks.on_thread_start);
        let core = live(worker, seat, first_task);
        pool.user_code().call(|hooks| &hooks.on_thread_stop);
        core
    });
    retirement::remove_worker(&pool, &core, Some(thread.handle));
    // Before the token, because the hooks may go with it.
    drop((core, pool));
}

/// Works until the worker retires. Without a `seat` it does so as soon as no work depends on it.
pub(super) fn live(
    worker: Worker,
    seat: Option<Arc<Seat>>,
    first_task: Option<Entry>,
) -> Box<Core> {
    worker.core().metrics().start_cpu_clock();
    let (parker, handle) = (Parker::for_this_thread(), worker.core().handle().clone());
    let worker = Life {
        parker,
        handle,
        seat,
    }
    .live(worker, first_task);
    let pool = worker.pool();
    event!(
        pool,
        debug,
        "worker retired",
        pool_size = pool.registry().live()
    );
    worker.into_core()
}

struct Life {
    parker: Arc<Parker<Box<Core>>>,
    handle: Arc<WorkerHandle>,
    seat: Option<Arc<Seat>>,
}

impl Life {
    fn live(&self, mut worker: Worker, first_task: Option<Entry>) -> Worker {
        let seat = self.seat.as_ref();
        let mut pause = worker.enter(|| Loop::new(&worker, seat).start(first_task));
        loop {
            pause = match (pause, seat) {
                (Pause::Idle { since, has_spun }, _) => {
                    let mut timed_out = false;
                    worker = worker
                        .exchange_core(|pool, core| self.park(pool, core, since, &mut timed_out));
                    worker.core().spin_budget().record_sleep(since, has_spun);
                    worker.enter(|| Loop::new(&worker, seat).resume(since, timed_out))
                }
                (Pause::Retired(Retirement::Relieved), Some(own)) => {
                    let Some(first_task) = retirement::stand_by(worker.pool(), own) else {
                        return worker;
                    };
                    worker.pool().alert_monitor();
                    worker.enter(|| Loop::new(&worker, seat).start(first_task))
                }
                (Pause::Retired(_), _) => return worker,
            };
        }
    }

    /// The worker is searching before and after.
    fn park(
        &self,
        pool: &Arc<Scheduler>,
        core: Box<Core>,
        idle_since: Instant,
        timed_out: &mut bool,
    ) -> Box<Core> {
        let max_size = pool.limits().max_size();
        if self.handle.index() >= max_size {
            pool.registry().lock().renumber(&self.handle, max_size);
        }
        pool.idle().register(&self.parker, core);
        let is_needed = pool.has_work_for_parked_worker()
            || self.handle.has_mail()
            || retirement::reason(pool, self.seat.is_none(), false).is_some();
        if !is_needed && pool.is_idle() {
            pool.back_off().end();
            pool.trim();
        }
        *timed_out = !is_needed && !self.parker.park(retirement::keep_alive(pool, idle_since));
        loop {
            if let Some(core) = pool.idle().deregister(&self.parker) {
                return core;
            }
            *timed_out = false;
            growth::find_successor(pool);
            self.parker.park(Deadline::NEVER);
        }
    }
}
