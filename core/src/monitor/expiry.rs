//! Ending the tasks that have met their deadline or outwaited `queue_timeout`.

use std::sync::Arc;

use crate::scheduler::{Scheduler, withdraw};
use crate::sync::Time;
use crate::task::{Source, TaskError};
use crate::worker::handles;

/// Returns when a task next falls due or meets its deadline, and when one can next be stale.
pub(super) fn expire(pool: &Arc<Scheduler>, now: Time) -> (Time, Time) {
    let is_stale = |queued_at| pool.limits().stale_at(queued_at) <= now;
    let pop_expired = || pool.queue().timers().lock().pop_expired(now, is_stale);
    while let Some(expired) = pop_expired() {
        match expired.claim_to_drop() {
            Some((task, Source::Queue)) => withdraw::withdraw(pool, task, TaskError::Expired),
            Some((task, Source::Returned)) => {
                handles::end_returned(task, pool.id(), TaskError::Expired)
            }
            None => {}
        }
    }
    let mut timers = pool.queue().timers().lock();
    let (alarm, oldest_with_options) = (timers.next_alarm(now), timers.earliest_queued());
    timers.sweep(pool.admission());
    drop(timers);
    if pool.limits().queue_timeout().is_none() {
        return (alarm, Time::NEVER);
    }
    let oldest_in_lane = loop {
        match pool.ready().take_stale(is_stale) {
            Ok(mut entry) => (entry.claim_to_evict().into_iter())
                .for_each(|task| withdraw::withdraw(pool, task, TaskError::Expired)),
            Err(oldest) => break oldest,
        }
    };
    let oldest = oldest_in_lane.into_iter().chain(oldest_with_options).min();
    (alarm, pool.limits().stale_at(oldest.unwrap_or(now)))
}
