//! Which frames the forks on a deque lie within, so that a waiting worker robs only those deques
//! that have work for it.
//!
//! It is a hint that may say too much, and never says too little: a thief checks what it gets.

use std::cell::Cell;

use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU64, MODELLED};
use crate::task::{DEPTHS, Frame, FrameId};

const KEPT: usize = if MODELLED { 2 } else { DEPTHS };
/// In place of an id: more than one frame of that depth.
const SEVERAL: u64 = u64::MAX;

/// The id of the frame at each depth. Only the deque's owner writes it.
pub struct Lineage([AtomicU64; KEPT]);

impl Default for Lineage {
    fn default() -> Self {
        Self(std::array::from_fn(|_| AtomicU64::new(0)))
    }
}

impl Lineage {
    #[inline]
    pub(super) fn may_have(&self, frame: FrameId) -> bool {
        let there = self.0[frame.depth() % KEPT].load(Relaxed);
        there == frame.to_word() || there == SEVERAL
    }
}

/// What the owner remembers of its writes.
#[derive(Default)]
pub struct LineageWriter {
    /// The frame of the last fork.
    seen: Cell<u64>,
    /// The innermost frame of the last chain written.
    last: Cell<u64>,
    /// A bit for each depth in use.
    used: Cell<u32>,
}

impl LineageWriter {
    /// Shows `frame` and its ancestors, less those that `is_private`: nobody else waits for those.
    #[inline(always)]
    pub(super) fn show(
        &self,
        lineage: &Lineage,
        frame: &Frame,
        is_empty: bool,
        is_private: impl Fn(FrameId) -> bool,
    ) {
        if self.seen.replace(frame.id().to_word()) == frame.id().to_word() {
            return;
        }
        let mut ids = frame
            .chain()
            .map(Frame::id)
            .filter(|id| *id != FrameId::NONE && !is_private(*id));
        let innermost = ids.next();
        let word = innermost.map_or(0, FrameId::to_word);
        if word != self.last.get() && (is_empty || word != 0) {
            self.last.set(word);
            self.write(lineage, &mut innermost.into_iter().chain(ids), is_empty);
        }
    }

    #[inline(never)]
    fn write(&self, lineage: &Lineage, ids: &mut dyn Iterator<Item = FrameId>, is_empty: bool) {
        let before = self.used.get();
        let mut used = if is_empty { 0 } else { before };
        for id in ids {
            let (depth, word) = (id.depth() % KEPT, id.to_word());
            if lineage.0[depth].load(Relaxed) != word {
                lineage.0[depth].store(
                    if used >> depth & 1 == 1 {
                        SEVERAL
                    } else {
                        word
                    },
                    Relaxed,
                );
            }
            used |= 1 << depth;
        }
        let stale = (0..KEPT).filter(|depth| (before & !used) >> depth & 1 == 1);
        stale.for_each(|depth| lineage.0[depth].store(0, Relaxed));
        self.used.set(used);
    }
}
