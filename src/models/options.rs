//! Tasks with options against the workers, the monitor and the clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::check::sample;
use millpond_core::sync::thread::{pass_time, yield_now};
use millpond_core::sync::{AtomicUsize, instant_after};
use millpond_core::task::{HandleRef, Options, QueueRef};

use super::support::*;
use crate::{Pool, Priority, Rejection, RunState, TaskBuilder, TaskError, TaskHandle, blocking};

/// Every delay, deadline and period. Keep-alive is much longer.
const TICK: Duration = Duration::from_secs(1);

/// An accepted task.
struct Watched {
    ran: Counter,
    handle: TaskHandle<()>,
}

impl Watched {
    fn submit(options: TaskBuilder<'_>) -> Self {
        let ran = Counter::default();
        let handle = options.submit(ran.task()).unwrap();
        Self { ran, handle }
    }

    /// Checks that it has ended in just one way, and tells which.
    fn outcome(self) -> Result<(), TaskError> {
        assert!(self.handle.is_finished(), "the task has not ended");
        let outcome = self.handle.join();
        assert_eq!(self.ran.get(), usize::from(outcome.is_ok()));
        assert_eq!(self.ran.tasks_alive(), 0);
        outcome
    }
}

/// Checks that each accepted task has been counted as ended once, and that no place is taken.
fn check_accounts(pool: &Pool) {
    let stats = pool.stats();
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.returned;
    assert_eq!(stats.completed + unrun, stats.accepted, "{stats:?}");
    assert_eq!((stats.queued, stats.delayed), (0, 0), "{stats:?}");
}

fn high(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().priority(Priority::High)
}

fn keyed(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().key(())
}

fn delayed(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().delay(TICK)
}

// Priorities

