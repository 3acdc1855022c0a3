//! One loop over a slice, repeated. An operation is a whole loop.

pub mod shapes;
mod spellings;

use std::{hint::black_box, sync::Mutex};

use paralight::threads::RangeStrategy;

use self::spellings::{ItemFn, LoopPool};
use super::{
    ItemCost, LoopKind, LoopWork,
    caller::{Serial, time_calls},
    pools,
    spin::{scramble, spin},
};
use crate::{
    contender::Contender,
    sample::{Load, Runner},
};

pub fn runner(who: Contender, work: LoopWork, load: Load) -> Runner {
    match who {
        Contender::Millpond => on(pools::millpond_for(load), work, load),
        Contender::ParIter => on(pools::rayon(load.workers), work, load),
        Contender::Paralight => {
            // As its docs advise: stealing costs it an atomic operation for every item.
            let strategy = match work.cost {
                ItemCost::Cheap | ItemCost::Each(..1_000_000) => RangeStrategy::Fixed,
                _ => RangeStrategy::WorkStealing,
            };
            on(
                Mutex::new(pools::paralight(load.workers, strategy)),
                work,
                load,
            )
        }
        Contender::Serial => on(Serial, work, load),
        _ => unreachable!("{who:?} has no loops"),
    }
}

/// Each item starts as its own index, which is how its cost can depend on its place.
fn on(pool: impl LoopPool, work: LoopWork, load: Load) -> Runner {
    let LoopWork { items, cost, .. } = work;
    let percent_from = |first: u64, nanos| {
        let slow = first..first + items / 100;
        move |index| {
            if (slow.start..slow.end).contains(&index) {
                spin(index, nanos)
            } else {
                scramble(index)
            }
        }
    };
    match cost {
        ItemCost::Cheap => repeat(pool, work, load, scramble),
        ItemCost::Each(nanos) => repeat(pool, work, load, move |item| spin(item, nanos)),
        ItemCost::RisingTo(nanos) => repeat(pool, work, load, move |index| {
            spin(index, nanos * index / items)
        }),
        ItemCost::FirstPercent(nanos) => repeat(pool, work, load, percent_from(0, nanos)),
        ItemCost::LastPercent(nanos) => {
            repeat(pool, work, load, percent_from(items - items / 100, nanos))
        }
    }
}

fn repeat(pool: impl LoopPool, work: LoopWork, load: Load, f: impl ItemFn) -> Runner {
    let items = (0..work.items).collect();
    match work.kind {
        LoopKind::Fold => fold(pool, items, load, f),
        LoopKind::InPlace => in_place(pool, items, load, f),
        LoopKind::MapVec => map_vec(pool, items, load, f),
    }
}

fn fold(pool: impl LoopPool, items: Vec<u64>, load: Load, f: impl ItemFn) -> Runner {
    let expected = Serial.sum(&items, f);
    Box::new(move || {
        time_calls(&pool, load, || {
            assert_eq!(pool.sum(black_box(&items), f), expected);
        })
    })
}

/// Each loop works on the results of the one before, so the final check covers them all.
fn in_place(pool: impl LoopPool, mut items: Vec<u64>, load: Load, f: impl ItemFn) -> Runner {
    (0..load.operations).for_each(|_| Serial.update(&mut items, f));
    let expected = checksum(&items);
    Box::new(move || {
        items
            .iter_mut()
            .zip(0..)
            .for_each(|(item, index)| *item = index);
        let sample = time_calls(&pool, load, || pool.update(black_box(&mut items), f));
        assert_eq!(checksum(&items), expected);
        sample
    })
}

/// Checks only the round's last vector, since reading one can take as long as making it.
fn map_vec(pool: impl LoopPool, items: Vec<u64>, load: Load, f: impl ItemFn) -> Runner {
    let expected = checksum(&Serial.collect(&items, f));
    Box::new(move || {
        let mut results = Vec::new();
        let sample = time_calls(&pool, load, || {
            results = black_box(pool.collect(black_box(&items), f));
        });
        assert_eq!(checksum(&results), expected);
        sample
    })
}

/// Depends on the order, and spares each contender a second copy of a large input.
fn checksum(items: &[u64]) -> u64 {
    let terms = items
        .iter()
        .zip(1..)
        .map(|(item, place)| scramble(item ^ place));
    terms.fold(0, u64::wrapping_add)
}
