//! One of a pool's threads, and the ways to start it.

use std::sync::Arc;
use std::{fmt, io, thread};

use millpond_core::worker::Hosted;

use crate::current::set_former_index;

pub(crate) type Handler = Option<Arc<dyn Fn(usize) + Send + Sync>>;

/// What a builder asks of each of its threads.
#[derive(Clone, Default)]
pub(crate) struct SetUp {
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_start: Handler,
    pub(crate) on_exit: Handler,
}

/// A worker in need of a thread, as given to a
/// [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler).
pub struct ThreadBuilder {
    worker: Hosted,
    index: usize,
    name: Option<String>,
    set_up: SetUp,
}

impl ThreadBuilder {
    pub(crate) fn new(worker: Hosted, index: usize, name: Option<String>, set_up: SetUp) -> Self {
        Self {
            worker,
            index,
            name,
            set_up,
        }
    }

    /// The worker's number in its pool, from zero.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that the thread should have.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The size of stack that the thread should have.
    pub fn stack_size(&self) -> Option<usize> {
        self.set_up.stack_size
    }

    /// Works on this thread until the pool has been dropped and its jobs are done.
    pub fn run(self) {
        let (index, set_up) = (self.index, &self.set_up);
        let call = |handler: &Handler| handler.iter().for_each(|it| it(index));
        let on_exit = || {
            set_former_index(Some(index));
            call(&set_up.on_exit);
        };
        self.worker.run(|| call(&set_up.on_start), on_exit);
        set_former_index(None);
    }

    /// A standard builder with the name and the stack size.
    pub(crate) fn standard(&self) -> thread::Builder {
        let named = (self.name.iter().cloned()).fold(thread::Builder::new(), thread::Builder::name);
        (self.stack_size().into_iter()).fold(named, thread::Builder::stack_size)
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size())
            .finish_non_exhaustive()
    }
}

/// A way to start a thread. Programs can name neither this nor the two types that have it.
pub trait ThreadSpawn {
    /// Whether the threads may have been prepared in some way.
    const IS_CUSTOM: bool;

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()>;
}

#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    const IS_CUSTOM: bool = false;

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        thread.standard().spawn(|| thread.run()).map(drop)
    }
}

#[derive(Debug)]
pub struct CustomSpawn<F>(pub(crate) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    const IS_CUSTOM: bool = true;

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        (self.0)(thread)
    }
}
