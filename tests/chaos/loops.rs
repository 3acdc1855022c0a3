//! One loop of a random kind and length, held against a plain loop.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;

use millpond::Pool;

use crate::ledger::Planned;
use crate::random::Random;

pub fn run(pool: &Pool, random: &mut Random) {
    let longest = random.pick(&[4, 40, 2000]);
    let (count, kind) = (random.below(longest), random.below(8));
    // Beyond the last item in three loops of four.
    let failing = random.below(4 * count + 1);
    // A loop with no slow item may be over before anyone can help.
    let slow_item = random.below(2 * count + 1);

    let visits = Vec::from_iter((0..count).map(|_| AtomicU8::new(0)));
    let try_visit = |item: usize| {
        visits[item].fetch_add(1, Relaxed);
        if item == slow_item {
            thread::yield_now();
        }
        if item < failing { Ok(()) } else { Err(item) }
    };
    let visit = |item: usize| match try_visit(item) {
        Err(item) if item == failing => panic::resume_unwind(Box::new(Planned)),
        _ => item,
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| match kind {
        0 => {
            let earliest = (failing < count).then_some(failing);
            assert_eq!(pool.try_for_each(0..count, try_visit).err(), earliest);
        }
        1 => pool.for_each(0..count, |item| _ = visit(item)),
        2 => assert_eq!(pool.map_vec(0..count, visit), Vec::from_iter(0..count)),
        3 => assert_eq!(gather(pool, count, visit), Vec::from_iter(0..count)),
        4 => assert_eq!(
            pool.reduce(0..count, |item| vec![visit(item)], |a, b| [a, b].concat()),
            (count > 0).then(|| Vec::from_iter(0..count))
        ),
        5 => assert_eq!(
            pool.fold_unordered(0..count, || 0, |sum, item| sum + visit(item), |a, b| a + b),
            (0..count).sum()
        ),
        6 => assert_eq!(
            pool.try_map_vec(0..count, |item| Ok::<_, ()>(visit(item))),
            Ok(Vec::from_iter(0..count))
        ),
        _ => pool.for_each(0..count.div_ceil(16), |row| {
            let items = 16 * row..count.min(16 * (row + 1));
            assert_eq!(pool.map_vec(items.clone(), visit), Vec::from_iter(items));
        }),
    }));

    assert_eq!(
        outcome.err().map(|payload| payload.is::<Planned>()),
        (kind != 0 && failing < count).then_some(true),
        "a loop of kind {kind}"
    );
    for (item, visits) in visits.iter().enumerate() {
        // An error waits for the items before it. A panic does not.
        let required = failing >= count || item == failing || (kind == 0 && item < failing);
        let visits = visits.load(Relaxed);
        assert!(
            visits == 1 || (visits == 0 && !required),
            "item {item} of a loop of kind {kind}: {visits} visits"
        );
    }
}

/// A fold whose merge does not commute.
fn gather(pool: &Pool, count: usize, visit: impl Fn(usize) -> usize + Sync) -> Vec<usize> {
    let step = |mut items: Vec<usize>, item| {
        items.push(visit(item));
        items
    };
    let merge = |left, right| [left, right].concat();
    pool.fold(0..count, Vec::new, step, merge)
}
