//! A function mapped over a range, with the results in order.

use rayon::prelude::*;

use super::{pools, spin::spin};
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
};

pub fn runner(who: Contender, item_nanos: u64, load: Load) -> Runner {
    let items = load.operations as usize;
    let work = move |item: usize| spin(item as u64, item_nanos);
    let expected: Vec<u64> = (0..items).map(work).collect();
    match who {
        Contender::Millpond => {
            let pool = pools::millpond(load.workers);
            in_order(expected, move |results| {
                results.extend(pool.map(0..items, work));
            })
        }
        Contender::ParIter => {
            let pool = pools::rayon(load.workers);
            in_order(expected, move |results| {
                pool.install(|| {
                    (0..items)
                        .into_par_iter()
                        .map(work)
                        .collect_into_vec(results)
                });
            })
        }
        // `par_bridge` cannot keep the order, so it only has to combine the results.
        Contender::ParBridge => {
            let pool = pools::rayon(load.workers);
            let expected = expected.into_iter().reduce(u64::wrapping_add);
            Box::new(move || {
                let results = (0..items).par_bridge().map(work);
                let (sample, sum) = time(load.operations, || {
                    pool.install(|| results.reduce(|| 0, u64::wrapping_add))
                });
                assert_eq!(Some(sum), expected);
                sample
            })
        }
        Contender::Serial => in_order(expected, move |results| {
            results.extend((0..items).map(work));
        }),
        _ => unreachable!("{who:?} has no map"),
    }
}

/// Every round fills the same vector, so that page faults are not what gets timed.
fn in_order(expected: Vec<u64>, fill: impl Fn(&mut Vec<u64>) + 'static) -> Runner {
    let mut results = Vec::with_capacity(expected.len());
    Box::new(move || {
        results.fill(0);
        results.clear();
        let (sample, ()) = time(expected.len() as u64, || fill(&mut results));
        assert!(results == expected, "wrong results, or in the wrong order");
        sample
    })
}
