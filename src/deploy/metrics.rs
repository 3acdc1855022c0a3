//! Pool statistics as Prometheus metrics.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::pools::Pools;
use super::scraped::Scraped;
use crate::config::{Config, UNBOUNDED};
use crate::pool::Pool;
use crate::pool::stats::{Histogram, Stats, Timing};

/// A [`prometheus_client`] collector that reads the pools' statistics at each scrape.
///
/// Metrics are named `executor_*`, as in Micrometer for those it has, with a `name` label. Register
/// one collector with all the pools, because a registry may hold each metric only once. It does not
/// keep them alive.
///
/// ```
/// use millpond::{Pool, PoolCollector};
/// use prometheus_client::{encoding::text::encode, registry::Registry};
///
/// let pool = Pool::builder().name("io").max_size(8).build()?;
/// let mut registry = Registry::default();
/// registry.register_collector(Box::new(PoolCollector::new([&pool])));
///
/// let mut page = String::new();
/// encode(&mut page, &registry)?;
/// assert!(page.contains("executor_pool_max_threads{name=\"io\"} 8"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct PoolCollector {
    pools: Scraped,
}

impl PoolCollector {
    /// A collector for exactly these `pools`, such as `[&pool]`.
    ///
    /// Each is labelled with the name it has now. Pools that share a name are told apart by a
    /// suffix: `io`, `io#2`.
    pub fn new<'a>(pools: impl IntoIterator<Item = &'a Pool>) -> PoolCollector {
        let pools = Scraped::new(pools.into_iter().map(Pool::downgrade));
        PoolCollector { pools }
    }

    /// Also collects every one of `pools`, including those that a reload adds later.
    ///
    /// ```
    /// let pools = millpond::Pools::from_file("pool.toml")?;
    /// let collector = millpond::PoolCollector::default().follow(&pools);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    #[must_use]
    pub fn follow(mut self, pools: &Pools) -> PoolCollector {
        self.pools.follow(pools.downgrade());
        self
    }
}

/// One pool at the moment of a scrape.
#[derive(Default)]
struct Snapshot<'a> {
    name: &'a str,
    config: Config,
    stats: Stats,
    oldest_running: Duration,
    has_refused_file: bool,
}

/// A metric's name, its help text and how to read it.
type Metric<Read> = (&'static str, &'static str, Read);
type ReadGauge = fn(&Snapshot<'_>) -> usize;
type ReadTime = fn(&Snapshot<'_>) -> Option<Duration>;
type ReadCounter = fn(&Stats) -> u64;
type ReadHistogram = fn(&Timing) -> &Histogram;

#[rustfmt::skip]
const GAUGES: [Metric<ReadGauge>; 10] = [
    ("executor_active_threads", "Workers that are running work.", |p| p.stats.active),
    ("executor_blocked_threads", "Workers inside a call to blocking.", |p| p.stats.blocked),
    ("executor_queued_tasks", "Tasks waiting for a worker.", |p| p.stats.queued),
    ("executor_delayed_tasks", "Tasks waiting for their time.", |p| p.stats.delayed),
    ("executor_queue_remaining_tasks", "Free places in the queue.", free_places),
    ("executor_pool_size_threads", "Workers alive.", |p| p.stats.pool_size),
    ("executor_pool_largest_threads", "Most workers ever alive.", |p| p.stats.largest_pool_size),
    ("executor_pool_core_threads", "The core_size setting.", |p| p.config.core_size),
    ("executor_pool_max_threads", "The max_size setting.", |p| p.config.max_size),
    ("executor_reload_refused", "1 while the watched file is refused.", |p| p.has_refused_file.into()),
];

#[rustfmt::skip]
const TIMES: [Metric<ReadTime>; 2] = [
    ("executor_oldest_running_seconds", "Age of the oldest running task, or 0.", |p| Some(p.oldest_running)),
    ("executor_slow_task_seconds", "The slow_task setting, if it is on.", |p| p.config.slow_task),
];

// The encoder adds `_total` to each name.
#[rustfmt::skip]
const COUNTERS: [Metric<ReadCounter>; 14] = [
    ("executor_accepted_tasks", "Submissions that returned Ok.", |s| s.accepted),
    ("executor_completed_tasks", "Tasks the pool ran, panics included.", |s| s.completed),
    ("executor_completed_items", "Items of maps and loops the pool ran.", |s| s.items),
    ("executor_slow_tasks", "Tasks that ran longer than slow_task.", |s| s.slow),
    ("executor_missed_ticks", "Runs that late periodic tasks skipped.", |s| s.missed_ticks),
    ("executor_panicked_tasks", "Panics the pool caught.", |s| s.panicked),
    ("executor_cancelled_tasks", "Tasks cancelled before they started.", |s| s.cancelled),
    ("executor_refused_tasks", "Submissions that failed because the pool was full.", |s| s.refused),
    ("executor_discarded_tasks", "Tasks dropped by the rejection policy.", |s| s.discarded),
    ("executor_expired_tasks", "Tasks past a deadline or queue_timeout.", |s| s.expired),
    ("executor_returned_tasks", "Tasks handed back unrun.", |s| s.returned),
    ("executor_caller_ran_tasks", "Tasks run by their submitter.", |s| s.caller_ran),
    ("executor_steals", "Work taken from another worker.", |s| s.steals),
    ("executor_spawn_failures", "Threads that could not be started.", |s| s.spawn_failures),
];

const REJECTIONS: [(&str, ReadCounter); 4] = [
    ("full", |s| s.rejected_by.full),
    ("shut_down", |s| s.rejected_by.shut_down),
    ("timed_out", |s| s.rejected_by.timed_out),
    ("spawn_failed", |s| s.rejected_by.spawn_failed),
];

#[rustfmt::skip]
const HISTOGRAMS: [Metric<ReadHistogram>; 2] = [
    ("executor_seconds", "How long tasks ran.", |t| &t.run_time),
    ("executor_idle_seconds", "How long tasks waited in the queue.", |t| &t.queue_wait),
];

impl Collector for PoolCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let labelled = self.pools.labelled();
        let pools: Vec<Snapshot<'_>> = labelled
            .iter()
            .map(|(name, pool)| Snapshot {
                name,
                config: pool.config(),
                stats: pool.stats(),
                oldest_running: pool.oldest_running().unwrap_or_default(),
                has_refused_file: pool.has_refused_file(),
            })
            .collect();
        encode_gauges(&mut encoder, &pools)?;
        encode_counters(&mut encoder, &pools)?;
        encode_timing(&mut encoder, &pools)
    }
}

