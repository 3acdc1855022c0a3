//! A trial's outcome as text and JSON.

use humantime::format_duration;
use millpond::Config;
use serde_json::{Map, Value, json};

use super::advice::advise;
use super::drive::{LARGEST_BACKLOG, Outcome};
use super::measurements::Measurements;
use super::schedule::Schedule;
use super::work::Work;
use crate::output::Output;
use crate::settings;

const QUANTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p999", 0.999),
    ("max", 1.0),
];

pub fn describe_load(schedule: &Schedule, work: Work) -> String {
    let mut parts = Vec::new();
    if schedule.rate > 0.0 {
        let spacing = if schedule.is_even {
            "evenly"
        } else {
            "at random"
        };
        parts.push(format!("{}/s {spacing}", schedule.rate));
    }
    if schedule.burst > 0 {
        parts.push(format!(
            "{} at once every {}",
            schedule.burst,
            format_duration(schedule.burst_every)
        ));
    }
    let lengths = if schedule.varies {
        " of varying length"
    } else {
        ""
    };
    format!(
        "{work} tasks{lengths}, {}, for {}",
        parts.join(" plus "),
        format_duration(schedule.duration)
    )
}

pub fn report(config: &Config, schedule: &Schedule, work: Work, outcome: &Outcome) -> Output {
    let Outcome {
        elapsed,
        completed,
        refused,
        ..
    } = *outcome;
    let (stats, peak_queued) = (&outcome.stats, outcome.peak_queued());
    let (offered, rejected) = (schedule.total(), outcome.rejected());
    let unfinished = outcome.unfinished(schedule);
    let throughput = outcome.throughput();
    let mut waits = vec![("mean", outcome.waits.mean())];
    waits.extend(QUANTILES.map(|(name, quantile)| (name, outcome.waits.quantile(quantile))));

    let share = |count: u64| format!("{count} ({:.1}%)", 100.0 * count as f64 / offered as f64);
    let shown_waits =
        Vec::from_iter(waits.iter().map(|(name, wait)| {
            wait.map_or(format!("{name} -"), |wait| format!("{name} {wait:.1?}"))
        }));
    let rows = [
        (
            "pool",
            format!(
                "{:?}: {} to {} threads, {}, {}",
                config.name, config.core_size, config.max_size, config.growth, config.rejection
            ),
        ),
        ("load", describe_load(schedule, work)),
        ("offered", offered.to_string()),
        (
            "completed",
            format!("{} in {elapsed:.2?}", share(completed)),
        ),
        (
            "rejected",
            format!(
                "{}: {refused} refused, {} discarded, {} run by the caller",
                share(rejected),
                stats.discarded,
                stats.caller_ran
            ),
        ),
        ("expired", share(stats.expired)),
        ("unfinished", share(unfinished)),
        ("throughput", format!("{throughput:.1} tasks/s")),
        ("wait", shown_waits.join(", ")),
        ("peak threads", stats.largest_pool_size.to_string()),
        ("peak queued", peak_queued.to_string()),
    ];

    let wait_seconds: Map<String, Value> = waits
        .iter()
        .map(|(name, wait)| (name.to_string(), json!(wait.map(|wait| wait.as_secs_f64()))))
        .collect();
    let table = rows.map(|(label, value)| format!("{label:<13}{value}"));
    let advice = advise(config, &Measurements::of(schedule, work, outcome));
    Output {
        text: format!("{}\n\n{}", table.join("\n"), advice.join("\n")),
        json: json!({
            "settings": settings::to_json(config),
            "elapsed_seconds": elapsed.as_secs_f64(),
            "offered": offered,
            "completed": completed,
            "rejected": rejected,
            "refused": refused,
            "discarded": stats.discarded,
            "caller_ran": stats.caller_ran,
            "expired": stats.expired,
            "unfinished": unfinished,
            "tasks_per_second": throughput,
            "mean_run_seconds": outcome.mean_run_time.map(|time| time.as_secs_f64()),
            "wait_seconds": wait_seconds,
            "peak_threads": stats.largest_pool_size,
            "peak_queued": peak_queued,
            "advice": advice,
        }),
        warnings: warnings(outcome, unfinished),
    }
}

fn warnings(outcome: &Outcome, unfinished: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    if outcome.peak_queued() >= LARGEST_BACKLOG {
        warnings.push(format!(
            "the trial was stopped when {LARGEST_BACKLOG} tasks were queued"
        ));
    }
    if unfinished > 0 {
        warnings.push(format!(
            "{unfinished} tasks were unfinished when the trial ended; the waits leave out those that never started"
        ));
    }
    if outcome.stats.spawn_failures > 0 {
        warnings.push(format!(
            "a thread failed to start {} times; check stack_size and the system's limits",
            outcome.stats.spawn_failures
        ));
    }
    warnings
}
