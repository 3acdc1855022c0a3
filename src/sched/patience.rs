//! How long a thread spins for a task's result before it parks.
//!
//! A wake-up can take longer than a short spin. Once submitter and worker both park, each then
//! keeps missing the other, so a thread whose last sleep was short outlasts a wake-up next time.

use std::cell::Cell;
use std::time::Duration;

use crate::sync::{Deadline, Instant, Spin, plain_thread_local};

/// A sleep shorter than this would have been better spent spinning.
pub(super) const SHORT_SLEEP: Duration = Duration::from_micros(200);
/// The most pauses that a thread which is joining a batch gives the workers to get ahead.
const HEAD_START: u32 = 256;

struct Habits {
    joins_since_submit: Cell<u32>,
    patient: Cell<bool>,
}

plain_thread_local! {
    static HABITS: Habits = Habits {
        joins_since_submit: Cell::new(0),
        patient: Cell::new(false),
    };
}

#[inline]
pub(crate) fn note_submit() {
    HABITS.with(|habits| habits.joins_since_submit.set(0));
}

#[inline]
pub(crate) fn note_join() {
    HABITS.with(|habits| (habits.joins_since_submit).update(|joins| joins.wrapping_add(1)));
}

/// Polls `done` for a while, and calls `sleep` if it does not come to hold by then or by `deadline`.
pub(crate) fn spin_or_sleep(deadline: Deadline, done: impl Fn() -> bool, sleep: impl FnOnce()) {
    let (joins, patient) =
        HABITS.with(|habits| (habits.joins_since_submit.get(), habits.patient.get()));
    // Following close behind a worker would make both wait for every cell's cache line.
    Spin::delay(joins.saturating_mul(4).min(HEAD_START));
    let mut spin = match patient {
        true => Spin::patient(),
        false => Spin::new(),
    };
    while !done() {
        if deadline.has_passed() || !spin.pause() {
            let start = Instant::now();
            sleep();
            let slept = Instant::now().saturating_duration_since(start);
            // Patience that has just failed is not tried again at once.
            let would_have_paid = slept < SHORT_SLEEP && !patient && done();
            return HABITS.with(|habits| habits.patient.set(would_have_paid));
        }
    }
}

#[cfg(all(test, not(millpond_models)))]
mod tests {
    use super::*;

    #[test]
    fn polling_with_short_timeouts_does_not_keep_a_thread_spinning() {
        HABITS.with(|habits| habits.patient.set(true));
        for _ in 0..3 {
            spin_or_sleep(Deadline::after(Duration::ZERO), || false, || ());
            assert!(!HABITS.with(|habits| habits.patient.get()));
        }
    }
}
