//! No key, priority or backlog keeps the others from their share.

use std::hint::black_box;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use millpond::Priority::{High, Low, Normal};
use millpond::{Pool, RejectReason, Rejection, TaskError, UNBOUNDED};

use crate::keys::hold_key;
use crate::{outcomes::*, support::*};

/// How many tasks `submit` has accepted before it refuses one.
fn accepted(mut submit: impl FnMut(usize) -> bool) -> usize {
    (0..).take_while(|n| submit(*n)).count()
}

fn poll<F: Future>(future: &mut Pin<Box<F>>) -> Poll<F::Output> {
    future
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_stuck_key_leaves_the_others_three_quarters_of_the_queue() {
    watched(|| {
        for (capacity, held) in [4, 5, 8, 100]
            .into_iter()
            .flat_map(|all| (0..=all).map(move |held| (all, held)))
        {
            for priority in [Low, Normal, High] {
                let pool = pool(1, 1, capacity);
                let gate = hold_key(&pool, "stuck");
                let task = || pool.task().priority(priority);
                (0..held).for_each(|_| task().key("stuck").execute(|| ()).unwrap());
                let others = accepted(|n| task().key(n).execute(|| ()).is_ok());
                assert!(
                    4 * others >= 3 * capacity,
                    "{others} of {capacity}, beside {held}"
                );
                assert!(others <= capacity && held + others <= 2 * capacity - capacity / 4);
                assert_eq!(pool.stats().queued, held + others);
                gate.open();
                assert_eq!(settled(&pool).completed as usize, 1 + held + others);
            }
        }
    });
}

#[test]
fn one_key_queues_no_more_than_the_capacity() {
    watched(|| {
        let pool = pool(2, 2, 8);
        let gate = hold_key(&pool, "a");
        assert_eq!(accepted(|_| pool.task().key("a").execute(|| ()).is_ok()), 8);
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
        gate.open();
    });
}

#[test]
fn eviction_keeps_the_bound_of_every_priority_beside_a_stuck_key() {
    watched(|| {
        let builder = sized(1, 1, 8).rejection(Rejection::DiscardOldest);
        let pool = builder.build().unwrap();
        let gate = hold_key(&pool, "stuck");
        for n in 0..3000 {
            let task = pool.task().priority([Low, Normal, High][n % 3]);
            match n / 3 % 5 {
                0 | 1 => task.key("stuck").execute(|| ()).unwrap(),
                2 => task.key(n % 4).execute(|| ()).unwrap(),
                3 => task.execute(|| ()).unwrap(),
                _ => pool.execute(|| ()).unwrap(),
            }
            assert!(pool.stats().queued <= 3 * 14, "{:?}", pool.stats());
        }
        let queued = pool.stats().queued as u64;
        gate.open();
        let stats = settled(&pool);
        assert_eq!(
            (stats.completed, stats.discarded),
            (1 + queued, 3000 - queued)
        );
    });
}

#[test]
fn a_plain_task_can_take_the_place_of_one_that_waits_for_its_key() {
    watched(|| {
        let builder = sized(1, 1, 8).rejection(Rejection::DiscardOldest);
        let pool = builder.build().unwrap();
        let gate = hold_key(&pool, "a");
        let blocked = pool.task().key("a").submit(|| ()).unwrap();
        (0..8).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(ending(blocked), Ending::Discarded);
        gate.open();
        assert_eq!(settled(&pool).completed, 9);
    });
}

#[test]
fn no_later_submitter_passes_one_that_waits_under_its_key() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 2), Log::new());
        let full = saturate(&pool);
        let submit = |n| Box::pin(pool.task().key("a").submit_async(log.task(n)));
        let mut futures = Vec::from_iter((0..4).map(submit));
        assert!(futures.iter_mut().all(|it| poll(it).is_pending()));
        full.open();
        pool.wait_idle();
        // The first is not polled. That holds up its own key, and no other.
        let late = pool.task().key("a").try_submit(log.task(9));
        assert_eq!(refusal(late), Some(RejectReason::Full));
        assert!(futures[1..].iter_mut().all(|it| poll(it).is_pending()));
        assert_eq!(
            ending(pool.task().key("b").try_submit(|| ()).unwrap()),
            Ending::Ran
        );
        drop(futures.remove(0));
        eventually(|| {
            futures.reverse();
            futures.retain_mut(|it| poll(it).is_pending());
            futures.is_empty()
        });
        settled(&pool);
        assert_eq!(log.entries(), [1, 2, 3]);
    });
}

