//! Running a loop.
//!
//! The caller starts at once, as a worker. Others come by the loop's *driver*, a fork that is out
//! whenever an item is unclaimed, so a slow first item spreads too.
//!
//! Each thread times its batches and sizes the next from that. It runs a batch in short *steps*,
//! with one load between them, and gives the rest back if it has been *interrupted*: by a failure,
//! or by a thread that has had nothing to do for a while, so that items which turn slow spread.
//! It also gives back the rest of a batch that has turned slow if the pool needs its worker.

use std::panic::resume_unwind;
use std::sync::Arc;

use millpond_core::registry::LoopPace;
use millpond_core::scheduler::Scheduler;
use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{AtomicUsize, CachePadded, Instant, Mutex, thread, unwind};
use millpond_core::worker::{Worker, borrow, join, wait};

use super::ranges::{Batch, Position, Ranges};
use crate::parallel::split::Split;
use millpond_core::spawn::Scope;

enum Failure<E> {
    Error(E),
    Panic(Payload),
}

struct State<P, A, E> {
    ranges: Ranges<P, A>,
    /// A panic, or else the earliest error.
    failure: Option<Failure<E>>,
    has_driver: bool,
    /// Of the latest batch, for a thread that joins.
    pace: Option<LoopPace>,
}

/// One thread's hold on a loop. It is kept out of reach of unwinding, where a panicking destructor
/// would abort.
struct Held<P, A> {
    range: Option<Position>,
    accumulator: Option<A>,
    batch: Option<Batch<P>>,
}

/// The items of a batch that have not been run. Unwinding drops them without the risk of an abort.
struct Rest<P>(Option<P>);

impl<P> Drop for Rest<P> {
    #[inline]
    fn drop(&mut self) {
        if std::mem::needs_drop::<P>() {
            unwind::catch(|| drop(self.0.take())).unwrap_or_else(join::absorb_panic);
        }
    }
}

/// How far a batch has come. It counts the items when it drops, so that a panic loses none.
struct Progress<'a> {
    pool: &'a Scheduler,
    /// The items in the steps that succeeded.
    done: usize,
    /// Of a step that fails, only one item is known to have run.
    has_failed: bool,
}

impl Drop for Progress<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        Worker::count_items(self.pool, self.done + usize::from(self.has_failed));
    }
}

/// What can end a batch early.
struct Stops<'a> {
    /// The count when the batch was claimed.
    interrupts: usize,
    /// How many items pass between looks at the pool, which cost more than the shortest steps.
    stretch: usize,
    pace: &'a LoopPace,
}

struct Job<'a, P, A, E, F> {
    pool: &'a Arc<Scheduler>,
    len: usize,
    /// Adds some items to an accumulator, which is `None` at the start of a range.
    step: F,
    state: Mutex<State<P, A, E>>,
    /// Rises, under the lock, at each interruption and when the last batch ends.
    interrupts: CachePadded<AtomicUsize>,
}

/// Applies `step` to every item of `input`, and merges the accumulators in order. Gives `None` for
/// an empty input.
pub(super) fn run<P, A, E>(
    pool: &Arc<Scheduler>,
    input: P,
    step: impl Fn(Option<A>, P) -> Result<A, E> + Sync,
    merge: impl Fn(A, A) -> A,
) -> Result<Option<A>, E>
where
    P: Split<Part = P>,
    A: Send,
    E: Send,
{
    let len = input.split_len();
    let job = Job {
        pool,
        len,
        step,
        state: Mutex::new(State {
            ranges: Ranges::new(input),
            failure: None,
            has_driver: false,
            pace: None,
        }),
        interrupts: CachePadded::default(),
    };
    if len > 0 {
        Scope::run(pool, (), |scope| Worker::using(pool, || job.lead(scope)));
    }
    let State {
        ranges,
        mut failure,
        ..
    } = job.state.into_inner();
    let mut total = None;
    for (mut accumulator, rest) in ranges.into_parts() {
        if failure.is_none() {
            let add = || {
                total = match (total.take(), accumulator.take()) {
                    (Some(left), Some(right)) => Some(merge(left, right)),
                    (left, right) => left.or(right),
                };
            };
            failure = unwind::catch(add).err().map(Failure::Panic);
        }
        pool.user_code().drop_each(accumulator);
        if std::mem::needs_drop::<P>() {
            // A `VecPart` reports all its panics but one to the pool in use.
            Worker::using(pool, || pool.user_code().drop_each(rest));
        }
    }
    let Some(failure) = failure else {
        return Ok(total);
    };
    pool.user_code().drop_each(total);
    match failure {
        Failure::Error(error) => Err(error),
        Failure::Panic(payload) => resume_unwind(payload),
    }
}

