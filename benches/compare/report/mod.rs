//! The forms that results are given in, and the wording they share.

pub mod chart;
pub mod json;
pub mod lengths;
pub mod markdown;
pub mod ranges;
pub mod text;

use std::{env::consts, fmt, fs};

use crate::{
    java::Jdk,
    measure::{Entry, Outcome},
    options::Options,
    target::{Target, Verdict},
    workloads::Workload,
};

/// Where and how a run was made.
pub struct Setting {
    processor: String,
    cpus: usize,
    workers: usize,
    rounds: usize,
    java: Option<String>,
}

impl Setting {
    pub fn describe(options: &Options, jdk: Option<&Jdk>) -> Self {
        let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        Self {
            processor: model.map_or(consts::ARCH, |(_, name)| name).to_owned(),
            cpus: options.cpus,
            workers: options.workers,
            rounds: options.rounds,
            java: jdk.map(|jdk| jdk.version.clone()),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let java = self.java.as_deref().unwrap_or("no Java");
        write!(
            f,
            "{} CPUs ({}), {}, ",
            self.cpus,
            self.processor,
            consts::OS
        )?;
        write!(
            f,
            "{java}; workers: {}; rounds: {}",
            self.workers, self.rounds
        )
    }
}

/// An entry's name, median, spread, CPU time and ratio.
fn cells(outcome: &Outcome, entry: &Entry) -> [String; 5] {
    let (lowest, highest) = entry.spread();
    let ratio = outcome.ratio(entry);
    [
        entry.who.name().to_owned(),
        quantity(outcome, entry.median()),
        format!(
            "{} - {}",
            quantity(outcome, lowest),
            quantity(outcome, highest)
        ),
        duration(entry.median_cpu()),
        ratio.map_or_else(String::new, |ratio| format!("{ratio:.2}x")),
    ]
}

fn is_in_bytes(outcome: &Outcome) -> bool {
    matches!(outcome.row.workload, Workload::Memory)
}

fn quantity(outcome: &Outcome, value: f64) -> String {
    if is_in_bytes(outcome) {
        with_unit(value / 1e6, "MB")
    } else {
        duration(value)
    }
}

fn duration(nanos: f64) -> String {
    match nanos {
        ..1e3 => with_unit(nanos, "ns"),
        1e3..1e6 => with_unit(nanos / 1e3, "us"),
        _ => with_unit(nanos / 1e6, "ms"),
    }
}

/// Gives three significant digits.
fn with_unit(number: f64, unit: &str) -> String {
    match number {
        ..10.0 => format!("{number:.2} {unit}"),
        10.0..100.0 => format!("{number:.1} {unit}"),
        100.0.. => format!("{number:.0} {unit}"),
        _ => "n/a".to_owned(),
    }
}

/// Such as "3x rayon: met (4.10x)". Empty if none of the targets could be judged.
fn verdicts(outcome: &Outcome, targets: &[Target]) -> String {
    let describe = |verdict: &Verdict| {
        let measured = match verdict.target {
            Target::Times(..) => format!("{:.2}x", verdict.measured?),
            _ => quantity(outcome, verdict.measured?),
        };
        let mark = if verdict.met()? { "met" } else { "MISSED" };
        Some(format!("{}: {mark} ({measured})", verdict.target))
    };
    let described: Vec<_> = outcome.judge(targets).iter().filter_map(describe).collect();
    described.join("; ")
}
