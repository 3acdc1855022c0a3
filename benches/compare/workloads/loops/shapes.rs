//! Loops that nest, fail, have large totals or read a file. An operation is a whole call.

use std::{
    fmt::Debug,
    fs::File,
    hint::black_box,
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use millpond::Pool;
use rayon::prelude::*;

use crate::{
    contender::Contender,
    sample::{Load, Runner},
    workloads::{LoopShape, caller::time_calls, pools, spin::scramble},
};

const OUTER_ITEMS: usize = 20_000;
const HISTOGRAM_ITEMS: usize = 200_000;
const LINES: u64 = 100_000;

pub fn runner(who: Contender, shape: LoopShape, load: Load) -> Runner {
    let race = Race { who, load };
    match shape {
        LoopShape::Nested(inner) => nested(race, inner),
        LoopShape::Alone => alone(who, load),
        LoopShape::Histogram => histogram(race),
        LoopShape::TryMap { items, fails } => try_map(race, items, fails),
        LoopShape::FloatSum(items) => float_sum(race, items),
        LoopShape::Lines => lines(race),
    }
}

struct Race {
    who: Contender,
    load: Load,
}

impl Race {
    /// Times `ours` or `rayons` on `input`, and checks every result.
    fn run<I: Sync + 'static, R: PartialEq + Debug + Send + Sync + 'static>(
        self,
        (input, expected): (I, R),
        ours: impl Fn(&Pool, &I) -> R + Sync + 'static,
        rayons: impl Fn(&I) -> R + Sync + 'static,
    ) -> Runner {
        let Self { who, load } = self;
        if who == Contender::Millpond {
            let pool = pools::millpond_for(load);
            return Box::new(move || {
                time_calls(&pool, load, || {
                    assert_eq!(ours(&pool, black_box(&input)), expected)
                })
            });
        }
        let pool = pools::rayon(load.workers);
        Box::new(move || {
            time_calls(&pool, load, || {
                assert_eq!(pool.install(|| rayons(black_box(&input))), expected);
            })
        })
    }
}

fn numbers(len: usize) -> Vec<u64> {
    (0..len as u64).collect()
}

fn add(sum: u64, item: &u64) -> u64 {
    sum.wrapping_add(scramble(*item))
}

fn nested(race: Race, inner: usize) -> Runner {
    let items = numbers(OUTER_ITEMS + inner);
    let rows = items.windows(inner).take(OUTER_ITEMS);
    let expected = rows.fold(0, |sum, row| row.iter().fold(sum, add));
    race.run(
        (items, expected),
        move |pool, items| {
            let row = |at| millpond::fold(&items[at..at + inner], || 0, add, u64::wrapping_add);
            let add_row = |sum: u64, at| sum.wrapping_add(row(at));
            pool.fold(0..OUTER_ITEMS, || 0, add_row, u64::wrapping_add)
        },
        move |items| {
            let row = |at: usize| {
                let terms = items[at..at + inner].par_iter().map(|it| scramble(*it));
                terms.reduce(|| 0, u64::wrapping_add)
            };
            let rows = (0..OUTER_ITEMS).into_par_iter().map(row);
            rows.reduce(|| 0, u64::wrapping_add)
        },
    )
}

fn alone(who: Contender, load: Load) -> Runner {
    let (items, load) = (
        numbers(16),
        Load {
            workers: 1,
            inside: true,
            ..load
        },
    );
    Race { who, load }.run(
        (items, 120),
        |pool, items| pool.fold(items, || 0, |sum, it| sum + it, |a, b| a + b),
        |items| items.par_iter().sum::<u64>(),
    )
}

fn histogram(race: Race) -> Runner {
    type Counts = [u32; 256];
    let count = |mut counts: Counts, item: &u64| {
        counts[(scramble(*item) >> 56) as usize] += 1;
        counts
    };
    let merge = |mut left: Counts, right: Counts| {
        left.iter_mut().zip(right).for_each(|(a, b)| *a += b);
        left
    };
    let items = numbers(HISTOGRAM_ITEMS);
    let expected = items.iter().fold([0; 256], count);
    race.run(
        (items, expected),
        move |pool, items| pool.fold(items, || [0; 256], count, merge),
        move |items| (items.par_iter().fold(|| [0; 256], count)).reduce(|| [0; 256], merge),
    )
}

/// Checks only the length and one result, since reading them all takes as long as making them.
fn try_map(race: Race, len: usize, fails: bool) -> Runner {
    let bad = if fails { len as u64 / 100 } else { u64::MAX };
    let f = move |&item: &u64| {
        if item == bad {
            Err(item)
        } else {
            Ok(scramble(item))
        }
    };
    let sample = move |results: Vec<u64>| (results.len(), results[len / 3]);
    let items = numbers(len);
    let expected = items.iter().map(f).collect::<Result<_, _>>().map(sample);
    race.run(
        (items, expected),
        move |pool, items| pool.try_map_vec(items, f).map(sample),
        move |items| {
            items
                .par_iter()
                .map(f)
                .collect::<Result<_, _>>()
                .map(sample)
        },
    )
}

/// Of whole numbers, so that every order gives the same sum.
fn float_sum(race: Race, len: usize) -> Runner {
    let items = Vec::from_iter((0..len).map(|it| it as f64));
    let expected = items.iter().sum::<f64>();
    race.run(
        (items, expected),
        |pool, items| pool.reduce(items, |it| *it, |a, b| a + b).unwrap(),
        |items| items.par_iter().sum(),
    )
}

fn lines(race: Race) -> Runner {
    let (file, amount) = (tempfile::NamedTempFile::new().unwrap(), |n| {
        scramble(n) % 1000
    });
    let mut writer = BufWriter::new(file.as_file());
    (0..LINES).for_each(|n| writeln!(writer, "{n},city {},{}", n % 50, amount(n)).unwrap());
    writer.into_inner().unwrap();
    let read = |path: &std::path::Path| BufReader::new(File::open(path).unwrap()).lines();
    let parse = |line: io::Result<String>| -> u64 {
        line.unwrap().rsplit(',').next().unwrap().parse().unwrap()
    };
    race.run(
        (file, (0..LINES).map(amount).sum::<u64>()),
        move |pool, file| {
            pool.fold_unordered(
                read(file.path()),
                || 0,
                |sum, it| sum + parse(it),
                |a, b| a + b,
            )
        },
        move |file| read(file.path()).par_bridge().map(parse).sum(),
    )
}
