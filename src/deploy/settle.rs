//! Telling a finished edit from one that is still being written.

/// How many readings in a row must agree.
const AGREEING: u32 = 4;

/// Reports each new reading once, after it has stopped changing.
pub(super) struct Settler<T> {
    settled: T,
    latest: T,
    repeats: u32,
}

impl<T: Clone + PartialEq> Settler<T> {
    pub(super) fn new(settled: T) -> Settler<T> {
        Settler {
            latest: settled.clone(),
            settled,
            repeats: 0,
        }
    }

    pub(super) fn observe(&mut self, reading: T) -> Option<&T> {
        if reading != self.latest {
            self.latest = reading;
            self.repeats = 0;
        }
        self.repeats = self.repeats.saturating_add(1);
        if self.repeats < AGREEING || self.latest == self.settled {
            return None;
        }
        self.settled = self.latest.clone();
        Some(&self.settled)
    }
}

#[cfg(test)]
mod tests {
    use super::Settler;

    /// What is reported for each reading, after starting from `a`.
    fn reports(readings: &str) -> String {
        let mut settler = Settler::new('a');
        readings
            .chars()
            .map(|reading| *settler.observe(reading).unwrap_or(&'.'))
            .collect()
    }

    #[test]
    fn a_lasting_change_is_reported_once() {
        assert_eq!(reports("aaaabbbbbbaaaa"), ".......b.....a");
    }

    #[test]
    fn a_passing_state_is_never_reported() {
        assert_eq!(reports("bbbcccbbbdddd"), "............d");
        assert_eq!(reports("bbbaaaaa"), "........");
    }
}
