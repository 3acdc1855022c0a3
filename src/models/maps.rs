//! A map's consumer against its workers. In the models a segment holds three items.

use std::time::Duration;

use millpond_core::sync::thread;

use crate::parallel::map::slots::Reader;

use super::support::*;
use crate::Pool;

fn squares(pool: &Pool, items: usize) -> Vec<usize> {
    pool.map(0..items, |item| item * item).collect()
}

#[test]
fn two_workers_and_a_consumer_share_a_row() {
    model(3, 1, || {
        let ((mut reader, mut writer), ran) = (Reader::with_writer(2), Counter::default());
        writer.put(ran.task());
        let taken = race(|| {
            let workers = [[0, 1], [1, 0]].map(|order| {
                beside(reader.segment(), move |segment| {
                    order.map(|at| segment.run(at, |f| f()))
                })
            });
            writer.put(ran.task());
            let early = reader.take(0);
            workers.into_iter().for_each(|worker| _ = worker.join());
            early
                .into_iter()
                .chain(reader.take(0))
                .chain(reader.take(1))
        });
        assert!(ran.get() > 0 && taken.count() == ran.get());
        drop((reader, writer));
        assert_eq!(ran.tasks_alive(), 0);
    });
}

#[test]
fn a_consumer_against_its_result() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        assert_eq!(race(|| squares(&pool, 1)), [0]);
    });
}

#[test]
fn a_new_item_against_the_driver_being_given_up() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        assert_eq!(race(|| squares(&pool, 3)), [0, 1, 4]);
    });
}

#[test]
fn a_pull_that_waits_for_an_item_against_the_driver_being_given_up() {
    model(2, 1, || {
        let (pool, ran) = (prestarted(1).build().unwrap(), Door::shut());
        let own = ran.clone();
        // A consumer that is blocked in its input cannot post the driver again.
        let input = (0..4).inspect(|&item| _ = (item == 3).then(|| ran.wait()));
        let results = pool.map(input, move |item| _ = (item == 2).then(|| own.open()));
        assert_eq!(race(|| results.window(4).count()), 4);
    });
}

#[test]
fn a_result_is_yielded_in_the_middle_of_a_chunk() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let doors = [(); 3].map(|()| Door::shut());
        let consumer = beside(&(pool.clone(), doors.clone()), |(pool, doors)| {
            let waits = doors.clone();
            let mut results = pool.map(0..3, move |item| waits[item].wait()).window(4);
            results.nth(1);
            doors[2].open();
            results.count()
        });
        settle();
        // The first item shows that items are fast, so the other two make one chunk.
        doors[0].open();
        race(|| {
            // Ends the consumer's wait for a batch.
            thread::pass_time(Duration::from_secs(1));
            doors[1].open();
        });
        assert_eq!(consumer.join(), 1);
    });
}

#[test]
fn a_driver_finds_no_worker_just_before_one_starts() {
    model(2, 1, || {
        let consumer = thread::current().id();
        let factory = failing(move |_| thread::current().id() == consumer);
        let pool = sized(1, 1).thread_factory(factory).build().unwrap();
        let results = race(|| {
            beside(&pool, Pool::prestart_core_threads);
            squares(&pool, 1)
        });
        assert_eq!(results, [0]);
    });
}

#[test]
fn two_workers_share_an_unordered_map() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let mut results: Vec<_> = race(|| pool.map_unordered(0..4, |item| item).collect());
        results.sort();
        assert_eq!(results, [0, 1, 2, 3]);
    });
}

#[test]
fn a_map_against_shutdown() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let results = race(|| {
            pool.shutdown();
            squares(&pool, 2)
        });
        assert_eq!(results, [0, 1]);
    });
}
