//! A map's function, with or without a state for each thread.

use std::mem;

use millpond_core::sync::thread::Thread;
use millpond_core::sync::{Mutex, thread};
use millpond_core::worker::MapForks;

pub(super) trait Function<T>: Send + Sync {
    type Output;
    /// What a thread holds while it runs a chunk.
    type State;

    fn check_out(&self) -> Self::State;
    fn call(&self, state: &mut Self::State, item: T) -> Self::Output;
    fn check_in(&self, _: Self::State) {}

    /// Drops the states. No item may start any more.
    fn close(&self, _: &MapForks) {}
}

pub(super) struct Stateless<F>(pub(super) F);

impl<T, R, F: Fn(T) -> R + Send + Sync> Function<T> for Stateless<F> {
    type Output = R;
    type State = ();

    fn check_out(&self) {}

    #[inline]
    fn call(&self, (): &mut (), item: T) -> R {
        (self.0)(item)
    }
}

pub(super) struct Stateful<S, N, F> {
    init: N,
    f: F,
    states: Mutex<States<S>>,
}

struct States<S> {
    unused: Vec<S>,
    in_use: usize,
    closer: Option<Thread>,
}

impl<S, N, F> Stateful<S, N, F> {
    pub(super) fn new(init: N, f: F) -> Self {
        let states = Mutex::new(States {
            unused: Vec::new(),
            in_use: 0,
            closer: None,
        });
        Self { init, f, states }
    }
}

impl<T, R, S, N, F> Function<T> for Stateful<S, N, F>
where
    S: Send,
    N: Fn() -> S + Send + Sync,
    F: Fn(&mut S, T) -> R + Send + Sync,
{
    type Output = R;
    /// Made by the first item that needs it, so that a panic of `init` is that item's.
    type State = Option<S>;

    fn check_out(&self) -> Option<S> {
        let mut states = self.states.lock();
        states.in_use += 1;
        states.unused.pop()
    }

    #[inline]
    fn call(&self, state: &mut Option<S>, item: T) -> R {
        (self.f)(state.get_or_insert_with(&self.init), item)
    }

    fn check_in(&self, state: Option<S>) {
        let mut states = self.states.lock();
        states.unused.extend(state);
        states.in_use -= 1;
        let closer = states.closer.clone();
        drop(states);
        closer.iter().for_each(Thread::unpark);
    }

    fn close(&self, forks: &MapForks) {
        self.states.lock().closer = Some(thread::current());
        forks.wait_until(|| self.states.lock().in_use == 0, thread::park);
        let unused = mem::take(&mut self.states.lock().unused);
        forks.pool().user_code().drop_each(unused);
    }
}
