//! Sharing a loop between threads.
//!
//! The caller starts at once, as a worker. Each thread keeps its items in a [`Range`] with a driver
//! of its own. The worker that takes a driver splits that range and offers two drivers in turn, so
//! workers join in a tree.
//!
//! A thread claims a batch at a time. It gives back the rest of one if it is *interrupted*: by a
//! failure, by a new round, or by a thread that has found nothing to claim, so that items which turn
//! slow spread. A thread that the pool needs *pauses*: it leaves its items in the backlog, and its
//! driver out for them.

use std::sync::Arc;

use millpond_core::scheduler::Scheduler;
use millpond_core::spawn::Scope;
use millpond_core::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use millpond_core::sync::{
    AtomicBool, AtomicU64, AtomicUsize, CachePadded, Instant, thread, unwind,
};
use millpond_core::worker::{Worker, borrow, wait};

use super::backlog::Backlog;
use super::body::Body;
use super::failure::{Failure, FirstFailure};
use super::history::History;
use super::pace::{self, Pace};
use super::piece::{Batch, Piece, Position};
use super::range::Range;
use super::rounds::Rounds;
use super::steps::{self, Stops};
use super::totals::{Run, Slot, Totals};
use crate::parallel::split::Split;

struct Job<'a, P, B: Body<P>> {
    pool: &'a Arc<Scheduler>,
    body: &'a B,
    longest_step: usize,
    /// The last loop with this closure was over before help could pay.
    was_short: bool,
    backlog: Backlog<P>,
    /// Of a loop that can fail.
    rounds: Option<Rounds<P>>,
    totals: Totals<B::Total>,
    failure: FirstFailure<B::Error>,
    /// The threads that have items.
    working: AtomicUsize,
    drivers_out: AtomicUsize,
    /// What the threads that have left have worked, in all.
    nanos: AtomicU64,
    met_slow_items: AtomicBool,
    /// Read before every step, so it has a cache line to itself.
    interrupts: CachePadded<AtomicUsize>,
}

/// Adds the items of `input` to the run that is `done`, in a loop of `len` items in all.
#[inline(never)]
pub(super) fn run<P: Split<Part = P>, B: Body<P>>(
    pool: &Arc<Scheduler>,
    (done, input): (Option<Run<B::Total>>, Piece<P>),
    body: &B,
    (history, len): (History, usize),
) -> Result<Option<Slot<B::Total>>, B::Error> {
    // What is left over is dropped in here, and reports its panics to the pool in use.
    Worker::using(pool, || {
        let (job, first) = Job::new(pool, body, input, (history, len));
        done.into_iter().for_each(|run| job.finish(run));
        if let Some(first) = first {
            Scope::run(pool, (), |scope| job.lead(scope, first));
        }
        history.record(job.nanos.load(Relaxed), job.met_slow_items.load(Relaxed));
        match job.failure.take() {
            Some(failure) => Err((drop(job), failure.raise()).1),
            None => Ok(job.totals.take_total()),
        }
    })
}

impl<'a, P: Split<Part = P>, B: Body<P>> Job<'a, P, B> {
    /// Also returns the items to begin with.
    fn new(
        pool: &'a Arc<Scheduler>,
        body: &'a B,
        input: Piece<P>,
        (history, len): (History, usize),
    ) -> (Self, Option<Piece<P>>) {
        let (rounds, first) = match B::CAN_FAIL {
            true => {
                let rounds = Rounds::new(input);
                let first = rounds.open(least_round(pool));
                (Some(rounds), first)
            }
            false => (None, Some(input).filter(|it| !it.is_empty())),
        };
        let job = Self {
            pool,
            body,
            longest_step: history.longest_step(len),
            was_short: history.was_short(),
            backlog: Backlog::new(),
            rounds,
            totals: Totals::new(),
            failure: FirstFailure::new(),
            working: AtomicUsize::new(0),
            drivers_out: AtomicUsize::new(0),
            nanos: AtomicU64::new(0),
            met_slow_items: AtomicBool::new(false),
            interrupts: CachePadded::default(),
        };
        (job, first)
    }

