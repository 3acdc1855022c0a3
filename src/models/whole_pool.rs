//! Random pools under random use, for shuttle alone. Its seed picks the moves as well as the
//! schedule.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, panic};

use shuttle::rand::{Rng, thread_rng};

use millpond_core::sync::check::{sample, trace};
use millpond_core::sync::thread::JoinHandle;
use millpond_core::sync::{AtomicBool, Ordering, Time, instant_after, thread};
use millpond_core::task::PRIORITIES;

use super::support::*;
use crate::{
    Builder, Config, Growth, InvokeError, Pool, Rejection, RunState, Task, TaskBuilder, TaskError,
    TaskHandle, UNBOUNDED, WorkerThread,
};

const SCHEDULES: usize = 1800;
const MOST_WORKERS: usize = 3;
/// Every delay, deadline and period. `play` sits out waits this short.
const TICK: Duration = Duration::from_millis(40);

fn below(bound: usize) -> usize {
    thread_rng().gen_range(0..bound)
}

fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[below(choices.len())]
}

fn scramble(config: &mut Config) {
    use Rejection::*;
    config.max_size = 1 + below(MOST_WORKERS);
    config.core_size = below(config.max_size + 1);
    config.rejection = one_of(&[Abort, CallerRuns, Discard, DiscardOldest, Block]);
    let least = usize::from(config.rejection == DiscardOldest);
    config.queue_capacity = one_of(&[0, 1, 2, UNBOUNDED]).max(least);
    config.growth = one_of(&[Growth::QueueFirst, Growth::Eager]);
    config.allow_core_timeout = below(2) == 0;
    config.queue_timeout = one_of(&[None, None, Some(KEEP_ALIVE / 2)]);
    config.prestart = below(4) == 0;
    trace(|| format!("{config:?}"));
}

/// Half of the starts fail, and some threads drop their worker unrun.
fn unreliable_factory(worker: WorkerThread) -> io::Result<JoinHandle<()>> {
    match below(6) {
        0..3 => Err(io::ErrorKind::WouldBlock.into()),
        3 => Ok(thread::spawn(|| drop(worker))),
        _ => Ok(thread::spawn(|| worker.run())),
    }
}

/// One accepted task.
struct Record {
    ran: Counter,
    handle: Option<TaskHandle<()>>,
    cancelled: bool,
}

/// A pool, and all that has been asked of it.
#[derive(Clone)]
struct Scene {
    pool: Pool,
    /// Of one thread, and shared, so that the two pools come to wait for each other.
    other: Pool,
    records: Arc<Mutex<Vec<Record>>>,
    /// One for each task that the pool may have accepted without a record.
    unrecorded: Counter,
    /// Counts the periodic tasks, whose runs have no records.
    series: Counter,
    /// Whether a task is running, for each key.
    keys: Arc<[AtomicBool; 2]>,
    terminations: Counter,
}

type Move = fn(&Scene);

impl Scene {
    fn new(starts_fail: bool) -> Self {
        let mut config = Config::default();
        scramble(&mut config);
        let terminations = Counter::default();
        let hook = terminations.clone();
        let mut builder = Builder::from(config)
            .keep_alive(KEEP_ALIVE)
            .on_terminated(move || hook.add());
        if starts_fail {
            builder = builder.thread_factory(unreliable_factory);
        }
        Self {
            pool: builder.build().unwrap(),
            other: sized(1, 1).build().unwrap(),
            records: Arc::default(),
            unrecorded: Counter::default(),
            series: Counter::default(),
            keys: Arc::default(),
            terminations,
        }
    }

    fn record(&self, ran: Counter, handle: Option<TaskHandle<()>>, cancelled: bool) {
        self.records.lock().unwrap().push(Record {
            ran,
            handle,
            cancelled,
        });
    }

    fn execute(&self) {
        let ran = Counter::default();
        match self.pool.execute(ran.task()) {
            Ok(()) => self.record(ran, None, false),
            Err(_refused) => assert_eq!((ran.get(), ran.tasks_alive()), (0, 1)),
        }
    }

    fn submit_and_cancel(&self) {
        let ran = Counter::default();
        if let Ok(handle) = self.pool.submit(ran.task()) {
            let cancelled = handle.cancel();
            self.record(ran, Some(handle), cancelled);
        }
    }

    fn submit_and_join(&self) {
        let ran = Counter::default();
        if let Ok(handle) = self.pool.submit(ran.task()) {
            let succeeded = handle.join().is_ok();
            assert_eq!(ran.get(), usize::from(succeeded));
            self.record(ran, None, false);
        }
    }

