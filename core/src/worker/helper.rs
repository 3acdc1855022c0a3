//! Running the tasks that a wait depends on, since there may be no other thread to run them.
//!
//! A helper walks up from the tasks that it waits for, through any pool, and runs each task that it
//! may after those that this one depends on. It *sets aside* those that it cannot run yet, and comes
//! back to one only when that is announced. So its work is linear, however often it has to park.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use super::current::Worker;
use super::handles::{self, JOINS_OWN_KEY, Progress};
use super::wait;
use crate::scheduler::growth;
use crate::sync::Deadline;
use crate::task::dependent::Upstream;
use crate::task::{Frame, Inbox, PoolId, QueueRef};

/// Fewer tasks than this are not worth a search for those that have ended.
const FEW: usize = 64;

/// A task, and the first of its leaves that has not been visited.
struct Visit(Upstream, u32);

/// The tasks that could not be run when they were visited.
#[derive(Default)]
struct Aside {
    /// Oldest first, so that what a helper does never depends on addresses.
    tasks: BTreeMap<u64, Upstream>,
    /// By address.
    numbers: HashMap<usize, u64>,
    last_number: u64,
    /// How many there may be before the next search for those that have ended.
    room: usize,
}

impl Aside {
    fn add(&mut self, upstream: Upstream) {
        if self.tasks.len() >= self.room {
            self.tasks.retain(|_, it| it.task.is_awaited());
            self.numbers = (self.tasks.iter())
                .map(|(number, it)| (it.task.address(), *number))
                .collect();
            self.room = FEW.max(2 * self.tasks.len());
        }
        self.last_number += 1;
        let number = self.numbers.entry(upstream.task.address());
        self.tasks
            .insert(*number.or_insert(self.last_number), upstream);
    }

    fn contains(&self, upstream: &Upstream) -> bool {
        self.numbers.contains_key(&upstream.task.address())
    }

    fn remove(&mut self, address: usize) -> Option<Upstream> {
        self.tasks.remove(&self.numbers.remove(&address)?)
    }
}

#[derive(Default)]
pub struct Helper {
    /// Each task is above one that waits for it.
    path: Vec<Visit>,
    /// Where on the path the next task is one of several choices.
    choices: Vec<usize>,
    aside: Aside,
    /// Those that wait for their turn, by key.
    blocked: BTreeMap<u64, VecDeque<Upstream>>,
    /// The key whose task it ran last.
    last_key: u64,
    /// Any one of the tasks that were added ends the wait.
    has_alternatives: bool,
    inbox: Option<Arc<Inbox>>,
    /// The pools of the tasks that were set aside.
    pools: Vec<PoolId>,
    /// It works for the owner of a task that was handed back, and so runs all such tasks.
    is_for_owner: bool,
}

impl Helper {
    /// Waits until a task that was handed back is ready, or has been claimed. Meanwhile it runs the
    /// tasks that this one depends on if they were handed back too.
    pub fn make_ready(task: &QueueRef, pool: PoolId) {
        let is_open = || task.is_unclaimed() && task.awaited().is_some_and(|it| !it.is_ready());
        let (inbox, is_optional) = (Arc::<Inbox>::default(), false);
        let mut helper = Self {
            inbox: Some(inbox.clone()),
            is_for_owner: true,
            ..Self::default()
        };
        helper.add(Upstream {
            task: task.clone(),
            pool,
            is_optional,
        });
        while is_open() {
            let may_park = || (task.subscribe(&inbox), is_open()).1;
            Worker::with_current(|worker| helper.run_or_park(worker, may_park, |_| false));
        }
    }

    /// Adds a task to wait for.
    pub fn add(&mut self, task: Upstream) {
        self.path.push(Visit(task, 0));
    }

    /// Says whether the wait can end although one of its tasks is stuck behind this thread.
    pub fn set_has_alternatives(&mut self, has_alternatives: bool) {
        self.has_alternatives = has_alternatives;
    }

