//! Times millpond beside its peers. `docs/benchmarks.md` describes the method and the rows.

mod contender;
mod crossing;
mod java;
mod measure;
mod options;
mod report;
mod rows;
mod sample;
mod tally;
mod target;
mod usage;
mod workloads;

use std::{env, fs, path::Path, process::ExitCode};

use anyhow::{Context, Result};

use crate::{java::Jdk, options::Options, report::Setting};

fn main() -> Result<ExitCode> {
    if let Some(load) = workloads::memory::load_given_by_parent() {
        workloads::memory::flood_and_print_peak(load);
        return Ok(ExitCode::SUCCESS);
    }
    // `cargo test --all-targets` starts this program too, but only `cargo bench` passes this flag.
    if !env::args_os().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    match Options::from_command_line() {
        Ok(options) if options.help => print!("{}", options::HELP),
        Ok(options) if options.list => list_rows(&options),
        Ok(Options {
            ranges: Some(folder),
            svg,
            ..
        }) => summarise(&folder, svg.as_deref())?,
        Ok(options) => compare(&options)?,
        Err(error) => {
            eprintln!("error: {error:#}\n\n{}", options::HELP);
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list_rows(options: &Options) {
    for row in &options.rows {
        println!("{:<30}{}", row.name, row.about);
    }
}

fn summarise(folder: &Path, svg: Option<&Path>) -> Result<()> {
    let runs = report::ranges::read(folder)?;
    print!("{}", report::ranges::table(&runs));
    let Some(path) = svg else { return Ok(()) };
    fs::write(path, report::lengths::svg(&runs))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn compare(options: &Options) -> Result<()> {
    let jdk = jdk_if_wanted(options);
    let setting = Setting::describe(options, jdk.as_ref());
    println!("{setting}\n");
    if options.markdown {
        print!("{}", report::markdown::HEADER);
    }

    let mut outcomes = Vec::new();
    for row in &options.rows {
        let Some(outcome) = measure::run_row(row, options, jdk.as_ref()) else {
            continue;
        };
        if options.markdown {
            print!("{}", report::markdown::lines(&outcome));
        } else {
            println!("{}", report::text::table(&outcome));
        }
        outcomes.push(outcome);
    }
    if options.markdown {
        println!();
    }
    println!("{}", report::text::summary(&outcomes));

    if let Some(path) = &options.json {
        fs::write(path, report::json::document(&setting, &outcomes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if let Some(path) = &options.svg {
        fs::write(path, report::chart::svg(&setting, &outcomes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn jdk_if_wanted(options: &Options) -> Option<Jdk> {
    let mut entered = options.rows.iter().flat_map(|row| row.contenders);
    if !entered.any(|who| who.is_java() && options.contenders.contains(who)) {
        return None;
    }
    Jdk::compile_peers()
        .inspect_err(|error| eprintln!("Going on without Java: {error:#}\n"))
        .ok()
}
