//! Running a model under each checker.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{LazyLock, Once};
use std::time::Instant;
use std::{env, panic, process};

use shuttle::scheduler::{PctScheduler, RandomScheduler};

use super::{raced, thread};

/// A schedule that takes more steps than this is taken to spin for ever.
const MOST_STEPS: usize = 30_000;

/// Loom could let two waiting threads take turns without end. After this many yields it finishes
/// the schedule fairly, and tries no variations of the rest.
const MOST_YIELDS: usize = 6;

/// How far loom searches. It tries the schedules within both bounds.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Switches away from a thread that could have gone on.
    pub preemptions: usize,
    /// Loads that return an older value than the newest, as the memory model allows.
    pub stale_reads: usize,
}

std::thread_local! {
    static IS_LOOM: Cell<bool> = const { Cell::new(false) };
    static RACING: Cell<bool> = const { Cell::new(false) };
    static FREES_WATCHED: Cell<bool> = const { Cell::new(false) };
    static STALE_READS_LEFT: Cell<usize> = const { Cell::new(0) };
    static YIELDS: Cell<usize> = const { Cell::new(0) };
    static SCHEDULES: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn is_loom() -> bool {
    IS_LOOM.get()
}

pub(super) fn is_racing() -> bool {
    RACING.get()
}

pub(super) fn are_frees_watched() -> bool {
    FREES_WATCHED.get()
}

pub(super) fn may_read_stale() -> bool {
    RACING.get() && STALE_READS_LEFT.get() > 0
}

pub(super) fn count_stale_read() {
    STALE_READS_LEFT.set(STALE_READS_LEFT.get().saturating_sub(1));
}

pub(super) fn count_yield() {
    YIELDS.set(YIELDS.get() + usize::from(RACING.get()));
    if YIELDS.get() > MOST_YIELDS {
        stop_racing();
    }
}

/// Prints `event` if this is the schedule that `MODELS_TRACE` names.
pub fn trace(event: impl FnOnce() -> String) {
    static TRACED: LazyLock<u64> = LazyLock::new(|| setting("MODELS_TRACE", 0));
    if SCHEDULES.get() as u64 == *TRACED {
        say(&event());
    }
}

fn stop_racing() {
    if RACING.replace(false) {
        loom::stop_exploring();
    }
}

/// The part of a model whose schedules loom varies. It starts and ends with all other threads at
/// rest, so what comes before can set a scene, and what comes after can check the outcome.
pub fn race<R>(moves: impl FnOnce() -> R) -> R {
    thread::settle();
    if is_loom() {
        raced::start_race();
        RACING.set(true);
        loom::explore();
    }
    let result = moves();
    thread::settle();
    stop_racing();
    result
}

/// While `run` runs, loom fails the drop of an atomic unless every access is ordered before it. Not
/// for what an `Arc` frees, since loom does not see the count.
pub fn watching_frees<R>(run: impl FnOnce() -> R) -> R {
    FREES_WATCHED.set(true);
    let result = run();
    FREES_WATCHED.set(false);
    result
}

/// Runs `model` under loom, for each schedule of its `race` within `bounds`.
pub fn explore(bounds: Bounds, model: fn()) {
    let deeper = setting("MODELS_DEEPER", 0) as usize;
    let bounds = Bounds {
        preemptions: bounds.preemptions + deeper,
        ..bounds
    };
    let pass = |preemptions| {
        let mut loom = loom::model::Builder::new();
        loom.preemption_bound = Some(preemptions);
        loom.max_branches = MOST_STEPS;
        loom.expect_explicit_explore = true;
        let before = SCHEDULES.get();
        loom.check(move || {
            STALE_READS_LEFT.set(bounds.stale_reads);
            YIELDS.set(0);
            raced::start_schedule();
            // The stack of loom's own first thread is too small.
            thread::spawn_in_loom(move || run_schedule(model));
        });
        SCHEDULES.get() - before
    };
    let mut schedules = 0;
    IS_LOOM.set(true);
    report(&format!("loom, {bounds:?}"), || {
        // The early passes are quick, and learn nearly all that the last one needs.
        for preemptions in 0..=bounds.preemptions {
            schedules = pass(preemptions);
            while raced::end_pass() {
                schedules = pass(preemptions);
            }
        }
    });
    raced::forget();
    assert!(schedules > 1, "the model has no race");
}

/// Runs `model` under shuttle: a third of the schedules switch threads at random, and the rest run
/// threads by priorities that change at a few random steps.
pub fn sample(schedules: usize, model: fn()) {
    let seed = setting("MODELS_SEED", 1);
    let share = schedules * setting("MODELS_TIMES", 1) as usize / 3;
    let mut settings = shuttle::Config::new();
    settings.stack_size = 1 << 18;
    settings.max_steps = shuttle::MaxSteps::FailAfter(MOST_STEPS * 10);
    settings.failure_persistence = shuttle::FailurePersistence::None;
    settings.silence_warnings = true;
    IS_LOOM.set(false);
    report(&format!("shuttle, seed {seed}"), || {
        let run = move || run_schedule(model);
        shuttle::Runner::new(
            RandomScheduler::new_from_seed(seed, share),
            settings.clone(),
        )
        .run(run);
        for depth in [3, 8] {
            let priorities = PctScheduler::new_from_seed(seed, depth, share);
            shuttle::Runner::new(priorities, settings.clone()).run(run);
        }
    });
}

fn run_schedule(model: fn()) {
    SCHEDULES.set(SCHEDULES.get() + 1);
    thread::run_first(model);
}

fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

/// Both checkers repeat themselves exactly, given the same settings.
fn replay_command() -> String {
    let settings =
        env::vars().filter(|(name, _)| name.starts_with("MODELS_") && name != "MODELS_TRACE");
    let settings: String = settings
        .map(|(name, value)| format!("{name}={value} "))
        .collect();
    let (schedule, test) = (SCHEDULES.get(), test_name());
    format!("{settings}MODELS_TRACE={schedule} .ci/models {test}")
}

fn test_name() -> String {
    std::thread::current().name().unwrap_or("models").into()
}

fn report(how: &str, check: impl FnOnce()) {
    static HOOK: Once = Once::new();
    // The pool would catch a panic on a worker, a checker's own included, and carry on.
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let (schedule, command) = (SCHEDULES.get(), replay_command());
            say(&format!(
                "FAILED in {}'s schedule {schedule}: {panic}\nreplay with: {command}",
                if is_loom() { "loom" } else { "shuttle" }
            ));
            process::exit(1);
        }));
    });
    let (before, start) = (SCHEDULES.get(), Instant::now());
    check();
    let (schedules, time) = (SCHEDULES.get() - before, start.elapsed());
    say(&format!("{schedules} schedules in {time:.1?} ({how})"));
}

/// Writes past the test harness, which would lose the text at an exit.
fn say(text: &str) {
    let line = format!("{}: {text}\n", test_name());
    _ = io::stderr().write_all(line.as_bytes());
}
