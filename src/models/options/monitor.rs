//! The monitor going to sleep against what it must wake for.

use super::*;

#[test]
fn the_monitor_becoming_dormant_against_a_task_starting() {
    model(2, 1, || {
        let pool = prestarted(1).slow_task(TICK).build().unwrap();
        let have_it_look = || (pass_time(TICK), settle());
        // After one look at a busy pool and one at an idle pool, the next makes it dormant.
        let (first, second) = (occupy(&pool), Door::shut());
        have_it_look();
        first.open();
        settle();
        have_it_look();
        race(|| {
            pass_time(TICK);
            pool.execute(second.waiter()).unwrap();
        });
        have_it_look();
        assert_eq!(pool.stats().slow, 2);
        second.open();
    });
}

#[test]
fn a_delay_against_the_monitor_going_to_sleep() {
    model(2, 1, || {
        let pool = one_worker();
        let first = Watched::submit(delayed(&pool));
        let second = race(|| {
            pass_time(TICK);
            Watched::submit(delayed(&pool))
        });
        first.outcome().unwrap();
        assert_eq!(second.ran.get(), 0);
        pass_time(TICK);
        settle();
        second.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_sooner_timer_against_the_monitor_moving_its_alarm() {
    model(2, 2, || {
        let pool = one_worker();
        // It leaves an alarm for which nothing is due.
        assert!(Watched::submit(delayed(&pool)).handle.cancel());
        let later = Watched::submit(pool.task().delay(10 * TICK));
        let sooner = race(|| {
            pass_time(TICK);
            Watched::submit(delayed(&pool))
        });
        pass_time(TICK);
        settle();
        sooner.outcome().unwrap();
        assert!(later.handle.cancel());
        check_accounts(&pool);
    });
}
