//! What a scrape shows.

use std::collections::HashSet;
use std::sync::mpsc;
use std::time::Duration;

use millpond::{Pool, PoolCollector, Pools, Rejection, UNBOUNDED};
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use crate::{Deployed, PATIENCE, occupy};

fn scrape(collector: &PoolCollector) -> String {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(collector.clone()));
    let mut page = String::new();
    encode(&mut page, &registry).unwrap();
    page
}

#[track_caller]
fn value(page: &str, series: &str) -> f64 {
    let value = page
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value
        .unwrap_or_else(|| panic!("no {series} in:\n{page}"))
        .parse()
        .unwrap()
}

#[track_caller]
fn expect(collector: &PoolCollector, metrics: &[(&str, u32)]) {
    let page = scrape(collector);
    for (metric, expected) in metrics {
        let series = format!("executor_{metric}{{name=\"io\"}}");
        assert_eq!(value(&page, &series), f64::from(*expected), "{series}");
    }
}

#[test]
fn micrometers_metrics_follow_the_pool() {
    let pool = Pool::builder()
        .name("io")
        .core_size(1)
        .max_size(4)
        .queue_capacity(5)
        .build()
        .unwrap();
    let collector = PoolCollector::new([&pool]);
    let busy = occupy(&pool);
    pool.execute(|| ()).unwrap();
    pool.execute(|| panic!("this panic is part of the test"))
        .unwrap();
    expect(
        &collector,
        &[
            ("active_threads", 1),
            ("queued_tasks", 2),
            ("queue_remaining_tasks", 3),
            ("pool_size_threads", 1),
            ("pool_core_threads", 1),
            ("pool_max_threads", 4),
            ("accepted_tasks_total", 3),
            ("completed_tasks_total", 0),
        ],
    );
    pool.reconfigure(|config| config.queue_capacity = 1)
        .unwrap();
    expect(&collector, &[("queue_remaining_tasks", 0)]);
    pool.reconfigure(|config| config.queue_capacity = UNBOUNDED)
        .unwrap();
    expect(
        &collector,
        &[("queue_remaining_tasks", i32::MAX as u32 - 2)],
    );
    drop(busy);
    pool.wait_idle();
    expect(
        &collector,
        &[
            ("completed_tasks_total", 3),
            ("panicked_tasks_total", 1),
            ("queued_tasks", 0),
        ],
    );
}

#[test]
fn a_plain_task_is_not_slow_delayed_blocked_or_an_item() {
    // The series must be there at zero, or an alert would miss their first increase.
    let pool = Pool::builder().name("io").build().unwrap();
    pool.execute(|| ()).unwrap();
    pool.wait_idle();
    expect(
        &PoolCollector::new([&pool]),
        &[
            ("slow_tasks_total", 0),
            ("completed_items_total", 0),
            ("delayed_tasks", 0),
            ("blocked_threads", 0),
        ],
    );
}

#[test]
fn rejections_are_split_by_reason() {
    let pool = Pool::builder()
        .name("io")
        .max_size(1)
        .queue_capacity(0)
        .build()
        .unwrap();
    let _busy = occupy(&pool);
    assert!(pool.execute(|| ()).is_err() && pool.execute(|| ()).is_err());
    pool.shutdown();
    assert!(pool.execute(|| ()).is_err());
    let page = scrape(&PoolCollector::new([&pool]));
    let counts = ["full", "shut_down", "timed_out", "spawn_failed"].map(|reason| {
        value(
            &page,
            &format!("executor_rejected_tasks_total{{name=\"io\",reason=\"{reason}\"}}"),
        )
    });
    assert_eq!(counts, [2.0, 1.0, 0.0, 0.0]);
}

