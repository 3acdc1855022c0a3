//! `millpond check`: what a file comes to on this machine.

use millpond::{Config, ConfigFile, Growth, Origin, Setting, UNBOUNDED};
use serde_json::{Map, Value, json};

use crate::output::Output;
use crate::settings;

pub fn run(file: &ConfigFile) -> Output {
    let top_level = file.explain(None);
    let mut sections = vec![section(&Origin::TopLevel, file.top_level(), &top_level)];
    let mut pools = Map::new();
    for config in file.pools() {
        let explained = file.explain(Some(&config.name));
        sections.push(section(
            &Origin::Table(config.name.clone()),
            config,
            &explained,
        ));
        pools.insert(config.name.clone(), to_json(config, &explained));
    }
    Output {
        text: sections.join("\n\n"),
        json: json!({ "top_level": to_json(file.top_level(), &top_level), "pools": pools }),
        warnings: file.warnings().to_vec(),
    }
}

fn section(heading: &Origin, config: &Config, settings: &[Setting]) -> String {
    let mut lines = vec![heading.to_string()];
    for Setting {
        key,
        value,
        origin,
        note,
        ..
    } in settings
    {
        let note = note
            .as_ref()
            .map(|note| format!(" ({note})"))
            .unwrap_or_default();
        lines.push(format!("  {key:<18} = {value:<16} # {origin}{note}"));
    }
    lines.extend(notes(config).iter().map(|note| format!("  note: {note}")));
    lines.join("\n")
}

/// What may surprise a reader of these settings. Unlike a warning, it is often what was meant.
fn notes(config: &Config) -> Vec<String> {
    // Even with a core size of 0, queued tasks get one worker.
    let (size, capacity) = (config.core_size.max(1), config.queue_capacity);
    // An unbounded queue has a warning of its own.
    let grows_late = config.growth == Growth::QueueFirst
        && config.max_size > size
        && !matches!(capacity, 0 | UNBOUNDED);
    Vec::from_iter(grows_late.then(|| {
        format!(
            "the pool stays at size {size} until its queue of {capacity} is full; \
             to reach {} sooner, set growth = \"eager\" or raise core_size",
            config.max_size
        )
    }))
}

fn to_json(config: &Config, settings: &[Setting]) -> Value {
    let origins: Map<String, Value> = settings
        .iter()
        .map(|setting| (setting.key.to_owned(), json!(setting.origin.to_string())))
        .collect();
    json!({ "settings": settings::to_json(config), "origins": origins, "notes": notes(config) })
}
