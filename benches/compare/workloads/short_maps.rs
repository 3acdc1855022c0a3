//! A short ordered map, repeated, so that its start and its end are what count.

use std::hint::black_box;

use rayon::prelude::*;

use super::{
    caller::{Enter, Serial, time_calls},
    pools,
    spin::spin,
};
use crate::{
    contender::Contender,
    sample::{Load, Runner},
};

pub fn runner(who: Contender, items: usize, item_nanos: u64, load: Load) -> Runner {
    let work = move |item: usize| spin(item as u64, item_nanos);
    let expected = (0..items).map(work).collect();
    match who {
        Contender::Millpond => on(pools::millpond_for(load), load, expected, move |pool| {
            pool.map(0..items, work).collect()
        }),
        Contender::ParIter => on(pools::rayon(load.workers), load, expected, move |pool| {
            pool.install(|| (0..items).into_par_iter().map(work).collect())
        }),
        Contender::Serial => on(Serial, load, expected, move |_| {
            (0..black_box(items)).map(work).collect()
        }),
        _ => unreachable!("{who:?} has no ordered map"),
    }
}

fn on<P: Enter>(
    pool: P,
    load: Load,
    expected: Vec<u64>,
    map: impl Fn(&P) -> Vec<u64> + Sync + 'static,
) -> Runner {
    Box::new(move || {
        time_calls(&pool, load, || {
            assert!(
                map(&pool) == expected,
                "wrong results, or in the wrong order"
            );
        })
    })
}
