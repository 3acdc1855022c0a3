//! A service that shares a Redis stream of jobs with other processes like it, one pool in each.
//! `docs/scaling-out.md` shows how to run it.

mod broker;
mod consumer;
mod entry;
mod metrics;
mod watchdog;

use std::{
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, bail, ensure};
use millpond::Pool;
use pico_args::Arguments;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{broker::Broker, consumer::Consumer, entry::Job, watchdog::Watchdog};

const USAGE: &str = "Usage: redis-worker --name NAME [--config FILE] [--redis URL] \
                     [--metrics ADDRESS] [--lease DURATION]";

struct Options {
    name: String,
    config: PathBuf,
    redis: String,
    metrics: String,
    lease: Duration,
}

fn main() -> ExitCode {
    match parse_options().map(serve) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("redis-worker: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("redis-worker: {error}\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn serve(options: Options) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, stop.clone())?;
    }

    let pool = Pool::from_file(&options.config)?;
    let _watcher = pool
        .watch(&options.config)?
        .on_change(|changes| changes.iter().for_each(|change| eprintln!("{change}")))
        .on_reload(|outcome| match outcome {
            Ok(warnings) => {
                eprintln!("settings reloaded");
                warnings
                    .iter()
                    .for_each(|text| eprintln!("warning: {text}"));
            }
            Err(error) => eprintln!("settings unchanged: {error}"),
        });
    let broker = Broker::join(&options.redis, options.name, Watchdog::start(stop.clone()))
        .map_err(|error| anyhow!("cannot reach Redis: {error}"))?;
    let address = metrics::serve(&pool, &options.metrics)?;
    eprintln!("taking jobs; metrics are at http://{address}/metrics");

    if let Err(error) = Consumer::new(broker, pool.clone(), options.lease, do_job).run(&stop) {
        // Dropping a running pool would wait for jobs whose results can no longer be stored.
        drop(pool.shutdown_now());
        bail!("gave up, leaving its jobs to be reclaimed: {error}");
    }
    pool.close();
    eprintln!("drained, after {} jobs in all", pool.stats().completed);
    Ok(())
}

/// Stands in for real work. It may be given the same job twice.
fn do_job(job: &Job) -> String {
    let Some(millis) = job.get("millis") else {
        return "failed: `millis` is missing or not a whole number".to_owned();
    };
    thread::sleep(Duration::from_millis(millis));
    "done".to_owned()
}

fn parse_options() -> Result<Options> {
    let mut flags = Arguments::from_env();
    let mut text_or = |flag, default: &str| -> Result<String> {
        Ok(flags.opt_value_from_str(flag)?.unwrap_or(default.into()))
    };
    let options = Options {
        config: text_or("--config", "pool.toml")?.into(),
        redis: text_or("--redis", "redis://127.0.0.1:6379")?,
        metrics: text_or("--metrics", "127.0.0.1:9464")?,
        lease: humantime::parse_duration(&text_or("--lease", "30s")?)
            .map_err(|error| anyhow!("bad --lease: {error}"))?,
        name: flags.value_from_str("--name")?,
    };
    let unexpected = flags.finish();
    ensure!(unexpected.is_empty(), "unexpected {unexpected:?}");
    ensure!(options.lease.as_secs() >= 1, "--lease must be 1s or more");
    Ok(options)
}
