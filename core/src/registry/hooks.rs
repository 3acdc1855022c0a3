//! The application's callbacks, and calling user code so that its panics cost nothing.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::{fmt, io};

use super::activity::WorkerDump;
use super::spawn::WorkerThread;
use crate::sync::thread::JoinHandle;
use crate::sync::unwind::Payload;
use crate::sync::{AtomicU64, Ordering, unwind};
use crate::task::Publisher;

type Hook = Option<Box<dyn Fn() + Send + Sync>>;
type TaskHook = Option<Box<dyn Fn(&TaskInfo<'_>) + Send + Sync>>;
type PanicHook = Option<Box<dyn Fn(&(dyn Any + Send)) + Send + Sync>>;
type SlowTaskHook = Option<Box<dyn Fn(&WorkerDump) + Send + Sync>>;
type ThreadFactory = Option<Box<dyn Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync>>;

#[derive(Default)]
pub struct Hooks {
    pub thread_factory: ThreadFactory,
    pub on_thread_start: Hook,
    pub on_thread_stop: Hook,
    pub before_task: TaskHook,
    pub after_task: TaskHook,
    pub on_panic: PanicHook,
    pub on_slow_task: SlowTaskHook,
    pub on_terminated: Hook,
    /// Takes the panic of a fork that nothing waits for, in the place of `on_panic`.
    pub on_detached_panic: Option<Box<dyn Fn(Payload) + Send + Sync>>,
}

impl Hooks {
    /// Rayon's default: a panic that nobody would ever learn of ends the process.
    pub fn aborting() -> Self {
        let mut hooks = Self::default();
        hooks.on_detached_panic = Some(Box::new(|_| std::process::abort()));
        hooks
    }
}

impl Drop for Hooks {
    // One at a time, since two panicking destructors at once would abort.
    fn drop(&mut self) {
        unwind::ignore(|| self.thread_factory = None);
        for hook in [
            &mut self.on_thread_start,
            &mut self.on_thread_stop,
            &mut self.on_terminated,
        ] {
            unwind::ignore(|| *hook = None);
        }
        unwind::ignore(|| self.before_task = None);
        unwind::ignore(|| self.after_task = None);
        unwind::ignore(|| self.on_panic = None);
        unwind::ignore(|| self.on_slow_task = None);
        unwind::ignore(|| self.on_detached_panic = None);
    }
}

/// What `before_task` and
/// `after_task` are told about a task.
pub struct TaskInfo<'a> {
    name: Option<&'a str>,
    panic: Option<&'a (dyn Any + Send)>,
}

impl TaskInfo<'_> {
    /// The task's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name
    }

    /// The payload, if the task panicked. Always `None` in `before_task`.
    pub fn panic(&self) -> Option<&(dyn Any + Send)> {
        self.panic
    }
}

impl fmt::Debug for TaskInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskInfo")
            .field("name", &self.name)
            .field("panicked", &self.panic.is_some())
            .finish()
    }
}

/// A pool's hooks, and its count of panics. Nothing here may be called under a lock.
pub struct UserCode {
    hooks: Hooks,
    panics: AtomicU64,
}

impl UserCode {
    pub fn new(hooks: Hooks) -> Self {
        let panics = AtomicU64::new(0);
        Self { hooks, panics }
    }

    pub fn panics(&self) -> u64 {
        self.panics.load(Ordering::Relaxed)
    }

    pub fn has_thread_factory(&self) -> bool {
        self.hooks.thread_factory.is_some()
    }

    /// Whether the application prepares each worker's thread, or clears up after it.
    pub fn sets_up_threads(&self) -> bool {
        self.has_thread_factory()
            || self.hooks.on_thread_start.is_some()
            || self.hooks.on_thread_stop.is_some()
    }

    pub fn spawn(&self, worker: WorkerThread) -> io::Result<JoinHandle<()>> {
        let Some(factory) = &self.hooks.thread_factory else {
            return worker.spawn();
        };
        let panicked = || Err(io::Error::other("the thread factory panicked"));
        self.contain(|| factory(worker)).unwrap_or_else(panicked)
    }

    pub fn call(&self, hook: fn(&Hooks) -> &Hook) {
        if let Some(hook) = hook(&self.hooks) {
            self.contain(hook);
        }
    }

    #[inline]
    pub fn before_task(&self, name: Option<&str>) {
        if let Some(hook) = &self.hooks.before_task {
            self.contain(|| hook(&TaskInfo { name, panic: None }));
        }
    }

    #[inline]
    pub fn after_task(&self, name: Option<&str>, panic: Option<&(dyn Any + Send)>) {
        panic.inspect(|payload| self.report_panic(*payload));
        if let Some(hook) = &self.hooks.after_task {
            self.contain(|| hook(&TaskInfo { name, panic }));
        }
    }

    #[inline]
    pub fn has_after_task(&self) -> bool {
        self.hooks.after_task.is_some()
    }

    pub fn on_slow_task(&self, worker: &WorkerDump) {
        if let Some(hook) = &self.hooks.on_slow_task {
            self.contain(|| hook(worker));
        }
    }

    /// Runs user code, and reports its panic instead of unwinding.
    pub fn contain<R>(&self, user_code: impl FnOnce() -> R) -> Option<R> {
        let outcome = unwind::catch(user_code);
        outcome.map_err(|payload| self.absorb_panic(payload)).ok()
    }

    /// Runs user code that nothing waits for. If the hook for its panic panics too, that aborts.
    #[inline]
    pub fn run_detached(&self, user_code: impl FnOnce()) {
        match (unwind::catch(user_code), &self.hooks.on_detached_panic) {
            (Ok(()), _) => {}
            (Err(payload), None) => self.absorb_panic(payload),
            (Err(payload), Some(hook)) => {
                let guard = unwind::AbortOnUnwind;
                self.report_panic(&*payload);
                hook(payload);
                guard.disarm();
            }
        }
    }

    /// Drops users' values one at a time, since two panicking destructors at once would abort.
    pub fn drop_each<T>(&self, values: impl IntoIterator<Item = T>) {
        for value in values {
            self.contain(|| drop(value));
        }
    }

    /// Holds `value` until the result is dropped, and then drops it as `drop_each` does.
    #[inline]
    pub fn guard<T>(&self, value: T) -> Guarded<'_, T> {
        Guarded(Some(value), self)
    }

    /// Counts a panic and shows it to `on_panic`, whose own panic is only counted.
    #[cold]
    pub fn report_panic(&self, payload: &(dyn Any + Send)) {
        self.panics.fetch_add(1, Ordering::Relaxed);
        if let Some(hook) = &self.hooks.on_panic
            && let Err(own) = unwind::catch(|| hook(payload))
        {
            self.panics.fetch_add(1, Ordering::Relaxed);
            unwind::dispose(own);
        }
    }
}

/// A user's value whose destructor's panic costs no result, and aborts nothing while another panic
/// is unwinding.
pub struct Guarded<'a, T>(Option<T>, &'a UserCode);

impl<T> Deref for Guarded<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl<T> DerefMut for Guarded<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only the drop takes it")
    }
}

impl<T> Drop for Guarded<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.1.drop_each(self.0.take());
    }
}

impl Publisher for UserCode {
    /// Reports a panic that no handle will carry, and drops it.
    #[cold]
    fn absorb_panic(&self, payload: Payload) {
        self.report_panic(&*payload);
        if let Err(next) = unwind::catch(|| drop(payload)) {
            self.report_panic(&*next);
            unwind::dispose(next);
        }
    }
}
