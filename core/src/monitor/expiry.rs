//! Ending the tasks that have met their deadline or outwaited `queue_timeout`.

use std::sync::Arc;

use crate::scheduler::Scheduler;
use crate::submit::{end_returned, tasks};
use crate::sync::Time;
use crate::task::{Entry, Source, TaskError};

/// Returns when a task next falls due or meets its deadline, and when one can next be stale.
pub(super) fn expire(pool: &Arc<Scheduler>, now: Time) -> (Time, Time) {
    let is_stale = |queued_at| pool.limits().stale_at(queued_at) <= now;
    while let Some(expired) = pool.edit_side(|side| side.pop_expired(now, is_stale)) {
        match expired.claim_to_drop() {
            Some((task, Source::Queue)) => tasks::withdraw(pool, task, TaskError::Expired),
            Some((task, Source::Returned)) => end_returned(task, pool.id(), TaskError::Expired),
            None => {}
        }
    }
    let (alarm, oldest_with_options) = pool.edit_side(|side| side.next_times(now));
    if pool.limits().queue_timeout().is_none() {
        return (alarm, Time::NEVER);
    }
    let oldest_plain = loop {
        match take_stale(pool, is_stale) {
            Ok(entry) => tasks::expire(pool, entry),
            Err(oldest) => break oldest,
        }
    };
    let oldest = oldest_plain.into_iter().chain(oldest_with_options).min();
    (alarm, pool.limits().stale_at(oldest.unwrap_or(now)))
}

/// Takes the oldest task of the shared queue if it is stale, or else tells when it was queued. The
/// injector cannot be looked into, so tasks are moved to the front list for that.
fn take_stale(pool: &Scheduler, is_stale: impl Fn(Time) -> bool) -> Result<Entry, Option<Time>> {
    let tasks = pool.queues().tasks();
    if tasks.is_empty() {
        return Err(None);
    }
    tasks.edit_front(|front| {
        // One that was queued before `queue_timeout` was set carries no time, and never expires.
        for index in 0.. {
            if index == front.len() {
                front.push_back(tasks.pop_injector().ok_or(None)?);
            }
            match front[index].queued_at() {
                Some(queued_at) if is_stale(queued_at) => return front.remove(index).ok_or(None),
                Some(queued_at) => return Err(Some(queued_at)),
                None => {}
            }
        }
        Err(None)
    })
}
