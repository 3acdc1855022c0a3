//! Loading `pool.toml`. Layering, which needs a made-up environment and CPU count, is tested
//! beside the code, and with real variables in `tests/cli.rs`.

mod any_text;
mod embedded;
mod errors;
mod hints;
mod nesting;
mod spellings;
mod stored;

use millpond::{Config, ConfigError, ConfigFile};

fn load(bytes: impl AsRef<[u8]>) -> Result<ConfigFile, ConfigError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pool.toml");
    std::fs::write(&path, bytes).unwrap();
    ConfigFile::load(path)
}

#[track_caller]
fn top_level(text: &str) -> Config {
    load(text).unwrap().top_level().clone()
}
