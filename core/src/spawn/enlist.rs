//! Enlisting workers for a job that must know how many it has before it begins.
//!
//! Each gets mail, and joins in when it comes free. No worker is enlisted for two jobs at once,
//! because each job could then wait for a worker that the other one holds.

use std::sync::Arc;

use super::scope::Scope;
use crate::forks::Fork;
use crate::registry::Letter;
use crate::scheduler::{Scheduler, growth, mail};
use crate::settings::Size;
use crate::worker::Worker;

/// Has up to `most` other workers call `serve`, and calls `lead` with their number. Then waits for
/// those that have begun. `lead` must not unwind. Only a worker of the pool can enlist any.
pub fn workers<R>(
    pool: &Arc<Scheduler>,
    most: usize,
    serve: impl Fn() + Sync,
    lead: impl FnOnce(usize) -> R,
) -> R {
    let Some(own) = Worker::with_current_of(pool, |it| Some(it?.core().handle().index())) else {
        return lead(0);
    };
    while pool.workers() <= most && growth::grow(pool, Size::Wanted) == Some(true) {}
    Scope::run(pool, (), |scope| {
        let mut registry = pool.registry().lock();
        let others = registry.indexes().enlist(own, most);
        for &index in &others {
            let (fork, is_urgent) = (scope.fork(None, |_| serve()), false);
            registry.indexes().post(index, Letter { fork, is_urgent });
        }
        drop(registry);
        mail::notify(pool);
        let result = lead(others.len());
        for index in others.into_iter().chain([own]) {
            let unread = (pool.registry().lock().indexes()).discharge(index, scope.frame().id());
            unread.into_iter().for_each(Fork::discard);
        }
        result
    })
}
