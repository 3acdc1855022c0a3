//! Times rayon programs in this build and in another. The script `compare` makes the two.

mod crates;
mod kernels;
mod timing;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use timing::{Measured, Row};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let mut arguments = pico_args::Arguments::from_env();
    let rows = [kernels::ROWS, crates::ROWS].concat();
    if let Some(name) = arguments.opt_value_from_str::<_, String>("--run")? {
        let (_, run) = rows.iter().find(|row| row.0 == name).ok_or("no such row")?;
        let Measured { answer, seconds } = run();
        println!("{answer} {seconds}");
        return Ok(());
    }
    let ours: PathBuf = arguments.value_from_str("--against")?;
    let rounds = arguments.opt_value_from_str("--rounds")?.unwrap_or(9usize);
    let words = arguments.finish();
    let is_named = |row: &&Row| {
        words
            .iter()
            .any(|it| row.0.contains(&*it.to_string_lossy()))
    };
    let chosen: Vec<_> = rows
        .iter()
        .filter(|row| words.is_empty() || is_named(row))
        .collect();
    if chosen.is_empty() || rounds == 0 {
        return Err("nothing to run: name part of a row, and at least one round".into());
    }
    println!(
        "| Row | rayon | millpond | Ratio | Lowest and highest round |\n|---|--:|--:|--:|--:|"
    );
    let programs = [std::env::current_exe()?, ours];
    chosen
        .iter()
        .try_for_each(|row| compare(row.0, &programs, rounds))
}

fn compare(row: &str, programs: &[PathBuf; 2], rounds: usize) -> Result<()> {
    let (mut times, mut answers) = ([Vec::new(), Vec::new()], Vec::new());
    for side in (0..rounds).flat_map(|round| [round % 2, 1 - round % 2]) {
        let Measured { answer, seconds } = run_in(&programs[side], row)?;
        times[side].push(seconds);
        answers.push(answer);
    }
    if answers.iter().any(|answer| *answer != answers[0]) {
        return Err(format!("{row}: the answers differ: {answers:?}").into());
    }
    let mut ratios: Vec<_> = times[0].iter().zip(&times[1]).map(|(a, b)| a / b).collect();
    let ratio = timing::median(&mut ratios);
    let [theirs, ours] =
        times.map(|mut it| std::time::Duration::from_secs_f64(timing::median(&mut it)));
    let (lowest, highest) = (ratios[0], ratios[rounds - 1]);
    println!("| `{row}` | {theirs:.1?} | {ours:.1?} | {ratio:.2} | {lowest:.2} to {highest:.2} |");
    Ok(())
}

fn run_in(program: &Path, row: &str) -> Result<Measured> {
    let output = Command::new(program)
        .args(["--run", row])
        .stderr(Stdio::inherit())
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    let (answer, seconds) = text
        .trim()
        .split_once(' ')
        .ok_or(format!("{row} failed in {}", program.display()))?;
    let (answer, seconds) = (answer.parse()?, seconds.parse()?);
    Ok(Measured { answer, seconds })
}
