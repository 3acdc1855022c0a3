//! Prints the SHA-256 of every regular file under the given paths, as `sha256sum` would.
//!
//! ```text
//! cargo run --release --example checksum -- [--config FILE] PATH...
//! ```
//!
//! `Pool::map` pulls only a window of paths ahead of the output, so memory stays flat, and it
//! gives results in the order of the walk, so two runs can be compared with `diff`.

mod digest;
mod progress;
mod walk;

use std::{
    env, fs,
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::PathBuf,
    process::{self, ExitCode},
};

use anyhow::{Result, bail, ensure};
use indicatif::HumanBytes;
use millpond::Pool;
use pico_args::Arguments;

use crate::{progress::Progress, walk::Files};

const USAGE: &str = "Usage: checksum [--config FILE] [--] PATH...";
/// What a shell reports for a program that was ended by a closed pipe.
const CLOSED_PIPE_STATUS: i32 = 141;

struct Options {
    config: PathBuf,
    roots: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let options = match parse_options() {
        Ok(options) => options,
        Err(error) => {
            eprintln!("checksum: {error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    match run(options) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("checksum: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Options { config, roots }: Options) -> Result<ExitCode> {
    let pool = Pool::from_file(config)?;
    let progress = Progress::start(&roots);
    for root in &roots {
        if fs::symlink_metadata(root).is_ok_and(|root| !root.is_file() && !root.is_dir()) {
            progress.report(format_args!("{root:?}: skipped: a link or a special file"));
        }
    }

    let workers_progress = progress.clone();
    let mut lines = pool.map(Files::under(roots), move |found| {
        let path = found?;
        match digest::of_file(&path, |bytes| workers_progress.add_bytes(bytes)) {
            Ok(digest) => Ok(digest::line(&digest, &path)),
            Err(error) => Err((path, error)),
        }
    });
    let printed = print_all(&mut lines, &progress);
    let bytes = progress.finish();
    let unreadable = match printed {
        Ok(unreadable) => unreadable,
        // Returning would wait for the files being hashed, which nobody wants any more.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => process::exit(CLOSED_PIPE_STATUS),
        Err(error) => bail!("cannot write the output: {error}"),
    };

    let stats = pool.stats();
    progress.report(format_args!(
        "{} hashed, {unreadable} unreadable, {} in {:.2?}; threads: {} at most, {} now; steals: {}",
        progress.files(),
        HumanBytes(bytes),
        progress.elapsed(),
        stats.largest_pool_size,
        stats.pool_size,
        stats.steals,
    ));
    Ok(ExitCode::from(u8::from(unreadable > 0)))
}

/// Prints each line and reports each failure. Returns the number of failures.
fn print_all(
    lines: impl Iterator<Item = Result<Vec<u8>, (PathBuf, io::Error)>>,
    progress: &Progress,
) -> io::Result<u64> {
    let on_terminal = io::stdout().is_terminal();
    let mut buffered = BufWriter::new(io::stdout());
    let mut unreadable = 0;
    for line in lines {
        match line {
            Ok(line) => {
                progress.add_file();
                if on_terminal {
                    progress.make_way(|| io::stdout().write_all(&line))?;
                } else {
                    buffered.write_all(&line)?;
                }
            }
            Err((path, error)) => {
                unreadable += 1;
                buffered.flush()?;
                progress.report(format_args!("{path:?}: {error}"));
            }
        }
    }
    buffered.flush()?;
    Ok(unreadable)
}

fn parse_options() -> Result<Options> {
    let mut words = env::args_os().skip(1);
    let mut flags = Arguments::from_vec(words.by_ref().take_while(|word| word != "--").collect());
    if flags.contains(["-h", "--help"]) {
        println!("{USAGE}");
        process::exit(0);
    }
    let config = flags.opt_value_from_str("--config")?;
    let paths = flags.finish();
    for path in &paths {
        let is_option = path.as_encoded_bytes().starts_with(b"-");
        ensure!(!is_option, "unexpected option {path:?}");
    }
    let roots: Vec<_> = paths.into_iter().chain(words).map(PathBuf::from).collect();
    ensure!(!roots.is_empty(), "name at least one file or folder");
    Ok(Options {
        config: config.unwrap_or_else(|| "pool.toml".into()),
        roots,
    })
}
