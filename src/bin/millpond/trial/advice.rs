//! What a trial's measurements say about the settings, in plain words.

use std::time::Duration;

use millpond::{Config, Growth};

use super::measurements::Measurements;

/// Waits climb steeply once workers are busier than this.
const TARGET_USE: f64 = 0.8;

pub const RAN_SLOWLY: &str = "There were workers enough, yet work was left long after the load \
    ended. Check that the machine is otherwise idle, and try a longer --duration.";

pub fn advise(config: &Config, seen: &Measurements) -> Vec<String> {
    if seen.spawn_failures > 0 {
        return vec!["Threads failed to start, so this trial says little about sizes.".into()];
    }
    let demand = format!(
        "The load needs {:.1} workers on average: {:.1} tasks a second of {:.1?} each.",
        seen.demand(),
        seen.arrival_rate,
        seen.task_time
    );
    [demand, verdict(config, seen)]
        .into_iter()
        .chain(little_headroom(config, seen))
        .chain(unused_size(config, seen))
        .chain(late_growth(config, seen))
        .chain(surplus_over_cpus(seen))
        .collect()
}

fn verdict(config: &Config, seen: &Measurements) -> String {
    if let Some(cpus) = seen.cpu_limit.filter(|_| seen.lacks_cpus()) {
        format!(
            "No size can keep up: the tasks compute, and usable CPUs number {cpus}. \
             Add CPUs or lower the load."
        )
    } else if seen.demand() >= config.max_size as f64 {
        format!(
            "max_size = {} is too small, and no queue makes up for that. \
             Raise core_size and max_size to about {}.",
            config.max_size,
            ample_size(seen)
        )
    } else if seen.ran_slowly() {
        RAN_SLOWLY.into()
    } else if seen.rejected > 0 {
        let mend = if seen.burst > config.queue_capacity as u64 {
            format!("to {} to hold a whole burst", seen.burst)
        } else {
            "to absorb the peaks".into()
        };
        format!(
            "max_size covers the average load, but the pool was full for {} of the tasks. \
             Raise queue_capacity {mend}.",
            seen.rejected
        )
    } else if seen.expired > 0 {
        format!(
            "queue_timeout passed for {} of the tasks. Raise it, or have more workers ready.",
            seen.expired
        )
    } else if let Some(p99) = seen.p99_wait.filter(|_| seen.keeps_up(seen.peak_threads)) {
        format!("The pool keeps up: every task ran, and 99% started within {p99:.1?}.")
    } else {
        "The pool stayed smaller than the load needs.".into()
    }
}

/// A size with workers to spare for the moments when tasks arrive close together. Those moments
/// need about the square root of the demand more, which matters most in a small pool.
fn ample_size(seen: &Measurements) -> usize {
    let demand = seen.demand();
    let size = (demand / TARGET_USE).max(demand + demand.sqrt()).ceil() as usize;
    seen.cpu_limit.map_or(size, |cpus| size.min(cpus))
}

/// The p99 wait, if it is long.
fn long_wait(seen: &Measurements) -> Option<Duration> {
    // Shorter waits may be no more than the lateness of the system's timer.
    (seen.p99_wait).filter(|p99| *p99 > seen.task_time && p99.as_millis() >= 10)
}

fn little_headroom(config: &Config, seen: &Measurements) -> Option<String> {
    let (busy, size) = (seen.demand() / config.max_size as f64, ample_size(seen));
    let suffers = long_wait(seen).is_some() || seen.rejected + seen.expired > 0;
    (suffers && busy < 1.0 && size > config.max_size).then(|| {
        format!(
            "The load takes {:.0}% of max_size, so tasks queue whenever several come close \
             together. Raise core_size and max_size to about {size}, or compare sizes with --sweep.",
            100.0 * busy
        )
    })
}

fn unused_size(config: &Config, seen: &Measurements) -> Option<String> {
    let peak = seen.peak_threads;
    if peak >= config.max_size {
        return None;
    }
    let reason = match config.growth {
        // Even with a core size of 0, queued tasks get one worker.
        Growth::QueueFirst if peak <= config.core_size.max(1) && config.queue_capacity > 0 => {
            ", because the queue never fills"
        }
        Growth::Eager => ", because a worker is always free before then",
        _ => "",
    };
    Some(format!(
        "max_size is never reached{reason}: the pool peaked at {peak} of {}.",
        config.max_size
    ))
}

fn late_growth(config: &Config, seen: &Measurements) -> Option<String> {
    let core = config.core_size.max(1);
    let p99 = long_wait(seen)?;
    let core_falls_short = ample_size(seen) > core || seen.burst > core as u64;
    let applies = config.growth == Growth::QueueFirst
        && config.queue_capacity > 0
        && config.max_size > core
        && seen.cpu_limit.is_none_or(|cpus| cpus > core)
        && core_falls_short;
    applies.then(|| {
        format!(
            "The p99 wait is {p99:.1?}, and workers above core_size start only once the queue is \
             full. To start them sooner, set growth = \"eager\" or raise core_size."
        )
    })
}

