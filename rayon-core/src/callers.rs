//! Whether a caller from outside may work in the place of a worker.
//!
//! That makes a short loop several times as fast. But a broadcast reaches only the workers' own
//! threads, so one that collects thread-local results would miss those of earlier items on a
//! caller. So in a program that contains a broadcast, no caller works, from the very start.

#![allow(unsafe_code)]

use millpond_core::worker::borrow;

/// Whether a program can learn as it starts that it contains a broadcast.
pub(crate) const MAY_WORK: bool = cfg!(all(
    target_os = "linux",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(miri),
));

/// Call from each generic function that broadcasts. Its code is emitted only if a program uses it.
#[inline(always)]
pub(crate) fn note_broadcast() {
    #[cfg(all(
        target_os = "linux",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(miri),
    ))]
    // SAFETY: it emits no instruction, only an entry in the list of functions that run before
    // `main`. That function sets one atomic.
    unsafe {
        std::arch::asm!(
            ".pushsection .init_array, \"aw\"",
            ".balign 8",
            ".quad {forbid}",
            ".popsection",
            forbid = sym borrow::forbid,
            options(nomem, nostack, preserves_flags),
        );
    }
    borrow::forbid();
}
