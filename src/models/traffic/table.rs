//! The table of counts, as the manual has it.

use std::ops::Range;

pub const WORKERS: [u64; 4] = [2, 8, 32, 64];
const COUNTS: [&str; 4] = ["lines passed", "busiest line", "locks", "accesses"];
const CORNER: &str = "| One operation |";

/// Two significant digits, or more if it is a whole number.
pub fn figure(count: f64) -> String {
    if count == 0.0 {
        return "0".into();
    }
    let decimals = (0..)
        .take_while(|&it| count * 10f64.powi(it) < 9.95)
        .count();
    format!("{count:.decimals$}")
}

pub fn heading() -> String {
    let columns = WORKERS.map(|workers| format!(" {workers} workers |"));
    let rule = "--:|".repeat(WORKERS.len());
    format!("{CORNER}{}\n|---|{rule}\n", columns.concat())
}

pub fn row(title: &str, cells: &[&str]) -> String {
    format!("| {title} | {} |\n", cells.join(" | "))
}

/// Where the table is in `page`.
pub fn find(page: &str) -> Option<Range<usize>> {
    let start = page.find(CORNER)?;
    let lines = page[start..].split_inclusive('\n');
    let rows = lines.take_while(|line| line.starts_with('|'));
    Some(start..start + rows.map(str::len).sum::<usize>())
}

/// Each row's title and counts.
fn rows(table: &str) -> impl Iterator<Item = (&str, Vec<f64>)> {
    table.lines().skip(2).filter_map(|row| {
        let (title, cells) = row.trim_matches('|').split_once('|')?;
        let counts = cells.split(['|', '/']).map(|it| it.trim().parse().ok());
        Some((title.trim(), counts.collect::<Option<_>>()?))
    })
}

/// Describes each count that is above the recorded one, and each row that has no record.
pub fn rises(recorded: &str, counted: &str) -> Vec<String> {
    let mut rises = Vec::new();
    for (title, counts) in rows(counted) {
        let record = rows(recorded).find(|it| it.0 == title && it.1.len() == counts.len());
        let Some((_, limits)) = record else {
            rises.push(format!("{title}: not recorded"));
            continue;
        };
        for (index, (count, limit)) in counts.into_iter().zip(limits).enumerate() {
            let (workers, what) = (WORKERS[index / COUNTS.len()], COUNTS[index % COUNTS.len()]);
            if count > limit {
                rises.push(format!(
                    "{title}, {workers} workers: {what} rose from {limit} to {count}"
                ));
            }
        }
    }
    rises
}
