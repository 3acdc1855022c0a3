//! The only worker of a pool can join a dependent task.

use millpond::{Priority, first, settled};

use crate::{outcomes::*, support::*};

#[test]
fn through_tuples_vecs_and_shared_handles() {
    watched(|| {
        let sum = in_task(&pool(1, 1, 64), |pool| {
            let number = |n: u32| pool.submit(move || n).unwrap();
            let mut diamond = number(1).share();
            // Each level doubles the paths to the top.
            for _ in 0..60 {
                let both = pool.after((diamond.clone(), diamond));
                diamond = both.submit(|(a, b)| *a.max(b)).unwrap().share();
            }
            let on = (diamond, vec![number(2), number(3)], settled(number(4)));
            let sum = pool
                .after(on)
                .submit(|(a, b, c)| *a + b[0] + b[1] + c.unwrap());
            *sum.unwrap().share().join().unwrap()
        });
        assert_eq!(sum, 10);
    });
}

#[test]
fn through_delays_keys_priorities_and_retries() {
    watched(|| {
        let sum = in_task(&pool(1, 1, 64), |pool| {
            let (keyed, tries) = (pool.task().key(1), Counter::new());
            let third = move || Some(tries.bump()).filter(|it| *it == 3).ok_or(());
            keyed
                .clone()
                .retry([BRIEF; 2], || Err::<(), ()>(()))
                .unwrap();
            let retried = keyed.clone().retry([BRIEF; 5], third).unwrap();
            let behind = keyed.clone().submit(|| 1).unwrap();
            let delayed = pool
                .task()
                .delay(BRIEF)
                .priority(Priority::Low)
                .after(behind);
            let on = (retried, delayed.submit(|n| n + 1).unwrap());
            keyed
                .after(on)
                .submit(|(a, b)| a.unwrap() + b)
                .unwrap()
                .join()
        });
        assert_eq!(sum.unwrap(), 5);
    });
}

#[test]
fn through_another_pool_whichever_has_the_last_task() {
    for steps in [2000, 2001] {
        watched(move || {
            let other = pool(1, 1, 4);
            let count = in_task(&pool(1, 1, 4), move |own| {
                let mut last = own.submit(|| 0).unwrap();
                for pool in [&other, own].into_iter().cycle().take(steps) {
                    last = pool.after(last).submit(|n| n + 1).unwrap();
                }
                last.join()
            });
            assert_eq!(count.unwrap(), steps);
        });
    }
}

#[test]
fn it_runs_nothing_that_it_does_not_need() {
    watched(|| {
        let ran = Counter::new();
        in_task(&pool(1, 1, 8), move |pool| {
            pool.execute(ran.task()).unwrap();
            let (slow, quick) = (never(pool).cancel_on_drop(), pool.submit(|| ()).unwrap());
            let loser = pool.submit(ran.task()).unwrap().share();
            let on = (
                first(vec![slow.share(), quick.share(), loser.clone()]),
                pool.submit(|| ()).unwrap(),
            );
            pool.after(on).submit(drop).unwrap().join().unwrap();
            let on = (pool.submit(boom).unwrap(), loser.clone());
            pool.after(on).submit(drop).unwrap().join().unwrap_err();
            assert_eq!(ran.get(), 0);
        });
    });
}

#[test]
fn it_runs_the_task_once_another_pool_has_made_that_ready() {
    watched(|| {
        let other = pool(1, 1, 4);
        let answer = in_task(&pool(1, 1, 4), move |own| {
            let worker = thread_id();
            let parent = other.submit(|| 6).unwrap();
            let child = own
                .after(parent)
                .submit(move |n| (n * 7, thread_id() == worker));
            child.unwrap().join()
        });
        assert_eq!(answer.unwrap(), (42, true));
    });
}

#[test]
fn shutdown_now_ends_the_wait() {
    watched(|| {
        let (pool, joining) = (pool(1, 1, 4), Counter::new());
        let child = pool.after(never::<()>(&pool)).submit(drop).unwrap();
        let joiner = pool.submit(with!(joining => move || (joining.bump(), child.join()).1));
        joining.await_count(1);
        let _kept = pool.shutdown_now();
        assert_eq!(
            name_of(&outcome(joiner.unwrap()).unwrap().unwrap_err()),
            "after Cancelled"
        );
    });
}

#[test]
fn waiting_for_a_later_task_of_its_own_key_panics() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let joiner = pool.task().key(1).submit(with!(pool => move || {
            let later = pool.task().key(1).submit(|| ()).unwrap();
            pool.after(later).submit(drop).unwrap().join()
        }));
        assert!(failure(joiner.unwrap()).contains("its own key"));
    });
}

#[test]
fn and_leaves_the_rest_of_a_choice_that_has_lost() {
    watched(|| {
        let (other, steps) = (pool(1, 1, 4), Counter::new());
        let ran_first = in_task(&pool(1, 1, 64), move |pool| {
            let start = Gate::new();
            let winner = other.submit(start.task()).unwrap().share();
            let won = other.after(winner.clone()).submit(drop).unwrap();
            let await_winner = move || (start.open(), won.join().unwrap()).1;
            let mut loser = pool.submit(await_winner).unwrap();
            for step in (0..40).map(|_| steps.task()) {
                loser = pool.after(loser).submit(move |()| step()).unwrap();
            }
            let either = first(vec![loser.share(), winner]);
            pool.after(either)
                .submit(move |_| steps.get())
                .unwrap()
                .join()
        });
        assert_eq!(ran_first.unwrap(), 0);
    });
}

#[test]
fn but_panics_if_its_only_choice_is_a_later_task_of_its_own_key() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let join = with!(pool => move || {
            let later = pool.task().key(1).submit(|| ()).unwrap();
            pool.after(first(vec![later])).submit(|()| ()).unwrap().join()
        });
        let error = pool.task().key(1).submit(join).unwrap().join().unwrap_err();
        assert!(error.to_string().contains("its own key"), "{error}");
    });
}

#[test]
fn and_take_from_a_set_that_also_holds_a_later_task_of_its_own_key() {
    watched(|| {
        let pool = pool(1, 1, 4);
        let take_two = with!(pool => move || {
            let mut set = pool.task_set();
            set.insert(pool.task().key(1).submit(|| "stuck").unwrap());
            set.submit(|| "free").unwrap();
            (set.next().unwrap().unwrap(), panic_message(|| set.next()))
        });
        let (first, second) = pool.task().key(1).submit(take_two).unwrap().join().unwrap();
        assert!(
            first == "free" && second.contains("its own key"),
            "{second}"
        );
    });
}

#[test]
fn and_cancels_one_that_is_handed_back_while_it_waits_for_another_pool() {
    watched(|| {
        let (pool, other, end) = (pool(1, 1, 4), pool(1, 1, 4), Gate::new());
        let dependent = pool
            .after(other.submit(end.task()).unwrap())
            .submit(|()| ());
        let began = Counter::new();
        let join = with!(began => move || (began.bump(), dependent.unwrap().join()).1);
        let joiner = pool.submit(join).unwrap();
        began.await_count(1);
        let _kept = pool.shutdown_now();
        assert!(matches!(
            joiner.join(),
            Ok(Err(millpond::TaskError::Cancelled))
        ));
        end.open();
    });
}
