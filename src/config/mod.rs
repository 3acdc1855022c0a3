//! A pool's settings, and how they are read from a file or through serde.
//!
//! The core parses and checks each key. Nothing here knows about a running pool.

mod document;
mod embed;
mod file;
mod nesting;
mod settings;
#[cfg(test)]
mod tests;

pub(crate) use document::{is_blank, read_text};
pub use file::ConfigFile;
pub(crate) use millpond_core::os::Affinity;
///
/// ```
/// use millpond::Config;
/// use std::io::ErrorKind;
///
/// let config = match Config::from_file("optional.toml") {
///     Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Config::default(),
///     loaded => loaded?,
/// };
/// # Ok::<(), millpond::ConfigError>(())
/// ```
pub use millpond_core::settings::read::error::ConfigError;
#[cfg(feature = "tracing")]
pub(crate) use millpond_core::settings::read::events::report_file_warning;
pub(crate) use millpond_core::settings::read::{key::Key, presets::Presets};
pub use millpond_core::settings::read::{layer::Origin, resolve::Setting};
pub use settings::{Config, Growth, Rejection, UNBOUNDED};

pub(crate) use settings::{default_sizes, usable_cpus};
