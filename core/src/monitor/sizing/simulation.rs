//! A pool and its machine in simulated time, task by task, sized by a [`Controller`].

use std::ops::Range;
use std::time::Duration;

use super::{Controller, Sample};

/// Times are in microseconds.
const TICK: u64 = 250;
pub(super) const MS: u64 = 1000;
pub(super) const SECOND: u64 = 1000 * MS;
pub(super) const MAX: usize = 256;

/// What each task does: it computes, then waits.
#[derive(Clone, Copy, Debug)]
pub(super) enum Load {
    Work {
        cpu: u64,
        sleep: u64,
    },
    /// Half of the tasks only compute, and the others only sleep.
    Either {
        cpu: u64,
        sleep: u64,
    },
    Downstream {
        places: usize,
        time: u64,
    },
    Barrier {
        parties: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub(super) cpus: usize,
    pub(super) min: usize,
    /// Threads of others that always compute. Each gets as much CPU as a worker.
    pub(super) rivals: usize,
    /// Tasks a second, if the submitter has a limit. Its queue holds 1,024.
    pub(super) offered: Option<f64>,
    pub(super) reads_cpu: bool,
    /// Seeds errors of up to 20% in each sample, and a pause of the workers about every 2 seconds.
    pub(super) noise: Option<u64>,
}

impl Setup {
    pub(super) fn cores(cpus: usize) -> Setup {
        Setup {
            cpus,
            min: cpus,
            rivals: 0,
            offered: None,
            reads_cpu: true,
            noise: None,
        }
    }
}

struct Task {
    cpu: f64,
    wait: Wait,
}

#[derive(PartialEq)]
enum Wait {
    Sleep(u64),
    Downstream(u64),
    Barrier,
}

/// What happened since the last sample.
#[derive(Default)]
struct Period {
    elapsed: u64,
    finished: u64,
    cpu: f64,
}

pub(super) struct Simulation {
    setup: Setup,
    controller: Controller,
    random: u64,
    target: usize,
    workers: usize,
    /// Oldest first, which is the order the downstream serves them in.
    running: Vec<Task>,
    queued: f64,
    /// CPU time that tasks got past their need, as ticks are whole. Later tasks need that much less.
    overrun: f64,
    paused_for: u64,
    /// `None` while no work waits.
    period: Option<Period>,
    next: u64,
}

impl Simulation {
    pub(super) fn new(setup: Setup) -> Simulation {
        Simulation {
            setup,
            controller: Controller::new(),
            random: setup.noise.unwrap_or(0),
            target: setup.min,
            workers: 0,
            running: Vec::new(),
            queued: 0.0,
            overrun: 0.0,
            paused_for: 0,
            period: None,
            next: 5 * MS,
        }
    }

    /// Goes on from where the last call ended.
    pub(super) fn run(&mut self, load: Load, time: u64) -> Trace {
        let tick = |_| {
            self.start_tasks(load);
            let busy = self.running.len();
            let (finished, cpu) = self.advance(load);
            self.start_tasks(load);
            self.sample(finished, cpu);
            (finished, busy)
        };
        Trace((0..time / TICK).map(tick).collect())
    }

    fn start_tasks(&mut self, load: Load) {
        self.workers = self.workers.min(self.target.max(self.running.len()));
        while self.running.len() < self.target && self.queued >= 1.0 {
            self.queued -= 1.0;
            let (cpu, wait) = match load {
                Load::Work { cpu, sleep } => (cpu, Wait::Sleep(sleep)),
                Load::Either { cpu, .. } if self.uniform() < 0.5 => (cpu, Wait::Sleep(0)),
                Load::Either { sleep, .. } => (0, Wait::Sleep(sleep)),
                Load::Downstream { time, .. } => (0, Wait::Downstream(time)),
                Load::Barrier { .. } => (0, Wait::Barrier),
            };
            // Equal tasks on evenly shared CPUs would all compute, then all sleep, in step.
            let spread = if wait == Wait::Sleep(0) {
                1.0
            } else {
                0.5 + self.uniform()
            };
            let mut cpu = cpu as f64 * spread;
            let credit = self.overrun.min(cpu / 2.0);
            cpu -= credit;
            self.overrun -= credit;
            self.running.push(Task { cpu, wait });
        }
        self.workers = self.workers.max(self.running.len());
    }

