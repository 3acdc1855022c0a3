//! A pool's settings, and how they are read from a file, the environment or serde.
//!
//! Each source becomes a `Layer` of parsed keys. Layers are stacked, later over earlier, and
//! resolved into a [`Config`]. Nothing here knows about a running pool.

mod document;
mod embed;
mod env;
mod error;
mod events;
mod file;
mod hint;
mod key;
mod layer;
mod nesting;
mod presets;
mod resolve;
mod rules;
mod settings;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use document::{is_blank, read_text};
pub(crate) use env::from_env;
pub use error::ConfigError;
pub(crate) use events::report_env_warning;
#[cfg(feature = "tracing")]
pub(crate) use events::report_file_warning;
pub use file::ConfigFile;
pub(crate) use key::Key;
pub use layer::Origin;
pub(crate) use millpond_core::os::Affinity;
pub(crate) use presets::Presets;
pub use resolve::Setting;
pub use settings::{Config, Growth, Rejection, UNBOUNDED};

pub(crate) use settings::{default_sizes, usable_cpus};