#[test]
fn timing_adds_histograms_and_shows_a_hung_task() {
    let timed = Pool::builder()
        .name("io")
        .max_size(1)
        .timing(true)
        .build()
        .unwrap();
    let plain = Pool::builder().name("plain").build().unwrap();
    let collector = PoolCollector::new([&timed, &plain]);
    let busy = occupy(&timed);
    assert!(
        value(
            &scrape(&collector),
            "executor_oldest_running_seconds{name=\"io\"}"
        ) > 0.0
    );
    drop(busy);
    timed.wait_idle();
    expect(
        &collector,
        &[
            ("seconds_count", 1),
            ("idle_seconds_count", 1),
            ("oldest_running_seconds", 0),
        ],
    );
    let page = scrape(&collector);
    assert_eq!(
        value(&page, "executor_seconds_bucket{le=\"+Inf\",name=\"io\"}"),
        1.0
    );
    assert!(!page.contains("executor_seconds_count{name=\"plain\"}"));
}

#[test]
fn any_names_give_a_well_formed_page() {
    let pools = ["io", "io", "a\"} 1\nb\\"]
        .map(|name| Pool::builder().name(name).max_size(3).build().unwrap());
    let page = scrape(&PoolCollector::new(&pools));
    for label in ["io", "io#2", r#"a\"} 1\nb\\"#] {
        assert_eq!(
            value(
                &page,
                &format!("executor_pool_max_threads{{name=\"{label}\"}}")
            ),
            3.0
        );
    }
    assert_eq!(
        page.lines().collect::<HashSet<_>>().len(),
        page.lines().count()
    );
}

#[test]
fn a_collector_outlives_its_pool_without_keeping_it() {
    let (report, terminated) = mpsc::channel();
    let pool = Pool::builder()
        .name("io")
        .on_terminated(move || report.send(()).unwrap())
        .build()
        .unwrap();
    let collector = PoolCollector::new([&pool]);
    pool.execute(|| ()).unwrap();
    drop(pool);
    terminated.try_recv().unwrap();
    expect(
        &collector,
        &[("completed_tasks_total", 1), ("pool_size_threads", 0)],
    );
}

const AGE: &str = "executor_oldest_running_seconds{name=\"io\"}";

#[test]
fn a_hung_task_ages_from_scrape_to_scrape_with_no_setting() {
    let pool = Pool::builder().name("io").max_size(1).build().unwrap();
    let collector = PoolCollector::new([&pool]);
    let age = || value(&scrape(&collector), AGE);
    // The first starts the worker, and the second is a new task on the same one.
    for _ in 0..2 {
        let busy = occupy(&pool);
        let ages = [age(), age(), age()];
        assert!(
            ages[0] == 0.0 && 0.0 < ages[1] && ages[1] < ages[2],
            "{ages:?}"
        );
        drop(busy);
        pool.wait_idle();
        assert_eq!([age(), age()], [0.0; 2]);
    }
    // A long fork is no hung task.
    assert_eq!(pool.install(|| [age(), age()]), [0.0; 2]);
}

