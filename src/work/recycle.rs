//! Memory for task cells, used again by the thread that takes their results.
//!
//! A thread that submits a batch and joins it would otherwise spend half its time in the allocator.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::{self, NonNull};

/// Holds a cell whose closure and result are small.
#[repr(align(16))]
struct Block(#[expect(dead_code)] [u8; 160]);

/// As many as the default queue holds.
const MOST_SPARES: usize = 1024;
const LOOK_AHEAD: usize = 6;

struct Spares(VecDeque<NonNull<u8>>);

impl Drop for Spares {
    fn drop(&mut self) {
        for block in self.0.drain(..) {
            // SAFETY: a spare was allocated as a `Block`, and is unused.
            unsafe { alloc::dealloc(block.as_ptr(), Layout::new::<Block>()) };
        }
    }
}

std::thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares(VecDeque::new())) };
}

/// `None` once the thread is exiting, or if the allocator has called back into the pool.
#[inline(always)]
fn with_spares<R>(edit: impl FnOnce(&mut VecDeque<NonNull<u8>>) -> Option<R>) -> Option<R> {
    SPARES
        .try_with(|spares| edit(&mut spares.try_borrow_mut().ok()?.0))
        .ok()?
}

#[inline(always)]
fn fits(layout: Layout) -> bool {
    layout.size() <= size_of::<Block>() && layout.align() <= align_of::<Block>()
}

#[inline(always)]
fn rounded(layout: Layout) -> Layout {
    if fits(layout) {
        Layout::new::<Block>()
    } else {
        layout
    }
}

/// Returns memory for `layout`, and the address that a call soon after will return, or null.
#[inline(always)]
pub(super) fn allocate(layout: Layout) -> (NonNull<u8>, *const u8) {
    let reuse = |spares: &mut VecDeque<NonNull<u8>>| {
        let upcoming = spares
            .get(LOOK_AHEAD)
            .map_or(ptr::null(), |block| block.as_ptr());
        Some((spares.pop_front()?, upcoming))
    };
    if fits(layout)
        && let Some(spare) = with_spares(reuse)
    {
        return spare;
    }
    let layout = rounded(layout);
    // SAFETY: the size is not zero: what is not rounded up to a block is larger, or over-aligned
    // and has a header.
    let memory = NonNull::new(unsafe { alloc::alloc(layout) });
    (
        memory.unwrap_or_else(|| alloc::handle_alloc_error(layout)),
        ptr::null(),
    )
}

/// # Safety
///
/// `memory` came from `allocate(layout)`, and is not used again.
#[inline(always)]
pub(super) unsafe fn free(memory: NonNull<u8>, layout: Layout, keep: bool) {
    let add =
        |spares: &mut VecDeque<_>| (spares.len() < MOST_SPARES).then(|| spares.push_back(memory));
    if !(keep && fits(layout) && with_spares(add).is_some()) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(memory.as_ptr(), rounded(layout)) };
    }
}
