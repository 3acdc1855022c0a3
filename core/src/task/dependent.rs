//! A task that waits for other tasks.
//!
//! Its cell holds its *input*, a tree whose leaves are those tasks' handles. Each of them has a
//! [`Link`] back, and whoever publishes its outcome notes that in the tree. The input is
//!
//! - *open* until some note gives the one [`Verdict`]. Whoever made that note acts on it.
//! - *ready* after a verdict of success, and only then may the task be run.
//! - *gone* once whoever has claimed the task has taken it. Later notes do nothing.
//!
//! The input's lock comes before that of a dependency's watchers, and no user code runs under it.
//! A failure spreads through a list, and a cancellation through another, so neither recurses.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::cell::{HandleRef, Publisher, QueueRef};
use super::id::PoolId;
use super::outcome::TaskError;
use super::watchers::Links;
use crate::sync::unwind::Payload;
use crate::sync::{Mutex, Scoped, Time, plain_thread_local, unwind};

/// Keeps a cell's count of owners from overflowing. Their handles alone would take 64 GiB.
const MOST_DEPENDENCIES: u32 = 1 << 31;

/// `None` while it is open.
pub type Verdict = Option<Result<(), TaskError>>;

/// A part of an input. Its leaves are numbered from 0, in the order in which it links them.
///
/// It gives a verdict once, and after a failure is only dropped. Dropping it never panics.
pub trait Part: Send + 'static {
    fn link(&mut self, linker: &mut Linker<'_>) -> Verdict;

    /// The task of this leaf has ended.
    fn note(&mut self, leaf: u32, unwanted: &mut Unwanted) -> Verdict;

    /// The first leaf, from this one on, that it still waits for.
    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)>;
}

pub trait Input: Part {
    type Output;

    /// Only after a verdict of success.
    fn take(self) -> Self::Output;
}

/// A task that something waits for.
#[derive(Clone)]
pub struct Upstream {
    pub task: QueueRef,
    pub pool: PoolId,
    /// The wait may end without it.
    pub is_optional: bool,
}

/// Values that an input no longer needs, to be dropped once its lock is free.
#[derive(Default)]
pub struct Unwanted(Vec<Box<dyn Send>>);

impl Unwanted {
    pub fn push(&mut self, value: impl Send + 'static) {
        self.0.push(Box::new(value));
    }
}

/// Leads from a task to one leaf of a task that depends on it.
pub struct Link {
    task: QueueRef,
    leaf: u32,
}

impl Link {
    pub(super) fn is_needed(&self) -> bool {
        self.task.is_unclaimed()
    }
}

/// Gives a task's leaves their numbers and their links.
pub struct Linker<'a> {
    task: &'a QueueRef,
    leaves: u32,
    unwanted: Unwanted,
}

impl<'a> Linker<'a> {
    pub fn new(task: &'a QueueRef) -> Self {
        let (leaves, unwanted) = (0, Unwanted::default());
        Self {
            task,
            leaves,
            unwanted,
        }
    }

    /// Adds a leaf. Returns `false` if its task is done, so that it will not be noted.
    #[inline]
    pub fn link<T>(&mut self, to: &HandleRef<T>) -> bool {
        let leaf = self.leaves;
        self.leaves += 1;
        assert!(leaf < MOST_DEPENDENCIES, "a task has too many dependencies");
        to.link(|| Link {
            task: self.task.clone(),
            leaf,
        })
    }

    #[inline]
    pub fn leaves(&self) -> u32 {
        self.leaves
    }

    #[inline]
    pub fn unwanted(&mut self) -> &mut Unwanted {
        &mut self.unwanted
    }
}

/// What becomes of a task after its verdict. The layers above supply it, since it needs the pool.
pub struct Kind {
    /// It is in no pool's accounts: it only stands for the attempts of a task that is retried.
    pub is_proxy: bool,
    /// Runs no user code for a success, unless the task is a proxy.
    pub act: fn(QueueRef, Result<(), TaskError>, &Relay),
}

/// Where and when a dependent task goes on.
#[derive(Clone, Copy)]
pub struct Destination {
    pub kind: &'static Kind,
    pub pool: PoolId,
    /// `Time::FIRST` unless it has a delay too.
    pub due: Time,
}

impl Destination {
    /// Reads no clock unless there is a delay.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.due == Time::FIRST || self.due.has_passed()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    Ready,
    Failed,
}

/// An input, as a cell holds it.
pub struct Inputs<I> {
    state: Mutex<(Option<I>, Phase)>,
    destination: Destination,
}

impl<I: Input> Inputs<I> {
    #[inline]
    pub fn new(input: I, destination: Destination) -> Self {
        let state = Mutex::new((Some(input), Phase::Open));
        Self { state, destination }
    }

    #[inline]
    pub(super) fn take(&self) -> Option<I> {
        self.state.lock().0.take()
    }

    #[inline]
    fn decide(&self, step: impl FnOnce(&mut I) -> Verdict) -> Verdict {
        let (input, phase) = &mut *self.state.lock();
        let verdict = step(input.as_mut().filter(|_| *phase == Phase::Open)?)?;
        *phase = if verdict.is_ok() {
            Phase::Ready
        } else {
            Phase::Failed
        };
        Some(verdict)
    }
}

