//! From stacked layers to the settings of one pool.

use super::error::ConfigError;
use super::key::Key;
use super::layer::{Entry, Layer, Origin};
use super::rules::{self, Finding};
use super::value::{Parsed, Size};
use crate::settings::{Settings, sizes_for_cpus};

/// One effective setting, described for people. See `ConfigFile::explain`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The name of the `Config` field.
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
pub struct Resolved {
    pub settings: Settings,
    layer: Layer,
    cpus: usize,
    /// The share for core exceeds that for max, though both may round to one count here.
    shares_conflict: bool,
}

impl Resolved {
    /// Resolves a pool's `own` keys over those it inherits.
    pub fn new(inherited: &Layer, own: Layer, cpus: usize) -> Resolved {
        Resolved::over(Layer::default(), inherited, own, cpus)
    }

    /// As [`new`](Self::new), with `presets` for the keys that both leave out.
    pub fn over(presets: Layer, inherited: &Layer, own: Layer, cpus: usize) -> Resolved {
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

        let mut settings = Settings::with_sizes(core_size, max_size);
        layer
            .entries()
            .for_each(|entry| apply(&entry.parsed, &mut settings));
        let mut shares_conflict = false;
        match (owns, core, max) {
            ((false, true), ..) => settings.core_size = core_size.min(max_size),
            ((true, false), ..) => settings.max_size = max_size.max(core_size),
            (_, Some(Size::Percent(_)), Some(Size::Count(_))) => {
                settings.core_size = core_size.min(max_size)
            }
            (_, Some(Size::Count(_)), Some(Size::Percent(_))) => {
                settings.max_size = max_size.max(core_size)
            }
            // Refused even where both round to one count, so that no larger machine finds it first.
            (_, Some(Size::Percent(core)), Some(Size::Percent(max))) if core > max => {
                shares_conflict = true;
            }
            _ => {}
        }

        Resolved {
            settings,
            layer,
            cpus,
            shares_conflict,
        }
    }

    pub fn into_settings(self) -> Result<Settings, ConfigError> {
        ConfigError::any(self.faults())?;
        Ok(self.settings)
    }

    /// What is wrong, leaving out whatever involves a value that was already refused.
    pub fn faults(&self) -> Vec<ConfigError> {
        let error = |fault| ConfigError::new(self.describe(&fault));
        self.findings().map(error).collect()
    }

    /// The keys of the first of [`faults`](Self::faults), and its message.
    pub fn first_fault(&self) -> Option<(Vec<Key>, String)> {
        let fault = self.findings().next()?;
        Some((fault.keys().to_vec(), self.describe(&fault)))
    }

    fn findings(&self) -> impl Iterator<Item = Finding> {
        let mut faults = rules::faults(&self.settings);
        if self.shares_conflict && self.settings.core_size <= self.settings.max_size {
            faults.insert(0, Finding::max_below_core());
        }
        faults
            .into_iter()
            .filter(|fault| !fault.keys().iter().any(|key| self.layer.is_invalid(*key)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        rules::warnings(&self.settings)
            .into_iter()
            .map(|warning| self.describe(&warning))
    }

    pub fn explain(&self) -> Vec<Setting> {
        let mut effective = self.settings.clone();
        effective.stack_size = self.settings.worker_stack_size();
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
        let default = |key: Key| {
            format!(
                "{} = {} (the default)",
                key.name(),
                key.show(&self.settings)
            )
        };
        finding.describe(|key| {
            self.layer
                .get(key)
                .map_or_else(|| default(key), Entry::quote)
        })
    }

    fn note(&self, key: Key) -> Option<String> {
        let (effective, yielded) = match key {
            Key::CoreSize => (self.settings.core_size, "lowered to max_size"),
            Key::MaxSize => (self.settings.max_size, "raised to core_size"),
            Key::StackSize if self.settings.worker_stack_size() != self.settings.stack_size => {
                return Some(format!("raised from {}", key.show(&self.settings)));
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

fn apply(parsed: &Parsed, settings: &mut Settings) {
    match parsed.clone() {
        // The sizes depend on each other, so they are settled together.
        Parsed::CoreSize(_) | Parsed::MaxSize(_) => {}
        Parsed::QueueCapacity(capacity) => settings.queue_capacity = capacity,
        Parsed::KeepAlive(duration) => settings.keep_alive = duration,
        Parsed::Rejection(policy) => settings.rejection = policy,
        Parsed::Growth(order) => settings.growth = order,
        Parsed::AllowCoreTimeout(on) => settings.allow_core_timeout = on,
        Parsed::Prestart(on) => settings.prestart = on,
        Parsed::Name(name) => settings.name = name,
        Parsed::StackSize(bytes) => settings.stack_size = bytes,
        Parsed::QueueTimeout(limit) => settings.queue_timeout = limit,
        Parsed::Timing(on) => settings.timing = on,
        Parsed::TimerCapacity(capacity) => settings.timer_capacity = capacity,
        Parsed::SlowTask(limit) => settings.slow_task = limit,
        Parsed::Invalid => {}
    }
}
