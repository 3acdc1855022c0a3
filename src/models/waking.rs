//! A submitter against workers that go to sleep.

use super::support::*;

#[test]
fn submit_against_park() {
    model(2, 1, || {
        let (pool, ran) = (staffed(1).build().unwrap(), Counter::default());
        race(|| {
            pool.execute(ran.task()).unwrap();
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn submit_against_the_last_worker_retiring() {
    model(2, 1, || {
        let pool = staffed(1).allow_core_timeout(true).build().unwrap();
        let ran = Counter::default();
        race(|| {
            expire_keep_alive();
            pool.execute(ran.task()).unwrap();
        });
        assert_eq!(ran.get(), 1);
    });
}
