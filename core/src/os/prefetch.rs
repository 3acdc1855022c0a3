//! Asking for a cache line ahead of time.

#![allow(unsafe_code)]

/// Hints that this thread will soon write at `address`, which need not be valid.
///
/// An atomic exchange waits for earlier stores, so without this each task would wait in turn for
/// its memory to come from another core.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults and has no effect that a program can see.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Hints that this thread will soon read at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch_to_read<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: as in `prefetch_to_write`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}
