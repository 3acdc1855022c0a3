//! Parsing of one key's value. An `Err` holds the mend, for the caller to put in context.

use std::time::Duration;

use super::error::excerpt;
use super::key::{Key, fold};
use crate::settings::{Growth, MAX_COUNT, Rejection, Settings, UNBOUNDED};

/// A value before its key is known.
#[derive(PartialEq)]
pub enum Written {
    /// Only serde formats have this.
    Null,
    Text(String),
    /// A number or a switch.
    Bare(String),
    Table,
    List,
}

/// A number of workers, as written.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    Count(usize),
    Percent(f64),
}

impl Size {
    pub fn workers(self, cpus: usize) -> usize {
        match self {
            Size::Count(count) => count,
            Size::Percent(percent) => ((percent * cpus as f64 / 100.0).ceil() as usize).max(1),
        }
    }
}

/// A key with a value of its type.
#[derive(Clone, Debug)]
pub enum Parsed {
    CoreSize(Size),
    MaxSize(Size),
    QueueCapacity(usize),
    KeepAlive(Duration),
    Rejection(Rejection),
    Growth(Growth),
    AllowCoreTimeout(bool),
    Prestart(bool),
    Name(String),
    StackSize(Option<usize>),
    QueueTimeout(Option<Duration>),
    Timing(bool),
    TimerCapacity(usize),
    SlowTask(Option<Duration>),
    /// A value that was refused. It stays, so that what it would override is not blamed too.
    Invalid,
}

impl Parsed {
    /// The value that `key` has in `settings`.
    pub fn of(key: Key, settings: &Settings) -> Parsed {
        match key {
            Key::CoreSize => Parsed::CoreSize(Size::Count(settings.core_size)),
            Key::MaxSize => Parsed::MaxSize(Size::Count(settings.max_size)),
            Key::QueueCapacity => Parsed::QueueCapacity(settings.queue_capacity),
            Key::KeepAlive => Parsed::KeepAlive(settings.keep_alive),
            Key::Rejection => Parsed::Rejection(settings.rejection),
            Key::Growth => Parsed::Growth(settings.growth),
            Key::AllowCoreTimeout => Parsed::AllowCoreTimeout(settings.allow_core_timeout),
            Key::Prestart => Parsed::Prestart(settings.prestart),
            Key::Name => Parsed::Name(settings.name.clone()),
            Key::StackSize => Parsed::StackSize(settings.stack_size),
            Key::QueueTimeout => Parsed::QueueTimeout(settings.queue_timeout),
            Key::Timing => Parsed::Timing(settings.timing),
            Key::TimerCapacity => Parsed::TimerCapacity(settings.timer_capacity),
            Key::SlowTask => Parsed::SlowTask(settings.slow_task),
        }
    }
}

pub fn parse(key: Key, value: &Written) -> Result<Parsed, String> {
    // Everything is read as text, so that `8`, `"8"` and a variable holding 8 mean the same.
    let text = match value {
        Written::Table | Written::List => {
            return Err("write a single value, not a table or a list".into());
        }
        Written::Text(text) => text.trim().to_owned(),
        scalar => show(scalar),
    };
    Ok(match key {
        Key::CoreSize => Parsed::CoreSize(size(&text)?),
        Key::MaxSize => Parsed::MaxSize(match size(&text)? {
            Size::Count(0) => return Err(NEEDS_A_WORKER.into()),
            size => size,
        }),
        Key::QueueCapacity => Parsed::QueueCapacity(capacity(
            &text,
            "such as 1024, 0 for direct hand-off, or \"unbounded\"",
        )?),
        Key::KeepAlive => Parsed::KeepAlive(duration(&text)?),
        Key::Rejection => Parsed::Rejection(rejection(&text)?),
        Key::Growth => Parsed::Growth(growth(&text)?),
        Key::AllowCoreTimeout => Parsed::AllowCoreTimeout(switch(&text)?),
        Key::Prestart => Parsed::Prestart(switch(&text)?),
        Key::Name => Parsed::Name(text),
        Key::StackSize => Parsed::StackSize(optional(&text, stack_size)?),
        Key::QueueTimeout => Parsed::QueueTimeout(optional(&text, duration)?),
        Key::Timing => Parsed::Timing(switch(&text)?),
        Key::TimerCapacity => {
            Parsed::TimerCapacity(capacity(&text, "such as 100000, or \"unbounded\"")?)
        }
        Key::SlowTask => Parsed::SlowTask(optional(&text, duration)?),
    })
}

/// A value as it was written, for a message.
pub fn show(value: &Written) -> String {
    match value {
        Written::Null => "nil".into(),
        Written::Text(text) => format!("\"{}\"", excerpt(text)),
        Written::Bare(text) => text.clone(),
        Written::Table => "{...}".into(),
        Written::List => "[...]".into(),
    }
}