impl<P, A, E, F> Job<'_, P, A, E, F>
where
    P: Split<Part = P>,
    A: Send,
    E: Send,
    F: Fn(Option<A>, P) -> Result<A, E> + Sync,
{
    fn lead<'s>(&'s self, scope: &Scope<'s>) {
        // A worker in the middle of a task has no other work that it could turn to.
        if Worker::with_current_of(self.pool, |worker| worker.is_some()) {
            self.work(scope, false, Some(LoopPace::new(self.len, Instant::now())));
        } else if !borrow::worker(self.pool, || _ = self.work(scope, true, None)) {
            self.state.lock().has_driver = true;
            self.post(scope);
        }
    }

    fn post<'s>(&'s self, scope: &Scope<'s>) {
        let poster = thread::current().id();
        scope.spawn_findable(move |scope| {
            let is_helper = thread::current().id() != poster;
            self.state.lock().has_driver = false;
            if !self.work(scope, true, None) && is_helper {
                Worker::with_current(|worker| worker.map(Worker::note_no_help));
            }
        });
    }

    /// Runs batches until none is left or, if it `may_pause`, the pool needs this worker. Tells
    /// whether it ran any.
    fn work<'s>(&'s self, scope: &Scope<'s>, may_pause: bool, pace: Option<LoopPace>) -> bool {
        let mut held = Held {
            range: None,
            accumulator: None,
            batch: None,
        };
        let outcome = unwind::catch(|| self.run_batches(scope, &mut held, pace, may_pause));
        outcome.unwrap_or_else(|payload| {
            self.fail(0, Failure::Panic(payload));
            self.pool.user_code().drop_each(held.batch);
            self.pool.user_code().drop_each(held.accumulator);
            self.end_driver(scope);
            true
        })
    }

    fn run_batches<'s>(
        &'s self,
        scope: &Scope<'s>,
        held: &mut Held<P, A>,
        mut pace: Option<LoopPace>,
        may_pause: bool,
    ) -> bool {
        let (mut has_run, mut is_leaving) = (false, false);
        loop {
            let mut state = self.state.lock();
            let pace = pace.get_or_insert_with(|| LoopPace::joining(self.len, state.pace));
            state.pace = Some(*pace);
            Self::next_batch(&mut state.ranges, held, pace, is_leaving);
            let (is_all_claimed, owners) = (!state.ranges.has_unclaimed(), state.ranges.owners());
            let had_driver = state.has_driver;
            state.has_driver |= !is_all_claimed;
            let interrupts = match owners == 0 && has_run {
                true => self.interrupt(),
                false => self.interrupts.load(Relaxed),
            };
            drop(state);
            if !is_all_claimed && !had_driver {
                self.post(scope);
            }
            if held.batch.is_none() {
                if is_all_claimed && had_driver && may_pause {
                    self.end_driver(scope);
                } else if is_all_claimed && !had_driver && owners > 0 {
                    self.interrupt_if_slow(interrupts);
                }
                return has_run;
            }
            has_run = true;
            self.run_batch(held, pace, interrupts, may_pause);
            is_leaving = may_pause && self.is_wanted_elsewhere();
        }
    }

    #[inline]
    fn is_wanted_elsewhere(&self) -> bool {
        Worker::with_current_of(self.pool, |it| it.is_some_and(Worker::should_pause))
    }

    /// Call under the lock.
    fn interrupt(&self) -> usize {
        self.interrupts.fetch_add(1, Relaxed) + 1
    }

    /// With nothing left to claim, has the others give back the rest of batches that do not end soon.
    fn interrupt_if_slow(&self, interrupts: usize) {
        if !LoopPace::await_last_batches(|| self.interrupts.load(Relaxed) != interrupts) {
            let _state = self.state.lock();
            self.interrupt();
        }
    }

    /// Runs a driver that has nothing left to do, or the loop would wait for it behind the tasks.
    fn end_driver(&self, scope: &Scope<'_>) {
        Worker::with_current_of(self.pool, |worker| {
            worker.inspect(|worker| wait::run_untaken(worker, scope.frame()));
        });
    }

    fn next_batch(
        ranges: &mut Ranges<P, A>,
        held: &mut Held<P, A>,
        pace: &mut LoopPace,
        is_leaving: bool,
    ) {
        if let Some(range) = held.range {
            if let Some(rest) = held.batch.take() {
                ranges.give_back(range, rest);
            }
            if !is_leaving {
                let threads = ranges.owners();
                held.batch = ranges.claim(range, |len| pace.batch(len, threads));
            }
            if held.batch.is_none() {
                ranges.release(range, held.accumulator.take());
                held.range = None;
            }
        }
        if held.range.is_none()
            && !is_leaving
            && let Some((range, accumulator)) = ranges.acquire()
        {
            (held.range, held.accumulator) = (Some(range), accumulator);
            let threads = ranges.owners();
            held.batch = ranges.claim(range, |len| pace.batch(len, threads));
        }
    }

    /// Leaves in `held` what it has not run.
    #[inline(never)]
    fn run_batch(
        &self,
        held: &mut Held<P, A>,
        pace: &mut LoopPace,
        interrupts: usize,
        may_pause: bool,
    ) {
        let Some(Batch { start, len, items }) = held.batch.take() else {
            return;
        };
        let (mut rest, accumulator) = (Rest(Some(items)), held.accumulator.take());
        let stops = Stops {
            interrupts,
            stretch: if may_pause { pace.stretch() } else { len },
            pace,
        };
        let mut progress = Progress {
            pool: self.pool,
            done: 0,
            has_failed: true,
        };
        let outcome = match pace.step() {
            // Apart, so that these compile to plain loops.
            1 => self.run_steps(&mut rest, &mut progress.done, accumulator, len, 1, stops),
            4 => self.run_steps(&mut rest, &mut progress.done, accumulator, len, 4, stops),
            step => self.run_steps(&mut rest, &mut progress.done, accumulator, len, step, stops),
        };
        progress.has_failed = outcome.is_err();
        let done = progress.done;
        let start = start + done as Position;
        match outcome {
            Ok(accumulator) => {
                held.accumulator = accumulator;
                let items = rest.0.take_if(|_| done < len);
                held.batch = items.map(|items| Batch {
                    start,
                    len: len - done,
                    items,
                });
            }
            Err(error) => self.fail(start, Failure::Error(error)),
        }
        self.pool.user_code().drop_each(rest.0.take());
        pace.record(if done == len { len } else { 0 });
    }

    /// Adds the items of each step that succeeds to `done`.
    #[inline(always)]
    fn run_steps(
        &self,
        rest: &mut Rest<P>,
        done: &mut usize,
        mut accumulator: Option<A>,
        len: usize,
        step: usize,
        stops: Stops<'_>,
    ) -> Result<Option<A>, E> {
        let in_whole_steps = len.saturating_sub(step - 1);
        while *done < in_whole_steps {
            // A batch that is on time ends soon anyway, and with tasks always waiting, cutting
            // each one short would leave the loop a single step each time.
            if *done > 0 && self.is_wanted_elsewhere() && stops.pace.is_overdue(len) {
                return Ok(accumulator);
            }
            let end = *done + stops.stretch.min(in_whole_steps - *done);
            while let Some(items) = rest.0.take() {
                let (items, later) = items.split_into(step);
                rest.0 = Some(later);
                accumulator = Some((self.step)(accumulator, items)?);
                *done += step;
                if self.interrupts.load(Relaxed) != stops.interrupts {
                    return Ok(accumulator);
                } else if *done >= end {
                    break;
                }
            }
        }
        if let Some(items) = rest.0.take_if(|_| *done < len) {
            accumulator = Some((self.step)(accumulator, items)?);
            *done = len;
        }
        Ok(accumulator)
    }

    #[cold]
    fn fail(&self, position: Position, failure: Failure<E>) {
        let mut state = self.state.lock();
        self.interrupt();
        let is_earliest = state.ranges.fail_at(position);
        let wins = match (&state.failure, &failure) {
            (Some(Failure::Panic(_)), _) => false,
            (_, Failure::Panic(_)) => true,
            _ => is_earliest,
        };
        let loser = if wins {
            state.failure.replace(failure)
        } else {
            Some(failure)
        };
        drop(state);
        match loser {
            Some(Failure::Panic(payload)) => self.pool.user_code().drop_each([payload]),
            error => self.pool.user_code().drop_each(error),
        }
    }
}
