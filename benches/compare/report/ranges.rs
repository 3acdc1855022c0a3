//! Several runs as one Markdown table of ranges.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{duration, with_unit};

const HEADER: &str =
    "| Row | millpond | Each other contender's time over millpond's |\n|---|--:|---|\n";

/// The rows that start with one of these share a line.
const FAMILIES: [&str; 10] = [
    "loop-",
    "uneven-",
    "nested-",
    "histogram",
    "try-ok-",
    "try-early-",
    "reduce-",
    "lines",
    "short-map-100-",
    "short-map-2k-",
];

/// Reads every file in `folder` as the JSON of one run.
pub fn read(folder: &Path) -> Result<Vec<Value>> {
    let mut runs = Vec::new();
    for file in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = file?.path();
        let read = || anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(&path)?)?);
        runs.push(read().with_context(|| format!("cannot read {}", path.display()))?);
    }
    ensure!(!runs.is_empty(), "the folder is empty");
    Ok(runs)
}

/// Every row of every run.
pub fn rows(runs: &[Value]) -> impl Iterator<Item = &Value> {
    runs.iter().flat_map(|run| list(&run["rows"]))
}

/// The line that a row goes on. The `length-` rows have a chart instead.
fn label(row: &Value) -> Option<String> {
    let name = name(row);
    match FAMILIES.iter().find(|family| name.starts_with(**family)) {
        Some(family) => Some(format!("{family}*")),
        None if name.starts_with("length-") => None,
        None if name.starts_with("tiny-") && name.ends_with("-inside") => {
            Some("tiny-*-inside".into())
        }
        None if name.starts_with("tiny-") => Some("tiny-*".into()),
        None => Some(name.into()),
    }
}

pub fn table(runs: &[Value]) -> String {
    let mut groups: Vec<(String, Vec<&Value>)> = Vec::new();
    for (label, row) in rows(runs).filter_map(|row| Some((label(row)?, row))) {
        match groups.iter_mut().find(|group| group.0 == label) {
            Some(group) => group.1.push(row),
            None => groups.push((label, vec![row])),
        }
    }
    let lines: String = groups
        .iter()
        .map(|(label, rows)| line(label, rows))
        .collect();
    format!("Ranges over {} runs.\n\n{HEADER}{lines}", runs.len())
}

fn line(label: &str, runs: &[&Value]) -> String {
    let row = runs[0];
    let range = |contender: &Value, field: &str, show: &dyn Fn(f64) -> String| {
        let figure = |run: &&Value| named(&run["contenders"], contender)?[field].as_f64();
        let figures = || runs.iter().filter_map(figure);
        let (lowest, highest) = (figures().reduce(f64::min)?, figures().reduce(f64::max)?);
        Some(format!("{} to {}", show(lowest), show(highest)))
    };
    let quantity = |value: f64| match row["unit"].as_str() {
        Some("bytes") => with_unit(value / 1e6, "MB"),
        _ => duration(value),
    };
    let ratio = |value: f64| format!("{value:.*}", if value < 2.0 { 2 } else { 1 });
    let contenders = || list(&row["contenders"]);
    let ours = contenders().find(|it| it["name"] == "millpond");
    let ours = ours.and_then(|it| range(it, "median", &quantity));
    let other = |it: &Value| Some(format!("{} {}", name(it), range(it, "ratio", &ratio)?));
    let others: Vec<_> = contenders().filter_map(other).collect();
    let (ours, others) = (ours.unwrap_or_default(), others.join("; "));
    format!("| `{label}` | {ours} | {others} |\n")
}

fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn named<'a>(array: &'a Value, like: &Value) -> Option<&'a Value> {
    list(array).find(|it| it["name"] == like["name"])
}

pub fn name(object: &Value) -> &str {
    object["name"].as_str().unwrap_or_default()
}
