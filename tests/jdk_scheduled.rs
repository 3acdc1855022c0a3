//! Replays what Java's ScheduledThreadPoolExecutor did. `tests/jdk/scheduled_traces.txt` describes
//! the format, and the variable `JDK_SCHEDULED_TRACES` names another file of it to replay as well.

#[path = "pool/support.rs"]
mod support;

use std::collections::{BTreeSet, HashMap};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, mem, panic};

use millpond::{Periodic, Pool, RejectReason, RunState, Task, TaskHandle, UNBOUNDED};

use support::*;

const FIRST_TICK: Duration = Duration::from_millis(2);

/// The machine stalled while timers were set, so the order in which they fall due is unknown.
struct Stalled;

/// What the jobs of one scenario report.
#[derive(Default)]
struct Seen {
    started: usize,
    running: BTreeSet<usize>,
    early: BTreeSet<usize>,
    ran_on_submitter: BTreeSet<usize>,
}

enum Ending {
    Finish,
    Panic,
}

enum Handle {
    Once(TaskHandle<()>),
    Series(Periodic),
}

struct Job {
    handle: Handle,
    /// Ends a run. Dropping it ends them all, so a failed scenario leaves no thread blocked.
    endings: Sender<Ending>,
}

struct Replay {
    pool: Pool,
    tick: Duration,
    jobs: HashMap<usize, Job>,
    seen: Arc<Mutex<Seen>>,
    /// The closure of each series holds a clone.
    series: Arc<()>,
}

impl Replay {
    fn new(header: &str, tick: Duration) -> Self {
        let workers = header.strip_prefix("pool workers=").unwrap();
        let workers = workers.parse().unwrap();
        Self {
            pool: pool(workers, workers, UNBOUNDED),
            tick,
            jobs: HashMap::new(),
            seen: Arc::default(),
            series: Arc::default(),
        }
    }

    /// Performs an operation, and returns its result as a trace writes it.
    fn perform(&mut self, operation: &str) -> Result<String, Stalled> {
        let (verb, argument) = operation.split_once(' ').unwrap_or((operation, ""));
        let job = || &self.jobs[&argument.parse().unwrap()];
        match verb {
            "schedule" => return self.schedule_all(argument),
            "schedule_and_shutdown" => {
                let results = self.schedule_all(argument);
                self.pool.shutdown();
                return results;
            }
            "shutdown_now" => {
                // A returned task reveals its number by being run here.
                self.pool.shutdown_now().into_iter().for_each(Task::run);
                let returned = mem::take(&mut self.seen.lock().unwrap().ran_on_submitter);
                return Ok(comma_separated(&returned));
            }
            "cancel" => match &job().handle {
                Handle::Once(task) => return Ok(task.cancel().to_string()),
                Handle::Series(series) => series.cancel(),
            },
            "finish" => job().endings.send(Ending::Finish).unwrap(),
            "panic" => job().endings.send(Ending::Panic).unwrap(),
            "shutdown" => self.pool.shutdown(),
            _ => panic!("unknown operation {operation}"),
        }
        Ok("-".to_owned())
    }

    fn schedule_all(&mut self, jobs: &str) -> Result<String, Stalled> {
        let start = Instant::now();
        let results = Vec::from_iter(jobs.split(',').map(|job| match self.schedule(job) {
            Ok(()) => "ok",
            Err(RejectReason::ShutDown) => "shut-down",
            Err(other) => panic!("refused with {other:?}"),
        }));
        if start.elapsed() >= self.tick {
            return Err(Stalled);
        }
        Ok(results.join(","))
    }

    fn schedule(&mut self, job: &str) -> Result<(), RejectReason> {
        let (id, times) = job.split_once('@').unwrap();
        let (ticks, pace) = times.split_once('/').unwrap_or((times, "once"));
        let id = id.parse().unwrap();
        let delay = match ticks {
            "never" => HOUR,
            ticks => self.tick * ticks.parse().unwrap(),
        };
        let period = if pace == "slow" { HOUR } else { self.tick };
        let pauses = pace == "pause";
        let (endings, mut run) = self.body(id, Instant::now() + delay, period, pauses);
        let task = self.pool.task().delay(delay);
        let handle = if pace == "once" {
            Handle::Once(task.submit(run)?)
        } else {
            let alive = self.series.clone();
            let run = move || {
                let _alive = &alive;
                run();
            };
            Handle::Series(match pauses {
                true => task.repeat_after(period, run)?,
                false => task.every(period, run)?,
            })
        };
        self.jobs.insert(id, Job { handle, endings });
        Ok(())
    }

