//! From a path to text, and from text to the file's layers.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::num::ParseIntError;
use std::path::Path;

use ::config::{FileFormat, Format, Map, Value, ValueKind};

use millpond_core::settings::read::error::{ConfigError, excerpt};
use millpond_core::settings::read::key::{Key, POOLS, fold};
use millpond_core::settings::read::layer::{Layer, Origin};
use millpond_core::settings::read::value::{self, Written};

use super::nesting;

const LARGEST_FILE: usize = 1 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String, ConfigError> {
    let refuse = |error: ConfigError| error.within(path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| refuse(ConfigError::unreadable(&cause)))?;
    if bytes.len() > LARGEST_FILE {
        return Err(refuse(ConfigError::new(
            "the file is over 1 MiB; check that the path names the pool's settings",
        )));
    }
    String::from_utf8(bytes).map_err(|cause| {
        let valid = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        refuse(ConfigError::new(format!(
            "line {line} is not UTF-8; save the file as UTF-8"
        )))
    })
}

/// Whether the text is what a failed write leaves: not even a comment.
pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// The keys of a file, parsed but not yet combined.
#[derive(Default)]
pub(super) struct Document {
    pub(super) top_level: Layer,
    pub(super) pools: BTreeMap<String, Layer>,
}

impl Document {
    /// Fails only on bad syntax or deep nesting, which hide the rest. Other faults go to `errors`.
    pub(super) fn parse(
        text: &str,
        errors: &mut Vec<ConfigError>,
    ) -> Result<Document, ConfigError> {
        nesting::check(text)?;
        // The parser is called directly: `config`'s own layering would treat keys as paths, and
        // allocate as many elements as a key such as "a[4000000000]" asks for.
        let table = FileFormat::Toml
            .parse(None, text)
            .map_err(|cause| syntax_error(&*cause, text))?;
        let mut document = Document::default();
        for (key, value) in sorted(table) {
            let outcome = if fold(&key) == POOLS {
                document.read_pools(&key, value, errors)
            } else {
                document
                    .top_level
                    .read(&key, &written(&value), Origin::TopLevel)
            };
            errors.extend(outcome.err());
        }
        Ok(document)
    }

    fn read_pools(
        &mut self,
        key: &str,
        pools: ValueKind,
        errors: &mut Vec<ConfigError>,
    ) -> Result<(), ConfigError> {
        for (name, keys) in table(key, pools)? {
            let outcome =
                table(&format!("{key}.{name}"), keys).and_then(|keys| self.read_pool(name, &keys));
            errors.extend(outcome.err());
        }
        Ok(())
    }

    fn read_pool(
        &mut self,
        name: String,
        keys: &BTreeMap<String, ValueKind>,
    ) -> Result<(), ConfigError> {
        let origin = Origin::Table(name.clone());
        let mut layer = Layer::default();
        let mut errors: Vec<ConfigError> = keys
            .iter()
            .filter_map(|(key, value)| layer.read(key, &written(value), origin.clone()).err())
            .collect();
        if self.pools.insert(name, layer).is_some() {
            errors.push(ConfigError::new("the table appears twice; keep one"));
        }
        ConfigError::any(errors).map_err(|error| error.within(origin))
    }
}

fn written(value: &ValueKind) -> Written {
    match value {
        ValueKind::String(text) => Written::Text(text.clone()),
        ValueKind::Float(number) => Written::Bare(format!("{number:?}")),
        ValueKind::Table(_) => Written::Table,
        ValueKind::Array(_) => Written::List,
        scalar => Written::Bare(scalar.to_string()),
    }
}

fn table(key: &str, value: ValueKind) -> Result<BTreeMap<String, ValueKind>, ConfigError> {
    match value {
        ValueKind::Table(table) => Ok(sorted(table)),
        other => Err(ConfigError::new(format!(
            "{} = {}: that is not a pool; give each pool a table such as [pools.io]",
            excerpt(key),
            value::show(&written(&other))
        ))),
    }
}

/// Orders the keys, so that the same file always gives the same message.
fn sorted(table: Map<String, Value>) -> BTreeMap<String, ValueKind> {
    table
        .into_iter()
        .map(|(key, value)| (key, value.kind))
        .collect()
}

fn syntax_error(cause: &(dyn Error + 'static), text: &str) -> ConfigError {
    // An integer that overflows 64 bits is the one error that comes without its line.
    let overflows = |line: &&str| {
        let code = line.split('#').next().unwrap_or_default().replace('_', "");
        code.split(|c: char| !c.is_ascii_hexdigit())
            .any(|digits| digits.len() >= 16)
    };
    if let Some(line) = text
        .lines()
        .find(overflows)
        .filter(|_| cause.is::<ParseIntError>())
    {
        let mend = match line.split('=').next().map(str::trim).and_then(Key::parse) {
            Some(Key::QueueCapacity) => value::capacity_too_large(),
            _ => value::too_large(),
        };
        return ConfigError::new(format!("{}: {mend}", excerpt(line.trim())));
    }
    let report = cause.to_string();
    let mut lines: Vec<String> = report
        .lines()
        .map(|line| excerpt(&line.replace('\t', " ")))
        .collect();
    // These come with text pasted from a web page, and the parser's complaint never names them.
    let is_lookalike =
        |c: &char| "\u{200b}‘’“”".contains(*c) || (c.is_whitespace() && !c.is_ascii());
    if let Some(lookalike) = report.chars().find(is_lookalike) {
        lines.push(format!(
            "the line holds U+{:04X}, which only looks like a plain space or quote; retype it",
            u32::from(lookalike)
        ));
    }
    ConfigError::new(lines.join("\n"))
}