#[test]
fn a_high_task_lends_its_priority_to_those_ahead_under_its_key() {
    watched(|| {
        for (ahead, is_running) in [(Low, false), (Normal, false), (Low, true), (Normal, true)] {
            let (pool, log) = (pool(1, 1, 64), Log::new());
            let gate = if is_running {
                hold_key(&pool, "a")
            } else {
                occupy(&pool, 1)
            };
            (0..10).for_each(|_| pool.execute(log.task(9)).unwrap());
            for (n, priority) in [ahead, ahead, ahead, High].into_iter().enumerate() {
                pool.task()
                    .key("a")
                    .priority(priority)
                    .execute(log.task(n))
                    .unwrap();
            }
            gate.open();
            settled(&pool);
            assert_eq!(log.entries()[..4], [0, 1, 2, 3]);
        }
    });
}

#[test]
fn joining_a_later_task_of_the_own_key_panics() {
    fn join_later(pool: &Pool) {
        pool.task().key("a").submit(|| ()).unwrap().join().unwrap();
    }
    fn join_from_depth(pool: &Pool, depth: usize) -> String {
        // Enough to fill the stack, so that the worker goes on on a further one.
        let ballast = black_box([0u8; 16 << 10]);
        let message = match depth {
            0 => panic_message(|| join_later(pool)),
            _ => in_task(pool, move |pool| join_from_depth(pool, depth - 1)),
        };
        black_box(&ballast);
        message
    }
    let ways: [fn(&Pool); 4] = [
        |pool| panic!("{}", join_from_depth(pool, 150)),
        join_later,
        |pool| _ = pool.join(|| (), || join_later(pool)),
        |pool| in_task(pool, join_later),
    ];
    watched(move || {
        for way in ways {
            let pool = pool(1, 1, 4);
            let task = pool
                .task()
                .key("a")
                .submit(with!(pool => move || way(&pool)));
            let Err(TaskError::Panicked(panic)) = task.unwrap().join() else {
                panic!("it did not panic");
            };
            assert!(
                panic.message().unwrap().contains("its own key"),
                "{panic:?}"
            );
            settled(&pool);
        }
    });
}

#[test]
fn a_due_run_goes_ahead_of_a_full_queue() {
    watched(|| {
        for capacity in [100, UNBOUNDED] {
            let (pool, log) = (pool(1, 1, capacity), Log::new());
            let gate = occupy(&pool, 1);
            (0..100).for_each(|_| pool.execute(log.task("queued")).unwrap());
            // It is due again whenever a run ends.
            pool.task()
                .every(Duration::from_nanos(1), log.task("run"))
                .unwrap();
            gate.open();
            let queued = || log.entries().iter().filter(|it| **it == "queued").count();
            eventually(|| queued() == 100);
            pool.close();
            let first = log.entries().iter().position(|it| *it == "run");
            assert!(first.is_some_and(|first| first <= 2), "{first:?}");
        }
    });
}

#[test]
fn queued_tasks_get_every_other_start_beside_many_due_runs() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 100), Log::new());
        let gate = occupy(&pool, 1);
        (0..100).for_each(|_| pool.execute(log.task("queued")).unwrap());
        (0..20).for_each(|_| _ = pool.task().every(HOUR, log.task("run")).unwrap());
        gate.open();
        pool.wait_idle();
        let order = log.entries();
        assert!(
            order.windows(2).all(|pair| pair.contains(&"queued")),
            "{order:?}"
        );
        assert_eq!(order[..42].iter().filter(|it| **it == "run").count(), 20);
    });
}

#[test]
fn ticks_that_pass_during_a_run_are_counted() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 4), Gate::new());
        pool.task().every(BRIEF, gate.task()).unwrap();
        gate.await_arrivals(1);
        // Lasts four periods.
        stays(|| pool.stats().missed_ticks == 0);
        gate.open();
        eventually(|| pool.stats().missed_ticks >= 4);
    });
}

/// A quadratic step would take minutes at this size, and so meet the watchdog.
const MANY: usize = 200_000;

#[test]
fn a_worker_takes_the_outcomes_of_a_large_set() {
    watched(|| {
        let sum = in_task(&pool(1, 1, UNBOUNDED), |pool| {
            let mut set = pool.task_set();
            (0..MANY).for_each(|_| set.submit(|| 1).unwrap());
            set.map(Result::unwrap).sum::<usize>()
        });
        assert_eq!(sum, MANY);
    });
}