    fn lead<'s>(&'s self, scope: &Scope<'s>, first: Piece<P>) {
        let (range, mut first) = (Arc::new(Range::new()), Some(first));
        let mut work = |may_pause| {
            let piece = first.take().filter(|_| range.try_own());
            (piece.into_iter()).for_each(|piece| self.work(scope, &range, piece, may_pause));
        };
        if self.with_worker(|_| true) {
            // A worker in the middle of a task has no other work that it could turn to.
            work(false);
        } else {
            borrow::worker(self.pool, || {
                work(true);
                while !self.with_worker(Worker::hand_over_if_paused) && self.run_a_driver(scope) {}
                self.end_drivers(scope);
            });
        }
        if let Some(first) = first {
            self.backlog.push(first);
            self.offer(scope, &range);
        }
    }

    fn offer<'s>(&'s self, scope: &Scope<'s>, range: &Arc<Range<P>>) {
        range.driver().offer(|| {
            let (range, poster) = (range.clone(), thread::current().id());
            self.drivers_out.fetch_add(1, Relaxed);
            scope.spawn_findable(move |scope| {
                self.drive(scope, &range);
                if self.was_short && thread::current().id() != poster {
                    Worker::with_current(|worker| worker.map(Worker::note_no_help));
                }
            });
        });
    }

    /// The driver of `range`.
    fn drive<'s>(&'s self, scope: &Scope<'s>, range: &Arc<Range<P>>) {
        self.drivers_out.fetch_sub(1, Relaxed);
        if self.was_short {
            pace::await_batch(|| !range.is_owned());
        }
        range.driver().arrive();
        let split = || self.catch(|| range.split_off(self.failure.end()))?;
        let Some(piece) = self.backlog.take().or_else(split) else {
            if !pace::await_batch(|| !range.is_owned() || range.driver().is_out()) {
                self.interrupt();
            }
            return;
        };
        if range.try_own() {
            self.work(scope, range, piece, true);
        } else {
            self.offer(scope, range);
            // One for that driver, and one for the new range's.
            self.pool.idle().notify_another();
            let own = Arc::new(Range::new());
            own.try_own();
            self.work(scope, &own, piece, true);
        }
        self.end_drivers(scope);
    }

    /// If the loop is over, runs the drivers that are still out. It would otherwise wait for a
    /// worker to do that, behind any tasks.
    fn end_drivers(&self, scope: &Scope<'_>) {
        // Those of a task that was handed back lie where only its own thread looks.
        if self.with_worker(|_| !scope.frame().is_returned_by(self.pool.id())) {
            while self.is_over() && self.drivers_out.load(Relaxed) > 0 {
                // Another worker may be moving one to the list.
                if !self.run_a_driver(scope) {
                    thread::yield_now();
                }
            }
        }
    }

    fn run_a_driver(&self, scope: &Scope<'_>) -> bool {
        self.drivers_out.load(Relaxed) > 0
            && self.with_worker(|worker| wait::run_untaken(worker, scope.frame()))
    }

    fn is_over(&self) -> bool {
        self.working.load(Relaxed) == 0 && self.backlog.is_empty()
    }

    /// Runs `first` in the caller's `range`, and then the backlog, unless it `may_pause` and the
    /// pool needs this worker.
    fn work<'s>(
        &'s self,
        scope: &Scope<'s>,
        range: &Arc<Range<P>>,
        first: Piece<P>,
        may_pause: bool,
    ) {
        self.working.fetch_add(1, Relaxed);
        let (mut pace, mut next) = (Pace::new(self.longest_step, first.paused_at()), Some(first));
        while let Some(piece) = next {
            let run = || self.run_piece(scope, range, piece, &mut pace, may_pause);
            let is_pausing = self.catch(run) == Some(true);
            let is_needed = |it: &Piece<P>| it.start() < self.failure.end() && !it.is_empty();
            let rest = self.catch(|| range.replace(None).filter(is_needed));
            if let Some(mut rest) = rest.flatten() {
                rest.set_paused_at(is_pausing.then(Instant::now));
                self.backlog.push(rest);
            }
            if is_pausing {
                self.with_worker(|worker| (worker.pause(), true).1);
            }
            next = (!is_pausing).then(|| self.backlog.take()).flatten();
        }
        range.release();
        if !self.backlog.is_empty() {
            self.offer(scope, range);
        }
        self.nanos.fetch_add(pace.nanos_worked(), Relaxed);
        // Pairs with itself: the last to leave sees the others' backlog and drivers.
        self.working.fetch_sub(1, AcqRel);
    }

    /// Runs batches until none is left, an earlier piece has no thread, or it should pause. Tells
    /// whether it should.
    fn run_piece<'s>(
        &'s self,
        scope: &Scope<'s>,
        range: &Arc<Range<P>>,
        piece: Piece<P>,
        pace: &mut Pace,
        may_pause: bool,
    ) -> bool {
        let (start, mut run) = (piece.start(), None);
        range.replace(Some(piece));
        let is_pausing = loop {
            // Acquire: pairs with `interrupt`, so that its cause is seen or it is still to come.
            let mut interrupts = self.interrupts.load(Acquire);
            let size = |unclaimed| pace.batch(unclaimed, self.working.load(Relaxed));
            let Some((batch, has_more)) = range.claim(self.failure.end(), size) else {
                break false;
            };
            if self.open_round_after(batch.len, pace) {
                interrupts = interrupts.wrapping_add(1);
            }
            // With nothing left, the driver still brings the thread that would interrupt.
            if has_more || batch.len > 1 || !self.backlog.is_empty() {
                self.offer(scope, range);
            }
            let run = run.get_or_insert_with(|| self.totals.resume(start));
            if let Some(rest) = self.run_batch(run, batch, pace, (interrupts, may_pause)) {
                (self.rounds.iter()).for_each(|rounds| rounds.count_returned(rest.len));
                range.give_back(rest);
            }
            if may_pause && pace.has_had_share() && self.should_pause(pace) {
                break true;
            } else if self.backlog.has_before(run.start) {
                break false;
            }
        };
        run.into_iter().for_each(|run| self.finish(run));
        is_pausing
    }

    /// Counts some `claimed` items. Returns `true` if that has opened a round, and interrupted.
    fn open_round_after(&self, claimed: usize, pace: &Pace) -> bool {
        let rounds = (self.rounds.as_ref()).filter(|it| it.count_claimed(claimed));
        let round = rounds
            .filter(|_| !self.failure.has_failed())
            .and_then(|it| {
                let batches = pace.full_batch().saturating_mul(self.working.load(Relaxed));
                it.open(batches.max(least_round(self.pool)))
            });
        let Some(round) = round else { return false };
        self.backlog.push(round);
        // With rounds to come, no thread would find nothing to claim.
        self.interrupt();
        true
    }

    /// Returns what it has not run, unless it failed.
    #[inline(never)]
    fn run_batch(
        &self,
        run: &mut Run<B::Total>,
        batch: Batch<P>,
        pace: &mut Pace,
        (interrupts, may_pause): (usize, bool),
    ) -> Option<Batch<P>> {
        let (len, counter) = (batch.len, &*self.interrupts);
        let stops = Stops {
            is_interrupted: || counter.load(Relaxed) != interrupts,
            // A batch that is on time ends soon anyway.
            should_pause: || self.should_pause(pace) && pace.is_overdue(len),
            stretch: if may_pause { pace.stretch() } else { len },
        };
        let batch = (batch, pace.step());
        let rest = steps::run((self.pool, self.body), &mut run.total, batch, stops);
        let rest = rest.map_err(|failure| self.fail(failure)).ok()?;
        let done = len - rest.as_ref().map_or(0, |it| it.len);
        run.end += done as Position;
        if pace.record(done, rest.is_some()) {
            self.met_slow_items.store(true, Relaxed);
        }
        rest
    }

    fn finish(&self, run: Run<B::Total>) {
        if !self.failure.has_failed() {
            (self.totals).add(run, |left, right| self.body.merge(left, right));
        }
    }

    fn should_pause(&self, pace: &Pace) -> bool {
        self.with_worker(|worker| worker.should_pause(|| pace.has_had_turn()))
    }

    /// `false` if this thread is not one of the pool's workers.
    #[inline]
    fn with_worker(&self, ask: impl FnOnce(&Worker) -> bool) -> bool {
        Worker::with_current_of(self.pool, |worker| worker.is_some_and(ask))
    }

    fn interrupt(&self) {
        self.interrupts.fetch_add(1, Release);
    }

    fn catch<R>(&self, user_code: impl FnOnce() -> R) -> Option<R> {
        (unwind::catch(user_code).map_err(|payload| self.fail(Failure::Panic(payload)))).ok()
    }

    #[cold]
    fn fail(&self, failure: Failure<B::Error>) {
        let _loser = self.failure.record(failure);
        self.interrupt();
        self.backlog.cut_at(self.failure.end());
    }
}

/// Enough that slow items keep every worker busy.
fn least_round(pool: &Scheduler) -> usize {
    pool.limits().first_growth().max(pool.workers()).max(1) * 2
}