    /// Runs a task, or else parks if `may_park`, which must see to it that this thread is unparked
    /// when the wait is over.
    pub fn run_or_park(
        &mut self,
        worker: Option<&Worker>,
        may_park: impl FnOnce() -> bool,
        depends_on: impl Fn(&Frame) -> bool,
    ) {
        if self.run_one(worker) {
            return;
        }
        let _entry = worker.map(|it| it.pool().queue().joiners().watch());
        self.inbox.get_or_insert_default().watch();
        // Nothing announces that a task has been handed back.
        if worker.is_some_and(|it| it.pool().registry().is_stopped()) {
            self.blocked.clear();
            let tasks = mem::take(&mut self.aside).tasks.into_values();
            self.path.extend(tasks.rev().map(|task| Visit(task, 0)));
        }
        if !self.run_one(worker) && may_park() {
            let is_needed = |frame: &Frame| {
                depends_on(frame)
                    || self
                        .aside
                        .tasks
                        .values()
                        .any(|it| it.task.depends_on(frame))
            };
            blocked_on_all(&self.pools, &|| {
                _ = wait::park_for_task(Deadline::NEVER, is_needed)
            });
        }
    }

    /// Returns `false` if there is nothing to do until there is news.
    pub fn run_one(&mut self, worker: Option<&Worker>) -> bool {
        self.leave_lost_choices();
        loop {
            while let Some(task) = self.next_on_path() {
                if self.try_run(worker, task) {
                    return true;
                }
            }
            let news = self.inbox.iter().flat_map(|inbox| inbox.take());
            let tasks = news.rev().filter_map(|address| self.aside.remove(address));
            self.path.extend(tasks.map(|task| Visit(task, 0)));
            if self.path.is_empty() {
                return worker.is_some_and(|worker| self.run_blocked(worker));
            }
        }
    }

    /// Turns back if the path goes through a choice that another has won. It looks at only a few of
    /// a long chain of them, which keeps the work linear.
    fn leave_lost_choices(&mut self) {
        let is_lost = |at: &usize| {
            let Visit(task, next) = &self.path[*at];
            let open = (task.task.awaited()).and_then(|it| it.next_open(next - 1));
            open.is_none_or(|(leaf, _)| leaf != next - 1)
        };
        let some = self.choices.iter().take(8).chain(self.choices.last());
        if let Some(at) = some.copied().find(is_lost) {
            self.shorten_path(at + 1);
        }
    }

    fn shorten_path(&mut self, len: usize) {
        self.path.truncate(len);
        while self.choices.pop_if(|at| *at + 1 >= len).is_some() {}
    }

    /// The next task whose dependencies have all been visited.
    fn next_on_path(&mut self) -> Option<Upstream> {
        loop {
            let Visit(below, from) = self.path.last_mut()?;
            let Some((leaf, mut task)) = (below.task.awaited()).and_then(|it| it.next_open(*from))
            else {
                let visit = self.path.pop();
                self.shorten_path(self.path.len());
                return visit.map(|visit| visit.0);
            };
            *from = leaf + 1;
            let is_choice = task.is_optional;
            task.is_optional |= below.is_optional;
            if !self.aside.contains(&task) {
                self.choices
                    .extend(is_choice.then_some(self.path.len() - 1));
                self.path.push(Visit(task, 0));
            }
        }
    }

    /// Runs a task, or sets it aside.
    fn try_run(&mut self, worker: Option<&Worker>, upstream: Upstream) -> bool {
        let (task, awaited) = (&upstream.task, upstream.task.awaited());
        if !task.is_awaited() {
            return false;
        }
        let own = worker.filter(|it| it.pool().id() == upstream.pool);
        if awaited.is_some_and(|it| it.destination().kind.is_proxy) {
            self.subscribe(&upstream);
            // The attempt that was visited may have made another before that.
            let attempt = awaited.and_then(|it| it.next_open(0)).map(|it| it.1);
            let is_new = |it: &Upstream| !self.aside.contains(it);
            let is_optional = upstream.is_optional;
            let visit = |it| Visit(Upstream { is_optional, ..it }, 0);
            self.path.extend(attempt.filter(is_new).map(visit));
        } else if !task.is_unclaimed() {
            // It is running.
        } else if task.is_returned() && (own.is_some() || self.is_for_owner) {
            if self.run_returned(own.filter(|_| !self.is_for_owner), &upstream) {
                return true;
            }
        } else if let Some(worker) = own {
            if self.run_queued(worker, &upstream) {
                return true;
            }
        } else if self.is_for_owner {
            // The pool that is handing it back may not have come to it yet.
            self.subscribe(&upstream);
        }
        self.set_aside(upstream);
        false
    }

