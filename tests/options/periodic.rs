//! A periodic task runs at fixed times, never overlaps itself, and ends when told to.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use millpond::{Pool, RejectReason, is_cancelled};

use crate::{outcomes::*, support::*};

const TICK: Duration = Duration::from_millis(2);

/// A periodic closure that counts its runs, and its drop.
fn counting(runs: &Counter, drops: &Counter) -> impl FnMut() + Send + use<> {
    let (runs, token) = (runs.clone(), drops.token());
    move || {
        let _owned = &token;
        runs.bump();
    }
}

#[test]
fn the_first_run_comes_at_once_and_the_wait_for_the_next_is_idle() {
    watched(|| {
        let (pool, runs, drops) = (pool(1, 1, 1), Counter::new(), Counter::new());
        let series = pool.task().every(HOUR, counting(&runs, &drops)).unwrap();
        runs.await_count(1);
        let stats = stats_at_rest(&pool);
        assert_eq!((stats.accepted, stats.completed, drops.get()), (1, 1, 0));
        series.cancel();
        series.cancel();
        drops.await_count(1);
        assert_eq!(settled(&pool).completed, 1);
    });
}

#[test]
fn no_run_comes_before_its_time() {
    watched(|| {
        let (pool, starts, first) = (pool(2, 2, 4), Log::new(), Instant::now() + BRIEF);
        let note = with!(starts => move || starts.push(Instant::now()));
        let series = pool.task().delay(BRIEF).every(TICK, note).unwrap();
        eventually(|| starts.entries().len() >= 10);
        series.cancel();
        for (start, run) in starts.entries().into_iter().zip(0..) {
            assert!(start >= first + run * TICK, "run {run}");
        }
    });
}

#[test]
fn runs_never_overlap_and_missed_ticks_are_skipped() {
    watched(|| {
        let (pool, gate, runs) = (pool(4, 4, 64), Gate::new(), Counter::new());
        let overlap = Arc::new(Overlap::default());
        let run = with!(gate, runs, overlap => move || overlap.during(|| {
            runs.bump();
            gate.wait();
        }));
        let series = pool.task().every(TICK, run).unwrap();
        gate.await_arrivals(1);
        stays(|| runs.get() == 1);
        let released = Instant::now();
        gate.open();
        eventually(|| runs.get() >= 10);
        series.cancel();
        pool.close();
        // Beside the ticks since then: the held run, one late run, and one for rounding.
        let allowed = 3 + released.elapsed().div_duration_f64(TICK) as usize;
        assert!(runs.get() <= allowed, "{} runs of {allowed}", runs.get());
        assert_eq!(overlap.peak(), 1);
    });
}

#[test]
fn a_panic_is_reported_and_the_series_goes_on_with_its_state() {
    watched(|| {
        let reports = Log::new();
        let report = with!(reports => move |payload: &(dyn std::any::Any + Send)| reports.push(text_of(payload)));
        let pool = sized(1, 1, 1).on_panic(report).build().unwrap();
        let (mut run, seen) = (0, Counter::new());
        let task = with!(seen => move || {
            run += 1;
            seen.bump();
            assert!(run > 2, "run {run}");
        });
        pool.task().every(TICK, task).unwrap();
        eventually(|| seen.get() >= 4);
        pool.close();
        assert_eq!(reports.entries(), ["run 1", "run 2"]);
        let stats = settled(&pool);
        assert_eq!((stats.panicked, stats.completed), (2, seen.get() as u64));
    });
}

#[test]
fn dropping_the_handle_detaches_and_any_shutdown_ends_the_series() {
    let ways: [fn(&Pool); 3] = [Pool::shutdown, Pool::close, |pool| {
        drop(pool.shutdown_now())
    }];
    watched(move || {
        for end in ways {
            let (pool, runs, drops) = (pool(1, 1, 1), Counter::new(), Counter::new());
            pool.task().every(TICK, counting(&runs, &drops)).unwrap();
            let unstarted = pool
                .task()
                .delay(HOUR)
                .every(HOUR, counting(&runs, &drops))
                .unwrap();
            eventually(|| runs.get() >= 3);
            end(&pool);
            assert!(pool.await_termination(PATIENCE));
            assert_eq!(drops.get(), 2);
            // A run that fell due just before the end counts, but no longer calls the closure.
            assert!(settled(&pool).completed - runs.get() as u64 <= 1);
            unstarted.cancel();
            assert_eq!(
                refusal(pool.task().every(TICK, || ())),
                Some(RejectReason::ShutDown)
            );
        }
    });
}

#[test]
fn a_run_sees_its_series_cancelled_and_is_the_last() {
    watched(|| {
        let (pool, gate, drops, seen) = (pool(2, 2, 1), Gate::new(), Counter::new(), Log::new());
        let token = drops.token();
        let run = with!(gate, seen => move || {
            let _owned = &token;
            seen.push(is_cancelled());
            gate.wait();
            seen.push(is_cancelled());
        });
        let series = pool.task().every(TICK, run).unwrap();
        gate.await_arrivals(1);
        series.cancel();
        assert_eq!(drops.get(), 0);
        gate.open();
        drops.await_count(1);
        assert_eq!(seen.entries(), [false, true]);
    });
}

