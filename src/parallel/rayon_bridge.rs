//! Running rayon code on a pool's workers.
//!
//! Each call builds a rayon pool with one *seat* for each thread it has. A thread takes its seat
//! with `ThreadBuilder::run`, which returns when that pool ends. `use_current_thread` would instead
//! leave the caller in rayon for good.

use std::panic::resume_unwind;
use std::sync::Arc;

use rayon_core::{ThreadBuilder, ThreadPoolBuilder};

use millpond_core::forks::Fork;
use millpond_core::scheduler::Scheduler;
use millpond_core::spawn::enlist;
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{Deadline, Mutex, WaitList};
use millpond_core::task::{Context, Publisher};
use millpond_core::trace::in_current_span;
use millpond_core::worker::{Worker, join};

use crate::pool::Pool;

/// Keeps one call from starting threads without end on an eager pool with a huge `max_size`.
const USUAL_MOST_SEATS: usize = 256;

impl Pool {
    /// Runs `f` in a rayon pool made of this pool's workers, so that `par_iter`, `par_sort` and the
    /// rest of rayon run on them. Rayon's global pool is not started.
    ///
    /// In a program that patches `rayon-core` with ours, this is [`install`](Self::install), and
    /// the rest does not apply.
    ///
    /// The call takes the pool's workers, and starts more as forks do: up to `core_size`, or
    /// `max_size` under eager growth. It takes at most 256, unless `core_size` or the number of CPUs
    /// is greater, and none that another such call has. It begins as soon as it has one, and busy
    /// ones join in as they come free. They run no queued tasks until `f` and whatever it gave to
    /// `rayon::spawn` have ended, which the call waits for.
    ///
    /// On a thread that is already in a rayon pool, `f` is called directly. A task or fork that `f`
    /// hands to the pool needs a `with_rayon` of its own.
    ///
    /// # Panics
    ///
    /// A panic of `f` resumes here. That of a `rayon::spawn` job goes to
    /// [`on_panic`](crate::Builder::on_panic).
    ///
    /// # Examples
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let pool = millpond::Pool::builder().build()?;
    /// let mut words = ["pond", "mill", "race"];
    /// pool.with_rayon(|| words.par_sort());
    /// assert_eq!(words, ["mill", "pond", "race"]);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// `f` may run on another thread, so what it captures must be `Send`:
    ///
    /// ```compile_fail,E0277
    /// let pool = millpond::Pool::builder().build().unwrap();
    /// let shared = std::rc::Rc::new(1);
    /// pool.with_rayon(move || drop(shared));
    /// ```
    ///
    /// And it cannot return a borrow of its own locals:
    ///
    /// ```compile_fail,E0515
    /// let pool = millpond::Pool::builder().build().unwrap();
    /// pool.with_rayon(|| {
    ///     let local = 1;
    ///     &local
    /// });
    /// ```
    pub fn with_rayon<F, R>(&self, f: F) -> R
    where
        F: FnOnce() -> R + Send,
        R: Send,
    {
        let pool = self.scheduler();
        if is_patched() {
            return self.install(f);
        } else if !is_outside_rayon() {
            return f();
        }
        let lead_if_fit = || match is_outside_rayon() {
            true => in_current_span!(f => lead(pool, f)).unwrap_or_else(|it| resume_unwind(it)),
            false => f(),
        };
        match Context::get().is_inside(pool.id()) {
            true => lead_if_fit(),
            false => join::as_worker(pool, lead_if_fit),
        }
    }
}

/// Our rayon-core has a constant of this name, which then takes the place of this one.
#[allow(dead_code)]
const IS_MILLPOND: bool = false;

fn is_patched() -> bool {
    #[allow(unused_imports)]
    use rayon_core::*;
    IS_MILLPOND
}

/// A thread can sit in only one rayon pool at a time.
fn is_outside_rayon() -> bool {
    rayon_core::current_thread_index().is_none()
}

/// Runs `f` in a new rayon pool of this thread and, if it is a worker, the others.
fn lead<R: Send>(pool: &Arc<Scheduler>, f: impl FnOnce() -> R + Send) -> Result<R, Payload> {
    let seats = Seats::default();
    let run = |others: usize| {
        let ((), result) = Fork::on_stack(f, None, |job, _| {
            seats.open(pool, others + 1, job);
            Worker::using(pool, || seats.sit());
        });
        result
    };
    let sit_if_fit = || _ = is_outside_rayon().then(|| seats.sit());
    enlist::workers(pool, most_seats(pool) - 1, sit_if_fit, run)
}

fn most_seats(pool: &Scheduler) -> usize {
    let config = pool.settings();
    let mut most = config.max_size;
    if most > USUAL_MOST_SEATS {
        most = most.min(USUAL_MOST_SEATS.max(config.core_size).max(pool.cpus()));
    }
    most.min(rayon_core::max_num_threads())
}

#[derive(Default)]
struct Seats {
    empty: Mutex<Vec<ThreadBuilder>>,
    waiting: WaitList,
}

impl Seats {
    /// Builds a rayon pool that ends when `job`, and all that it spawns, has run.
    fn open(&self, pool: &Arc<Scheduler>, count: usize, job: Fork) {
        let (mut seats, pool) = (Vec::with_capacity(count), pool.clone());
        ThreadPoolBuilder::new()
            .num_threads(count)
            .panic_handler(move |payload| pool.user_code().absorb_panic(payload))
            .spawn_handler(|seat| {
                seats.push(seat);
                Ok(())
            })
            .build()
            .expect("only starting a thread can fail")
            .spawn(|| job.run());
        *self.empty.lock() = seats;
        self.waiting.notify_all();
    }

    /// Waits for a seat, and works in it until the rayon pool ends.
    fn sit(&self) {
        let is_open = || !self.empty.lock().is_empty();
        self.waiting.wait_until(Deadline::NEVER, is_open);
        let seat = self.empty.lock().pop();
        seat.expect("there is a seat for each thread").run();
    }
}