    fn submit_async(&self) {
        let ran = Counter::default();
        if let Ok(handle) = block_on(self.pool.submit_async(ran.task())) {
            self.record(ran, Some(handle), false);
        }
    }

    fn submit_timeout(&self) {
        let ran = Counter::default();
        if let Ok(handle) = self.pool.submit_timeout(KEEP_ALIVE, ran.task()) {
            self.record(ran, Some(handle), false);
        }
    }

    fn submit_a_panic(&self) {
        let ran = Counter::default();
        let count = ran.task();
        // Unlike `panic!`, this passes by the hook that fails the model.
        let task = || {
            count();
            panic::resume_unwind(Box::new("planned"))
        };
        if let Ok(handle) = self.pool.submit(task) {
            self.record(ran, Some(handle), false);
        }
    }

    /// Random options, and a task that checks that they are kept.
    fn with_options(&self, ran: &Counter) -> (TaskBuilder<'_>, impl FnOnce() + Send + use<>) {
        let mut options = self.pool.task().priority(one_of(&PRIORITIES));
        let key = one_of(&[None, Some(0), Some(0), Some(1)]);
        let delay = one_of(&[None, None, Some(Duration::ZERO), Some(TICK)]);
        if let Some(key) = key {
            options = options.key(key);
        }
        if let Some(delay) = delay {
            options = options.delay(delay);
        }
        if below(4) == 0 {
            options = options.deadline(instant_after(TICK));
        }
        let (count, scene) = (ran.task(), self.clone());
        let due = Time::now().plus(delay.unwrap_or_default());
        let task = move || {
            count();
            // What `shutdown_now` hands back is run by whoever has it, at any time.
            let is_stopped = || scene.pool.state() >= RunState::Stop;
            assert!(due.has_passed() || is_stopped(), "a task started early");
            if let Some(is_running) = key.map(|key| &scene.keys[key]) {
                let overlaps = is_running.swap(true, Ordering::Relaxed);
                assert!(!overlaps || is_stopped(), "two tasks have the turn");
                is_running.store(false, Ordering::Relaxed);
            }
        };
        (options, task)
    }

    fn submit_with_options(&self) {
        let ran = Counter::default();
        let (options, task) = self.with_options(&ran);
        if let Ok(handle) = options.submit(task) {
            let cancelled = below(3) == 0 && handle.cancel();
            self.record(ran, Some(handle), cancelled);
        }
    }

    fn join_with_options(&self) {
        let ran = Counter::default();
        let (options, task) = self.with_options(&ran);
        if let Ok(handle) = options.submit(task) {
            let succeeded = handle.join().is_ok();
            assert_eq!(ran.get(), usize::from(succeeded));
            self.record(ran, None, false);
        }
    }

    fn await_room_with_options(&self) {
        let ran = Counter::default();
        let (options, task) = self.with_options(&ran);
        if let Ok(handle) = block_on(options.submit_async(task)) {
            self.record(ran, Some(handle), false);
        }
    }

    fn repeat(&self) {
        self.series.add();
        let (options, _) = self.with_options(&Counter::default());
        if let Ok(series) = options.every(TICK, || ()) {
            self.tick();
            thread::yield_now();
            series.cancel();
        }
    }

    fn tick(&self) {
        thread::pass_time(TICK);
    }

    fn block(&self) {
        crate::blocking(thread::yield_now);
    }

    fn nest_with_options(&self) {
        self.nest_one_of(NESTED_OPTIONS);
    }

    fn numbered_tasks(&self) -> [impl FnOnce() -> usize + Send + use<>; 2] {
        [0, 1].map(|number| {
            self.unrecorded.add();
            move || number
        })
    }

    fn invoke_all(&self) {
        let results = self.pool.invoke_all(self.numbered_tasks(), None);
        assert!(matches!(results[..], [Ok(0) | Err(_), Ok(1) | Err(_)]));
    }

    fn invoke_any(&self) {
        let result = self.pool.invoke_any(self.numbered_tasks(), None);
        assert!(!matches!(result, Err(InvokeError::TimedOut)));
    }

    fn nest(&self) {
        self.nest_one_of(NESTED);
    }

    /// Submits a task that uses the pool in turn.
    fn nest_one_of(&self, moves: &'static [Move]) {
        let ran = Counter::default();
        let (count, scene) = (ran.task(), self.clone());
        let task = move || {
            count();
            one_of(moves)(&scene);
        };
        if let Ok(handle) = self.pool.submit(task) {
            self.record(ran, Some(handle), false);
        }
    }

