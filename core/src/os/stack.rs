//! Keeping calls that nest without limit from overflowing a thread's stack.

use std::cell::Cell;
use std::sync::LazyLock;

use super::this_thread;
use crate::sync::MODELLED;

/// No worker's stack is smaller.
const LEAST_SIZE: usize = 64 << 10;
/// The least size of a further stack.
const EXTENSION_SIZE: usize = 16 << 20;
/// This many levels stay on their thread, however much stack their own code has used.
const FREE_LEVELS: usize = 4;
/// A smaller stack has no room for those.
const ROOMY_SIZE: usize = FREE_LEVELS * LEAST_SIZE;

/// The stack that the standard library gives a new thread.
static DEFAULT_SIZE: LazyLock<usize> = LazyLock::new(|| {
    let set = std::env::var("RUST_MIN_STACK").ok();
    set.and_then(|bytes| bytes.parse().ok()).unwrap_or(2 << 20)
});

/// How full a worker's stack is.
#[derive(Clone)]
pub struct Stack {
    start: usize,
    /// Zero until the system has been asked.
    size: Cell<usize>,
    requested: Option<usize>,
    levels: Cell<usize>,
    /// Whether this is a further stack.
    is_extended: bool,
}

impl Stack {
    /// Call near the start of a thread for which a stack of this size was `requested`.
    pub fn new(requested: Option<usize>) -> Self {
        Self {
            start: this_thread::stack_position(),
            size: Cell::new(0),
            requested,
            levels: Cell::new(0),
            is_extended: false,
        }
    }

    /// Whether this thread has about as much stack left as a new one would have.
    pub fn is_like_new() -> bool {
        let here = this_thread::stack_position();
        // A coroutine's stack is not the thread's, and its size is unknown.
        let own = this_thread::stack().filter(|stack| stack.contains(&here));
        // A sanitizer may move locals off the stack.
        let own = own.or_else(|| cfg!(millpond_sanitized).then_some(0..0));
        MODELLED || own.is_some_and(|stack| here - stack.start >= *DEFAULT_SIZE / 8 * 7)
    }

    /// Whether nested calls, with `other_levels` that `nest` did not count, have used half of it.
    pub fn is_low(&self, other_levels: usize) -> bool {
        let is_roomy = self.requested.is_none_or(|size| size >= ROOMY_SIZE);
        if is_roomy && self.levels.get() + other_levels < FREE_LEVELS {
            return false;
        } else if self.size.get() == 0 {
            let left = this_thread::stack().map(|all| self.start.saturating_sub(all.start));
            (self.size).set(left.or(self.requested).unwrap_or(LEAST_SIZE));
        }
        self.start.saturating_sub(this_thread::stack_position()) > self.size.get() / 2
    }

    /// Counts `run` as one more level.
    pub fn nest(&self, run: impl FnOnce()) {
        self.levels.set(self.levels.get() + 1);
        run();
        self.levels.set(self.levels.get() - 1);
    }

    /// For a stack that `is_low`: calls `run` on a new thread, and blocks meanwhile. Calls it here
    /// if no thread can be had. `run` is given its stack, and told whether it has moved.
    pub fn extend(&self, run: impl FnOnce(Self, bool) + Send) {
        // Half of it is used before the next, which leaves each task what the worker's own had.
        let own = self.size.get().max(self.requested.unwrap_or(0));
        let size = match self.is_extended {
            true => self.size.get(),
            false => EXTENSION_SIZE.max(own.saturating_mul(2)),
        };
        let mut builder = std::thread::Builder::new().stack_size(size);
        if let Some(name) = std::thread::current().name() {
            builder = builder.name(name.into());
        }
        let (outer, mut run) = (self.clone(), Some(run));
        std::thread::scope(|threads| {
            let moved = || {
                let stack = Self {
                    start: this_thread::stack_position(),
                    size: Cell::new(size),
                    is_extended: true,
                    ..{ outer }
                };
                run.take().map(|run| run(stack, true))
            };
            // Joined by hand, since the scope would not wait for thread-local destructors.
            drop(
                builder
                    .spawn_scoped(threads, moved)
                    .map(|thread| thread.join()),
            );
        });
        run.into_iter().for_each(|run| run(self.clone(), false));
    }
}
