//! What a program waits for as it ends. Each case is the `main` of a child process.

#[path = "pool/support.rs"]
mod support;

use std::process::{self, Command};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use millpond::{ConfigFile, Pool, Pools, RejectReason, Rejection};

use support::*;

/// A name, a program, the lines that it prints in any order, and its exit code.
type Case = (&'static str, fn(), &'static [(&'static str, usize)], i32);

const CASES: &[Case] = &[
    (
        "tasks_that_hold_clones_finish",
        clones,
        &[("done", 100), ("stopped", 1)],
        0,
    ),
    (
        "follow_ups_outlive_the_last_clone",
        last_clone,
        &[("done", 20)],
        0,
    ),
    (
        "a_task_that_panics_with_the_last_clone_ends_nothing",
        panicking_task,
        &[("done", 20)],
        0,
    ),
    (
        "only_near_timers_run",
        timers,
        &[("near", 1), ("Err(Expired)", 2)],
        0,
    ),
    (
        "graphs_and_retries_end",
        graphs,
        &[
            ("Ok(2)", 1),
            ("Err(DependencyFailed(Expired))", 1),
            ("Ok(Err(2))", 1),
        ],
        0,
    ),
    ("an_endless_chain_of_timers_ends", endless_timers, &[], 0),
    (
        "pools_that_feed_each_other_finish",
        two_pools,
        &[("done", 40)],
        0,
    ),
    (
        "tasks_that_hold_the_named_pools_finish",
        named_pools,
        &[("done", 20)],
        0,
    ),
    (
        "a_pool_of_another_thread_finishes",
        other_thread,
        &[("done", 20)],
        0,
    ),
    (
        "tasks_that_drop_each_others_pools_finish",
        crossed,
        &[("done", 2)],
        0,
    ),
    ("a_watchdog_can_exit_during_the_wait", watchdog, &[], 1),
    ("other_threads_do_not_prolong_the_wait", outsiders, &[], 0),
    ("a_dropped_clone_waits_for_nothing", dropped_clone, &[], 0),
    ("a_shutdown_waits_for_nothing", after_shutdown, &[], 0),
    ("a_static_waits_for_nothing", in_static, &[], 0),
    ("the_global_pool_waits_for_nothing", global, &[], 0),
    ("a_panic_waits_for_nothing", panics, &[], 101),
    ("process_exit_waits_for_nothing", exits, &[], 7),
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    ("a_later_panic_waits_for_nothing", panics_later, &[], 101),
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    (
        "a_later_process_exit_waits_for_nothing",
        exits_later,
        &[],
        7,
    ),
    ("a_task_can_exit_during_the_wait", task_exits, &[], 1),
];

fn main() {
    if let Ok(name) = env::var("EXIT_CASE") {
        return CASES.iter().find(|case| case.0 == name).unwrap().1();
    }
    let (flags, names): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|it| it.starts_with('-'));
    let has = |flag| flags.iter().any(|it| it == flag);
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| name.contains(it));
    let cases = CASES
        .iter()
        .filter(|case| is_wanted(case.0) && !has("--ignored"));
    if has("--list") {
        return cases.for_each(|case| println!("{}: test", case.0));
    }
    let passed = cases.map(check).count();
    println!("{passed} passed, 0 failed");
}

fn check(&(name, _, lines, code): &Case) {
    println!("test {name}");
    watched(move || {
        let mut child = Command::new(env::current_exe().unwrap());
        // What a program leaves behind as it exits is no leak.
        child.env("ASAN_OPTIONS", "detect_leaks=0");
        let output = child.env("EXIT_CASE", name).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        let mut printed = Vec::from_iter(text.lines());
        let mut wanted = Vec::from_iter(lines.iter().flat_map(|&(line, times)| vec![line; times]));
        printed.sort_unstable();
        wanted.sort_unstable();
        assert_eq!(
            (printed, output.status.code()),
            (wanted, Some(code)),
            "{output:?}"
        );
    });
}

/// Holds the pool's one worker until the program has begun to exit.
fn hold_until_exit(pool: &Pool) {
    let (own, (send, exiting)) = (pool.clone(), mpsc::channel::<()>());
    pool.execute(move || _ = exiting.recv()).unwrap();
    thread::spawn(move || {
        let probe = || own.task().delay(HOUR).submit(|| ()).map(|it| it.cancel());
        eventually(|| refusal(probe()) == Some(RejectReason::ShutDown));
        drop((send, own));
    });
}

/// Gives the pool a task that holds a clone and never ends.
fn endless() -> Pool {
    let pool = pool(2, 2, 8);
    let own = pool.clone();
    pool.execute(move || {
        loop {
            thread::park();
            _ = own.state();
        }
    })
    .unwrap();
    pool
}

fn relay(left: usize) {
    println!("done");
    if left > 1 {
        let pool = Pool::current().unwrap();
        pool.task()
            .delay(BRIEF / 10)
            .execute(move || relay(left - 1))
            .unwrap();
    }
}

fn clones() {
    let builder = sized(1, 1, 100).on_thread_stop(|| println!("stopped"));
    let pool = builder.rejection(Rejection::Block).build().unwrap();
    hold_until_exit(&pool);
    for _ in 0..100 {
        pool.execute(with!(pool => move || (println!("done"), drop(pool)).0))
            .unwrap();
    }
}

fn last_clone() {
    let (pool, gate) = (pool(1, 1, 8), Gate::new());
    pool.execute(with!(pool, gate => move || (gate.wait(), drop(pool)).0))
        .unwrap();
    pool.execute(|| relay(20)).unwrap();
    drop(pool);
    gate.open();
}

fn panicking_task() {
    let (pool, gate) = (pool(1, 1, 8), Gate::new());
    pool.execute(with!(pool, gate => move || {
        let _last = pool;
        gate.wait();
        boom();
    }))
    .unwrap();
    pool.execute(|| relay(20)).unwrap();
    drop(pool);
    gate.open();
}

fn timers() {
    let pool = pool(1, 1, 8);
    hold_until_exit(&pool);
    let far = |pool: &Pool| {
        pool.task()
            .delay(HOUR)
            .submit(holding(pool.clone()))
            .unwrap()
    };
    let early = far(&pool);
    pool.task()
        .every(BRIEF, with!(pool => move || _ = pool.state()))
        .unwrap();
    pool.task()
        .delay(20 * BRIEF)
        .execute(|| println!("near"))
        .unwrap();
    pool.execute(move || {
        println!("{:?}", early.join());
        println!("{:?}", far(&Pool::current().unwrap()).join());
    })
    .unwrap();
}

fn graphs() {
    fn print<T: std::fmt::Debug + Send + 'static>(pool: &Pool, task: millpond::TaskHandle<T>) {
        let printer = pool.after(millpond::settled(task));
        printer.execute(|outcome| println!("{outcome:?}")).unwrap();
    }
    let (pool, tries) = (pool(1, 1, 8), Counter::new());
    hold_until_exit(&pool);
    for delay in [20 * BRIEF, HOUR] {
        let parent = pool.task().delay(delay).submit(|| 1).unwrap();
        print(&pool, pool.after(parent).submit(|n| n + 1).unwrap());
    }
    let retried = pool
        .task()
        .retry([20 * BRIEF, HOUR], move || Err::<(), _>(tries.bump()));
    print(&pool, retried.unwrap());
}