    fn run_returned(&mut self, worker: Option<&Worker>, upstream: &Upstream) -> bool {
        let (task, awaited) = (&upstream.task, upstream.task.awaited());
        if let Some(awaited) = awaited.filter(|_| worker.is_none()) {
            self.subscribe(upstream);
            if !awaited.is_ready() {
                return false;
            }
        }
        let is_due = awaited.is_some_and(|it| it.is_ready() && it.destination().is_due());
        match worker {
            Some(worker) if is_due && !task.record().standing().is_blocked() => {
                (task.claim_to_run().into_iter()).for_each(|it| handles::run_joined(worker, it));
            }
            Some(worker) => _ = handles::try_start(worker, task),
            None => (task.claim_to_run().into_iter())
                .for_each(|(task, _)| handles::run_returned(task, upstream.pool)),
        }
        true
    }

    fn run_queued(&mut self, worker: &Worker, upstream: &Upstream) -> bool {
        let task = &upstream.task;
        let standing = || task.has_options().then(|| task.record().standing());
        if standing().is_some_and(|it| it.is_early()) {
            self.subscribe(upstream);
        } else if upstream.is_optional && !standing().is_some_and(|it| it.is_blocked()) {
            self.leave_to_idle_worker(worker, upstream);
        }
        match self.start(worker, upstream) {
            Progress::Made => {
                if task.is_awaited() {
                    self.path.push(Visit(upstream.clone(), u32::MAX));
                }
                return true;
            }
            Progress::Early => {}
            Progress::Blocked | Progress::BehindThisThread => self.block(upstream.clone()),
        }
        false
    }

    /// For a task that may take long, while another may end the wait. Returns once it is out of the
    /// queue, or no worker is idle.
    fn leave_to_idle_worker(&mut self, worker: &Worker, upstream: &Upstream) {
        self.subscribe(upstream);
        let (task, inbox) = (&upstream.task, self.inbox.get_or_insert_default());
        let joiners = Cell::new(None);
        let is_gone = || {
            // No worker stops being idle for a task that is cancelled or handed back.
            inbox.watch();
            joiners.set(Some(worker.pool().queue().joiners().watch()));
            !task.is_unclaimed() || task.is_returned()
        };
        growth::wait_while_available(worker.pool(), Deadline::NEVER, is_gone);
    }

    fn block(&mut self, upstream: Upstream) {
        let key = (upstream.task.record().options().key).expect("it waits for its key");
        self.blocked.entry(key).or_default().push_back(upstream);
    }

    /// One task of each key will do, since trying it runs whichever has the turn. It goes on from
    /// the last key, so that those which are stuck are not tried again for each task.
    fn run_blocked(&mut self, worker: &Worker) -> bool {
        let is_over = |it: &Upstream| !(it.task.is_unclaimed() && it.task.is_awaited());
        let mut from = self.last_key;
        for _ in 0..self.blocked.len() {
            let keys = self.blocked.range(from..).chain(&self.blocked);
            let Some(key) = keys.map(|it| *it.0).next() else {
                break;
            };
            let mut line = self.blocked.remove(&key).unwrap_or_default();
            while line.front().is_some_and(is_over) {
                line.pop_front();
            }
            (self.last_key, from) = (key, key.wrapping_add(1));
            if let Some(first) = line.front().cloned() {
                self.blocked.insert(key, line);
                if self.start(worker, &first) == Progress::Made {
                    return true;
                }
            }
        }
        false
    }

    fn start(&self, worker: &Worker, upstream: &Upstream) -> Progress {
        let progress = handles::try_start(worker, &upstream.task);
        let is_needed = !(upstream.is_optional || self.has_alternatives);
        assert!(
            !(progress == Progress::BehindThisThread && is_needed),
            "{JOINS_OWN_KEY}"
        );
        progress
    }

    fn subscribe(&mut self, upstream: &Upstream) {
        upstream.task.subscribe(self.inbox.get_or_insert_default());
    }

    fn set_aside(&mut self, upstream: Upstream) {
        if !self.pools.contains(&upstream.pool) {
            self.pools.push(upstream.pool);
        }
        self.aside.add(upstream);
    }
}

fn blocked_on_all(pools: &[PoolId], park: &dyn Fn()) {
    match pools {
        [] => park(),
        [pool, others @ ..] => wait::blocked_on(*pool, || blocked_on_all(others, park)),
    }
}
