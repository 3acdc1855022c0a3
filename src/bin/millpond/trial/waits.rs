//! How long tasks waited: over the whole trial, and in each short window of it.

use std::time::Duration;

use hdrhistogram::Histogram;

/// The waits of the tasks that started since the window before.
#[derive(Clone)]
pub struct Window {
    pub end: Duration,
    pub p50: Option<Duration>,
    pub p99: Option<Duration>,
}

#[derive(Clone)]
pub struct Waits {
    all: Histogram<u64>,
    recent: Histogram<u64>,
    windows: Vec<Window>,
}

impl Waits {
    pub fn new() -> Waits {
        let empty = Histogram::new(3).expect("three significant figures are allowed");
        Waits {
            all: empty.clone(),
            recent: empty,
            windows: Vec::new(),
        }
    }

    pub fn record(&mut self, wait: Duration) {
        for histogram in [&mut self.all, &mut self.recent] {
            histogram
                .record(wait.as_nanos() as u64)
                .expect("the histogram grows to fit");
        }
    }

    pub fn close_window(&mut self, end: Duration) {
        self.windows.push(Window {
            end,
            p50: quantile(&self.recent, 0.5),
            p99: quantile(&self.recent, 0.99),
        });
        self.recent.reset();
    }

    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// Over the whole trial; `None` if no task started.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        quantile(&self.all, share)
    }

    /// Over the whole trial; `None` if no task started.
    pub fn mean(&self) -> Option<Duration> {
        (!self.all.is_empty()).then(|| Duration::from_nanos(self.all.mean() as u64))
    }
}

fn quantile(histogram: &Histogram<u64>, share: f64) -> Option<Duration> {
    (!histogram.is_empty()).then(|| Duration::from_nanos(histogram.value_at_quantile(share)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_holds_only_its_own_waits() {
        let (nanos, mut waits) = (Duration::from_nanos, Waits::new());
        for window in [&[10, 20, 900][..], &[], &[5]] {
            window.iter().for_each(|&wait| waits.record(nanos(wait)));
            waits.close_window(Duration::ZERO);
        }
        let seen: Vec<_> = waits.windows().iter().map(|w| w.p50.zip(w.p99)).collect();
        let both = |p50, p99| Some((nanos(p50), nanos(p99)));
        assert_eq!(seen, [both(20, 900), None, both(5, 5)]);
        assert_eq!(waits.quantile(1.0), Some(nanos(900)));
        assert_eq!(waits.mean(), Some(nanos(233)));
    }
}
