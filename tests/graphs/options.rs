//! `after` with the other options.

use std::time::Instant;

use millpond::Priority;

use crate::{outcomes::*, support::*};

#[test]
fn cancel_and_a_deadline_end_a_waiting_task_and_spare_its_dependency() {
    watched(|| {
        let (pool, probe) = (pool(1, 1, 4), Probe::new());
        let (gate, parent) = gated(&pool, 1);
        let (parent, [one, other]) = (parent.share(), [probe.task(), probe.task()]);
        let cancelled = pool.after(parent.clone()).submit(|_| one()).unwrap();
        let soon = pool.task().deadline(Instant::now() + BRIEF);
        let expired = soon.after(parent.clone()).submit(|_| other()).unwrap();
        assert!(cancelled.cancel());
        assert_eq!(
            [failure(cancelled), failure(expired)],
            ["Cancelled", "Expired"]
        );
        assert_eq!((probe.runs_and_drops(), pool.stats().delayed), ((0, 2), 0));
        gate.open();
        assert_eq!(*parent.join().unwrap(), 1);
        at_rest(&pool);
    });
}

#[test]
fn a_task_waits_for_both_its_delay_and_its_dependency() {
    watched(|| {
        let pool = pool(2, 2, 4);
        let (done, (gate, parent)) = (finished(&pool, ()), gated(&pool, ()));
        let (due, delayed) = (Instant::now() + BRIEF, pool.task().delay(BRIEF));
        let timed = delayed
            .clone()
            .after(done)
            .submit(|()| Instant::now())
            .unwrap();
        let held = delayed.after(parent).submit(drop).unwrap();
        assert!(outcome(timed).unwrap() >= due);
        stays(|| !held.is_finished());
        gate.open();
        outcome(held).unwrap();
        at_rest(&pool);
    });
}

#[test]
fn ready_tasks_go_by_priority() {
    watched(|| {
        let (pool, log) = (pool(1, 1, 4), Log::new());
        let (parent, busy) = (finished(&pool, ()).share(), occupy(&pool, 1));
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            let (task, note) = (pool.task().priority(priority), log.task(priority));
            task.after(parent.clone()).execute(move |_| note()).unwrap();
        }
        busy.open();
        at_rest(&pool);
        assert_eq!(
            log.entries(),
            [Priority::High, Priority::Normal, Priority::Low]
        );
    });
}

#[test]
fn a_task_takes_its_keys_turn_when_it_is_ready() {
    watched(|| {
        let (pool, log) = (pool(3, 3, 4), Log::new());
        let ((gate, parent), holder) = (gated(&pool, ()), Gate::new());
        let (keyed, note) = (pool.task().key("k"), log.task("dependent"));
        keyed
            .clone()
            .after(parent)
            .execute(move |()| note())
            .unwrap();
        keyed.clone().execute(holder.task()).unwrap();
        keyed.execute(log.task("later")).unwrap();
        holder.await_arrivals(1);
        gate.open();
        eventually(|| pool.stats().queued == 2);
        stays(|| log.entries().is_empty());
        holder.open();
        at_rest(&pool);
        assert_eq!(log.entries(), ["later", "dependent"]);
    });
}

#[test]
fn queue_timeout_counts_from_when_a_task_is_ready() {
    watched(|| {
        let (other, pool) = (
            pool(1, 1, 1),
            sized(1, 1, 4).queue_timeout(BRIEF).build().unwrap(),
        );
        let (busy, (gate, parent)) = (occupy(&pool, 1), gated(&other, ()));
        let child = pool.after(parent).submit(drop).unwrap();
        stays(|| !child.is_finished());
        gate.open();
        assert_eq!(failure(child), "Expired");
        busy.open();
    });
}
