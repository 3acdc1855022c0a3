//! A pool keeps the CPUs of the thread that built it. With only one CPU, pinning changes nothing.

#![allow(unsafe_code)]

use std::sync::mpsc;
use std::{fs, thread};

use millpond::{Pool, Pools};

use crate::{Deployed, PATIENCE};

/// The CPUs that this thread may run on, such as `0-3`.
fn allowed_cpus() -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let list = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    list.unwrap().trim().to_owned()
}

/// Runs `f` on a thread pinned to one CPU, and checks that it leaves the thread there.
fn pinned<T: Send>(f: impl FnOnce() -> T + Send) -> T {
    let run = || {
        let cpu = allowed_cpus().split([',', '-']).next().unwrap().to_owned();
        // SAFETY: all zeroes is the empty set, and the kernel reads no more than the set's size.
        let status = unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(cpu.parse().unwrap(), &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set)
        };
        assert_eq!(status, 0);
        let result = f();
        assert_eq!(allowed_cpus(), cpu);
        result
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}

fn cpus_of_a_worker(pool: &Pool) -> String {
    let task = pool.submit(allowed_cpus).unwrap();
    assert!(task.wait_timeout(PATIENCE));
    task.join().unwrap()
}

#[test]
fn a_pinned_submitter_starts_workers_that_are_not_pinned() {
    let pool = Pool::builder().build().unwrap();
    assert_eq!(pinned(|| cpus_of_a_worker(&pool)), allowed_cpus());
}

#[test]
fn a_pool_built_on_a_pinned_thread_stays_on_its_cpu() {
    let file = Deployed::new("max_size = '300%'");
    let (pool, cpu) = pinned(|| (Pool::from_file(&file.path).unwrap(), allowed_cpus()));
    let own = allowed_cpus();
    let _watcher = pool.watch(&file.path).unwrap();
    assert_eq!(pool.config().max_size, 3);
    assert_eq!(cpus_of_a_worker(&pool), cpu);
    assert_eq!(allowed_cpus(), own);
}

#[test]
fn a_watch_from_a_pinned_thread_does_not_shrink_a_share() {
    let file = Deployed::new("max_size = '100%'\n[pools.io]");
    let pool = Pool::from_file(&file.path).unwrap();
    let pools = Pools::from_file(&file.path).unwrap();
    let cpus = pool.config().max_size;
    let sizes = || [&pool, pools.get("io").unwrap()].map(|pool| pool.config().max_size);

    let (report, reloads) = mpsc::channel();
    let _watchers = pinned(|| [pool.watch(&file.path), pools.watch(&file.path)]).map(|watcher| {
        let report = report.clone();
        watcher
            .unwrap()
            .on_reload(move |outcome| report.send(outcome.is_ok()).unwrap())
    });
    assert_eq!(sizes(), [cpus; 2]);
    file.write("max_size = '200%'\n[pools.io]\n[pools.added]");
    for _ in 0..2 {
        assert!(reloads.recv_timeout(PATIENCE).unwrap());
    }
    assert_eq!(sizes(), [2 * cpus; 2]);
    let added = pools.get("added").unwrap();
    assert_eq!(added.config().max_size, 2 * cpus);
    assert_eq!(cpus_of_a_worker(added), allowed_cpus());
}

/// Runs `taskset` on this process's main thread, or with `-a` on all its threads.
fn taskset(options: &str, cpus: &str) {
    let mut command = std::process::Command::new("taskset");
    command.args([options, cpus, &std::process::id().to_string()]);
    assert!(command.output().unwrap().status.success());
}

#[test]
fn workers_and_reloads_follow_a_move_of_the_process() {
    if !crate::is_alone("workers_and_reloads_follow_a_move_of_the_process", &[]) {
        return;
    }
    let all = allowed_cpus();
    let last = all.rsplit([',', '-']).next().unwrap();
    let file = Deployed::new("max_size = '300%'");
    let [unmoved, narrowed] = [(); 2].map(|()| Pool::from_file(&file.path).unwrap());
    let (report, reloads) = mpsc::channel();
    let watcher = narrowed.watch(&file.path).unwrap();
    let _watcher = watcher.on_reload(move |outcome| report.send(outcome.is_ok()).unwrap());

    taskset("-pc", last);
    assert_eq!(
        cpus_of_a_worker(&unmoved),
        all,
        "only the main thread moved"
    );

    taskset("-apc", last);
    assert_eq!(cpus_of_a_worker(&narrowed), last);
    file.write("max_size = '500%'");
    assert!(reloads.recv_timeout(PATIENCE).unwrap());
    assert_eq!(narrowed.config().max_size, 5);

    let [widened, for_pinned] = [(); 2].map(|()| Pool::builder().build().unwrap());
    taskset("-apc", &all);
    assert_eq!(cpus_of_a_worker(&widened), all);
    assert_eq!(pinned(|| cpus_of_a_worker(&for_pinned)), all);
}