    /// Each call blocks until it is sent an ending. On the submitter, it returns at once.
    fn body(
        &self,
        id: usize,
        mut earliest: Instant,
        period: Duration,
        pauses: bool,
    ) -> (Sender<Ending>, impl FnMut() + Send + use<>) {
        let (seen, submitter) = (self.seen.clone(), thread_id());
        let (sender, endings) = mpsc::channel();
        (sender, move || {
            let mut report = seen.lock().unwrap();
            if thread_id() == submitter {
                report.ran_on_submitter.insert(id);
                return;
            }
            if Instant::now() < earliest {
                report.early.insert(id);
            }
            earliest += period;
            report.started += 1;
            report.running.insert(id);
            drop(report);
            let ending = endings.recv();
            seen.lock().unwrap().running.remove(&id);
            if pauses {
                earliest = Instant::now() + period;
            }
            if let Ok(Ending::Panic) = ending {
                panic::resume_unwind(Box::new(id));
            }
        })
    }

    fn picture(&self) -> String {
        // Held throughout, so that no run begins or ends between the readings.
        let seen = self.seen.lock().unwrap();
        assert!(seen.early.is_empty(), "{:?} started early", seen.early);
        let (stats, series) = (self.pool.stats(), Arc::strong_count(&self.series) - 1);
        let state = self.pool.state();
        let waiting = match state {
            RunState::Shutdown => String::new(),
            _ => format!(" due={} series={series}", stats.queued),
        };
        format!(
            "state={} later={}{waiting} started={} running={}",
            format!("{state:?}").to_lowercase(),
            // A series holds a timer place too.
            stats.delayed as isize - series as isize,
            seen.started,
            comma_separated(&seen.running),
        )
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.pool.shutdown_now();
    }
}

fn comma_separated(ids: &BTreeSet<usize>) -> String {
    if ids.is_empty() {
        return "-".to_owned();
    }
    Vec::from_iter(ids.iter().map(usize::to_string)).join(",")
}

/// `lines` are one scenario's, each with its number.
fn replay(lines: &[(&str, usize)], tick: Duration) -> Result<(), Stalled> {
    let mut replay = Replay::new(lines[0].0, tick);
    for (line, number) in &lines[1..] {
        let (operation, rest) = line.split_once(" -> ").unwrap();
        let (result, expected) = rest.split_once(" | ").unwrap();
        assert_eq!(replay.perform(operation)?, result, "line {number}: {line}");
        // Twice in a row, and not again afterwards: a series that is being dropped gives up its
        // timer place just before its closure, and a reading in between is off by one.
        let holds = comes_true(|| (0..2).all(|_| replay.picture() == expected));
        assert!(holds, "line {number}: {line}, but got {}", replay.picture());
    }
    Ok(())
}

/// Replays every scenario in `traces`, and returns how many there were.
fn replay_all(traces: &'static str) -> usize {
    let is_content = |(line, _): &(&str, _)| !line.is_empty() && !line.starts_with('#');
    let lines = Vec::from_iter(traces.lines().zip(1..).filter(is_content));
    let scenarios = Vec::from_iter(lines.chunk_by(|_, (next, _)| !next.starts_with("pool ")));
    for scenario in &scenarios {
        let scenario = scenario.to_vec();
        watched(move || {
            let mut tick = FIRST_TICK;
            while replay(&scenario, tick).is_err() {
                tick *= 2;
            }
        });
    }
    scenarios.len()
}

#[test]
fn timers_do_what_javas_did() {
    assert_eq!(replay_all(include_str!("jdk/scheduled_traces.txt")), 40);
    if let Some(path) = env::var_os("JDK_SCHEDULED_TRACES") {
        let scenarios = replay_all(fs::read_to_string(&path).unwrap().leak());
        assert!(scenarios > 0, "{path:?} holds no scenario");
        println!("replayed {scenarios} scenarios from {path:?}");
    }
}
