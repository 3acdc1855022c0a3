//! Replays what Java's ThreadPoolExecutor did. `tests/jdk/traces.txt` describes the format, and
//! the variable `JDK_TRACES` names another file of it to replay as well.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use millpond::{Pool, RejectReason, Rejection};

use crate::support::*;

/// What the tasks of one scenario report.
#[derive(Default)]
struct Seen {
    running: BTreeSet<usize>,
    ran_on_submitter: Vec<usize>,
    told_to_panic: BTreeSet<usize>,
}

struct Replay {
    pool: Pool,
    submitter: ThreadId,
    gates: HashMap<usize, Gate>,
    seen: Arc<Mutex<Seen>>,
}

impl Replay {
    fn new(header: &str) -> Self {
        let settings: HashMap<_, _> = header
            .split(' ')
            .filter_map(|word| word.split_once('='))
            .collect();
        let policy = match settings["rejection"] {
            "abort" => Rejection::Abort,
            "caller-runs" => Rejection::CallerRuns,
            "discard" => Rejection::Discard,
            "discard-oldest" => Rejection::DiscardOldest,
            other => panic!("unknown policy {other}"),
        };
        let [core, max, capacity] =
            ["core", "max", "capacity"].map(|key| settings[key].parse().unwrap());
        Self {
            pool: sized(core, max, capacity)
                .rejection(policy)
                .build()
                .unwrap(),
            submitter: thread_id(),
            gates: HashMap::new(),
            seen: Arc::default(),
        }
    }

    /// Performs an operation, and returns its result as a trace writes it.
    fn perform(&mut self, operation: &str) -> String {
        let mut words = operation.split(' ');
        let verb = words.next().unwrap();
        let numbers: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
        match (verb, &numbers[..]) {
            ("execute", &[id]) => return self.execute(id).to_owned(),
            ("prestart", []) => return self.pool.prestart_core_threads().to_string(),
            ("shutdown_now", []) => {
                // A returned task reveals its number by being run here.
                self.pool
                    .shutdown_now()
                    .into_iter()
                    .for_each(|task| task.run());
                return comma_separated(&self.take_run_on_submitter());
            }
            ("finish", [id]) => self.gates[id].open(),
            ("panic", [id]) => {
                self.seen.lock().unwrap().told_to_panic.insert(*id);
                self.gates[id].open();
            }
            ("resize", &[core, max]) => self
                .pool
                .reconfigure(|config| (config.core_size, config.max_size) = (core, max))
                .unwrap(),
            ("shutdown", []) => self.pool.shutdown(),
            _ => panic!("unknown operation {operation}"),
        }
        "-".to_owned()
    }

    fn execute(&mut self, id: usize) -> &'static str {
        let gate = self.gates.entry(id).or_default().clone();
        let (seen, submitter) = (self.seen.clone(), self.submitter);
        let submission = self.pool.execute(move || {
            if thread_id() == submitter {
                return seen.lock().unwrap().ran_on_submitter.push(id);
            }
            seen.lock().unwrap().running.insert(id);
            gate.wait();
            seen.lock().unwrap().running.remove(&id);
            if seen.lock().unwrap().told_to_panic.contains(&id) {
                std::panic::resume_unwind(Box::new(id));
            }
        });
        match refusal(submission) {
            None if self.take_run_on_submitter() == [id] => "caller",
            None => "ok",
            Some(RejectReason::Full) => "full",
            Some(RejectReason::ShutDown) => "shut-down",
            Some(other) => panic!("refused with {other:?}"),
        }
    }

    fn take_run_on_submitter(&self) -> Vec<usize> {
        std::mem::take(&mut self.seen.lock().unwrap().ran_on_submitter)
    }

    fn picture(&self, with_size: bool) -> String {
        let stats = self.pool.stats();
        format!(
            "state={} size={} largest={} queued={} completed={} running={}",
            format!("{:?}", self.pool.state()).to_lowercase(),
            if with_size {
                stats.pool_size.to_string()
            } else {
                "*".to_owned()
            },
            stats.largest_pool_size,
            stats.queued,
            stats.completed,
            comma_separated(&self.seen.lock().unwrap().running),
        )
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.gates.values().for_each(Gate::open);
    }
}

fn comma_separated<'a>(ids: impl IntoIterator<Item = &'a usize>) -> String {
    let ids: Vec<_> = ids.into_iter().map(usize::to_string).collect();
    if ids.is_empty() {
        "-".to_owned()
    } else {
        ids.join(",")
    }
}

/// Replays every scenario in `traces`, and returns how many there were.
fn replay_all(traces: &str) -> usize {
    let (mut current, mut scenarios) = (None, 0);
    for (line, number) in traces.lines().zip(1..) {
        if line.starts_with("pool ") {
            current = Some(Replay::new(line));
            scenarios += 1;
        } else if !line.is_empty() && !line.starts_with('#') {
            let replay = current.as_mut().expect("a scenario starts with its pool");
            let (operation, rest) = line.split_once(" -> ").unwrap();
            let (result, expected) = rest.split_once(" | ").unwrap();
            assert_eq!(replay.perform(operation), result, "line {number}: {line}");
            let picture = || replay.picture(!expected.contains("size=*"));
            comes_true(|| picture() == expected);
            assert_eq!(picture(), expected, "line {number}: {operation}");
        }
    }
    scenarios
}

#[test]
fn the_pool_does_what_java_did() {
    watched(|| {
        assert_eq!(replay_all(include_str!("../jdk/traces.txt")), 60);
        if let Some(path) = std::env::var_os("JDK_TRACES") {
            let scenarios = replay_all(&std::fs::read_to_string(&path).unwrap());
            assert!(scenarios > 0, "{path:?} holds no scenario");
            println!("replayed {scenarios} scenarios from {path:?}");
        }
    });
}