fn encode_gauges(encoder: &mut DescriptorEncoder<'_>, pools: &[Snapshot<'_>]) -> fmt::Result {
    for (metric, help, read) in GAUGES {
        let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Gauge)?;
        for pool in pools {
            family
                .encode_family(&[("name", pool.name)])?
                .encode_gauge(&(read(pool) as i64))?;
        }
    }
    for (metric, help, read) in TIMES {
        let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Gauge)?;
        for (name, time) in pools.iter().filter_map(|it| Some((it.name, read(it)?))) {
            family
                .encode_family(&[("name", name)])?
                .encode_gauge(&time.as_secs_f64())?;
        }
    }
    Ok(())
}

fn encode_counters(encoder: &mut DescriptorEncoder<'_>, pools: &[Snapshot<'_>]) -> fmt::Result {
    for (metric, help, read) in COUNTERS {
        let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Counter)?;
        for pool in pools {
            ConstCounter::new(read(&pool.stats))
                .encode(family.encode_family(&[("name", pool.name)])?)?;
        }
    }
    let help = "Tasks that found the pool full or could not be taken on.";
    let mut family =
        encoder.encode_descriptor("executor_rejected_tasks", help, None, MetricType::Counter)?;
    for pool in pools {
        for (reason, read) in REJECTIONS {
            let labels = [("name", pool.name), ("reason", reason)];
            ConstCounter::new(read(&pool.stats)).encode(family.encode_family(&labels)?)?;
        }
    }
    Ok(())
}

fn encode_timing(encoder: &mut DescriptorEncoder<'_>, pools: &[Snapshot<'_>]) -> fmt::Result {
    let timed: Vec<(&str, &Timing)> = pools
        .iter()
        .filter_map(|pool| Some((pool.name, pool.stats.timing.as_ref()?)))
        .collect();
    if timed.is_empty() {
        return Ok(());
    }
    for (metric, help, read) in HISTOGRAMS {
        let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Histogram)?;
        for (name, timing) in &timed {
            encode_histogram(family.encode_family(&[("name", *name)])?, read(timing))?;
        }
    }
    Ok(())
}

fn encode_histogram(mut encoder: MetricEncoder<'_>, histogram: &Histogram) -> fmt::Result {
    let seconds = |bound: Duration| {
        if bound == Duration::MAX {
            f64::INFINITY
        } else {
            bound.as_secs_f64()
        }
    };
    let buckets: Vec<(f64, u64)> = histogram
        .buckets()
        .map(|(bound, count)| (seconds(bound), count))
        .collect();
    encoder.encode_histogram::<NoLabelSet>(
        histogram.sum().as_secs_f64(),
        histogram.count(),
        &buckets,
        None,
    )
}

fn free_places(pool: &Snapshot<'_>) -> usize {
    let capacity = match pool.config.queue_capacity {
        // What Java's unbounded queue reports, and so what dashboards expect.
        UNBOUNDED => i32::MAX as usize,
        capacity => capacity,
    };
    capacity.saturating_sub(pool.stats.queued)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_of_optional_features_read_their_own_fields() {
        let pool = Snapshot {
            stats: Stats {
                blocked: 1,
                delayed: 2,
                items: 3,
                slow: 4,
                missed_ticks: 5,
                ..Stats::default()
            },
            ..Snapshot::default()
        };
        let gauges = GAUGES.map(|(name, _, read)| (name, read(&pool)));
        assert!(gauges.contains(&("executor_blocked_threads", 1)));
        assert!(gauges.contains(&("executor_delayed_tasks", 2)));
        let counters = COUNTERS.map(|(name, _, read)| (name, read(&pool.stats)));
        assert!(counters.contains(&("executor_completed_items", 3)));
        assert!(counters.contains(&("executor_slow_tasks", 4)));
        assert!(counters.contains(&("executor_missed_ticks", 5)));
    }
}
