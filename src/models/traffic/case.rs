//! One kind of work with one number of workers, which takes a process to itself.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, panic, process};

use millpond::{Pool, Rejection};
use millpond_core::sync::lines::{self, Counts, Traffic};
use millpond_core::sync::machine;

use crate::table::figure;
use crate::work::{DONE, Kind, NANOS_WORKED};

const SHOWN: usize = 4;

/// Prints the table's cell, and then where the traffic comes from.
pub fn run(kind: &'static Kind, workers: u64) {
    // The pool would catch a panic on a worker, and carry on.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        process::abort();
    }));
    machine::run(workers as usize, move || {
        let size = workers as usize;
        let builder = Pool::builder().core_size(size).max_size(size);
        let builder = builder.prestart(true).rejection(Rejection::Block);
        let pool = builder.build().unwrap();
        let operations = (kind.operations)(workers);
        let round = |operations| {
            NANOS_WORKED.store(0, Relaxed);
            (kind.run)(&pool, workers, operations);
            assert_eq!(DONE.swap(0, Relaxed), operations, "operations done");
        };
        // A short first round fills the caches and the lists of spares.
        round(operations / 4);
        let start = machine::now();
        let traffic = lines::count(|| round(operations));
        let busy = NANOS_WORKED.load(Relaxed) as f64 / (machine::now() - start) as f64;
        report(&traffic, operations);
        println!("Workers at work, on average: {busy:.1} of {workers}");
        mem::forget(pool);
    });
}

type Measure = fn(&Counts) -> u64;

fn report(traffic: &Traffic, operations: u64) {
    let each = |count: u64| figure(count as f64 / operations as f64);
    let total = |of: Measure| each(traffic.sites.values().map(of).sum());
    let [transfers, locks, accesses]: [Measure; 3] =
        [|it| it.transfers, |it| it.locks, |it| it.accesses];
    let busiest = each(traffic.lines.first().map_or(0, |line| line.transfers));
    let cell = [total(transfers), busiest, total(locks), total(accesses)];
    println!("{}", cell.join(" / "));

    println!("The busiest lines, by their last writers:");
    for line in traffic.lines.iter().take(SHOWN) {
        let writer = line
            .last_writer
            .map_or("nobody".into(), |it| it.to_string());
        println!("{:>9}  {writer}", each(line.transfers));
    }
    for (what, of) in [
        ("Lines passed", transfers),
        ("Locks", locks),
        ("Accesses", accesses),
    ] {
        let mut sites: Vec<_> = traffic.sites.iter().filter(|it| of(it.1) > 0).collect();
        sites.sort_by_key(|it| Reverse(of(it.1)));
        println!("{what}, by where:");
        for (site, counts) in sites.into_iter().take(SHOWN) {
            println!("{:>9}  {site}", each(of(counts)));
        }
    }
}
