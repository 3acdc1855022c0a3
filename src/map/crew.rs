//! Getting a map's ticket to the pool, as a fork that borrows nothing or as one of a scope.

use std::sync::Arc;

use super::job::Job;
use crate::pool::Pool;
use crate::sched::{Reach, Shared, WideFork};
use crate::scope::Scope;

/// A map's function, and the pool that runs it.
pub(super) trait Crew: Send + Sync {
    fn pool(&self) -> &Arc<Shared>;

    fn post_ticket(&self);

    /// Does one run on this thread. Returns `false` if there is none to do.
    fn assist(&self) -> bool;
}

pub(super) struct Work<T, R, F> {
    pub(super) job: Arc<Job<T, R>>,
    pub(super) f: F,
}

/// Tells the job if it is dropped unredeemed.
struct Ticket<T, R, F> {
    work: Arc<Work<T, R, F>>,
    queued: Option<WideFork>,
}

impl<T, R, F: Fn(T) -> R> Ticket<T, R, F> {
    fn new(pool: &Arc<Shared>, work: &Arc<Work<T, R, F>>) -> Self {
        Self {
            work: work.clone(),
            queued: Some(WideFork::new(pool)),
        }
    }

    fn redeem(mut self, post: impl FnOnce(&Arc<Shared>, &Arc<Work<T, R, F>>)) {
        if let Some(pool) = self.queued.take().map(WideFork::into_pool) {
            let work = &self.work;
            work.job.redeem(&work.f, || post(&pool, work));
        }
    }
}

impl<T, R, F> Drop for Ticket<T, R, F> {
    fn drop(&mut self) {
        if self.queued.is_some() {
            self.work.job.lose_ticket();
        }
    }
}

/// Keeps the pool open for as long as the map lives.
pub(super) struct Detached<T, R, F>(pub(super) Arc<Work<T, R, F>>, pub(super) Pool);

impl<T, R, F> Detached<T, R, F>
where
    T: Send + 'static,
    R: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
{
    fn post(pool: &Arc<Shared>, work: &Arc<Work<T, R, F>>) {
        let ticket = Ticket::new(pool, work);
        pool.spawn_detached(Reach::Max, || ticket.redeem(Self::post));
    }
}

impl<T, R, F> Crew for Detached<T, R, F>
where
    T: Send + 'static,
    R: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
{
    fn pool(&self) -> &Arc<Shared> {
        self.1.shared()
    }

    fn post_ticket(&self) {
        Self::post(self.pool(), &self.0);
    }

    fn assist(&self) -> bool {
        self.0.job.assist(&self.0.f)
    }
}

pub(super) struct Scoped<'a, 'scope, T, R, F>(
    pub(super) Arc<Work<T, R, F>>,
    pub(super) &'a Scope<'scope>,
);

impl<'scope, T, R, F> Scoped<'_, 'scope, T, R, F>
where
    T: Send + 'scope,
    R: Send + 'scope,
    F: Fn(T) -> R + Send + Sync + 'scope,
{
    fn post(scope: &Scope<'scope>, work: &Arc<Work<T, R, F>>) {
        let ticket = Ticket::new(scope.pool(), work);
        scope.spawn_with(Reach::Max, |scope| {
            ticket.redeem(|_, work| Self::post(scope, work));
        });
    }
}

impl<'scope, T, R, F> Crew for Scoped<'_, 'scope, T, R, F>
where
    T: Send + 'scope,
    R: Send + 'scope,
    F: Fn(T) -> R + Send + Sync + 'scope,
{
    fn pool(&self) -> &Arc<Shared> {
        self.1.pool()
    }

    fn post_ticket(&self) {
        Self::post(self.1, &self.0);
    }

    fn assist(&self) -> bool {
        self.0.job.assist(&self.0.f)
    }
}