pub const NEEDS_A_WORKER: &str = "a pool needs at least one worker; write 1 or more";

pub fn too_large() -> String {
    format!("that is too large; write a count of at most {MAX_COUNT}")
}

/// Java has no word for it, so its users write a huge capacity to mean no limit.
pub fn capacity_too_large() -> String {
    too_large() + ", or \"unbounded\" for no limit"
}

/// Parses a whole number. `forms` says what else the key accepts.
fn count(text: &str, forms: &str, too_large: fn() -> String) -> Result<usize, String> {
    let digits = text.strip_prefix('+').unwrap_or(text).replace('_', "");
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("that is not a count; write a whole number {forms}"));
    }
    digits
        .parse()
        .ok()
        .filter(|count| *count <= MAX_COUNT)
        .ok_or_else(too_large)
}

fn size(text: &str) -> Result<Size, String> {
    let Some(percent) = text.strip_suffix('%') else {
        return count(
            text,
            "such as 8, or a share of the CPUs such as \"50%\"",
            too_large,
        )
        .map(Size::Count);
    };
    match percent.trim().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(Size::Percent(percent)),
        _ => Err("that is not a share of the CPUs; write one such as \"50%\" or \"12.5%\"".into()),
    }
}

fn capacity(text: &str, forms: &str) -> Result<usize, String> {
    if fold(text) == "unbounded" {
        return Ok(UNBOUNDED);
    }
    count(text, forms, capacity_too_large)
}

fn duration(text: &str) -> Result<Duration, String> {
    if text.parse::<u64>().is_ok() {
        return Err(format!(
            "a duration needs a unit; write \"{text}s\" or \"{text}ms\""
        ));
    }
    // humantime knows only the short names of the small units, and reads "M" as months.
    let mut text = text.to_lowercase();
    for (long, short) in [("milli", "ms"), ("micro", "us"), ("nano", "ns")] {
        text = text
            .replace(&format!("{long}seconds"), short)
            .replace(&format!("{long}second"), short);
    }
    sum_terms(&text).ok_or_else(|| {
        "that is not a duration; write a number and a unit, such as \"500ms\", \"60s\" or \"1m 30s\"".into()
    })
}

/// Adds up "1m 30s" term by term, because humantime's own sum can panic on overflow.
fn sum_terms(mut text: &str) -> Option<Duration> {
    let mut total = Duration::ZERO;
    loop {
        let unit = text.find(char::is_alphabetic)?;
        let end = text[unit..]
            .find(char::is_numeric)
            .map_or(text.len(), |next| unit + next);
        // humantime would read "1 5s" as 15 seconds.
        if text[..unit].trim().contains(char::is_whitespace) {
            return None;
        }
        total = total.checked_add(humantime::parse_duration(&text[..end]).ok()?)?;
        text = &text[end..];
        if text.is_empty() {
            return Some(total);
        }
    }
}

fn stack_size(text: &str) -> Result<usize, String> {
    // parse-size can overflow on more digits than a u64 holds.
    const LONGEST: usize = 20;
    Some(text)
        .filter(|text| text.len() <= LONGEST)
        .and_then(|text| {
            parse_size::Config::new()
                .with_binary()
                .parse_size(text)
                .ok()
        })
        .and_then(|bytes| usize::try_from(bytes).ok())
        .ok_or_else(|| "that is not a size; write one such as \"512KiB\" or \"8MiB\"".into())
}

/// Lets a later layer switch off what an earlier one set.
fn optional<T>(text: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    match fold(text).as_str() {
        "off" | "none" | "default" => Ok(None),
        _ => parse(text).map(Some),
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("write true or false".into()),
    }
}

fn rejection(text: &str) -> Result<Rejection, String> {
    let word = fold(text);
    match word.strip_suffix("policy").unwrap_or(&word) {
        "abort" => Ok(Rejection::Abort),
        "callerruns" => Ok(Rejection::CallerRuns),
        "discard" => Ok(Rejection::Discard),
        "discardoldest" => Ok(Rejection::DiscardOldest),
        "block" => Ok(Rejection::Block),
        _ => Err(
            "write \"abort\", \"caller-runs\", \"discard\", \"discard-oldest\" or \"block\"".into(),
        ),
    }
}

fn growth(text: &str) -> Result<Growth, String> {
    match fold(text).as_str() {
        "queuefirst" => Ok(Growth::QueueFirst),
        "eager" => Ok(Growth::Eager),
        "adaptive" => Ok(Growth::Adaptive),
        _ => Err(
            "write \"queue-first\" or \"eager\", or \"adaptive\" to let the pool find its size"
                .into(),
        ),
    }
}
