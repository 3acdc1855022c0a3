//! The command line, which `.ci/traffic` describes.

use std::process::{Command, Stdio};
use std::{env, fs};

use crate::case;
use crate::table::{self, WORKERS};
use crate::work::KINDS;

const PAGE: &str = "docs/scaling-out.md";

pub fn run() -> Result<(), String> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    let usage = format!(
        "give --record, or one of {} and 1 to 64 workers",
        names.join(", ")
    );
    match &arguments[..] {
        [] => check(),
        [flag] if flag == "--record" => record(),
        [name, workers] => {
            let kind = KINDS.iter().find(|kind| kind.name == name);
            let workers = workers.parse().ok().filter(|it| (1..=64).contains(it));
            let (kind, workers) = kind.zip(workers).ok_or(usage)?;
            case::run(kind, workers);
            Ok(())
        }
        _ => Err(usage),
    }
}

fn check() -> Result<(), String> {
    let (page, place) = read_page()?;
    let (counted, busiest) = count()?;
    println!("{counted}\n{busiest}");
    let rises = table::rises(&page[place.clone()], &counted);
    if !rises.is_empty() {
        eprintln!("{}", rises.join("\n"));
        return Err(format!("counts are above those in {PAGE}"));
    } else if page[place] != counted {
        println!("Counts have fallen. Keep them down with .ci/traffic --record");
    }
    Ok(())
}

fn record() -> Result<(), String> {
    let (counted, busiest) = count()?;
    println!("{counted}\n{busiest}");
    if count()?.0 != counted {
        return Err("a second run gave other counts: something random escapes the facade".into());
    }
    let (mut page, place) = read_page()?;
    page.replace_range(place, &counted);
    fs::write(PAGE, page).map_err(|error| format!("{PAGE}: {error}"))
}

fn read_page() -> Result<(String, std::ops::Range<usize>), String> {
    let page = fs::read_to_string(PAGE).map_err(|error| format!("{PAGE}: {error}"))?;
    let place = table::find(&page).ok_or(format!("{PAGE} has no table of counts"))?;
    Ok((page, place))
}

/// The table, and a list of each kind's busiest line.
fn count() -> Result<(String, String), String> {
    let program = env::current_exe().map_err(|error| error.to_string())?;
    let mut counted = table::heading();
    let mut busiest =
        String::from("The busiest line with the most workers, and its last writer:\n");
    for kind in KINDS {
        let children = WORKERS.map(|workers| {
            let mut command = Command::new(&program);
            command.args([kind.name, &workers.to_string()]);
            command.env_clear().stdout(Stdio::piped()).spawn()
        });
        let outputs = children.map(|child| child.and_then(|it| it.wait_with_output()));
        let mut reports = Vec::new();
        for (output, workers) in outputs.into_iter().zip(WORKERS) {
            let output = output.map_err(|error| error.to_string())?;
            if !output.status.success() {
                return Err(format!("{} {workers}: {}", kind.name, output.status));
            }
            reports.push(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let cells: Vec<_> = reports.iter().flat_map(|it| it.lines().next()).collect();
        counted += &table::row(kind.title, &cells);
        let line = reports.last().and_then(|report| report.lines().nth(2));
        busiest += &format!("{:<14}{}\n", kind.name, line.unwrap_or_default());
    }
    Ok((counted, busiest))
}