    fn join(&self) {
        let inner = || self.pool.join(|| 1, || 2);
        assert_eq!(self.pool.join(inner, || 3), ((1, 2), 3));
    }

    fn scope(&self) {
        let ran = Counter::default();
        self.pool.scope(|scope| {
            scope.spawn(|scope| scope.spawn(|_| ran.add()));
            scope.spawn(|_| ran.add());
        });
        assert_eq!(ran.get(), 2);
    }

    fn visit_another_pool(&self) {
        let other = &self.other;
        match below(3) {
            0 => self.pool.install(|| other.install(|| self.join())),
            1 => other.install(|| self.scope()),
            _ => other.install(|| self.map()),
        }
    }

    fn fold(&self) {
        let items = below(6);
        let text = self.pool.fold(
            0..items,
            Vec::new,
            |all, n| [all, vec![n]].concat(),
            |a, b| [a, b].concat(),
        );
        assert!(text.into_iter().eq(0..items));
    }

    fn live_map(&self) {
        let items = below(5);
        assert!(self.pool.map(0..items, |item| item).live().eq(0..items));
    }

    fn map(&self) {
        let (items, window) = (below(7), 1 + below(5));
        let results = self.pool.map(0..items, |item| item).window(window);
        assert!(results.eq(0..items));
    }

    fn map_unordered(&self) {
        let (items, ran) = (below(7), Counter::default());
        let mut results: Vec<_> = self.pool.scope(|scope| {
            let count = |item| (ran.add(), item).1;
            scope.map_unordered(0..items, count).collect()
        });
        results.sort();
        assert!(results.into_iter().eq(0..items) && ran.get() == items);
    }

    fn drop_a_map(&self) {
        assert_eq!(self.pool.map(0.., |item| item).nth(1), Some(1));
    }

    fn resize(&self) {
        self.pool.reconfigure(scramble).unwrap();
    }

    fn expire(&self) {
        expire_keep_alive();
    }

    fn wait_idle(&self) {
        self.pool.wait_idle();
    }

    fn shutdown(&self) {
        self.pool.shutdown();
    }

    fn shutdown_now(&self) {
        let returned = self.pool.shutdown_now();
        let dropped = below(returned.len() + 1);
        returned.into_iter().skip(dropped).for_each(Task::run);
    }

    /// With every thread at rest, nothing may be left for a later wake-up to find.
    fn check_tasks(&self) {
        let stats = self.pool.stats();
        let left = [stats.queued, stats.active, stats.delayed, stats.blocked];
        assert_eq!(left, [0; 4], "{stats:?}");
        let records = std::mem::take(&mut *self.records.lock().unwrap());
        let runs: usize = records.iter().map(|record| record.ran.get()).sum();
        let counted = (stats.completed + stats.caller_ran) as usize;
        let unrecorded = stats.accepted as usize - records.len();
        let is_explained = unrecorded <= self.unrecorded.get() || self.series.get() > 0;
        assert!(is_explained, "{stats:?}");
        let is_counted = counted <= runs + unrecorded && runs <= counted + stats.returned as usize;
        assert!(
            is_counted,
            "{runs} runs, {unrecorded} unrecorded: {stats:?}"
        );
        let unrun = stats.cancelled + stats.discarded + stats.expired + stats.returned;
        assert_eq!(counted as u64 + unrun, stats.accepted, "{stats:?}");
        records.into_iter().for_each(Record::check);
    }

    fn check_workers(&self) {
        let (config, stats) = (self.pool.config(), self.pool.stats());
        assert!(stats.pool_size <= config.max_size, "{stats:?}");
        assert!(stats.largest_pool_size <= MOST_WORKERS, "{stats:?}");
        // Less those on standby, which always leave.
        let live = self.pool.scheduler().registry().live();
        expire_keep_alive();
        settle();
        let floor = usize::from(!config.allow_core_timeout) * config.core_size;
        assert_eq!(self.pool.stats().pool_size, floor.min(live));
        self.pool.shutdown();
        assert!(self.pool.await_termination(Duration::MAX));
        assert_eq!(self.pool.state(), RunState::Terminated);
        assert_eq!(self.terminations.get(), 1);
    }
}

