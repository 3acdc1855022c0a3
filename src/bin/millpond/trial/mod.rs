//! `millpond trial`: a real pool under a made-up load.

mod advice;
mod chart;
mod drive;
mod measurements;
mod plot;
mod report;
mod schedule;
mod sweep;
mod times;
mod waits;
mod work;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use millpond::{Builder, ConfigFile};

use self::chart::Drawn;
use self::schedule::Schedule;
use self::times::period;
use self::work::{Job, Work};
use crate::output::{Failure, Output};

const MOST_TASKS: u32 = 10_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// The pool.toml to try
    file: PathBuf,
    /// Try the table [pools.NAME] instead of the top-level keys
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Tasks offered each second, at random times that are the same in every run, whether or not the pool keeps up
    #[arg(long, value_name = "N", value_parser = rate, required_unless_present = "burst")]
    rate: Option<f64>,
    /// Space the tasks of --rate evenly, as a timer would
    #[arg(long, requires = "rate")]
    even: bool,
    /// What each task does: sleep:TIME waits, as for I/O, and cpu:TIME computes
    #[arg(long, value_name = "KIND:TIME")]
    task: Work,
    /// Let task times vary: exponentially distributed, with TIME as their mean
    #[arg(long)]
    vary: bool,
    /// How long the load lasts
    #[arg(long, value_name = "TIME", value_parser = period, default_value = "10s")]
    duration: Duration,
    /// Also offer this many tasks at once, at the start and then at intervals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_TASKS)))]
    burst: Option<u32>,
    /// The interval between bursts
    #[arg(long, value_name = "TIME", value_parser = period, default_value = "1s", requires = "burst")]
    burst_every: Duration,
    /// Draw threads, queue depth, queue wait and rejections over time; with --sweep, throughput and p99 wait against size
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    plot: Option<PathBuf>,
    /// Run the load at each of several pool sizes, and advise one
    #[arg(long)]
    sweep: bool,
    /// The sizes to sweep [default: up to eight, around what the load needs]
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', requires = "sweep", value_parser = clap::value_parser!(u16).range(1..=i64::from(sweep::LARGEST_SIZE)))]
    sizes: Vec<u16>,
}

fn rate(text: &str) -> Result<f64, String> {
    let rate = text
        .parse()
        .ok()
        .filter(|rate| (0.001..=f64::from(MOST_TASKS)).contains(rate));
    rate.ok_or_else(|| format!("write a number of tasks a second, from 0.001 to {MOST_TASKS}"))
}

fn svg_path(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("svg") => Ok(path),
        _ => Err("the plot is an SVG image; give a name that ends in .svg".into()),
    }
}

pub fn run(options: &Options) -> Result<Output, Failure> {
    let file = ConfigFile::load(&options.file)?;
    let config = match &options.pool {
        Some(name) => file
            .pool(name)
            .map_err(|error| Failure::Usage(error.to_string()))?,
        None => file.top_level(),
    };
    // Opened first, so that a bad path does not waste the trial.
    if let Some(path) = &options.plot {
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .map_err(|cause| unwritable(path, &cause))?;
    }

    let schedule = Schedule {
        rate: options.rate.unwrap_or(0.0),
        is_even: options.even,
        varies: options.vary,
        burst: options.burst.map_or(0, u64::from),
        burst_every: options.burst_every,
        duration: options.duration,
    };
    let work = options.task;
    let title = format!(
        "pool {:?}: {}",
        config.name,
        report::describe_load(&schedule, work)
    );
    let mut output = if options.sweep {
        let sizes = sweep::sizes(&options.sizes, &schedule, work);
        let runs = sweep::run(config, &schedule, work, &sizes)?;
        save_plot(options, || sweep::draw(&title, &runs))?;
        sweep::report(config, options.pool.as_deref(), &title, &runs)
    } else {
        let pool = Builder::from(config.clone()).build()?;
        let outcome = drive::drive(&pool, &schedule, Job::new(work), "");
        save_plot(options, || plot::draw(&title, config, &outcome))?;
        report::report(config, &schedule, work, &outcome)
    };
    output.warnings.extend_from_slice(file.warnings());
    if options.pool.is_none() && file.pools().next().is_some() {
        output
            .warnings
            .push("this tried the top-level keys; for a named pool, add --pool NAME".into());
    }
    Ok(output)
}

fn save_plot(options: &Options, draw: impl FnOnce() -> Drawn<String>) -> Result<(), Failure> {
    let Some(path) = &options.plot else {
        return Ok(());
    };
    let svg = draw().map_err(|cause| unwritable(path, &*cause))?;
    fs::write(path, svg).map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &dyn std::error::Error) -> Failure {
    Failure::Usage(format!("cannot write {}: {cause}", path.display()))
}
