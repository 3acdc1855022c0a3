//! Keeping calls that nest without limit from overflowing a thread's stack.

#![allow(unsafe_code)]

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
pub struct Stack {
    start: Cell<usize>,
    /// Zero until the system has been asked.
    size: Cell<usize>,
    requested: Cell<Option<usize>>,
    levels: Cell<usize>,
    /// Whether this is a further stack.
    is_extended: Cell<bool>,
}

impl Stack {
    /// Call near the start of a thread for which a stack of this size was `requested`.
    pub fn new(requested: Option<usize>) -> Self {
        Self {
            start: Cell::new(this_thread::stack_position()),
            size: Cell::new(0),
            requested: Cell::new(requested),
            levels: Cell::new(0),
            is_extended: Cell::new(false),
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
        let is_roomy = self.requested.get().is_none_or(|size| size >= ROOMY_SIZE);
        if is_roomy && self.levels.get() + other_levels < FREE_LEVELS {
            return false;
        } else if self.size.get() == 0 {
            let left = this_thread::stack().map(|all| self.start.get().saturating_sub(all.start));
            (self.size).set(left.or(self.requested.get()).unwrap_or(LEAST_SIZE));
        }
        self.start
            .get()
            .saturating_sub(this_thread::stack_position())
            > self.size.get() / 2
    }

    /// Stands for the stack of this thread, which is not the worker's own, while `run` runs.
    pub fn on_this_thread(&self, run: impl FnOnce()) {
        let own = (
            self.start.replace(this_thread::stack_position()),
            self.size.take(),
            self.requested.take(),
        );
        run();
        self.start.set(own.0);
        self.size.set(own.1);
        self.requested.set(own.2);
    }

    /// Counts `run` as one more level.
    pub fn nest(&self, run: impl FnOnce()) {
        self.levels.set(self.levels.get() + 1);
        run();
        self.levels.set(self.levels.get() - 1);
    }

    /// For a stack that `is_low`: calls `run` on a new thread, and blocks meanwhile. Calls it here
    /// if no thread can be had. The flag tells `run` whether it has moved.
    pub fn extend<T: Send, A: Send>(&self, shared: &T, argument: A, run: fn(&T, A, bool)) {
        struct Lent<'a, T>(&'a T);
        // SAFETY: the value is `Send`, and its owner does not touch it until the thread has ended.
        // `run` captures nothing, so the thread has no other way to the owner's data.
        unsafe impl<T: Send> Send for Lent<'_, T> {}

        // Half of it is used before the next, which leaves each task what the worker's own had.
        let was_extended = self.is_extended.replace(true);
        let own = self.size.get().max(self.requested.get().unwrap_or(0));
        let size = match was_extended {
            true => self.size.get(),
            false => EXTENSION_SIZE.max(own.saturating_mul(2)),
        };
        let outer = (self.start.get(), self.size.replace(size));
        let (lent, mut argument) = ((Lent(self), Lent(shared)), Some(argument));
        let mut builder = std::thread::Builder::new().stack_size(size);
        if let Some(name) = std::thread::current().name() {
            builder = builder.name(name.into());
        }
        std::thread::scope(|threads| {
            let argument = &mut argument;
            let moved = move || {
                let (stack, shared) = { lent };
                stack.0.start.set(this_thread::stack_position());
                argument
                    .take()
                    .into_iter()
                    .for_each(|it| run(shared.0, it, true));
            };
            // Joined by hand, since the scope would not wait for thread-local destructors.
            builder
                .spawn_scoped(threads, moved)
                .map(|thread| thread.join())
                .is_ok()
        });
        self.start.set(outer.0);
        self.size.set(outer.1);
        self.is_extended.set(was_extended);
        argument.into_iter().for_each(|it| run(shared, it, false));
    }
}
