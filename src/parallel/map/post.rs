//! Posting a map's driver, as a fork that borrows nothing or as one of a scope.

use std::sync::Arc;

use millpond_core::forks::Fork;
use millpond_core::worker::MapForks;

use super::function::Function;
use super::job::Job;
use crate::pool::Pool;
use millpond_core::spawn::Scope;

/// A map's workers as its consumer sees them, whatever the function's type.
pub(super) trait Workers: Send + Sync {
    fn post_driver(&self);

    /// Call once the job has stopped.
    fn close(&self);
}

/// A map's job, and the function to apply.
pub(super) struct Work<T, F: Function<T>> {
    job: Arc<Job<T, F::Output>>,
    /// Only the drop takes it.
    f: Option<F>,
}

impl<T, F: Function<T>> Work<T, F> {
    fn f(&self) -> &F {
        self.f.as_ref().expect("only the drop takes it")
    }
}

impl<T, F: Function<T>> Drop for Work<T, F> {
    fn drop(&mut self) {
        self.job.pool().user_code().drop_each(self.f.take());
    }
}

impl<T: Send, F: Function<T, Output: Send>> Work<T, F> {
    pub(super) fn new(forks: MapForks, f: F) -> (Arc<Self>, Arc<Job<T, F::Output>>) {
        let job = Arc::new(Job::new(forks));
        (
            Arc::new(Self {
                job: job.clone(),
                f: Some(f),
            }),
            job,
        )
    }

    fn post(self: &Arc<Self>)
    where
        Self: 'static,
    {
        let work = self.clone();
        let drive = move || work.drive(Self::post);
        self.job.forks().post(|frame| Fork::owning(frame, drive));
    }

    fn post_in<'scope>(self: &Arc<Self>, scope: &Scope<'scope>)
    where
        Self: 'scope,
    {
        let work = self.clone();
        let drive = move |scope: &Scope<'scope>| work.drive(|work| work.post_in(scope));
        (self.job.forks()).post(|frame| scope.fork(None, drive).in_frame(frame));
    }

    fn drive(self: Arc<Self>, post_again: impl FnOnce(&Arc<Self>)) {
        if let Some(chunk) = self.job.claim(|| post_again(&self)) {
            let f = self.f();
            let mut state = f.check_out();
            self.job.run(chunk, |item| f.call(&mut state, item));
            f.check_in(state);
        }
    }
}

/// The pool, if the map was made through one, is kept open for as long as the map lives.
impl<T: Send + 'static, F: Function<T, Output: Send> + 'static> Workers
    for (Arc<Work<T, F>>, Option<Pool>)
{
    fn post_driver(&self) {
        self.0.post();
    }

    fn close(&self) {
        self.0.f().close(self.0.job.forks());
    }
}

impl<'scope, T, F> Workers for (Arc<Work<T, F>>, &Scope<'scope>)
where
    T: Send + 'scope,
    F: Function<T, Output: Send + 'scope> + 'scope,
{
    fn post_driver(&self) {
        self.0.post_in(self.1);
    }

    fn close(&self) {
        self.0.f().close(self.0.job.forks());
    }
}
