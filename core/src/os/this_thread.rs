//! What the operating system knows of this thread, and the standard library does not tell.

#![allow(unsafe_code)]

use std::ops::Range;

/// About where the stack pointer is. Stacks grow downwards on every platform with threads.
#[inline(always)]
pub fn stack_position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// The addresses of this thread's stack, if the system tells them.
pub fn stack() -> Option<Range<usize>> {
    #[cfg(millpond_traffic)]
    if let Some(stack) = crate::sync::machine::stack() {
        return Some(stack);
    }
    // Linux reads a file to answer for the main thread.
    std::thread_local!(static STACK: Option<Range<usize>> = system_stack());
    (!crate::sync::MODELLED).then(|| STACK.with(Clone::clone))?
}

#[cfg(target_os = "linux")]
fn system_stack() -> Option<Range<usize>> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut end, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call initialised them.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then(|| {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut end, &raw mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            end.addr()..end.addr() + size
        })
    }
}

#[cfg(target_os = "macos")]
fn system_stack() -> Option<Range<usize>> {
    // SAFETY: the thread is this one.
    unsafe {
        let thread = libc::pthread_self();
        let top = libc::pthread_get_stackaddr_np(thread).addr();
        Some(top.checked_sub(libc::pthread_get_stacksize_np(thread))?..top)
    }
}

#[cfg(windows)]
fn system_stack() -> Option<Range<usize>> {
    // SAFETY: it writes one word through each pointer, and cannot fail.
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadStackLimits(low: &mut usize, high: &mut usize);
    }
    let (mut low, mut high) = (0, 0);
    GetCurrentThreadStackLimits(&mut low, &mut high);
    // The guard pages lie inside these limits, as does the room that std keeps to report an overflow.
    Some(low + (32 << 10)..high)
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn system_stack() -> Option<Range<usize>> {
    None
}

/// Whether the process is ending and its other threads are gone. Windows still runs this thread's
/// thread-local destructors then.
pub fn are_other_threads_killed() -> bool {
    #[cfg(windows)]
    {
        // SAFETY: it takes no argument, returns one byte, and may be called at any time.
        #[link(name = "ntdll")]
        unsafe extern "system" {
            safe fn RtlDllShutdownInProgress() -> u8;
        }
        RtlDllShutdownInProgress() != 0
    }
    #[cfg(not(windows))]
    false
}

/// Linux shows 15 bytes of a thread's name. If this thread has the longer `name`, shortens what is
/// shown in the middle, so that the number at the end stays.
pub fn keep_number_in_name(name: &str) {
    const SHOWN: usize = 15;
    if name.len() <= SHOWN || std::thread::current().name() != Some(name) {
        return;
    }
    #[cfg(target_os = "linux")]
    {
        let number = &name[name.rfind('-').unwrap_or(name.len())..];
        let mut ends = (0..=SHOWN.saturating_sub(number.len())).rev();
        let start = ends.find_map(|end| name.get(..end)).unwrap_or_default();
        if let Ok(shown) = std::ffi::CString::new([start, number].concat()) {
            // SAFETY: the name ends with a zero byte, and is copied.
            unsafe { libc::pthread_setname_np(libc::pthread_self(), shown.as_ptr()) };
        }
    }
}

/// Tells how much CPU time one thread has used, to any thread, for as long as that one lives.
#[derive(Clone, Copy)]
pub struct CpuClock {
    #[cfg(target_os = "linux")]
    id: libc::clockid_t,
}

#[cfg(target_os = "linux")]
impl CpuClock {
    pub fn of_this_thread() -> Option<Self> {
        let mut id = 0;
        // SAFETY: the thread is this one, and the pointer is to a local.
        let error = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut id) };
        (error == 0).then_some(Self { id })
    }

    pub fn read(self) -> Option<std::time::Duration> {
        let mut time = std::mem::MaybeUninit::uninit();
        // SAFETY: the time is read only if the call has written it.
        let time = unsafe {
            (libc::clock_gettime(self.id, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
        };
        let (seconds, nanos) = (time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?);
        Some(std::time::Duration::new(seconds, nanos))
    }
}

#[cfg(not(target_os = "linux"))]
impl CpuClock {
    pub fn of_this_thread() -> Option<Self> {
        None
    }

    pub fn read(self) -> Option<std::time::Duration> {
        None
    }
}
