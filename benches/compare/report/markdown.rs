//! Results as one Markdown table.

use super::{cells, verdicts};
use crate::measure::Outcome;

pub const HEADER: &str = "\
| Row | Contender | Median | Spread | CPU | Ratio | Reach | Aim |
|---|---|--:|--:|--:|--:|---|---|
";

/// A line for each contender. The first also carries the row's name and verdicts.
pub fn lines(outcome: &Outcome) -> String {
    let row = outcome.row;
    let mut heading = Some([
        format!("**{}**", row.name),
        verdicts(outcome, row.reach),
        verdicts(outcome, row.aim),
    ]);
    let line = |entry| {
        let [name, reach, aim] = heading.take().unwrap_or_default();
        let figures = cells(outcome, entry).join(" | ");
        format!("| {name} | {figures} | {reach} | {aim} |\n")
    };
    outcome.entries.iter().map(line).collect()
}
