//! How many CPUs there are to use.

use super::{affinity, cgroup};

/// The CPUs this thread may use now, given its affinity and its container's quota.
pub fn usable_cpus() -> usize {
    #[cfg(millpond_traffic)]
    if let Some(cpus) = crate::sync::machine::cpus() {
        return cpus;
    }
    if crate::sync::MODELLED {
        return 2;
    }
    match affinity::count() {
        Some(cpus) => cgroup::cpu_quota().map_or(cpus, |quota| cgroup::whole_cpus(quota).min(cpus)),
        None => std::thread::available_parallelism().map_or(1, usize::from),
    }
}
