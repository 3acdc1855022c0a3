//! Calling hooks and destructors so that their panics cost nothing.

use std::any::Any;

use super::hooks::{Hook, TaskHook, TaskInfo};
use super::shared::Shared;
use super::tally::Count;
use crate::work::unwind::{self, Payload};

impl Shared {
    pub(super) fn call_hook(&self, hook: &Hook) {
        if let Some(hook) = hook {
            self.contain(hook);
        }
    }

    #[inline]
    pub(super) fn call_task_hook(&self, hook: &TaskHook, panic: Option<&(dyn Any + Send)>) {
        if let Some(hook) = hook {
            self.contain(|| hook(&TaskInfo { panic }));
        }
    }

    /// Runs user code, and reports its panic instead of unwinding.
    pub(crate) fn contain<R>(&self, user_code: impl FnOnce() -> R) -> Option<R> {
        unwind::catch(user_code)
            .map_err(|payload| self.absorb_panic(payload))
            .ok()
    }

    /// Drops users' values one at a time, since two panicking destructors at once would abort.
    pub(crate) fn drop_each<T>(&self, values: impl IntoIterator<Item = T>) {
        for value in values {
            self.contain(|| drop(value));
        }
    }

    /// Counts a panic and shows it to `on_panic`, whose own panic is only counted.
    #[cold]
    pub(super) fn report_panic(&self, payload: &(dyn Any + Send)) {
        self.count(Count::Panicked);
        if let Some(hook) = &self.hooks.on_panic
            && let Err(own) = unwind::catch(|| hook(payload))
        {
            self.count(Count::Panicked);
            unwind::dispose(own);
        }
    }

    /// Reports a panic that no handle will carry, and drops it.
    #[cold]
    pub(crate) fn absorb_panic(&self, payload: Payload) {
        self.report_panic(&*payload);
        if let Err(next) = unwind::catch(|| drop(payload)) {
            self.report_panic(&*next);
            unwind::dispose(next);
        }
    }
}
