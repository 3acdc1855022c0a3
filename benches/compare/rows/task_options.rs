//! The rows of tasks with a name, a priority, a key, a deadline or a delay.

use super::{FLOOD, Row, Variation};
use crate::{
    contender::Contender::*,
    target::Target::*,
    workloads::{TaskOption, Workload},
};

const fn keyed_flood(name: &'static str, about: &'static str, keys: u64) -> Row {
    Row {
        name,
        about,
        workload: Workload::OptionFlood(TaskOption::Key(keys)),
        contenders: &[Millpond, Rayon],
        reach: &[Times(1.0, "rayon")],
        aim: &[Times(2.0, "rayon")],
        ..FLOOD
    }
}

pub static ROWS: &[Row] = &[
    Row {
        name: "option-names",
        about: "flood of named tasks",
        workload: Workload::OptionFlood(TaskOption::Name),
        contenders: &[Millpond, Execute, Rayon],
        reach: &[Times(3.0, "rayon")],
        aim: &[Times(1.0, "execute")],
        ..FLOOD
    },
    Row {
        name: "option-priorities",
        about: "flood with three priorities in turn",
        workload: Workload::OptionFlood(TaskOption::Priority),
        contenders: &[Millpond, Execute, Rayon, TpeHeap],
        reach: &[Times(6.0, "tpe"), Times(2.0, "rayon")],
        aim: &[Times(0.5, "execute")],
        ..FLOOD
    },
    Row {
        name: "option-urgent-wait",
        about: "wait of a high task behind a full queue of low 100 us tasks: the 99th percentile",
        workload: Workload::UrgentWait,
        operations: 1_000,
        variation: Variation::Capacity(1024),
        contenders: &[Millpond, TpeHeap],
        reach: &[Under(200e3, "200 us")],
        aim: &[],
    },
    keyed_flood("option-keys-1", "flood under one key", 1),
    keyed_flood("option-keys-1k", "flood over 1,000 keys", 1_000),
    keyed_flood("option-keys-1m", "flood over a million keys", 1_000_000),
    Row {
        name: "option-deadlines",
        about: "flood in which each task has a distant deadline",
        workload: Workload::OptionFlood(TaskOption::Deadline),
        contenders: &[Millpond, Rayon],
        reach: &[Times(1.2, "rayon")],
        aim: &[Times(2.0, "rayon")],
        ..FLOOD
    },
    Row {
        name: "option-timers-cancel",
        about: "set timers, then cancel them all",
        workload: Workload::CancelledTimers,
        operations: 1_000_000,
        variation: Variation::Plain,
        contenders: &[Millpond, Tokio, Scheduled],
        reach: &[Times(1.5, "scheduled"), Times(0.8, "tokio")],
        aim: &[Times(1.2, "tokio")],
    },
    Row {
        name: "option-timers-late",
        about: "lateness of timers spread over a second: the 99th percentile",
        workload: Workload::TimerLateness,
        operations: 10_000,
        variation: Variation::Plain,
        contenders: &[Millpond, Scheduled],
        reach: &[Times(1.0, "scheduled")],
        aim: &[],
    },
];
