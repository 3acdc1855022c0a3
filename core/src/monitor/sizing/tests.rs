//! The controller on simulated loads. The best rate of each follows from its definition.

use std::time::Duration;

use super::simulation::{Load, MAX, MS, SECOND, Setup, Simulation};
use super::{Controller, Sample};

const fn work(cpu: u64, sleep: u64) -> Load {
    Load::Work { cpu, sleep }
}

const COMPUTE: Load = work(MS, 0);
const SLEEP: Load = work(0, 5 * MS);
const TENTH_CPU: Load = work(MS / 2, 9 * MS / 2);
const DOWNSTREAM: Load = Load::Downstream {
    places: 8,
    time: 5 * MS,
};
const BARRIER: Load = Load::Barrier { parties: 64 };

const SLEEP_BEST: f64 = MAX as f64 * 200.0;

/// After `within`, the load runs at `rate` or more, with at most `busy` workers.
#[derive(Clone, Copy)]
struct Goal {
    within: u64,
    rate: f64,
    busy: usize,
}

fn goal(seconds: u64, rate: f64, busy: usize) -> Goal {
    Goal {
        within: seconds * SECOND,
        rate,
        busy,
    }
}

/// Runs `loads` one after the other, and checks each over twice the time it had to settle.
#[track_caller]
fn check(setup: Setup, loads: &[(Load, Goal)]) {
    let mut simulation = Simulation::new(setup);
    for &(load, goal) in loads {
        let settled = goal.within..3 * goal.within;
        let trace = simulation.run(load, settled.end);
        // Noise can win a trial, which the next ones undo.
        let share = if setup.noise.is_some() { 0.9 } else { 1.0 };
        let (rate, busy) = (trace.rate(settled.clone()), trace.busy(settled, share));
        assert!(
            rate >= goal.rate && busy <= goal.busy,
            "{rate:.1} a second (goal {}) with {busy} busy (goal {}): {load:?} on {setup:?}",
            goal.rate,
            goal.busy
        );
    }
}

/// Two cores: exact, without CPU readings, and with noise.
fn two_cores() -> impl Iterator<Item = Setup> {
    let exact = Setup::cores(2);
    let without_cpu = Setup {
        reads_cpu: false,
        ..exact
    };
    let noisy = (1..=4).map(move |seed| Setup {
        noise: Some(seed),
        ..exact
    });
    [exact, without_cpu].into_iter().chain(noisy)
}

#[test]
fn computing_tasks_get_few_extra_workers() {
    two_cores().for_each(|setup| check(setup, &[(COMPUTE, goal(2, 0.95 * 2000.0, 4))]));
}

#[test]
fn a_pool_that_uses_all_its_cpus_tries_no_extra_worker() {
    for cpus in [1, 2, 64] {
        let trace = Simulation::new(Setup::cores(cpus)).run(COMPUTE, 2 * SECOND);
        assert_eq!(trace.busy(0..2 * SECOND, 1.0), cpus);
    }
}

#[test]
fn computing_tasks_do_not_crowd_out_other_programs() {
    for (cpus, rivals) in [(2, 1), (2, 2), (8, 8), (64, 64)] {
        let setup = Setup {
            rivals,
            ..Setup::cores(cpus)
        };
        let fair = (1000 * cpus * cpus) as f64 / (cpus + rivals) as f64;
        check(setup, &[(COMPUTE, goal(2, 0.85 * fair, cpus + 2))]);
    }
    for setup in two_cores().filter(|setup| setup.reads_cpu) {
        check(
            Setup { rivals: 2, ..setup },
            &[(COMPUTE, goal(2, 950.0, 4))],
        );
    }
}

#[test]
fn a_small_core_grows_to_the_cpus() {
    for cpus in [2, 12, 64] {
        let setup = Setup {
            min: 1,
            ..Setup::cores(cpus)
        };
        check(
            setup,
            &[(COMPUTE, goal(2, 0.93 * 1000.0 * cpus as f64, cpus + 2))],
        );
    }
}

#[test]
fn sleeping_tasks_get_every_worker() {
    for setup in two_cores().chain([Setup::cores(64)]) {
        check(setup, &[(SLEEP, goal(2, 0.9 * SLEEP_BEST, MAX))]);
    }
}

#[test]
fn tasks_that_compute_a_tenth_of_the_time_fill_the_cpus() {
    two_cores().for_each(|setup| check(setup, &[(TENTH_CPU, goal(2, 0.9 * 4000.0, 64))]));
    check(
        Setup::cores(64),
        &[(TENTH_CPU, goal(2, 0.9 * SLEEP_BEST, MAX))],
    );
}

#[test]
fn mixed_loads_fill_the_cpus() {
    let either = Load::Either {
        cpu: 2 * MS,
        sleep: 10 * MS,
    };
    for setup in two_cores() {
        check(setup, &[(either, goal(2, 0.85 * 2000.0, 64))]);
        // Through noise, tasks that compute half of the time look like ones that compete for CPU.
        let rate = if setup.noise.is_some() { 700.0 } else { 850.0 };
        check(setup, &[(work(2 * MS, 2 * MS), goal(2, rate, 16))]);
    }
    check(
        Setup::cores(64),
        &[(work(2 * MS, 2 * MS), goal(2, 0.9 * 32_000.0, 200))],
    );
}

