//! The application's callbacks.

use std::any::Any;
use std::{fmt, io};

use super::post::WorkerThread;
use crate::sync::thread::JoinHandle;

pub(super) type Hook = Option<Box<dyn Fn() + Send + Sync>>;
pub(super) type TaskHook = Option<Box<dyn Fn(&TaskInfo<'_>) + Send + Sync>>;
type PanicHook = Option<Box<dyn Fn(&(dyn Any + Send)) + Send + Sync>>;
type ThreadFactory = Option<Box<dyn Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) thread_factory: ThreadFactory,
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) before_task: TaskHook,
    pub(crate) after_task: TaskHook,
    pub(crate) on_panic: PanicHook,
    pub(crate) on_terminated: Hook,
}

/// What [`before_task`](crate::Builder::before_task) and
/// [`after_task`](crate::Builder::after_task) are told about a task.
pub struct TaskInfo<'a> {
    pub(super) panic: Option<&'a (dyn Any + Send)>,
}

impl TaskInfo<'_> {
    /// The payload, if the task panicked. Always `None` in `before_task`.
    pub fn panic(&self) -> Option<&(dyn Any + Send)> {
        self.panic
    }
}

impl fmt::Debug for TaskInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskInfo")
            .field("panicked", &self.panic.is_some())
            .finish()
    }
}