    /// One tick. Gives the tasks finished and the CPU time used.
    fn advance(&mut self, load: Load) -> (u64, f64) {
        let rate = self.setup.offered.unwrap_or(f64::INFINITY);
        self.queued = (self.queued + rate * TICK as f64 / SECOND as f64).min(1024.0);
        if self.setup.noise.is_some() && self.uniform() < TICK as f64 / (2 * SECOND) as f64 {
            self.paused_for = (self.uniform() * (50 * MS) as f64) as u64;
        }
        if self.paused_for > 0 {
            self.paused_for = self.paused_for.saturating_sub(TICK);
            return (0, 0.0);
        }

        let computing = self.running.iter().filter(|task| task.cpu > 0.0).count();
        let share = self.setup.cpus as f64 / (computing + self.setup.rivals) as f64;
        let slice = TICK as f64 * share.min(1.0);
        let (mut places, have_met) = match load {
            Load::Downstream { places, .. } => (places, true),
            Load::Barrier { parties } => {
                let waiting = self.running.iter().filter(|t| t.wait == Wait::Barrier);
                (usize::MAX, waiting.count() >= parties)
            }
            _ => (usize::MAX, true),
        };
        let (before, mut used) = (self.running.len(), 0.0);
        self.running.retain_mut(|task| {
            if task.cpu > 0.0 {
                used += slice;
                task.cpu -= slice;
                self.overrun += (-task.cpu).max(0.0);
                return task.cpu > 0.0 || task.wait != Wait::Sleep(0);
            }
            let left = match &mut task.wait {
                Wait::Barrier => return !have_met,
                Wait::Downstream(_) if places == 0 => return true,
                Wait::Downstream(left) => {
                    places -= 1;
                    left
                }
                Wait::Sleep(left) => left,
            };
            *left = left.saturating_sub(TICK);
            *left > 0
        });
        ((before - self.running.len()) as u64, used)
    }

    fn sample(&mut self, finished: u64, cpu: f64) {
        let is_work_waiting = self.queued >= 1.0;
        let Some(mut period) = self.period.take() else {
            self.period = is_work_waiting.then(Period::default);
            return;
        };
        period.elapsed += TICK;
        period.finished += finished;
        period.cpu += cpu;
        if period.elapsed < self.next {
            self.period = Some(period);
            return;
        }
        let cpu = period.cpu / period.elapsed as f64 * self.error();
        let sample = Sample {
            elapsed: Duration::from_micros(period.elapsed),
            finished: (period.finished as f64 * self.error()).round() as u64,
            workers: self.workers,
            busy: self.running.len(),
            is_work_waiting,
            cpu: self.setup.reads_cpu.then_some(cpu),
            cpus: self.setup.cpus,
            min: self.setup.min,
            max: MAX,
        };
        let step = self.controller.step(&sample);
        (self.target, self.next) = (step.target, step.next.as_micros() as u64);
        assert!((self.setup.min..=MAX).contains(&self.target), "{step:?}");
        assert!((5 * MS..=100 * MS).contains(&self.next), "{step:?}");
        self.period = is_work_waiting.then(Period::default);
    }

    fn error(&mut self) -> f64 {
        match self.setup.noise {
            Some(_) => 0.8 + 0.4 * self.uniform(),
            None => 1.0,
        }
    }

    /// From 0 to 1, by a linear congruential generator.
    fn uniform(&mut self) -> f64 {
        self.random = (self.random.wrapping_add(1)).wrapping_mul(6_364_136_223_846_793_005);
        (self.random >> 32) as f64 / (1_u64 << 32) as f64
    }
}

/// The tasks finished and the workers busy in each tick.
pub(super) struct Trace(Vec<(u64, usize)>);

impl Trace {
    /// Tasks a second.
    pub(super) fn rate(&self, time: Range<u64>) -> f64 {
        let finished: u64 = self.during(&time).map(|(finished, _)| finished).sum();
        (finished * SECOND) as f64 / (time.end - time.start) as f64
    }

    /// The number of busy workers that is not exceeded for this `share` of the time.
    pub(super) fn busy(&self, time: Range<u64>, share: f64) -> usize {
        let mut busy: Vec<usize> = self.during(&time).map(|(_, busy)| *busy).collect();
        busy.sort_unstable();
        busy[((busy.len() - 1) as f64 * share) as usize]
    }

    fn during(&self, time: &Range<u64>) -> impl Iterator<Item = &(u64, usize)> {
        self.0[(time.start / TICK) as usize..(time.end / TICK) as usize].iter()
    }
}