fn surplus_over_cpus(seen: &Measurements) -> Option<String> {
    let cpus = seen.cpu_limit.filter(|&cpus| seen.peak_threads > cpus)?;
    Some(format!(
        "The pool grew to {} workers, but tasks that compute finish no faster on more than \
         {cpus}. Set core_size and max_size to \"100%\".",
        seen.peak_threads
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The advice, after `edit`, for a pool of 4 to 16 that copes with a load needing 2.
    fn advice(edit: impl FnOnce(&mut Config, &mut Measurements)) -> String {
        let mut config = Config::default();
        (config.core_size, config.max_size) = (4, 16);
        let mut seen = Measurements {
            arrival_rate: 400.0,
            task_time: Duration::from_millis(5),
            p99_wait: Some(Duration::from_millis(1)),
            peak_threads: 4,
            ..Measurements::default()
        };
        edit(&mut config, &mut seen);
        advise(&config, &seen).join("\n")
    }

    #[track_caller]
    fn expect(advice: String, said: &str, unsaid: &str) {
        assert!(advice.contains(said), "{advice}");
        assert!(!advice.contains(unsaid), "{advice}");
    }

    #[test]
    fn a_pool_that_copes_is_told_so() {
        assert_eq!(
            advice(|_, _| ()),
            "The load needs 2.0 workers on average: 400.0 tasks a second of 5.0ms each.\n\
             The pool keeps up: every task ran, and 99% started within 1.0ms.\n\
             max_size is never reached, because the queue never fills: the pool peaked at 4 of 16."
        );
    }

    #[test]
    fn the_queue_is_blamed_only_if_it_held_growth_back() {
        let eager = advice(|config, _| config.growth = Growth::Eager);
        expect(eager, "a worker is always free", "queue");
        let grown = advice(|_, seen| seen.peak_threads = 5);
        expect(grown, "never reached: the pool peaked at 5", "queue");
        let reached = advice(|_, seen| seen.peak_threads = 16);
        expect(reached, "keeps up", "never reached");
    }

    #[test]
    fn too_small_a_pool_is_found_even_if_its_queue_hid_that() {
        let small = advice(|_, seen| (seen.arrival_rate, seen.peak_threads) = (4000.0, 16));
        expect(small, "core_size and max_size to about 25.", "keeps up");
    }

    #[test]
    fn a_pool_that_only_just_covers_the_load_is_told_to_grow() {
        let one_worker = |p99| {
            advice(|config, seen| {
                (config.core_size, config.max_size, seen.peak_threads) = (1, 1, 1);
                (seen.arrival_rate, seen.p99_wait) = (160.0, Some(Duration::from_millis(p99)));
            })
        };
        expect(one_worker(33), "takes 80% of max_size", "too small");
        expect(one_worker(33), "and max_size to about 2,", "eager");
        expect(one_worker(1), "keeps up", "Raise");
    }

    #[test]
    fn long_waits_suggest_eager_growth_only_under_queue_first() {
        let under = |growth| {
            advice(|config, seen| {
                config.growth = growth;
                (seen.arrival_rate, seen.p99_wait) = (1000.0, Some(Duration::from_secs(1)));
            })
        };
        expect(under(Growth::QueueFirst), "\"eager\"", "keeps up");
        expect(under(Growth::Eager), "stayed smaller", "\"eager\"");
    }

    #[test]
    fn computing_is_never_told_to_outgrow_the_cpus() {
        let on = |cpus| {
            advice(|config, seen| {
                (config.core_size, config.max_size, seen.peak_threads) = (1, 1, 1);
                (seen.arrival_rate, seen.cpu_limit) = (780.0, Some(cpus));
            })
        };
        expect(on(2), "No size can keep up", "Raise");
        expect(on(4), "core_size and max_size to about 4.", "No size");
        let surplus = advice(|_, seen| seen.cpu_limit = Some(3));
        expect(surplus, "no faster on more than 3", "No size");
    }

    #[test]
    fn each_way_of_falling_short_has_its_own_mend() {
        let burst = advice(|_, seen| (seen.rejected, seen.burst) = (9, 2000));
        expect(burst, "queue_capacity to 2000", "keeps up");
        expect(advice(|_, s| s.rejected = 9), "the peaks", "burst");
        expect(advice(|_, s| s.expired = 9), "queue_timeout", "keeps up");
        expect(advice(|_, s| s.unfinished = 9), "was left", "keeps up");
        expect(advice(|_, s| s.ended_late = true), "was left", "keeps up");
        let starved = advice(|_, seen| (seen.rejected, seen.ended_late) = (9, true));
        expect(starved, "otherwise idle", "queue_capacity");
        expect(advice(|_, s| s.spawn_failures = 1), "failed", "max_size");
    }
}