/// `Inputs` with its type erased.
pub trait Awaited: Send + Sync {
    fn destination(&self) -> &Destination;
    fn is_ready(&self) -> bool;
    fn link(&self, linker: &mut Linker<'_>) -> Verdict;
    fn note(&self, leaf: u32, unwanted: &mut Unwanted) -> Verdict;
    fn next_open(&self, from: u32) -> Option<(u32, Upstream)>;
}

impl<I: Input> Awaited for Inputs<I> {
    fn destination(&self) -> &Destination {
        &self.destination
    }

    fn is_ready(&self) -> bool {
        self.state.lock().1 == Phase::Ready
    }

    fn link(&self, linker: &mut Linker<'_>) -> Verdict {
        self.decide(|input| input.link(linker))
    }

    fn note(&self, leaf: u32, unwanted: &mut Unwanted) -> Verdict {
        self.decide(|input| input.note(leaf, unwanted))
    }

    fn next_open(&self, from: u32) -> Option<(u32, Upstream)> {
        let (input, phase) = &mut *self.state.lock();
        input
            .as_mut()
            .filter(|_| *phase == Phase::Open)?
            .next_open(from)
    }
}

/// The links of tasks that have just been ended, and whose dependents have not been told.
#[derive(Default)]
pub struct Relay(RefCell<VecDeque<Link>>);

impl Relay {
    /// Publishes as `publisher` does, but leaves the links here.
    pub fn before<'a>(&'a self, publisher: &'a impl Publisher) -> impl Publisher {
        Relayed(self, publisher)
    }

    fn pop(&self) -> Option<Link> {
        self.0.borrow_mut().pop_front()
    }
}

struct Relayed<'a, P>(&'a Relay, &'a P);

impl<P: Publisher> Publisher for Relayed<'_, P> {
    fn notify(&self, links: Links) {
        links.for_each(|link| self.0.0.borrow_mut().push_back(link));
    }

    fn absorb_panic(&self, payload: Payload) {
        self.1.absorb_panic(payload);
    }
}

/// What is left to do after a step under an input's lock.
struct News {
    task: QueueRef,
    kind: &'static Kind,
    verdict: Verdict,
    unwanted: Unwanted,
}

impl News {
    #[inline]
    fn of(
        task: QueueRef,
        step: impl FnOnce(&QueueRef, &dyn Awaited) -> (Verdict, Unwanted),
    ) -> Self {
        let awaited = task.awaited().expect("only a dependent task is linked");
        let (kind, (verdict, unwanted)) = (awaited.destination().kind, step(&task, awaited));
        Self {
            task,
            kind,
            verdict,
            unwanted,
        }
    }

    #[inline]
    fn through(Link { task, leaf }: Link) -> Self {
        task.prefetch();
        Self::of(task, |_, awaited| {
            let mut unwanted = Unwanted::default();
            (awaited.note(leaf, &mut unwanted), unwanted)
        })
    }

    #[inline]
    fn leads_to_user_code(&self) -> bool {
        !self.unwanted.0.is_empty() || self.kind.is_proxy || matches!(self.verdict, Some(Err(_)))
    }

    /// Acts on it, and on all that follows from that.
    fn spread(self) {
        let (relay, mut next) = (Relay::default(), Some(self));
        while let Some(news) = next {
            (news.unwanted.0.into_iter()).for_each(|value| unwind::ignore(|| drop(value)));
            if let Some(verdict) = news.verdict {
                (news.kind.act)(news.task, verdict, &relay);
            }
            next = relay.pop().map(Self::through);
        }
    }
}

/// Links a new task to those that it depends on.
pub fn start(task: QueueRef) {
    let link = |task: &QueueRef, awaited: &dyn Awaited| {
        let mut linker = Linker::new(task);
        (awaited.link(&mut linker), linker.unwanted)
    };
    News::of(task, link).spread();
}

pub(super) fn notify(links: Links, publisher: &(impl Publisher + ?Sized)) {
    links.for_each(|link| {
        let news = News::through(link);
        if !news.leads_to_user_code() {
            return news.spread();
        }
        let mut news = Some(news);
        publisher.drop_late(&mut || news.take().into_iter().for_each(News::spread));
    });
}

type Drops = RefCell<Vec<Box<dyn FnOnce()>>>;

plain_thread_local! {
    static DROPS: Scoped<Drops> = Scoped::new();
}

/// Calls `cancel`, which drops a handle that cancels its task. Inside another such call it is put
/// off until that has ended, since the task may hold the next such handle.
pub fn cancel_in_turn(cancel: impl FnOnce() + 'static) {
    Scoped::with(&DROPS, |outer| match outer {
        Some(list) => list.borrow_mut().push(Box::new(cancel)),
        None => {
            let list = Drops::default();
            let pop = || list.borrow_mut().pop();
            Scoped::set(&DROPS, Some(&list), || {
                cancel();
                std::iter::from_fn(pop).for_each(|cancel| cancel());
            });
        }
    });
}
