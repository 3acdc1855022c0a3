//! Runs one row: builds every contender, warms each up, then interleaves their rounds.

use crate::{
    contender::Contender,
    crossing,
    java::Jdk,
    options::Options,
    rows::{Row, Variation},
    sample::{Load, Runner, Sample},
    target::{Target, Verdict},
    usage,
    workloads::{
        TaskWork, Workload, fan_out, flat_scope, forks, graphs, hash_tree, join_tree, loops, maps,
        memory, nested_join, option_floods, priorities, short_maps, task_set, tasks, timers,
    },
};

/// Everything measured in one row.
pub struct Outcome {
    pub row: &'static Row,
    pub load: Load,
    pub entries: Vec<Entry>,
    /// What a cache line took to cross between CPUs, just after the rounds.
    pub crossing_nanos: f64,
}

/// One contender's rounds, in the order they ran.
pub struct Entry {
    pub who: Contender,
    pub samples: Vec<Sample>,
}

/// Returns `None` if the options leave nobody to run this row.
pub fn run_row(row: &'static Row, options: &Options, jdk: Option<&Jdk>) -> Option<Outcome> {
    let mut load = load_for(row, row.variation, options);
    let chosen = |who: &&Contender| options.contenders.contains(who);
    let contenders: Vec<_> = row.contenders.iter().filter(chosen).collect();
    if contenders.is_empty() {
        return None;
    }
    let tree = matches!(row.workload, Workload::HashTree)
        .then(|| hash_tree::Tree::open(options.tree.as_deref(), load.operations));
    if let Some(tree) = &tree {
        load.operations = tree.files;
    }

    let prepare = |who: Contender| -> Option<Runner> {
        let (who, load) = match who {
            Contender::Baseline => (
                Contender::Millpond,
                load_for(row, row.variation.baseline(), options),
            ),
            _ => (who, load),
        };
        Some(match row.workload {
            workload if who.is_java() => jdk?.runner(who, workload, load),
            Workload::Tasks(work) => tasks::runner(who, work, load),
            Workload::FanOut => fan_out::runner(who, load),
            Workload::JoinTree => join_tree::runner(who, load),
            Workload::Forks(work) => forks::runner(who, work, load),
            Workload::Map { item_nanos } => maps::runner(who, item_nanos, load),
            Workload::Loop(work) => loops::runner(who, work, load),
            Workload::LoopShape(shape) => loops::shapes::runner(who, shape, load),
            Workload::ShortMap { items, item_nanos } => {
                short_maps::runner(who, items, item_nanos, load)
            }
            Workload::FlatScope => flat_scope::runner(who, load),
            #[cfg(feature = "rayon")]
            Workload::WithRayon => crate::workloads::with_rayon::runner(who, load),
            Workload::TaskSet => task_set::runner(who, load),
            Workload::NestedJoin { capacity } => nested_join::runner(capacity, load),
            Workload::OptionFlood(option) => option_floods::runner(who, option, load),
            Workload::UrgentWait => priorities::urgent_wait(load),
            Workload::CancelledTimers => timers::set_and_cancel(who, load),
            Workload::TimerLateness => timers::lateness(load),
            Workload::Graph(shape) => graphs::runner(who, shape, load),
            Workload::HashTree => hash_tree::runner(who, tree.clone()?, load)?,
            Workload::Memory => memory::runner(load),
        })
    };
    let mut field: Vec<(Entry, Runner)> = contenders
        .into_iter()
        .filter_map(|&who| {
            let samples = Vec::new();
            Some((Entry { who, samples }, prepare(who)?))
        })
        .collect();

    // A peak is not a timing: it needs neither a warm-up nor repeats.
    if matches!(row.workload, Workload::Memory) {
        interleave(&mut field, 1);
    } else {
        field.iter_mut().for_each(|(_, run)| _ = run());
        interleave(&mut field, options.rounds);
    }

    let mut entries: Vec<_> = field.into_iter().map(|(entry, _)| entry).collect();
    if matches!(row.workload, Workload::Tasks(TaskWork::Trickle)) {
        let samples = entries.iter_mut().flat_map(|entry| &mut entry.samples);
        samples.for_each(|sample| sample.value = sample.cpu);
    }
    (!entries.is_empty()).then(|| Outcome {
        row,
        load,
        entries,
        crossing_nanos: crossing::nanos(),
    })
}

/// Each round starts with a different contender, so that none always goes first.
fn interleave(field: &mut [(Entry, Runner)], rounds: usize) {
    for round in 0..rounds {
        for turn in 0..field.len() {
            let (entry, run) = &mut field[(round + turn) % field.len()];
            usage::wait_until_quiet(usage::own_cpu_nanos);
            entry.samples.push(run());
        }
    }
}

fn load_for(row: &Row, variation: Variation, options: &Options) -> Load {
    let operations = (row.operations as f64 * options.scale).ceil() as u64;
    let mut load = Load::usual(operations, options.workers);
    match variation {
        Variation::Plain => {}
        Variation::ManyProducers => load.producers = options.producers,
        Variation::Inside => load.inside = true,
        Variation::Tick { inside } => (load.tick, load.inside) = (true, inside),
        Variation::Workers(workers) => load.workers = workers,
        Variation::TimesTheTasks(factor) => load.operations *= factor,
        Variation::Capacity(capacity) => load.capacity = capacity,
        Variation::Timing => load.timing = true,
        Variation::OneWorkerAgainstTwo => load.workers = 1,
    }
    load
}

impl Outcome {
    /// This entry's median over millpond's: above 1, millpond is ahead.
    pub fn ratio(&self, entry: &Entry) -> Option<f64> {
        let is_ours = |entry: &&Entry| entry.who == Contender::Millpond;
        let ours = self.entries.iter().find(is_ours)?;
        Some(entry.median() / ours.median()).filter(|ratio| ratio.is_finite() && !is_ours(&entry))
    }

    pub fn judge(&self, targets: &[Target]) -> Vec<Verdict> {
        let median = |entry: &Entry| (entry.who, entry.median());
        let medians: Vec<_> = self.entries.iter().map(median).collect();
        let judge = |target: &Target| target.judge(&medians);
        targets.iter().map(judge).collect()
    }
}

impl Entry {
    pub fn median(&self) -> f64 {
        median(self.values().collect())
    }

    pub fn median_cpu(&self) -> f64 {
        median(self.samples.iter().map(|sample| sample.cpu).collect())
    }

    /// The lowest and the highest round.
    pub fn spread(&self) -> (f64, f64) {
        (
            self.values().fold(f64::NAN, f64::min),
            self.values().fold(f64::NAN, f64::max),
        )
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|sample| sample.value)
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
