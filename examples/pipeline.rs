//! Factorises each number on standard input, in parallel, and prints the results in input order.
//!
//! ```text
//! seq 1 10000000 | cargo run --release --example pipeline | tail -n 3
//! ```
//!
//! The map reads only a window of lines ahead of the output. So the input may be endless, and a
//! slow reader of the output slows the whole pipeline down instead of filling memory.

use std::{
    fmt::Write as _,
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
};

use anyhow::{Context, Result};
use millpond::Pool;

fn main() -> Result<()> {
    match run() {
        // The reader has seen enough, as `head` does.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(()),
        result => result,
    }
}

fn run() -> Result<()> {
    let pool = Pool::builder().build()?;
    let mut output = BufWriter::new(io::stdout().lock());
    let is_watched = io::stdout().is_terminal();
    // The input stays on this thread, so it need not be `Send`, and locked standard input is not.
    let results = pool.map(io::stdin().lines(), |line| -> Result<String> {
        Ok(factorise(line?.trim().parse()?))
    });
    for (index, result) in results.enumerate() {
        let text = result.with_context(|| format!("line {} is no whole number", index + 1))?;
        writeln!(output, "{text}")?;
        if is_watched {
            output.flush()?;
        }
    }
    Ok(output.flush()?)
}

/// Gives a line such as `12: 2 2 3`.
fn factorise(mut number: u64) -> String {
    let mut text = format!("{number}:");
    let mut divisor = 2;
    while divisor <= number / divisor {
        if number.is_multiple_of(divisor) {
            _ = write!(text, " {divisor}");
            number /= divisor;
        } else {
            divisor += 1 + divisor % 2;
        }
    }
    if number > 1 {
        _ = write!(text, " {number}");
    }
    text
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}
