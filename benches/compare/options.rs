//! The command line.

use std::{num::NonZero, path::PathBuf, thread};

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;

use crate::{
    contender::Contender,
    rows::{self, Row},
};

pub const HELP: &str = "\
Usage: cargo bench --bench compare -- [OPTIONS] [ROW]...

A ROW is a row's name, or else a part of several names. The default is every row.

  --list           Name the rows and stop
  --only A,B       Run only these contenders: millpond, baseline, execute, rayon, par_iter,
                   par_bridge, paralight, chili, tokio, threadpool, tpe-array, tpe-linked,
                   tpe-direct, tpe-heap, scheduled, forkjoin, xargs, serial, clock,
                   or the groups tpe, java and peers
  --rounds N       Timed rounds after the warm-up [default: 9]
  --workers N      Threads in each pool [default: the CPUs]
  --threads N      The same as --workers
  --producers N    Submitting threads in flood-producers [default: 4]
  --scale X        Multiply the number of tasks, items or loops by X [default: 1]
  --tree DIR       Hash this folder in hash-tree [default: a generated one]
  --markdown       Print the table as Markdown
  --json FILE      Write every sample and verdict
  --svg FILE       Draw the ratios: with --ranges, against a loop's length
  --ranges DIR     Run nothing, and print the ranges over the JSON files in this folder
";

pub struct Options {
    pub help: bool,
    pub list: bool,
    pub rows: Vec<&'static Row>,
    pub contenders: Vec<Contender>,
    pub rounds: usize,
    pub cpus: usize,
    pub workers: usize,
    pub producers: usize,
    pub scale: f64,
    pub tree: Option<PathBuf>,
    pub markdown: bool,
    pub json: Option<PathBuf>,
    pub svg: Option<PathBuf>,
    pub ranges: Option<PathBuf>,
}

impl Options {
    pub fn from_command_line() -> Result<Self> {
        let mut arguments = Arguments::from_env();
        while arguments.contains("--bench") {}
        let cpus = thread::available_parallelism()?.get();
        let threads = count(&mut arguments, "--threads", cpus)?;
        let options = Self {
            help: arguments.contains(["-h", "--help"]),
            list: arguments.contains("--list"),
            contenders: contenders(arguments.opt_value_from_str("--only")?)?,
            rounds: count(&mut arguments, "--rounds", 9)?,
            cpus,
            workers: count(&mut arguments, "--workers", threads)?,
            producers: count(&mut arguments, "--producers", 4)?,
            scale: arguments.opt_value_from_str("--scale")?.unwrap_or(1.0),
            tree: arguments.opt_value_from_str("--tree")?,
            markdown: arguments.contains("--markdown"),
            json: arguments.opt_value_from_str("--json")?,
            svg: arguments.opt_value_from_str("--svg")?,
            ranges: arguments.opt_value_from_str("--ranges")?,
            rows: rows(arguments)?,
        };
        ensure!(
            options.scale > 0.0 && options.scale.is_finite(),
            "--scale must be a number above 0"
        );
        if let Some(tree) = &options.tree {
            ensure!(tree.is_dir(), "--tree {} is not a folder", tree.display());
        }
        Ok(options)
    }
}

fn count(arguments: &mut Arguments, flag: &'static str, default: usize) -> Result<usize> {
    let count: Option<NonZero<usize>> = arguments.opt_value_from_str(flag).context(flag)?;
    Ok(count.map_or(default, NonZero::get))
}

fn contenders(names: Option<String>) -> Result<Vec<Contender>> {
    let Some(names) = names else {
        return Ok(Contender::ALL.into());
    };
    let mut chosen = Vec::new();
    for name in names.split(',') {
        let before = chosen.len();
        chosen.extend(Contender::ALL.iter().filter(|who| who.answers_to(name)));
        ensure!(chosen.len() > before, "no contender is called `{name}`");
    }
    Ok(chosen)
}

fn rows(remaining: Arguments) -> Result<Vec<&'static Row>> {
    let filters = remaining.finish();
    let filters: Vec<_> = filters.iter().map(|text| text.to_string_lossy()).collect();
    for filter in &filters {
        ensure!(!filter.starts_with("--"), "unexpected option `{filter}`");
        ensure!(
            rows::all().any(|row| selects(filter, row)),
            "no row matches `{filter}`; --list names them"
        );
    }
    let wanted = |row: &&Row| filters.is_empty() || filters.iter().any(|text| selects(text, row));
    Ok(rows::all().filter(wanted).collect())
}

fn selects(filter: &str, row: &Row) -> bool {
    let is_whole_name = rows::all().any(|row| row.name == filter);
    row.name == filter || (!is_whole_name && row.name.contains(filter))
}
