//! What the code now running on a thread is doing for which pool.

use std::cell::Cell;

use super::id::PoolId;
use crate::sync::plain_thread_local;

#[derive(Clone, Copy)]
pub struct Context {
    /// The pool that cannot terminate before this thread has exited.
    thread_of: PoolId,
    /// The pool that cannot finish before the code now running does.
    inside: PoolId,
    /// The pool whose thread factory is running here.
    spawning_for: PoolId,
    /// How many refused tasks are running on this stack.
    overflow_depth: u32,
}

plain_thread_local! {
    static CONTEXT: Cell<Context> = Cell::new(Context {
        thread_of: PoolId::NONE,
        inside: PoolId::NONE,
        spawning_for: PoolId::NONE,
        overflow_depth: 0,
    });
}

impl Context {
    pub fn get() -> Self {
        CONTEXT.with(Cell::get)
    }

    pub(crate) fn enter<R>(self, run: impl FnOnce() -> R) -> R {
        struct Restore(Context);
        impl Drop for Restore {
            fn drop(&mut self) {
                CONTEXT.with(|context| context.set(self.0));
            }
        }
        let _restore = Restore(CONTEXT.with(|context| context.replace(self)));
        run()
    }

    fn with<R>(edit: impl FnOnce(&mut Self), run: impl FnOnce() -> R) -> R {
        let mut context = Self::get();
        edit(&mut context);
        context.enter(run)
    }

    /// Marks this thread as the pool's for good: its thread-local destructors are waited for too.
    pub(crate) fn set_thread_of(thread_of: PoolId) {
        CONTEXT.with(|context| context.update(|old| Self { thread_of, ..old }));
    }

    pub(crate) fn inside<R>(pool: PoolId, run: impl FnOnce() -> R) -> R {
        Self::with(|context| context.inside = pool, run)
    }

    pub(crate) fn spawning_for<R>(pool: PoolId, run: impl FnOnce() -> R) -> R {
        Self::with(|context| context.spawning_for = pool, run)
    }

    pub fn in_overflow<R>(run: impl FnOnce() -> R) -> R {
        Self::with(|context| context.overflow_depth += 1, run)
    }

    /// Whether waiting for `pool` to finish would be waiting for this thread.
    pub fn is_inside(self, pool: PoolId) -> bool {
        [self.thread_of, self.inside, self.spawning_for].contains(&pool)
    }

    pub fn is_inside_any(self) -> bool {
        [self.thread_of, self.inside, self.spawning_for] != [PoolId::NONE; 3]
    }

    pub(crate) fn is_spawning_for(self, pool: PoolId) -> bool {
        self.spawning_for == pool
    }

    pub fn overflow_depth(self) -> u32 {
        self.overflow_depth
    }
}
