//! What a subcommand gives back.

use millpond::ConfigError;
use serde_json::Value;

/// A subcommand's result, in both forms.
pub struct Output {
    pub text: String,
    pub json: Value,
    pub warnings: Vec<String>,
}

pub enum Failure {
    File(ConfigError),
    Usage(String),
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Failure {
        Failure::File(error)
    }
}
