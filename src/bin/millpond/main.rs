//! The `millpond` command: checks a `pool.toml`, or tries it under load.

mod check;
mod output;
mod settings;
mod trial;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use millpond::ConfigFile;
use serde_json::json;

use self::output::{Failure, Output};

/// Check a pool.toml, or try it under load before it is deployed.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 for success, 1 for a bad file, 2 for bad usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print each pool's effective settings, where each came from, when it grows, and warnings
    Check {
        /// The pool.toml to check
        file: PathBuf,
    },
    /// Offer a real pool a random, even or bursty load, and report how it copes
    #[command(
        after_help = "Example: millpond trial pool.toml --rate 2000 --task sleep:5ms --duration 10s"
    )]
    Trial(trial::Options),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match &arguments.command {
        Command::Check { file } => ConfigFile::load(file)
            .map(|file| check::run(&file))
            .map_err(Failure::from),
        Command::Trial(options) => trial::run(options),
    };
    let (printed, status) = match outcome {
        Ok(output) => (print_output(output, arguments.json), 0),
        Err(Failure::File(error)) => (print_error(&error.to_string(), arguments.json), 1),
        Err(Failure::Usage(message)) => (print_error(&message, arguments.json), 2),
    };
    match printed {
        // A reader such as `head` may stop early.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            let _ = print_error(&format!("cannot write the output: {cause}"), false);
            ExitCode::FAILURE
        }
        _ => ExitCode::from(status),
    }
}

fn print_output(mut output: Output, as_json: bool) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if as_json {
        output.json["warnings"] = json!(output.warnings);
        return writeln!(stdout, "{:#}", output.json);
    }
    writeln!(stdout, "{}", output.text)?;
    output
        .warnings
        .iter()
        .try_for_each(|warning| writeln!(stdout, "\nwarning: {warning}"))
}

fn print_error(message: &str, as_json: bool) -> io::Result<()> {
    if as_json {
        writeln!(io::stdout(), "{:#}", json!({ "error": message }))?;
    }
    writeln!(io::stderr(), "error: {message}")
}
