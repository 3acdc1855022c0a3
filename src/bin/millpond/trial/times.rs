//! Times as they are written on the command line.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// A time of at most a day.
pub fn time(text: &str) -> Result<Duration, String> {
    // humantime can panic on a sum near 2^64 seconds, which takes more digits than this.
    let plausible = text.chars().filter(char::is_ascii_digit).count() <= 11;
    let time = plausible
        .then(|| humantime::parse_duration(&text.to_lowercase()).ok())
        .flatten();
    time.filter(|time| *time <= LONGEST).ok_or_else(|| {
        "write a time with its unit, such as 50us, 5ms or 10s, of at most 24h".into()
    })
}

pub fn period(text: &str) -> Result<Duration, String> {
    Some(time(text)?)
        .filter(|time| *time >= SHORTEST)
        .ok_or_else(|| "write at least 1ms".into())
}
