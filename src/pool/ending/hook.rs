//! Calling a function when `main` has returned.
//!
//! The C library's exit hooks also run after a panic of `main`, in `process::exit`, and in the
//! child of a `fork`. Where the system lets us tell, those are left out.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::PathBuf;
use std::process;
use std::sync::OnceLock;

use millpond_core::os;
use millpond_core::sync::unwind;

/// The status with which Rust's runtime exits after a panic of `main`.
const PANICKED: c_int = 101;

/// The function, and the process that registered it.
static HOOK: OnceLock<(fn(), u32)> = OnceLock::new();

/// Only the first call counts.
pub(super) fn register(hook: fn()) {
    if HOOK.set((hook, process::id())).is_ok() {
        register_with_system();
    }
}

/// The threads that sleep in `pause`. On Linux the standard library puts one there for ever if it
/// calls `process::exit` after `main` has returned.
pub(super) fn paused_threads() -> Vec<PathBuf> {
    #[cfg(all(target_os = "linux", any(target_arch = "x86", target_arch = "x86_64")))]
    let pause = format!("{} ", libc::SYS_pause);
    #[cfg(all(
        target_os = "linux",
        not(any(target_arch = "x86", target_arch = "x86_64"))
    ))]
    let pause = format!("{} 0x0 0x0 0x0 ", libc::SYS_ppoll);
    #[cfg(target_os = "linux")]
    {
        use std::fs;
        let threads = fs::read_dir("/proc/self/task")
            .into_iter()
            .flatten()
            .flatten();
        let calls = threads.map(|thread| thread.path().join("syscall"));
        let is_pause =
            |call: &PathBuf| fs::read_to_string(call).is_ok_and(|it| it.starts_with(&pause));
        calls.filter(is_pause).collect()
    }
    #[cfg(not(target_os = "linux"))]
    Vec::new()
}

/// Ends the process from within the hook. The status that another thread asked for is not known.
pub(super) fn exit_with_failure() -> ! {
    // SAFETY: this is its signature in every C library, and it may be called at any time.
    unsafe extern "C" {
        safe fn _exit(status: c_int) -> !;
    }
    _exit(1)
}

fn on_exit(status: c_int) {
    if let Some((hook, process)) = HOOK.get()
        && *process == process::id()
        && status != PANICKED
        && !os::are_other_threads_killed()
        && !is_in_process_exit()
    {
        unwind::ignore(hook);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register_with_system() {
    use std::ffi::c_void;

    type Hook = extern "C" fn(*mut c_void, c_int);
    unsafe extern "C" {
        static __dso_handle: u8;
        fn __cxa_atexit(hook: Hook, argument: *mut c_void, library: *const u8) -> c_int;
    }
    extern "C" fn hook(_: *mut c_void, status: c_int) {
        on_exit(status);
    }
    // SAFETY: this is what `atexit` calls. glibc gives such a hook the status too, and runs it
    // before this library is unloaded.
    unsafe { __cxa_atexit(hook, std::ptr::null_mut(), &raw const __dso_handle) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register_with_system() {
    // SAFETY: this is its signature in every C library, and any function may be given to it.
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> c_int;
    }
    extern "C" fn hook() {
        on_exit(0);
    }
    atexit(hook);
}

/// Looks for that function among this thread's callers.
#[cfg(all(
    any(target_os = "linux", target_os = "macos"),
    not(target_arch = "arm")
))]
fn is_in_process_exit() -> bool {
    use std::ffi::c_void;

    type Visit = extern "C" fn(*mut c_void, &mut bool) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, is_found: &mut bool) -> c_int;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }
    extern "C" fn visit(frame: *mut c_void, is_found: &mut bool) -> c_int {
        let exit: fn(i32) -> ! = process::exit;
        // SAFETY: the unwinder has just given us the frame.
        *is_found |= unsafe { _Unwind_GetRegionStart(frame) } == exit as usize;
        0
    }
    let mut is_found = false;
    // SAFETY: the standard library links the unwinder, which only passes the reference on.
    unsafe { _Unwind_Backtrace(visit, &mut is_found) };
    is_found
}

/// On Windows it runs no hook while other threads live.
#[cfg(not(all(
    any(target_os = "linux", target_os = "macos"),
    not(target_arch = "arm")
)))]
fn is_in_process_exit() -> bool {
    false
}
