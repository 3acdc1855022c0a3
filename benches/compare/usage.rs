//! CPU time and peak memory, from the operating system. NaN where it does not tell.
#![allow(unsafe_code)]

use std::{fs, thread, time::Duration};

/// Waits, for two seconds at most, until `cpu_nanos` all but stands still. Workers that spin on
/// after their round, and a JVM's compiler, would otherwise slow the next contender.
pub fn wait_until_quiet(cpu_nanos: impl Fn() -> f64) {
    const GLANCE: Duration = Duration::from_millis(10);
    for _ in 0..200 {
        let before = cpu_nanos();
        thread::sleep(GLANCE);
        let busy = cpu_nanos() - before > GLANCE.as_nanos() as f64 / 10.0;
        if !busy {
            return;
        }
    }
}

/// CPU time used by this process and by the children it has waited for.
#[cfg(unix)]
pub fn own_cpu_nanos() -> f64 {
    let nanos = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    let used_by = |who| {
        // SAFETY: `rusage` is plain integers, for which zero is valid.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: the pointer is to a live `rusage`.
        assert_eq!(unsafe { libc::getrusage(who, &mut usage) }, 0);
        nanos(usage.ru_utime) + nanos(usage.ru_stime)
    };
    used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN)
}

#[cfg(not(unix))]
pub fn own_cpu_nanos() -> f64 {
    f64::NAN
}

/// CPU time used by a running child. The JVM's own figure moves in steps of 10 ms.
#[cfg(target_os = "linux")]
pub fn child_cpu_nanos(pid: u32) -> f64 {
    let mut clock = 0;
    // SAFETY: `timespec` is plain integers, for which zero is valid.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types these calls write.
    let read = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    if read {
        time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
    } else {
        f64::NAN
    }
}

#[cfg(not(target_os = "linux"))]
pub fn child_cpu_nanos(_pid: u32) -> f64 {
    f64::NAN
}

/// This process's peak resident memory. `getrusage` would start from the parent's peak.
pub fn peak_bytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))
        .and_then(|kib| kib.trim().parse::<f64>().ok())
        .map_or(f64::NAN, |kib| kib * 1024.0)
}
