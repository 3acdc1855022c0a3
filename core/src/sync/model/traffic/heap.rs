//! An allocator under which no count depends on where the system's would have put things.
//!
//! Each allocation starts a cache line and is never used again, and the addresses are the same in
//! every run.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::Mutex;

use super::lines::LINE;

const START: usize = 1 << 37;
const SIZE: usize = 2 << 30;

/// Holds how many bytes are used, once the memory is mapped.
struct Heap(Mutex<Option<usize>>);

#[global_allocator]
static HEAP: Heap = Heap(Mutex::new(None));

pub(super) fn contains(address: usize) -> bool {
    (START..START + SIZE).contains(&address)
}

fn map() -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // SAFETY: the address is only a hint, so no mapping is replaced.
    let start = unsafe {
        libc::mmap(
            ptr::without_provenance_mut(START),
            SIZE,
            access,
            kind,
            -1,
            0,
        )
    };
    start.expose_provenance() == START
}

// SAFETY: it hands out each part of its mapping once, aligned as asked.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut used = self.0.lock().unwrap();
        let Some(before) = used.or_else(|| map().then_some(0)) else {
            return ptr::null_mut();
        };
        let offset = before.next_multiple_of(layout.align().max(LINE));
        if offset + layout.size() > SIZE {
            return ptr::null_mut();
        }
        *used = Some(offset + layout.size());
        ptr::with_exposed_provenance_mut(START + offset)
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