#[test]
fn cancel_withdraws_a_run_that_is_queued() {
    watched(|| {
        let (pool, runs, drops) = (pool(1, 1, 1), Counter::new(), Counter::new());
        let gate = occupy(&pool, 1);
        let series = pool.task().every(TICK, counting(&runs, &drops)).unwrap();
        eventually(|| pool.stats().queued == 1);
        series.cancel();
        gate.open();
        drops.await_count(1);
        assert_eq!((settled(&pool).completed, runs.get()), (1, 0));
    });
}

#[test]
fn a_series_holds_one_timer_place_even_while_it_runs() {
    watched(|| {
        let (pool, gate) = (
            sized(2, 2, 1).timer_capacity(1).build().unwrap(),
            Gate::new(),
        );
        let series = pool.task().every(TICK, gate.task()).unwrap();
        gate.await_arrivals(1);
        let timer = || pool.task().delay(TICK).execute(|| ());
        assert_eq!(refusal(timer()), Some(RejectReason::Full));
        assert_eq!(
            refusal(pool.task().every(TICK, || ())),
            Some(RejectReason::Full)
        );
        gate.open();
        series.cancel();
        eventually(|| timer().is_ok());
    });
}

#[test]
fn a_deadline_ends_the_series() {
    watched(|| {
        for period in [TICK, HOUR] {
            let (pool, runs, drops) = (pool(1, 1, 1), Counter::new(), Counter::new());
            let end = Instant::now() + 2 * BRIEF;
            pool.task()
                .deadline(end)
                .every(period, counting(&runs, &drops))
                .unwrap();
            drops.await_count(1);
            assert_eq!(settled(&pool).completed, runs.get() as u64);
        }
    });
}

#[test]
fn a_series_survives_a_full_pool_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let (pool, runs) = (
                sized(1, 1, 1).rejection(policy).build().unwrap(),
                Counter::new(),
            );
            let gate = saturate(&pool);
            pool.task().delay(TICK).every(TICK, runs.task()).unwrap();
            thread::sleep(BRIEF);
            assert_eq!(runs.get(), 0, "{policy:?}");
            gate.open();
            eventually(|| runs.get() >= 2);
            pool.close();
            assert_eq!(settled(&pool).rejected, 0, "{policy:?}");
        }
    });
}

#[test]
fn a_run_that_outwaits_queue_timeout_does_not_end_the_series() {
    watched(|| {
        let (pool, runs) = (pool(1, 1, 1), Counter::new());
        let gate = occupy(&pool, 1);
        pool.reconfigure(|config| config.queue_timeout = Some(BRIEF))
            .unwrap();
        pool.task().every(TICK, runs.task()).unwrap();
        stays(|| runs.get() == 0);
        gate.open();
        eventually(|| runs.get() >= 2);
    });
}

#[test]
fn close_ends_series_that_leave_the_pool_no_idle_moment() {
    watched(|| {
        let (pool, runs) = (pool(1, 1, 8), Counter::new());
        for _ in 0..2 {
            let period = std::time::Duration::from_nanos(1);
            pool.task().every(period, runs.task()).unwrap();
        }
        // The series must go on for as long as another task needs them.
        fn await_runs(pool: millpond::Pool, runs: Counter) {
            if runs.get() < 200 {
                let again = with!(pool => move || await_runs(pool, runs));
                pool.execute(again).unwrap();
            }
        }
        await_runs(pool.clone(), runs.clone());
        pool.close();
        assert!(runs.get() >= 200);
    });
}

#[test]
fn close_lets_a_run_that_is_under_way_submit_more() {
    watched(|| {
        let (pool, gate, flushed) = (pool(1, 1, 8), Gate::new(), Counter::new());
        let run = with!(pool, gate, flushed => move || {
            gate.task()();
            pool.execute(flushed.task()).unwrap();
        });
        pool.task().every(HOUR, run).unwrap();
        gate.await_arrivals(1);
        let closing = std::thread::spawn(with!(pool => move || pool.close()));
        stays(|| pool.state() == millpond::RunState::Running);
        gate.open();
        closing.join().unwrap();
        assert_eq!(flushed.get(), 1);
    });
}

#[test]
fn repeat_after_counts_its_pause_from_the_end_of_each_run_and_ends_at_close() {
    watched(|| {
        let (pool, log) = (pool(2, 2, 4), Log::new());
        let run = with!(log => move || {
            let start = std::time::Instant::now();
            // Longer than the pause, and not a multiple of it.
            std::thread::sleep(BRIEF * 3 / 2);
            log.push((start, std::time::Instant::now()));
        });
        pool.task().repeat_after(BRIEF, run).unwrap();
        eventually(|| log.entries().len() >= 5);
        pool.close();
        assert!(
            log.entries()
                .windows(2)
                .all(|runs| runs[1].0 >= runs[0].1 + BRIEF)
        );
        let zero = pool.task().repeat_after(std::time::Duration::ZERO, || ());
        assert_eq!(refusal(zero), Some(millpond::RejectReason::ZeroPeriod));
    });
}