#[test]
fn eviction_while_a_high_task_has_lost_its_worker_to_a_plain_one() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1);
        let pool = builder.rejection(Rejection::DiscardOldest).build().unwrap();
        let task = race(|| {
            beside(&pool, |pool| {
                let own = pool.clone();
                pool.execute(move || own.execute(|| ()).unwrap()).unwrap();
            });
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_high_task_against_park() {
    model(3, 1, || {
        let pool = one_worker();
        let worker = occupy(&pool);
        let task = race(|| {
            worker.open();
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_low_task_against_a_worker_finishing_a_plain_one() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let task = race(|| {
            pool.execute(ran.task()).unwrap();
            Watched::submit(pool.task().priority(Priority::Low))
        });
        task.outcome().unwrap();
        assert_eq!(ran.get(), 1);
        check_accounts(&pool);
    });
}

#[test]
fn a_low_task_is_passed_over_only_so_often() {
    model(2, 1, || {
        use Priority::{High, Low};
        let (pool, order) = (one_worker(), Arc::new(Mutex::new(Vec::new())));
        let submit = |priority| {
            let order = order.clone();
            let task = move || order.lock().unwrap().push(priority);
            pool.task().priority(priority).execute(task).unwrap();
        };
        let worker = occupy(&pool);
        [Low, High, High].into_iter().for_each(submit);
        race(|| {
            worker.open();
            submit(High);
        });
        // In the models it goes next after two.
        assert_eq!(*order.lock().unwrap(), [High, High, Low, High]);
    });
}

#[test]
fn a_high_task_against_the_last_worker_retiring() {
    model(2, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let task = race(|| {
            expire_keep_alive();
            Watched::submit(high(&pool))
        });
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_high_task_against_shutdown() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let accepted = race(|| {
            beside(&pool, Pool::shutdown);
            high(&pool).execute(ran.task()).is_ok()
        });
        assert_eq!(ran.get(), usize::from(accepted));
        assert_eq!(pool.state(), RunState::Terminated);
        check_accounts(&pool);
    });
}

#[test]
fn a_blocked_high_submitter_against_a_worker_that_stays_busy() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let (pool, second) = (builder.build().unwrap(), Door::shut());
        let first = occupy(&pool);
        high(&pool).execute(second.waiter()).unwrap();
        let task = race(|| {
            first.open();
            Watched::submit(high(&pool))
        });
        second.open();
        settle();
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

// Keys

/// Has a worker run a task with the key until the door opens.
fn take_the_turn(pool: &Pool) -> Door {
    let door = Door::shut();
    keyed(pool).execute(door.waiter()).unwrap();
    settle();
    door
}

#[test]
fn a_turn_passing_against_a_submit() {
    model(2, 1, || {
        let (pool, first) = (prestarted(2).build().unwrap(), Door::shut());
        let written = Arc::new(AtomicUsize::new(0));
        let (wait, seen) = (first.waiter(), written.clone());
        let write = move || (wait(), written.store(1, Relaxed)).1;
        keyed(&pool).execute(write).unwrap();
        let second = race(|| {
            first.open();
            keyed(&pool).submit(move || seen.load(Relaxed)).unwrap()
        });
        assert_eq!(second.join().unwrap(), 1);
        check_accounts(&pool);
    });
}

#[test]
fn a_turn_passing_against_a_cancel() {
    model(2, 1, || {
        let pool = one_worker();
        let first = take_the_turn(&pool);
        let [second, third] = [(); 2].map(|()| Watched::submit(keyed(&pool)));
        let cancelled = race(|| {
            first.open();
            second.handle.cancel()
        });
        assert_eq!(second.outcome().is_err(), cancelled);
        third.outcome().unwrap();
        check_accounts(&pool);
    });
}

/// Submits a task with a key, and gives the cell that a handle would hide.
fn submit_cell(pool: &Pool) -> HandleRef<()> {
    let key = Some(0);
    let options = Options {
        key,
        ..Options::default()
    };
    let (task, cell) = QueueRef::with_options(|| (), options);
    let admitted = with_options::admit(
        pool.scheduler(),
        (Priority::Normal, key),
        false,
        &mut || task.clone(),
    );
    assert!(admitted.is_ok());
    cell
}

#[test]
fn a_turn_passing_against_the_last_worker_retiring() {
    model(2, 1, || {
        let builder = prestarted(1).thread_factory(failing(|earlier| earlier > 0));
        let pool = builder.allow_core_timeout(true).build().unwrap();
        let worker = occupy(&pool);
        let [first, mut second] = [(); 2].map(|()| submit_cell(&pool));
        // A cancel in two halves, so that the worker is idle while a task waits for its key.
        let (claimed, _) = first.claim_to_drop().unwrap();
        worker.open();
        race(|| {
            expire_keep_alive();
            tasks::withdraw(pool.scheduler(), claimed, TaskError::Cancelled);
        });
        second.take().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_surplus_worker_passes_its_turn_on() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let workers = [take_the_turn(&pool), occupy(&pool)];
        let second = Watched::submit(keyed(&pool));
        pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
            .unwrap();
        race(|| workers.iter().for_each(Door::open));
        second.outcome().unwrap();
        assert_eq!(pool.stats().pool_size, 1);
        check_accounts(&pool);
    });
}

// Delays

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
fn falling_due_against_cancel() {
    model(2, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        let cancelled = race(|| {
            pass_time(TICK);
            task.handle.cancel()
        });
        assert_eq!(task.outcome().is_err(), cancelled);
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_against_shutdown() {
    model(2, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            pass_time(TICK);
            pool.shutdown();
        });
        task.outcome().unwrap();
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_with_no_worker_against_shutdown() {
    model(2, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            pass_time(TICK);
            pool.shutdown();
        });
        task.outcome().unwrap();
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn a_deadline_against_the_caller_running_the_task() {
    sample(6000, || {
        let builder = prestarted(1).queue_capacity(0);
        let pool = builder.rejection(Rejection::CallerRuns).build().unwrap();
        let (worker, deadline) = (occupy(&pool), instant_after(TICK));
        let task = race(|| {
            beside(&pool, |pool| {
                while pool.stats().rejected == 0 {
                    yield_now();
                }
                pass_time(TICK);
            });
            Watched::submit(pool.task().deadline(deadline))
        });
        let (ran, stats) = (task.outcome().is_ok(), pool.stats());
        assert_eq!(
            (stats.caller_ran, stats.expired),
            (ran.into(), (!ran).into())
        );
        worker.open();
    });
}

#[test]
fn falling_due_against_shutdown_now() {
    model(2, 1, || {
        let pool = one_worker();
        let task = Watched::submit(delayed(&pool));
        let returned = race(|| {
            pass_time(TICK);
            pool.shutdown_now()
        });
        assert_eq!(task.ran.get() + returned.len(), 1);
        assert!(pool.await_termination(Duration::ZERO));
        drop(returned);
        assert!(matches!(task.outcome(), Ok(()) | Err(TaskError::Cancelled)));
        check_accounts(&pool);
    });
}

#[test]
fn a_worker_that_joins_a_delayed_task_against_shutdown_now() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let task = delayed(&pool).submit(ran.task()).unwrap();
        let returned = race(|| {
            pool.execute(|| drop(task.join())).unwrap();
            pool.shutdown_now()
        });
        assert_eq!((pool.state(), ran.get()), (RunState::Terminated, 0));
        drop(returned);
        assert_eq!(ran.tasks_alive(), 0);
    });
}

#[test]
fn falling_due_against_the_last_worker_retiring() {
    model(2, 1, || {
        let pool = prestarted(1).allow_core_timeout(true).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(expire_keep_alive);
        task.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn falling_due_against_a_worker_that_joins_it() {
    model(2, 1, || {
        let pool = one_worker();
        let Watched { ran, handle } = Watched::submit(delayed(&pool));
        let worker = occupy_then(&pool, |_| handle.join().unwrap());
        race(|| {
            worker.open();
            pass_time(TICK);
        });
        assert_eq!((ran.get(), pool.stats().completed), (1, 2));
        check_accounts(&pool);
    });
}

#[test]
fn cancelling_the_last_delayed_task_against_shutdown() {
    model(2, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            beside(&pool, Pool::shutdown);
            assert!(task.handle.cancel());
        });
        assert!(matches!(task.outcome(), Err(TaskError::Cancelled)));
        assert!(pool.await_termination(Duration::ZERO));
        check_accounts(&pool);
    });
}

#[test]
fn cancelling_the_last_delayed_task_against_wait_idle() {
    model(3, 1, || {
        let pool = sized(1, 1).build().unwrap();
        let task = Watched::submit(delayed(&pool));
        race(|| {
            let waiter = beside(&pool, Pool::wait_idle);
            assert!(task.handle.cancel());
            waiter.join();
        });
        assert!(matches!(task.outcome(), Err(TaskError::Cancelled)));
        check_accounts(&pool);
    });
}

// Expiry

/// Has the time of a queued `task` run out just as the `worker` comes free.
fn expire_against(worker: &Door, task: Watched) {
    race(|| {
        worker.open();
        // Loom does not see the clock. This look has it try both orders with the worker's claim.
        task.handle.is_finished();
        pass_time(TICK);
    });
    assert!(matches!(task.outcome(), Ok(()) | Err(TaskError::Expired)));
}

#[test]
fn a_deadline_against_a_worker_claiming_the_task() {
    model(2, 1, || {
        let pool = one_worker();
        let worker = occupy(&pool);
        let first = Watched::submit(keyed(&pool).deadline(instant_after(TICK)));
        let second = Watched::submit(keyed(&pool));
        expire_against(&worker, first);
        second.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_queue_timeout_against_a_worker_claiming_the_task() {
    model(2, 1, || {
        let pool = prestarted(1).queue_timeout(TICK).build().unwrap();
        let (worker, ran) = (occupy(&pool), Counter::default());
        let handle = pool.submit(ran.task()).unwrap();
        expire_against(&worker, Watched { ran, handle });
        check_accounts(&pool);
    });
}

#[test]
fn a_deadline_makes_room_while_the_worker_stays_busy() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let pool = builder.build().unwrap();
        let worker = occupy(&pool);
        let first = Watched::submit(pool.task().deadline(instant_after(TICK)));
        race(|| {
            pass_time(TICK);
            pool.execute(|| ()).unwrap();
        });
        assert!(matches!(first.outcome(), Err(TaskError::Expired)));
        worker.open();
        settle();
        check_accounts(&pool);
    });
}

// Periodic tasks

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

// Blocking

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
    model(2, 1, || {
        blocking_against(|pool, met| high(pool).execute(met.opener()).unwrap());
    });
}

// The monitor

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
