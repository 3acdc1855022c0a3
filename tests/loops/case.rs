//! Random cases: a pool, a place to call it from, and a cost for each item.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};
use std::{env, hint, thread};

use fastrand::Rng;
use millpond::{Pool, Split};

use crate::support::{Counter, OnDrop, in_task, pool, watched};

const DEFAULT_CASES: u64 = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Outside,
    Task,
    Fork,
    /// Outside a pool that has terminated.
    AfterClose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loop {
    ForEach,
    TryForEach,
    MapVec,
    TryMapVec,
    Fold,
    TryFold,
    Reduce,
}

pub struct Case {
    pool: Pool,
    workers: usize,
    /// Whether ticks, another caller and resizing go on beside the case.
    is_busy: bool,
    caller: Caller,
    item_cost: Duration,
    rng: Mutex<Rng>,
}

/// Checks `property` on many cases, under the watchdog.
pub fn for_all_cases(property: fn(&Case)) {
    let cases = setting("LOOPS_CASES").unwrap_or(DEFAULT_CASES);
    let first_seed = setting("LOOPS_SEED")
        .unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64);
    for seed in (0..cases).map(|case| first_seed.wrapping_add(case)) {
        // On this side of the watchdog, so that a hang prints its seed too.
        let _report = OnDrop(|| {
            if thread::panicking() {
                eprintln!("failed with LOOPS_SEED={seed}");
            }
        });
        watched(move || Case::new(seed).run(property));
    }
}

fn setting(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    let number = text.parse();
    Some(number.unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}

impl Case {
    fn new(seed: u64) -> Self {
        use Caller::*;
        let mut rng = Rng::with_seed(seed);
        let workers = rng.usize(1..=4);
        let pool = pool(workers, workers, 8);
        if rng.bool() {
            pool.prestart_core_threads();
        }
        let callers = [Outside, Outside, Outside, Task, Task, Fork, AfterClose];
        Self {
            pool,
            workers,
            is_busy: rng.u8(..3) == 0,
            caller: rng.choice(callers).unwrap(),
            item_cost: Duration::from_micros(rng.choice([0, 0, 3, 20]).unwrap()),
            rng: Mutex::new(rng),
        }
    }

    fn run(self, property: fn(&Case)) {
        if !self.is_busy || self.caller == Caller::AfterClose {
            return self.call(property);
        }
        let (pool, workers, stop) = (self.pool.clone(), self.workers, Counter::new());
        let tick = pool.task().every(Duration::from_micros(100), || ());
        thread::scope(|threads| {
            let _stop = OnDrop(|| _ = stop.bump());
            threads.spawn(|| {
                for size in (1..=workers).cycle().take_while(|_| stop.get() == 0) {
                    let resized = pool.reconfigure(|it| (it.core_size, it.max_size) = (size, size));
                    assert_eq!(pool.map_vec(0..20, |n| n), Vec::from_iter(0..20));
                    assert_eq!((resized.is_ok(), pool.join(|| 1, || 2)), (true, (1, 2)));
                }
            });
            self.call(property);
        });
        tick.unwrap().cancel();
    }

    fn call(self, property: fn(&Case)) {
        let pool = self.pool.clone();
        match self.caller {
            Caller::Outside => property(&self),
            Caller::Task => in_task(&pool, move |_| property(&self)),
            Caller::Fork => pool.install(|| property(&self)),
            Caller::AfterClose => {
                pool.close();
                property(&self);
            }
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The largest that the pool's `max_size` gets.
    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }

    pub fn rng(&self) -> Rng {
        self.rng.lock().unwrap().fork()
    }

    /// Often tiny, and at most about a millisecond of work.
    pub fn any_len(&self) -> usize {
        let longest = match self.item_cost.as_micros() as usize {
            0 => 2000,
            micros => 1500 / micros,
        };
        let mut rng = self.rng();
        let limit = rng.choice([3, 40, longest, longest]).unwrap();
        rng.usize(0..=limit)
    }

    pub fn any_loop(&self) -> Loop {
        use Loop::*;
        let loops = [
            ForEach, TryForEach, MapVec, TryMapVec, Fold, TryFold, Reduce,
        ];
        self.rng().choice(loops).unwrap()
    }

    /// Spends the time of one item.
    pub fn work(&self) {
        if !self.item_cost.is_zero() {
            let start = Instant::now();
            while start.elapsed() < self.item_cost {
                hint::spin_loop();
            }
        }
    }

    /// Runs one of the loops, and returns what `f` gave: in order, if the loop promises one.
    pub fn collect<S: Split, R: Send>(
        &self,
        kind: Loop,
        input: S,
        f: impl Fn(S::Item) -> R + Sync,
    ) -> Vec<R> {
        let f = |item| {
            self.work();
            f(item)
        };
        let unordered = Mutex::new(Vec::new());
        let record = |item| {
            let result = f(item);
            unordered.lock().unwrap().push(result);
        };
        let push = |mut results: Vec<R>, item| {
            results.push(f(item));
            results
        };
        // Associative, but it does not commute.
        let concatenate = |mut left: Vec<R>, right| {
            left.extend(right);
            left
        };
        match kind {
            Loop::ForEach => self.pool.for_each(input, record),
            Loop::TryForEach => {
                let outcome = self.pool.try_for_each(input, |item| {
                    record(item);
                    Ok(())
                });
                assert_eq!(outcome, Ok::<(), ()>(()));
            }
            Loop::MapVec => return self.pool.map_vec(input, f),
            Loop::TryMapVec => {
                let f = |item| Ok::<_, ()>(f(item));
                return self.pool.try_map_vec(input, f).unwrap();
            }
            Loop::Fold => return self.pool.fold(input, Vec::new, push, concatenate),
            Loop::TryFold => {
                let push = |results, item| Ok::<_, ()>(push(results, item));
                return (self.pool.try_fold(input, Vec::new, push, concatenate)).unwrap();
            }
            Loop::Reduce => {
                let results = self.pool.reduce(input, |item| vec![f(item)], concatenate);
                return results.unwrap_or_default();
            }
        }
        unordered.into_inner().unwrap()
    }

    /// Checks that `f` over `input`, in one of the loops, gives what a plain loop gave.
    #[track_caller]
    pub fn assert_gives<S: Split, R: Ord + Debug + Send>(
        &self,
        input: S,
        f: impl Fn(S::Item) -> R + Sync,
        expected: impl IntoIterator<Item = R>,
    ) {
        let kind = self.any_loop();
        let mut results = self.collect(kind, input, f);
        let mut expected = Vec::from_iter(expected);
        if matches!(kind, Loop::ForEach | Loop::TryForEach) {
            results.sort();
            expected.sort();
        }
        assert_eq!(results, expected, "{kind:?} from {:?}", self.caller);
    }
}
