//! The error for settings that cannot be used.

use std::{error, fmt, io};

/// Settings that cannot be read or used.
///
/// The message names the file or variable, the key, its value and what to write instead:
///
/// ```text
/// pool.toml: keep_alive = 60: a duration needs a unit; write "60s" or "60ms"
/// ```
///
/// If there are several faults, each starts a line of its own.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError {
    messages: Vec<String>,
    io_kind: Option<io::ErrorKind>,
}

impl ConfigError {
    #[doc(hidden)]
    pub fn new(message: impl Into<String>) -> ConfigError {
        ConfigError {
            messages: vec![message.into()],
            io_kind: None,
        }
    }

    #[doc(hidden)]
    pub fn unreadable(cause: &io::Error) -> ConfigError {
        ConfigError {
            messages: vec![format!(
                "cannot read the file: {cause}; check its path and permissions"
            )],
            io_kind: Some(cause.kind()),
        }
    }

    /// Puts the file, table or variable at fault in front of each message.
    #[doc(hidden)]
    pub fn within(mut self, place: impl fmt::Display) -> ConfigError {
        for message in &mut self.messages {
            *message = format!("{place}: {message}");
        }
        self
    }

    /// Fails with all of `errors` as one, if there are any.
    #[doc(hidden)]
    pub fn any(errors: impl IntoIterator<Item = ConfigError>) -> Result<(), ConfigError> {
        let all = errors.into_iter().reduce(|mut all, next| {
            all.messages.extend(next.messages);
            all
        });
        all.map_or(Ok(()), Err)
    }

    /// Why the file could not be read, if that is what went wrong.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A file with more is not a pool.toml, and must not flood a log.
        const MOST_SHOWN: usize = 100;
        let (shown, rest) = self.messages.split_at(self.messages.len().min(MOST_SHOWN));
        f.write_str(&shown.join("\n"))?;
        if !rest.is_empty() {
            write!(f, "\nand {} more", rest.len())?;
        }
        Ok(())
    }
}

// `unwrap` and an error returned from `main` show this form, so it stays readable.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigError({self})")
    }
}

impl error::Error for ConfigError {}

/// A user's text, made short and printable enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    let mut shown = String::new();
    for (index, c) in text.chars().enumerate() {
        match c {
            _ if index == LONGEST => return shown + "...",
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}
