//! Changing the limits of a running pool, and waking whoever the new ones let go on.

use std::sync::Arc;

use super::growth;
use super::parts::Scheduler;
use crate::settings::Settings;

/// `edit` must give valid settings, or an error.
pub fn reconfigure<E>(
    pool: &Arc<Scheduler>,
    edit: impl FnOnce(Settings) -> Result<Settings, E>,
) -> Result<(), E> {
    let editing = pool.in_force().begin_edit();
    let settings = edit(pool.settings())?;
    let registry = pool.registry().lock();
    pool.admission().set_limits(|limits| limits.set(&settings));
    pool.in_force().set(settings);
    drop((registry, editing));
    follow_limits(pool);
    growth::prestart_if_configured(pool);
    pool.alert_monitor();
    Ok(())
}

/// Sets the size of an adaptive pool.
pub fn set_target(pool: &Arc<Scheduler>, target: usize) {
    let registry = pool.registry().lock();
    if pool.limits().is_adaptive() {
        pool.admission().set_limits(|it| it.set_target(target));
    }
    drop(registry);
    follow_limits(pool);
}

fn follow_limits(pool: &Arc<Scheduler>) {
    pool.idle().notify_all();
    growth::grow_for_waiting_work(pool);
    pool.notify_submitters();
    pool.in_force().notify();
    pool.standby().notify();
}

/// Counts a worker into `blocking`, or out of it.
pub fn count_blocked(pool: &Arc<Scheduler>, is_entering: bool) {
    pool.limits().count_blocked(is_entering);
    if is_entering && growth::room_to_grow(pool) > 0 {
        growth::grow_for_waiting_work(pool);
        pool.notify();
    } else if pool.limits().has_spare_stand_in() {
        pool.idle().notify_one();
    }
}
