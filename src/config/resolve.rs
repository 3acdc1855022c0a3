//! From stacked layers to the settings of one pool.

use super::error::ConfigError;
use super::key::Key;
use super::layer::{Entry, Layer, Origin};
use super::rules::{self, Finding};
use super::settings::{Config, sizes_for_cpus};
use super::value::{Parsed, Size};

/// One effective setting, described for people. See [`ConfigFile::explain`](crate::ConfigFile::explain).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The name of the [`Config`] field.
    pub key: &'static str,
    /// The effective value, such as `8` or `"block"`.
    pub value: String,
    /// Where it was set.
    pub origin: Origin,
    /// How a size was worked out, such as `400% of 2 CPUs`, if it is not simply the count given.
    pub note: Option<String>,
}

/// The settings of one pool, with the entries behind them. They are valid if there are no faults.
#[derive(Clone, Debug)]
pub(super) struct Resolved {
    pub(super) config: Config,
    layer: Layer,
    cpus: usize,
    /// The share for core exceeds that for max, though both may round to one count here.
    shares_conflict: bool,
}

impl Resolved {
    /// Resolves a pool's `own` keys over those it inherits.
    pub(super) fn new(inherited: &Layer, own: Layer, cpus: usize) -> Resolved {
        Resolved::over(Layer::default(), inherited, own, cpus)
    }

    /// As [`new`](Self::new), with `presets` for the keys that both leave out.
    pub(super) fn over(presets: Layer, inherited: &Layer, own: Layer, cpus: usize) -> Resolved {
        let sizes_in = |layer: &Layer| {
            (
                layer.get(Key::CoreSize).is_some(),
                layer.get(Key::MaxSize).is_some(),
            )
        };
        // Of two sizes from different layers, the earlier yields.
        let owns = match sizes_in(&own) {
            (false, false) => sizes_in(inherited),
            owns => owns,
        };
        let layer = presets.overlaid(inherited.clone()).overlaid(own);
        let (core, max) = (size(&layer, Key::CoreSize), size(&layer, Key::MaxSize));
        let workers = |size: Option<Size>| size.map(|size| size.workers(cpus));
        let (core_size, max_size) = sizes_for_cpus(workers(core), workers(max), cpus);

        let mut config = Config::with_sizes(core_size, max_size);
        layer
            .entries()
            .for_each(|entry| apply(&entry.parsed, &mut config));
        let mut shares_conflict = false;
        match (owns, core, max) {
            ((false, true), ..) => config.core_size = core_size.min(max_size),
            ((true, false), ..) => config.max_size = max_size.max(core_size),
            (_, Some(Size::Percent(_)), Some(Size::Count(_))) => {
                config.core_size = core_size.min(max_size)
            }
            (_, Some(Size::Count(_)), Some(Size::Percent(_))) => {
                config.max_size = max_size.max(core_size)
            }
            // Refused even where both round to one count, so that no larger machine finds it first.
            (_, Some(Size::Percent(core)), Some(Size::Percent(max))) if core > max => {
                shares_conflict = true;
            }
            _ => {}
        }

        Resolved {
            config,
            layer,
            cpus,
            shares_conflict,
        }
    }

    pub(super) fn into_config(self) -> Result<Config, ConfigError> {
        ConfigError::any(self.faults())?;
        Ok(self.config)
    }

    /// What is wrong, leaving out whatever involves a value that was already refused.
    pub(super) fn faults(&self) -> Vec<ConfigError> {
        let error = |fault| ConfigError::new(self.describe(&fault));
        self.findings().map(error).collect()
    }

    /// The keys of the first of [`faults`](Self::faults), and its message.
    pub(super) fn first_fault(&self) -> Option<(Vec<Key>, String)> {
        let fault = self.findings().next()?;
        Some((fault.keys().to_vec(), self.describe(&fault)))
    }

    fn findings(&self) -> impl Iterator<Item = Finding> {
        let mut faults = rules::faults(&self.config);
        if self.shares_conflict && self.config.core_size <= self.config.max_size {
            faults.insert(0, Finding::max_below_core());
        }
        faults
            .into_iter()
            .filter(|fault| !fault.keys().iter().any(|key| self.layer.is_invalid(*key)))
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        rules::warnings(&self.config)
            .into_iter()
            .map(|warning| self.describe(&warning))
    }

    pub(super) fn explain(&self) -> Vec<Setting> {
        let mut effective = self.config.clone();
        effective.stack_size = self.config.worker_stack_size();
        let setting = |key: Key| Setting {
            key: key.name(),
            value: key.show(&effective),
            origin: self
                .layer
                .get(key)
                .map_or(Origin::Default, |entry| entry.origin.clone()),
            note: self.note(key),
        };
        Key::ALL.map(setting).into()
    }

    fn describe(&self, finding: &Finding) -> String {
        let default =
            |key: Key| format!("{} = {} (the default)", key.name(), key.show(&self.config));
        finding.describe(|key| {
            self.layer
                .get(key)
                .map_or_else(|| default(key), Entry::quote)
        })
    }

    fn note(&self, key: Key) -> Option<String> {
        let (effective, yielded) = match key {
            Key::CoreSize => (self.config.core_size, "lowered to max_size"),
            Key::MaxSize => (self.config.max_size, "raised to core_size"),
            Key::StackSize if self.config.worker_stack_size() != self.config.stack_size => {
                return Some(format!("raised from {}", key.show(&self.config)));
            }
            _ => return None,
        };
        let cpus = format!("{} CPU{}", self.cpus, if self.cpus == 1 { "" } else { "s" });
        let (asked, workers) = match size(&self.layer, key) {
            None if key == Key::MaxSize => return Some("follows core_size".into()),
            None => (cpus, self.cpus),
            Some(Size::Count(count)) if count == effective => return None,
            Some(Size::Count(count)) => (count.to_string(), count),
            Some(share @ Size::Percent(percent)) => {
                (format!("{percent}% of {cpus}"), share.workers(self.cpus))
            }
        };
        Some(if workers == effective {
            asked
        } else {
            format!("{asked}, {yielded}")
        })
    }
}

fn size(layer: &Layer, key: Key) -> Option<Size> {
    match layer.get(key)?.parsed {
        Parsed::CoreSize(size) | Parsed::MaxSize(size) => Some(size),
        _ => None,
    }
}

fn apply(parsed: &Parsed, config: &mut Config) {
    match parsed.clone() {
        // The sizes depend on each other, so they are settled together.
        Parsed::CoreSize(_) | Parsed::MaxSize(_) => {}
        Parsed::QueueCapacity(capacity) => config.queue_capacity = capacity,
        Parsed::KeepAlive(duration) => config.keep_alive = duration,
        Parsed::Rejection(policy) => config.rejection = policy,
        Parsed::Growth(order) => config.growth = order,
        Parsed::AllowCoreTimeout(on) => config.allow_core_timeout = on,
        Parsed::Prestart(on) => config.prestart = on,
        Parsed::Name(name) => config.name = name,
        Parsed::StackSize(bytes) => config.stack_size = bytes,
        Parsed::QueueTimeout(limit) => config.queue_timeout = limit,
        Parsed::Timing(on) => config.timing = on,
        Parsed::TimerCapacity(capacity) => config.timer_capacity = capacity,
        Parsed::SlowTask(limit) => config.slow_task = limit,
        Parsed::Invalid => {}
    }
}
