//! A worker that enters `blocking` against new work.

use super::*;
use crate::blocking;

fn blocking_against(submit: fn(&Pool, &Door)) {
    let (pool, met) = (sized(1, 2).build().unwrap(), Door::shut());
    let wait = met.waiter();
    let worker = occupy_then(&pool, |_| blocking(wait));
    race(|| {
        worker.open();
        submit(&pool, &met);
    });
    assert!(met.is_open());
    assert_eq!(pool.stats().blocked, 0);
    check_accounts(&pool);
}

#[test]
fn blocking_against_a_submit() {
    model(2, 1, || {
        blocking_against(|pool, met| pool.execute(met.opener()).unwrap());
    });
}

#[test]
fn blocking_against_a_high_task() {
    model(1, 1, || {
        blocking_against(|pool, met| high(pool).execute(met.opener()).unwrap());
    });
}
