//! The shared queue. In the models a block has two slots, and one block is kept spare.

use std::ops::Range;
use std::sync::Arc;

use millpond_core::queue::Injector;
use millpond_core::sync::check::watching_frees;

use super::support::*;

type Queue = Arc<Injector<usize>>;

fn holding(items: Range<usize>) -> Queue {
    let queue = Arc::new(Injector::default());
    push(&queue, items);
    queue
}

fn push(queue: &Queue, items: Range<usize>) {
    items.for_each(|item| _ = queue.push_with(|| item));
}

fn take(queue: &Queue, most: usize) -> Vec<usize> {
    let items = std::iter::from_fn(|| queue.pop());
    items.take(most).collect()
}

#[test]
fn a_consumer_follows_a_producer_through_a_reused_block() {
    model(3, 1, || {
        let queue = holding(0..0);
        let mut taken = race(|| {
            beside(&queue, |queue| push(queue, 0..5));
            take(&queue, 5)
        });
        taken.extend(take(&queue, 6));
        assert_eq!(taken, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn two_producers_cross_into_a_new_block() {
    model(2, 1, || {
        let queue = holding(0..1);
        let mut taken = race(|| {
            beside(&queue, |queue| push(queue, 10..12));
            beside(&queue, |queue| push(queue, 20..21));
            take(&queue, 3)
        });
        taken.extend(take(&queue, 5));
        taken.remove(taken.iter().position(|item| *item == 20).unwrap());
        assert_eq!(taken, [0, 10, 11]);
    });
}

#[test]
fn two_consumers_leave_blocks_that_are_freed() {
    model(3, 1, || {
        let queue = holding(0..5);
        let shares = watching_frees(|| {
            race(|| {
                let other = beside(&queue, |queue| take(queue, 2));
                [take(&queue, 3), other.join()]
            })
        });
        assert!(shares.iter().all(|share| share.is_sorted()));
        let mut taken = shares.concat();
        taken.sort();
        assert_eq!(taken, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_block_is_reused_while_a_slow_consumer_looks_on() {
    model(2, 1, || {
        let queue = holding(0..3);
        let mut taken = race(|| {
            let slow = beside(&queue, |queue| take(queue, 1));
            let mut taken = take(&queue, 2);
            push(&queue, 3..6);
            taken.extend(slow.join());
            taken
        });
        taken.sort();
        taken.extend(take(&queue, 4));
        assert_eq!(taken, [0, 1, 2, 3, 4, 5]);
    });
}