impl Record {
    fn check(self) {
        assert!(self.ran.get() <= usize::from(!self.cancelled));
        assert_eq!(self.ran.tasks_alive(), 0);
        if let Some(handle) = self.handle {
            assert!(handle.is_finished());
            match handle.join() {
                Ok(()) | Err(TaskError::Panicked(_)) => assert_eq!(self.ran.get(), 1),
                Err(_) => assert_eq!(self.ran.get(), 0),
            }
        }
    }
}

/// Three threads each make three moves, drawn from `kinds`.
fn play(starts_fail: bool, kinds: &'static [&'static [Move]]) {
    let scene = Scene::new(starts_fail);
    let moves = move |scene: &Scene| (0..3).for_each(|_| one_of(one_of(kinds))(scene));
    let players = [(); 3].map(|()| beside(&scene, moves));
    // A map's consumer waits a little for a batch before it settles for one result.
    thread::settle_through(Duration::from_millis(100));
    players.into_iter().for_each(Beside::join);
    scene.check_tasks();
    scene.check_workers();
}

const TASKS: &[Move] = &[
    Scene::execute,
    Scene::submit_and_cancel,
    Scene::submit_and_join,
    Scene::submit_async,
    Scene::submit_timeout,
    Scene::submit_a_panic,
    Scene::invoke_all,
    Scene::invoke_any,
    Scene::nest,
    Scene::nest,
];
const NESTED: &[Move] = &[
    Scene::execute,
    Scene::submit_and_join,
    Scene::invoke_all,
    Scene::invoke_any,
    Scene::join,
    Scene::map,
    Scene::fold,
];
const OPTIONS: &[Move] = &[
    Scene::submit_with_options,
    Scene::submit_with_options,
    Scene::join_with_options,
    Scene::await_room_with_options,
    Scene::nest_with_options,
    Scene::repeat,
    Scene::tick,
];
const NESTED_OPTIONS: &[Move] = &[
    Scene::submit_with_options,
    Scene::join_with_options,
    Scene::block,
];
const FORKS: &[Move] = &[
    Scene::join,
    Scene::scope,
    Scene::fold,
    Scene::visit_another_pool,
];
const MAPS: &[Move] = &[
    Scene::map,
    Scene::map_unordered,
    Scene::live_map,
    Scene::drop_a_map,
];
const CHANGES: &[Move] = &[Scene::resize, Scene::expire, Scene::wait_idle];
const SHUTDOWNS: &[Move] = &[Scene::shutdown, Scene::shutdown_now];

#[test]
fn tasks_under_every_policy() {
    sample(SCHEDULES, || play(false, &[TASKS]));
}

#[test]
fn tasks_while_the_pool_changes() {
    sample(SCHEDULES, || play(false, &[TASKS, TASKS, CHANGES]));
}

#[test]
fn forks_while_the_pool_changes() {
    sample(SCHEDULES, || play(false, &[FORKS, TASKS, CHANGES]));
}

#[test]
fn maps_while_the_pool_changes() {
    sample(SCHEDULES, || play(false, &[MAPS, MAPS, TASKS, CHANGES]));
}

#[test]
fn maps_against_shutdowns_and_starts_that_fail() {
    sample(SCHEDULES, || {
        play(true, &[MAPS, MAPS, MAPS, CHANGES, SHUTDOWNS])
    });
}

#[test]
fn thread_starts_that_fail() {
    sample(SCHEDULES, || play(true, &[TASKS, TASKS, FORKS, CHANGES]));
}

#[test]
fn both_shutdowns() {
    sample(SCHEDULES, || {
        play(false, &[TASKS, TASKS, TASKS, FORKS, CHANGES, SHUTDOWNS])
    });
}

#[test]
fn both_shutdowns_and_starts_that_fail() {
    sample(SCHEDULES, || {
        play(true, &[TASKS, TASKS, TASKS, FORKS, CHANGES, SHUTDOWNS])
    });
}

#[test]
fn options_under_every_policy() {
    sample(SCHEDULES, || {
        play(false, &[OPTIONS, OPTIONS, OPTIONS, TASKS])
    });
}

#[test]
fn options_while_the_pool_changes() {
    sample(SCHEDULES, || {
        play(false, &[OPTIONS, OPTIONS, OPTIONS, TASKS, FORKS, CHANGES])
    });
}

#[test]
fn options_against_shutdowns_and_starts_that_fail() {
    sample(SCHEDULES, || {
        play(
            true,
            &[
                OPTIONS, OPTIONS, OPTIONS, OPTIONS, TASKS, CHANGES, SHUTDOWNS,
            ],
        )
    });
}