#[test]
fn a_periodic_task_shows_while_it_hangs_and_its_missed_ticks_afterwards() {
    let (limit, period) = (Duration::from_secs(90), Duration::from_micros(1));
    let pool = Pool::builder().name("io").slow_task(limit).build().unwrap();
    let collector = PoolCollector::new([&pool]);
    let ((start, started), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let tick = move || _ = (start.send(()), released.recv());
    let series = pool.task().every(period, tick).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    assert!(value(&scrape(&collector), AGE) > 0.0);
    expect(
        &collector,
        &[("slow_task_seconds", 90), ("missed_ticks_total", 0)],
    );
    release.send(()).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    assert!(
        value(
            &scrape(&collector),
            "executor_missed_ticks_total{name=\"io\"}"
        ) > 0.0
    );
    series.cancel();
    drop(release);
}

#[test]
fn a_refused_file_shows_until_it_is_mended_or_no_longer_watched() {
    let file = Deployed::new("name = 'io'");
    let pool = Pool::from_file(&file.path).unwrap();
    let collector = PoolCollector::new([&pool]);
    let (report, reloads) = mpsc::channel();
    let watcher = pool.watch(&file.path).unwrap();
    let watcher = watcher.on_reload(move |_| _ = report.send(()));
    expect(&collector, &[("reload_refused", 0)]);
    for (text, refused) in [("x = 1", 1), ("x = 2", 1), ("name = 'io'", 0), ("x = 3", 1)] {
        file.write(text);
        reloads.recv_timeout(PATIENCE).unwrap();
        expect(&collector, &[("reload_refused", refused)]);
    }
    drop(watcher);
    expect(&collector, &[("reload_refused", 0)]);
}

#[test]
fn a_collector_that_follows_a_set_shows_the_pools_that_a_reload_adds() {
    let file = Deployed::new("[pools.m]\nmax_size = 1");
    let pools = Pools::from_file(&file.path).unwrap();
    let other = Pool::builder().name("io").max_size(5).build().unwrap();
    let collector = PoolCollector::new(pools.iter().chain([&other])).follow(&pools);
    let mut registry = Registry::default();
    registry.register_collector(Box::new(collector));
    let sizes = || {
        let mut page = String::new();
        encode(&mut page, &registry).unwrap();
        let lines = page.lines();
        let sizes = lines.filter_map(|line| line.strip_prefix("executor_pool_max_threads"));
        Vec::from_iter(sizes).join(" ")
    };
    let first = r#"{name="m"} 1 {name="io"} 5"#;
    assert_eq!(sizes(), first);
    file.write("[pools.m]\nmax_size = 1\n[pools.io]\nmax_size = 3");
    drop(pools.watch(&file.path).unwrap());
    let all = format!(r#"{first} {{name="io#2"}} 3"#);
    assert_eq!(sizes(), all);
    drop(pools);
    assert_eq!(sizes(), all);
}

#[test]
fn a_task_that_joins_others_goes_on_ageing() {
    for is_in_fork in [false, true] {
        let pool = Pool::builder().name("io").max_size(1).build().unwrap();
        let (collector, inner) = (PoolCollector::new([&pool]), pool.clone());
        let task = move || {
            [(); 3].map(|()| {
                inner.submit(|| ()).unwrap().join().unwrap();
                value(&scrape(&collector), AGE)
            })
        };
        let run = || pool.submit(task).unwrap().join().unwrap();
        let ages = if is_in_fork { pool.install(run) } else { run() };
        assert!(0.0 < ages[1] && ages[1] < ages[2], "{ages:?}");
        pool.wait_idle();
        assert_eq!(pool.stats().completed, 4);
    }
}

#[test]
fn a_timed_task_inside_a_fork_ages_from_its_start_until_it_ends() {
    let builder = Pool::builder().name("io").max_size(1).timing(true);
    let pool = builder.build().unwrap();
    let collector = PoolCollector::new([&pool]);
    let age = move || value(&scrape(&collector), AGE);
    let (during, after) = pool.install(|| {
        let during = pool.submit(age.clone()).unwrap().join().unwrap();
        (during, age())
    });
    assert!(during > 0.0 && after == 0.0, "{during}, {after}");
}

#[test]
fn only_a_task_that_comes_back_is_refused() {
    for (policy, refused, discarded) in [
        (Rejection::Block, 0, 0),
        (Rejection::CallerRuns, 0, 0),
        (Rejection::Abort, 98, 0),
        (Rejection::Discard, 0, 98),
        (Rejection::DiscardOldest, 0, 98),
    ] {
        let builder = Pool::builder().name("io").max_size(1).queue_capacity(2);
        let pool = builder.rejection(policy).build().unwrap();
        let inner = pool.clone();
        let follow_ups = move || (0..100).for_each(|_| _ = inner.execute(|| ()));
        pool.submit(follow_ups).unwrap().join().unwrap();
        pool.wait_idle();
        assert_eq!(pool.stats().rejected_by.full, 98, "{policy:?}");
        expect(
            &PoolCollector::new([&pool]),
            &[
                ("refused_tasks_total", refused),
                ("discarded_tasks_total", discarded),
            ],
        );
    }
}
