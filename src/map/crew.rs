//! Getting a map's ticket to the pool, as a fork that borrows nothing or as one of a scope.

use std::sync::Arc;

use super::job::Job;
use crate::pool::Pool;
use crate::sched::Shared;
use crate::scope::Scope;
use crate::work::Fork;

/// A map's function, and the way to the pool that runs it.
pub(super) trait Crew: Send + Sync {
    fn post_ticket(&self);

    /// Does one run on this thread. Returns `false` if there is none to do.
    fn assist(&self) -> bool;
}

pub(super) struct Work<T, R, F> {
    pub(super) job: Arc<Job<T, R>>,
    pub(super) f: F,
}

impl<T, R, F> Work<T, R, F> {
    pub(super) fn new(pool: &Arc<Shared>, f: F) -> Arc<Self> {
        let job = Arc::new(Job::new(pool));
        Arc::new(Self { job, f })
    }
}

pub(super) struct Detached<T, R, F> {
    pub(super) work: Arc<Work<T, R, F>>,
    /// Keeps the pool open for as long as the map lives.
    pub(super) _pool: Pool,
}

impl<T, R, F> Work<T, R, F>
where
    T: Send + 'static,
    R: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
{
    fn post_detached(self: &Arc<Self>) {
        let work = self.clone();
        let run = move || work.job.redeem(&work.f, || work.post_detached());
        (self.job).post(|ticket| Fork::detached(|| ticket.redeem(run)));
    }
}

impl<T, R, F> Crew for Detached<T, R, F>
where
    T: Send + 'static,
    R: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
{
    fn post_ticket(&self) {
        self.work.post_detached();
    }

    fn assist(&self) -> bool {
        self.work.job.assist(&self.work.f)
    }
}

pub(super) struct Scoped<'a, 'scope, T, R, F> {
    pub(super) work: Arc<Work<T, R, F>>,
    pub(super) scope: &'a Scope<'scope>,
}

impl<'scope, T, R, F> Work<T, R, F>
where
    T: Send + 'scope,
    R: Send + 'scope,
    F: Fn(T) -> R + Send + Sync + 'scope,
{
    fn post_in(self: &Arc<Self>, scope: &Scope<'scope>) {
        let work = self.clone();
        let run = move |scope: &Scope<'scope>| work.job.redeem(&work.f, || work.post_in(scope));
        (self.job).post(|ticket| scope.fork(None, move |scope| ticket.redeem(|| run(scope))));
    }
}

impl<'scope, T, R, F> Crew for Scoped<'_, 'scope, T, R, F>
where
    T: Send + 'scope,
    R: Send + 'scope,
    F: Fn(T) -> R + Send + Sync + 'scope,
{
    fn post_ticket(&self) {
        self.work.post_in(self.scope);
    }

    fn assist(&self) -> bool {
        self.work.job.assist(&self.work.f)
    }
}
