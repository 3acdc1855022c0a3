//! `millpond check`: what a file comes to on this machine.

use millpond::{Config, ConfigFile, Origin, Setting};
use serde_json::{Map, Value, json};

use crate::output::Output;
use crate::settings;

pub fn run(file: &ConfigFile) -> Output {
    let top_level = file.explain(None);
    let mut sections = vec![section(&Origin::TopLevel, &top_level)];
    let mut pools = Map::new();
    for config in file.pools() {
        let explained = file.explain(Some(&config.name));
        sections.push(section(&Origin::Table(config.name.clone()), &explained));
        pools.insert(config.name.clone(), to_json(config, &explained));
    }
    Output {
        text: sections.join("\n\n"),
        json: json!({ "top_level": to_json(file.top_level(), &top_level), "pools": pools }),
        warnings: file.warnings().to_vec(),
    }
}

fn section(heading: &Origin, settings: &[Setting]) -> String {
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
    lines.join("\n")
}

fn to_json(config: &Config, settings: &[Setting]) -> Value {
    let origins: Map<String, Value> = settings
        .iter()
        .map(|setting| (setting.key.to_owned(), json!(setting.origin.to_string())))
        .collect();
    json!({ "settings": settings::to_json(config), "origins": origins })
}
