//! Describing a pool, and starting it.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, io, mem, thread};

use millpond_core::global;
use millpond_core::os::usable_cpus;
use millpond_core::registry::Hooks;
use millpond_core::settings::Settings;
use millpond_core::settings::read::env::rayon_threads;
use millpond_core::worker::{Hosted, Worker};

use crate::current::max_num_threads;
use crate::error::{Cause, ThreadPoolBuildError};
use crate::pool::ThreadPool;
use crate::thread::{CustomSpawn, DefaultSpawn, SetUp, ThreadBuilder, ThreadSpawn};

type PanicHandler = Box<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;

/// Builds a [`ThreadPool`], or the global pool.
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    options: Options,
    spawn: S,
}

#[derive(Default)]
struct Options {
    num_threads: usize,
    use_current_thread: bool,
    thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    on_panic: Option<PanicHandler>,
    set_up: SetUp,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        let (options, spawn) = Default::default();
        Self { options, spawn }
    }
}

impl ThreadPoolBuilder {
    /// A builder with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds a pool for the length of `with_pool`, and then waits for its threads. Each of them
    /// calls `wrapper`, which may borrow, and must call [`ThreadBuilder::run`].
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|threads| {
            let spawn =
                |it: ThreadBuilder| (it.standard().spawn_scoped(threads, || wrapper(it))).map(drop);
            Ok(with_pool(&self.spawn_handler(spawn).build()?))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Starts the threads of a new pool.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started, or [`use_current_thread`](Self::use_current_thread) is set
    /// on a thread that is in a pool.
    pub fn build(self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.start(false).map_err(ThreadPoolBuildError)
    }

    /// Starts the global pool, which millpond's free functions use too.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build), and if there is a global pool already.
    pub fn build_global(self) -> Result<(), ThreadPoolBuildError> {
        let may_borrow = !(S::IS_CUSTOM || self.options.sets_up_threads());
        let start = || {
            self.start(may_borrow)
                .map(|pool| (pool.scheduler().clone(), pool))
        };
        let pool = global::set_with(start).unwrap_or(Err(Cause::GlobalPoolAlreadyInitialized));
        // It never ends.
        pool.map(mem::forget).map_err(ThreadPoolBuildError)
    }

    /// If callers `may_borrow` its workers, they work in their places.
    fn start(self, may_borrow: bool) -> Result<ThreadPool, Cause> {
        let Self {
            mut options,
            mut spawn,
        } = self;
        if options.use_current_thread && Worker::with_current(|worker| worker.is_some()) {
            return Err(Cause::CurrentThreadAlreadyInPool);
        }
        let (count, mut hooks) = (options.count(), Hooks::aborting());
        if let Some(handler) = options.on_panic.take() {
            hooks.on_detached_panic = Some(handler);
        }
        if !may_borrow {
            let refuse = |_| Err(io::Error::other("a ThreadPool has a fixed set of threads"));
            hooks.thread_factory = Some(Box::new(refuse));
        }
        let settings = Settings {
            name: "rayon".into(),
            ..Settings::with_sizes(count, count)
        };
        let pool = ThreadPool::owning(global::new_pool(settings, hooks));
        // All exist before any starts, in case a start handler broadcasts.
        let workers: Vec<_> = (0..count).map(|_| Hosted::new(pool.scheduler())).collect();
        for (index, worker) in workers.into_iter().enumerate() {
            let name = options.thread_name.as_mut().map(|name| name(index));
            if index == 0 && options.use_current_thread {
                worker.adopt();
            } else {
                let thread = ThreadBuilder::new(worker, index, name, options.set_up.clone());
                spawn.spawn(thread).map_err(Cause::Io)?;
            }
        }
        Ok(pool)
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// The number of threads. The default, which 0 also gives, is `RAYON_NUM_THREADS` or else the
    /// number of CPUs.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.options.num_threads = num_threads;
        self
    }

    /// Makes the thread that builds the pool its worker 0, for good. That thread runs jobs only while
    /// it waits or yields, and calls no handlers. The pool's memory is never freed.
    pub fn use_current_thread(mut self) -> Self {
        self.options.use_current_thread = true;
        self
    }

    /// Names each thread, given its index.
    pub fn thread_name<F>(mut self, closure: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.options.thread_name = Some(Box::new(closure));
        self
    }

    /// The size of each thread's stack, in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.options.set_up.stack_size = Some(stack_size);
        self
    }

    /// Has `spawn` start the threads, in the order of their indexes. Each must call
    /// [`ThreadBuilder::run`].
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        let (options, spawn) = (self.options, CustomSpawn(spawn));
        ThreadPoolBuilder { options, spawn }
    }

    /// Takes the panics that have no caller to resume in: those of `spawn` and of the other
    /// handlers. Without it they abort the process, as a panic of its own does.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.options.on_panic = Some(Box::new(panic_handler));
        self
    }

    /// Is called on each thread, with its index, before its first job.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.set_up.on_start = Some(Arc::new(start_handler));
        self
    }

    /// Is called on each thread, with its index, after its last job.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.set_up.on_exit = Some(Arc::new(exit_handler));
        self
    }

    /// A hint to run each worker's oldest job first, which millpond does not follow.
    #[deprecated(note = "`scope_fifo` and `spawn_fifo` keep jobs in order")]
    pub fn breadth_first(self) -> Self {
        self
    }
}

impl Options {
    fn count(&self) -> usize {
        let asked = Some(self.num_threads).filter(|count| *count > 0);
        (asked.or_else(rayon_threads).unwrap_or_else(usable_cpus)).min(max_num_threads())
    }

    /// Whether jobs may count on what the pool's own threads have.
    fn sets_up_threads(&self) -> bool {
        let SetUp {
            stack_size,
            on_start,
            on_exit,
        } = &self.set_up;
        self.thread_name.is_some()
            || stack_size.is_some()
            || on_start.is_some()
            || on_exit.is_some()
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.options.num_threads)
            .field("use_current_thread", &self.options.use_current_thread)
            .field("stack_size", &self.options.set_up.stack_size)
            .finish_non_exhaustive()
    }
}
