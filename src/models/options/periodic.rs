//! Periodic tasks against whatever ends their series.

use super::*;

fn each_time(ran: &Counter) -> impl FnMut() + Send + use<> {
    let ran = ran.clone();
    move || ran.add()
}

#[test]
fn a_periodic_run_falling_due_against_cancel() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let series = delayed(&pool).every(TICK, each_time(&ran)).unwrap();
        race(|| {
            pass_time(TICK);
            series.cancel();
        });
        assert!(ran.get() <= 1 && ran.tasks_alive() == 0);
        check_accounts(&pool);
    });
}

#[test]
fn a_periodic_run_ending_against_cancel() {
    model(3, 1, || {
        let (pool, ran, end) = (one_worker(), Counter::default(), Door::shut());
        let (mut count, door) = (each_time(&ran), end.clone());
        let run = move || (count(), door.wait()).1;
        let series = pool.task().every(TICK, run).unwrap();
        race(|| {
            end.open();
            series.cancel();
        });
        assert_eq!((ran.get(), ran.tasks_alive()), (1, 0));
        check_accounts(&pool);
    });
}

#[test]
fn a_periodic_run_falling_due_against_close() {
    model(1, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        delayed(&pool).every(TICK, each_time(&ran)).unwrap();
        race(|| {
            pass_time(TICK);
            pool.close();
        });
        assert!(ran.get() <= 1 && ran.tasks_alive() == 0);
        check_accounts(&pool);
    });
}

#[test]
fn close_against_a_worker_that_goes_on_to_a_periodic_run() {
    model(2, 1, || {
        let (pool, end) = (one_worker(), Door::shut());
        let (worker, door) = (occupy(&pool), end.clone());
        pool.task().every(TICK, move || door.wait()).unwrap();
        let other = Counter::default();
        delayed(&pool).every(TICK, each_time(&other)).unwrap();
        let closer = race(|| {
            worker.open();
            beside(&pool, Pool::close)
        });
        assert_eq!(other.tasks_alive(), 0, "close has not ended the series");
        end.open();
        closer.join();
        check_accounts(&pool);
    });
}

#[test]
fn a_new_series_against_shutdown() {
    model(2, 2, || {
        let (pool, ran) = (sized(1, 1).build().unwrap(), Counter::default());
        pool.scheduler().start_monitor().unwrap();
        race(|| {
            beside(&pool, Pool::shutdown);
            _ = delayed(&pool).every(TICK, each_time(&ran));
        });
        assert_eq!((pool.state(), ran.tasks_alive()), (RunState::Terminated, 0));
        check_accounts(&pool);
    });
}
