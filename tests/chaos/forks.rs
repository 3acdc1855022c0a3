//! One round of joins, spawns or map items.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use millpond::Pool;

use crate::ledger::Planned;
use crate::random::Random;

/// Some forks call it, and it calls back, so that the pools wait for each other.
static OTHER: LazyLock<Pool> = LazyLock::new(|| {
    crate::support::sized(1, 1, 0)
        .name("other")
        .build()
        .unwrap()
});

/// Visits some items through forks or a map, perhaps with a panic, and checks each visit.
pub fn run(pool: &Pool, random: &mut Random) {
    fn split(items: Range<usize>, visit: &(impl Fn(usize) + Sync)) {
        let middle = items.start.midpoint(items.end);
        match items.len() {
            1 => visit(items.start),
            _ => {
                _ = millpond::join(
                    || split(items.start..middle, visit),
                    || split(middle..items.end, visit),
                )
            }
        }
    }

    let (count, kind) = (1 + random.below(40), random.below(7));
    let visits = Vec::from_iter((0..count).map(|_| AtomicU8::new(0)));
    let panicking = random.below(4 * count);
    let visit = |item: usize| {
        visits[item].fetch_add(1, Relaxed);
        if item == panicking {
            panic::resume_unwind(Box::new(Planned));
        }
    };
    // A waiting worker that took up another of these would find the cell borrowed.
    let split_under_a_lock = || {
        thread_local!(static HELD: RefCell<()> = const { RefCell::new(()) });
        let held = || HELD.with_borrow_mut(|()| split(0..count, &visit));
        pool.install(held)
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| match kind {
        0 => pool.install(|| split(0..count, &visit)),
        1 => pool.scope(|s| (0..count).for_each(|item| s.spawn(move |_| visit(item)))),
        2 => pool.scope(|s| s.map(0..count, visit).for_each(drop)),
        3 => pool.scope(|s| s.map_unordered(0..count, visit).for_each(drop)),
        5 => split_under_a_lock(),
        6 => pool.install(|| {
            split(0..count, &|item| {
                OTHER.install(|| pool.install(|| visit(item)))
            })
        }),
        _ => pool.map(0..count, |item| item).for_each(visit),
    }));

    assert_eq!(
        outcome.err().map(|payload| payload.is::<Planned>()),
        (panicking < count).then_some(true)
    );
    for (item, visits) in visits.iter().enumerate() {
        // A panic ends a map early, but never a fork.
        let required =
            panicking >= count || !(2..5).contains(&kind) || (kind != 3 && item <= panicking);
        let visits = visits.load(Relaxed);
        assert!(
            visits == 1 || (visits == 0 && !required),
            "item {item} of kind {kind}: {visits} visits"
        );
    }
}