#[test]
fn the_pool_keeps_up_with_a_slower_submitter() {
    for (load, offered) in [(SLEEP, 1000.0), (SLEEP, 20_000.0), (TENTH_CPU, 2500.0)] {
        for setup in two_cores() {
            let setup = Setup {
                offered: Some(offered),
                ..setup
            };
            check(setup, &[(load, goal(2, 0.95 * offered, MAX))]);
        }
    }
}

#[test]
fn a_downstream_is_not_flooded() {
    for setup in two_cores().chain([3, 5, 7].map(Setup::cores)) {
        check(setup, &[(DOWNSTREAM, goal(2, 0.9 * 1600.0, 24))]);
    }
}

#[test]
fn the_size_follows_a_change_of_load() {
    let sleep = (SLEEP, goal(3, 0.9 * SLEEP_BEST, MAX));
    let compute = (COMPUTE, goal(3, 0.95 * 2000.0, 4));
    two_cores().for_each(|setup| check(setup, &[sleep, compute, sleep]));
    let on_64 = (COMPUTE, goal(3, 0.95 * 64_000.0, 66));
    check(Setup::cores(64), &[sleep, on_64, sleep]);
    let longer = (work(20 * MS, 0), goal(3, 95.0, 4));
    check(Setup::cores(2), &[sleep, longer, sleep]);
    let with_rivals = Setup {
        rivals: 2,
        ..Setup::cores(2)
    };
    check(with_rivals, &[sleep, (COMPUTE, goal(3, 950.0, 4))]);
    // A queue of 256 callers makes each measurement take most of a second.
    let downstream = (DOWNSTREAM, goal(6, 0.9 * 1600.0, 24));
    check(Setup::cores(2), &[sleep, downstream, sleep]);
}

#[test]
fn tasks_at_a_barrier_meet() {
    for setup in two_cores() {
        let within = if setup.reads_cpu {
            SECOND / 5
        } else {
            2 * SECOND
        };
        for earlier in [0, SECOND] {
            let mut simulation = Simulation::new(setup);
            simulation.run(COMPUTE, earlier);
            let trace = simulation.run(BARRIER, within + earlier / 10);
            assert!(trace.busy(0..within + earlier / 10, 1.0) >= 64, "{setup:?}");
        }
    }
}

#[test]
fn workers_added_in_a_stall_leave_after_it() {
    let mut simulation = Simulation::new(Setup::cores(2));
    let stalled = simulation.run(Load::Barrier { parties: MAX + 1 }, SECOND);
    assert_eq!(stalled.busy(0..SECOND, 1.0), MAX);
    let after = simulation.run(COMPUTE, 2 * SECOND);
    assert_eq!(after.busy(SECOND..2 * SECOND, 1.0), 2);
}

#[test]
fn tasks_that_take_seconds_are_sized_too() {
    let setup = Setup::cores(2);
    check(setup, &[(work(2 * SECOND, 0), goal(10, 0.95, 2))]);
    check(setup, &[(work(0, 2 * SECOND), goal(4, 0.9 * 128.0, MAX))]);
    check(
        setup,
        &[(work(200 * MS, 1800 * MS), goal(30, 0.85 * 10.0, MAX))],
    );
}

fn stalled(min: usize, max: usize) -> Sample {
    Sample {
        elapsed: Duration::from_millis(10),
        finished: 0,
        workers: min,
        busy: min,
        is_work_waiting: true,
        cpu: Some(0.0),
        cpus: 2,
        min,
        max,
    }
}

#[test]
fn new_limits_apply_at_once() {
    let mut controller = Controller::new();
    assert_eq!(controller.step(&stalled(2, 8)).target, 2);
    assert_eq!(controller.step(&stalled(20, 30)).target, 20);
    assert_eq!(controller.step(&stalled(1, 3)).target, 3);
}

#[test]
fn only_a_lack_of_workers_grows_the_pool() {
    let stalled = stalled(4, MAX);
    for finished in [0, 100] {
        for sample in [
            Sample {
                is_work_waiting: false,
                finished,
                ..stalled
            },
            Sample {
                busy: 1,
                finished,
                ..stalled
            },
        ] {
            let mut controller = Controller::new();
            assert!(
                (0..500).all(|_| controller.step(&sample).target == 4),
                "{sample:?}"
            );
        }
    }
}

#[test]
fn a_pause_of_the_process_is_no_stall() {
    let late = Sample {
        elapsed: Duration::from_secs(10),
        ..stalled(2, MAX)
    };
    assert_eq!(Controller::new().step(&late).target, 2);
}

#[test]
fn the_target_stays_near_a_pool_that_cannot_start_threads() {
    let mut controller = Controller::new();
    let most = (0..500)
        .map(|_| controller.step(&stalled(2, MAX)).target)
        .max();
    assert_eq!(most, Some(4));
}
