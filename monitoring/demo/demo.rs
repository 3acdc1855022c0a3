//! Pools with every fault that the rules look for, and a healthy one. It serves their metrics on a
//! free loopback port, and prints the address. Its argument is a path for a file that it writes.

use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, anyhow};
use millpond::{Pool, PoolCollector, Rejection};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tiny_http::{Header, Response, Server};

const TASK_TIME: Duration = Duration::from_millis(100);
const CONTENT_TYPE: &str =
    "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8";

fn main() -> Result<()> {
    let pool = Pool::builder()
        .name("demo")
        .core_size(1)
        .max_size(4)
        .queue_capacity(32)
        .timing(true)
        .build()?;
    let paced = (Pool::builder().name("paced").max_size(1).queue_capacity(0))
        .rejection(Rejection::CallerRuns)
        .build()?;

    let path = env::args().nth(1).context("give a path for the file")?;
    fs::write(&path, "name = 'faulty'\ncore_size = 2\nslow_task = '1s'\n")?;
    let faulty = Pool::from_file(&path)?;
    let _watcher = faulty.watch(&path)?;
    fs::write(&path, "max_size = 0\n")?;
    go_wrong(&faulty)?;

    let mut registry = Registry::default();
    registry.register_collector(Box::new(PoolCollector::new([&pool, &paced, &faulty])));
    thread::spawn(move || overload(&pool));
    thread::spawn(move || overload(&paced));

    let server = Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
    println!("{}", server.server_addr());
    let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
    for request in server.incoming_requests() {
        let mut page = String::new();
        encode(&mut page, &registry)?;
        // A scraper that has hung up will ask again.
        _ = request.respond(Response::from_string(page).with_header(content_type.clone()));
    }
    Ok(())
}

fn overload(pool: &Pool) {
    loop {
        // Most find the pool full, as intended.
        _ = pool.execute(|| thread::sleep(TASK_TIME));
        thread::sleep(Duration::from_millis(2));
    }
}

/// One task hangs. Another is always late, leaves a task to expire, and panics.
fn go_wrong(pool: &Pool) -> Result<()> {
    pool.execute(|| thread::sleep(Duration::MAX))?;
    pool.task().every(TASK_TIME / 4, || {
        let pool = Pool::current().expect("this is a task");
        _ = pool
            .task()
            .deadline(Instant::now() + TASK_TIME / 2)
            .execute(|| ());
        thread::sleep(TASK_TIME);
        // Unlike `panic!`, this prints nothing.
        panic::resume_unwind(Box::new("as intended"));
    })?;
    Ok(())
}