fn endless_timers() {
    fn poll(pool: Pool) {
        let task = pool.task().delay(Duration::from_millis(1300));
        task.execute(with!(pool => move || poll(pool))).unwrap();
    }
    let pool = pool(1, 1, 8);
    poll(pool.clone());
}

fn two_pools() {
    fn bounce(here: Pool, there: Pool, left: usize) {
        println!("done");
        if left > 1 {
            let task = there.task().delay(BRIEF / 10);
            task.execute(with!(there => move || bounce(there, here, left - 1)))
                .unwrap();
        }
    }
    let (a, b) = (pool(1, 1, 8), pool(1, 1, 8));
    bounce(a.clone(), b.clone(), 40);
}

fn crossed() {
    let (a, b, gate) = (pool(1, 1, 8), pool(1, 1, 8), Gate::new());
    for (here, there) in [(&a, &b), (&b, &a)] {
        here.execute(with!(there, gate => move || {
            gate.wait();
            there.execute(|| println!("done")).unwrap();
        }))
        .unwrap();
    }
    drop((a, b));
    gate.open();
}

fn watchdog() {
    let own = endless().clone();
    thread::spawn(move || {
        eventually(|| {
            own.execute(|| ())
                .is_err_and(|it| it.reason() == RejectReason::ShutDown)
        });
        process::exit(1);
    });
}

fn named_pools() {
    fn bounce(pools: Pools, left: usize) {
        println!("done");
        if left > 1 {
            let task = pools
                .get(["a", "b"][left % 2])
                .unwrap()
                .task()
                .delay(BRIEF / 10);
            task.execute(with!(pools => move || bounce(pools, left - 1)))
                .unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pool.toml");
    std::fs::write(&path, "[pools.a]\n[pools.b]\n").unwrap();
    let pools = Pools::build(&ConfigFile::load(path).unwrap(), |_, it| it).unwrap();
    bounce(pools.clone(), 20);
}

fn other_thread() {
    let build = || {
        let pool = pool(1, 1, 8);
        hold_until_exit(&pool);
        pool.execute(|| relay(20)).unwrap();
    };
    thread::spawn(build).join().unwrap();
}

fn outsiders() {
    let pool = sized(2, 2, 8).rejection(Rejection::Block).build().unwrap();
    let stuck = Gate::new();
    thread::spawn(with!(pool, stuck => move || pool.install(stuck.task())));
    stuck.await_arrivals(1);
    thread::spawn(with!(pool => move || {
        loop {
            _ = pool.execute(|| thread::sleep(BRIEF));
        }
    }));
    eventually(|| pool.stats().queued == 8);
}

fn dropped_clone() {
    let pool = endless();
    drop(pool.clone());
    std::mem::forget(pool);
}

fn after_shutdown() {
    let kept = endless().clone();
    kept.shutdown();
    endless().shutdown_now();
}

fn in_static() {
    static POOL: OnceLock<Pool> = OnceLock::new();
    drop(POOL.get_or_init(endless).clone());
}

fn global() {
    endless().set_global().unwrap();
}

fn panics() {
    let _pool = endless();
    boom();
}

fn exits() {
    let _pool = endless();
    process::exit(7);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn panics_later() {
    let _kept = endless().clone();
    boom();
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exits_later() {
    let _kept = endless().clone();
    process::exit(7);
}

fn task_exits() {
    let pool = pool(1, 1, 8);
    hold_until_exit(&pool);
    pool.execute(|| process::exit(1)).unwrap();
}
