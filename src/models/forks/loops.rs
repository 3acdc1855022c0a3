//! Threads that join a loop, leave it and fail in it.

use std::sync::Arc;

use millpond_core::forks::Driver;
use millpond_core::sync::check;

use crate::contained::Contained;
use crate::models::support::*;
use crate::parallel::loops::{backlog::Backlog, piece::Piece};

fn text(pool: &crate::Pool, items: u8, item: impl Fn(u8) + Sync) -> String {
    let push = |text: String, n| (item(n), format!("{text}{n}")).1;
    pool.fold(0..items, String::new, push, |left, right| left + &right)
}

#[test]
fn a_piece_left_in_the_backlog_against_the_driver_arriving() {
    model(2, 1, || {
        let (job, posted) = (
            Arc::new((Backlog::new(), Driver::default())),
            Counter::default(),
        );
        job.1.offer(|| ());
        let is_taken = race(|| {
            let taker = beside(&job, |job| (job.1.arrive(), job.0.take().is_some()).1);
            job.0.push(Piece::new(0, Contained::new(0..1)));
            job.1.offer(|| posted.add());
            taker.join()
        });
        assert!(is_taken || posted.get() == 1);
    });
}

#[test]
fn a_loop_that_pauses_for_a_task_against_its_driver() {
    model(1, 1, || {
        let (pool, end) = (prestarted(2).build().unwrap(), Door::shut());
        let other = occupy_then(&pool, |_| ());
        let item = |n| {
            if n == 0 {
                pool.execute(end.waiter()).unwrap();
                other.open();
            }
        };
        assert_eq!(race(|| text(&pool, 3, item)), "012");
        end.open();
    });
}

#[test]
fn loops_beside_tasks_and_callers_merge_in_order() {
    check::sample(400, || {
        let (pool, ran) = (prestarted(3).build().unwrap(), Counter::default());
        let item = |n| _ = (n % 3 == 1).then(|| pool.execute(ran.task()).unwrap());
        let texts = race(|| {
            let other = beside(&pool, |pool| text(pool, 3, drop));
            (text(&pool, 7, item), other.join())
        });
        assert_eq!((&*texts.0, &*texts.1, ran.get()), ("0123456", "012", 2));
    });
}

#[test]
fn a_search_through_several_rounds_gives_its_first_error() {
    check::sample(400, || {
        let (pool, ran) = (prestarted(2).build().unwrap(), Counter::default());
        let check = |n| {
            _ = (n == 2).then(|| pool.execute(|| ()).unwrap());
            if n < 9 { (ran.add(), Ok(())).1 } else { Err(n) }
        };
        assert_eq!(race(|| pool.try_for_each(0..u64::MAX, check)), Err(9));
        assert_eq!(ran.get(), 9);
    });
}
