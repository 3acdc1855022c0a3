//! Totalling an iterator: a map whose states are the totals.

use std::sync::Arc;

use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::sync::Mutex;
use millpond_core::worker::Worker;

use crate::contained::Contained;
use crate::parallel::scope::Scope;
use crate::pool::Pool;

/// One thread's total, which goes to the `finished` ones when the map ends.
struct State<'a, A> {
    /// Boxed, because it may be large. `None` before the first item, and after a panic.
    total: Option<Box<A>>,
    finished: &'a Mutex<Vec<Contained<Box<A>>>>,
}

impl<A> Drop for State<'_, A> {
    fn drop(&mut self) {
        (self.finished.lock()).extend(self.total.take().map(Contained::new));
    }
}

#[inline(never)]
fn boxed<A>(init: impl Fn() -> A) -> Box<A> {
    Box::new(init())
}

fn fold_on<I: IntoIterator<Item: Send>, A: Send>(
    pool: &Arc<Scheduler>,
    input: I,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, I::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    let init = &*pool.user_code().guard(init);
    let step = &*pool.user_code().guard(step);
    let merge = &*pool.user_code().guard(merge);
    let total = Worker::using(pool, || {
        let finished = Mutex::new(Vec::new());
        let state = || State {
            total: None,
            finished: &finished,
        };
        let add = |state: &mut State<'_, A>, item| {
            let mut total = state.total.take().unwrap_or_else(|| boxed(init));
            *total = (*step)(*total, item);
            state.total = Some(total);
        };
        Scope::run(pool, |scope| {
            scope.map_unordered_init(input, state, add).for_each(drop);
        });
        let totals = finished.into_inner().into_iter().map(Contained::into_inner);
        totals.reduce(|mut left, right| {
            *left = (*merge)(*left, *right);
            left
        })
    });
    *total.unwrap_or_else(|| boxed(init))
}

impl Pool {
    /// Combines the items of any iterator into one value, in parallel and in constant memory.
    ///
    /// The caller reads the input, as for [`map`](Self::map). Each thread that works on it starts
    /// from `init()`, and adds the items that it gets with `step`. The caller then combines those
    /// values with `merge`. Items are added in no set order, so the result should not depend on it.
    /// An empty input gives `init()`. The closures and the items may borrow.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let text = String::from("one two\nthree");
    /// let add = |words, line: &str| words + line.split(' ').count();
    /// assert_eq!(pool.fold_unordered(text.lines(), || 0, add, |a, b| a + b), 3);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If a closure or the input panics, the items not yet begun are dropped, and the panic resumes
    /// here.
    pub fn fold_unordered<I: IntoIterator<Item: Send>, A: Send>(
        &self,
        input: I,
        init: impl Fn() -> A + Sync,
        step: impl Fn(A, I::Item) -> A + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> A {
        fold_on(self.scheduler(), input, init, step, merge)
    }
}

/// [`Pool::fold_unordered`] on the pool that [`join`](crate::join) would use.
pub fn fold_unordered<I: IntoIterator<Item: Send>, A: Send>(
    input: I,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, I::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    with_current_pool(|pool| fold_on(pool, input, init, step, merge))
}