#[test]
fn eviction_passes_many_overdue_tasks_only_once() {
    watched(|| {
        let builder = sized(1, 1, 4).timer_capacity(MANY);
        let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
        let gate = saturate(&pool);
        for _ in 0..MANY / 2 {
            pool.task().delay(Duration::ZERO).execute(|| ()).unwrap();
        }
        (0..MANY / 2).for_each(|_| pool.execute(|| ()).unwrap());
        gate.open();
        assert_eq!(settled(&pool).discarded as usize, MANY / 2);
    });
}

#[test]
fn eviction_passes_the_overdue_tasks_of_one_key_only_once() {
    watched(|| {
        let builder = sized(1, 1, 8).timer_capacity(MANY);
        let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
        let (gate, task) = (hold_key(&pool, "a"), || pool.task().key("a"));
        (0..MANY / 2).for_each(|_| task().delay(Duration::ZERO).execute(|| ()).unwrap());
        (0..MANY / 2).for_each(|_| task().execute(|| ()).unwrap());
        gate.open();
        assert_eq!(settled(&pool).discarded as usize, MANY / 2);
    });
}

#[test]
fn the_others_keep_their_share_when_a_key_holds_more_than_the_capacity() {
    watched(|| {
        let others = |pool: &Pool| accepted(|n| pool.task().key(n).try_submit(|| ()).is_ok());
        for held in [100, 200] {
            let pool = pool(1, 1, 1000);
            let gate = hold_key(&pool, "a");
            (0..held).for_each(|_| pool.task().key("a").execute(|| ()).unwrap());
            pool.reconfigure(|it| it.queue_capacity = 100).unwrap();
            assert_eq!(others(&pool), 75);
            gate.open();
        }
        let (builder, gate) = (sized(1, 1, 100).rejection(Rejection::Block), Gate::new());
        let pool = builder.build().unwrap();
        let follow_up = with!(pool, gate => move || {
            (0..200).for_each(|_| pool.task().key("a").execute(|| ()).unwrap());
            gate.wait();
        });
        pool.task().key("a").execute(follow_up).unwrap();
        gate.await_arrivals(1);
        assert_eq!(others(&pool), 75);
        gate.open();
    });
}

#[test]
fn a_submitter_is_woken_when_the_first_task_of_its_key_starts() {
    watched(|| {
        for priority in [Low, Normal, High] {
            let (pool, first) = (pool(1, 1, 1), Gate::new());
            let before = occupy(&pool, 1);
            let task = pool.task().key("a").priority(priority);
            task.execute(first.task()).unwrap();
            let second = blocked(&pool, move |pool| {
                let task = pool.task().key("a").priority(priority);
                task.submit_timeout(HOUR, || ()).is_ok()
            });
            before.open();
            assert!(second.join().unwrap());
            first.open();
        }
    });
}

#[test]
fn the_next_task_does_not_wait_for_a_slow_waker() {
    struct Slow(Gate);
    impl Wake for Slow {
        fn wake(self: Arc<Self>) {
            self.0.wait();
        }
    }
    watched(|| {
        let (pool, first, waking) = (pool(2, 2, 8), Gate::new(), Gate::new());
        pool.prestart_core_threads();
        let mut handle = pool.task().key("a").submit(first.task()).unwrap();
        let next = pool.task().key("a").submit(|| 7).unwrap();
        let waker = Waker::from(Arc::new(Slow(waking.clone())));
        let polled = Pin::new(&mut handle).poll(&mut Context::from_waker(&waker));
        assert!(polled.is_pending());
        first.open();
        assert_eq!(next.join().unwrap(), 7);
        waking.open();
        assert_eq!(settled(&pool).completed, 2);
    });
}

#[test]
fn the_oldest_task_is_evicted_after_a_queue_timeout_is_set() {
    watched(|| {
        let builder = sized(1, 1, 2).rejection(Rejection::DiscardOldest);
        let pool = builder.build().unwrap();
        let gate = occupy(&pool, 1);
        let [oldest, _] = ["a", "b"].map(|name| pool.task().name(name).submit(|| ()).unwrap());
        pool.reconfigure(|it| it.queue_timeout = Some(HOUR))
            .unwrap();
        // Meanwhile the monitor looks for stale tasks.
        stays(|| !oldest.is_finished());
        let newest = pool.submit(|| ()).unwrap();
        gate.open();
        assert_eq!(
            [oldest, newest].map(ending),
            [Ending::Discarded, Ending::Ran]
        );
    });
}
