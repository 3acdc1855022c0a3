//! Running a task in the middle of other work, because waiting for it could mean waiting for oneself.

use std::cell::Cell;

use super::current::Worker;
use super::run;
use crate::scheduler::growth;
use crate::sync::Pinned;
use crate::task::{Claimed, Context, Frame, Source};

/// Runs a task that has no place any more. If the stack is low, the worker goes on on a new thread
/// until that task ends.
pub fn run(worker: &Worker, task: Claimed<'_>, source: Source) {
    let stack = worker.stack();
    stack.nest(|| match stack.is_low(0) {
        true => Frame::with_current(|beneath| run_on_further_stack(worker, task, source, beneath)),
        false => Worker::at_home(|| run_here(worker, task, source)),
    });
    worker.pool().notify();
}

fn run_here(worker: &Worker, task: Claimed<'_>, source: Source) {
    let (pool, keyed) = (
        worker.pool(),
        task.record().filter(|it| it.options().key.is_some()),
    );
    if source == Source::Returned {
        return run::on_caller(pool.user_code(), task);
    }
    let pass_turn = || {
        let Some(ended) = keyed else { return };
        pool.change(|wakeups| {
            let resumed = pool.queue().pass_turn(pool.admission(), ended, wakeups);
            (resumed.into_iter()).for_each(|it| pool.ready().resume(it, wakeups));
        });
        growth::grow_for_ready_tasks(pool);
    };
    let task = (task, &Cell::new(None));
    let run = || run::observed(pool, worker.core(), task, pool.user_code(), pass_turn);
    Frame::root(None, || worker.core().handle().run_nested(run));
}

#[cold]
fn run_on_further_stack(
    worker: &Worker,
    task: Claimed<'_>,
    source: Source,
    beneath: Option<&Frame>,
) {
    let (pool, context, successor) = (worker.pool(), Context::get(), worker.successor());
    worker.stack().extend(|stack, has_moved| {
        let (worker, hooks) = (successor(stack), has_moved.then(|| pool.user_code()));
        if has_moved {
            Context::set_thread_of(pool.id());
        }
        context.enter(|| {
            hooks.inspect(|it| it.call(|hooks| &hooks.on_thread_start));
            let run = || worker.enter(|| run_here(&worker, task, source));
            match beneath {
                Some(frame) => frame.enter(run),
                None => run(),
            }
            worker.cache().flush();
            (worker.core()).hand_over(pool.queue(), pool.forks(), &Pinned::new());
            worker.core().deregister(pool.queue(), pool.forks());
            growth::find_successor(pool);
            hooks.inspect(|it| it.call(|hooks| &hooks.on_thread_stop));
        });
    });
}
