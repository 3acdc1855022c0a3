//! Neighbouring items that no thread has claimed.

use millpond_core::sync::Instant;

use crate::contained::Contained;
use crate::parallel::split::Split;

/// Counts items from the start of the input, which may have more than `usize::MAX`.
pub(super) type Position = u128;

/// Long batches and steps start at multiples of this. Vector code then has no scalar tail, and
/// `reduce` has whole blocks.
pub(super) const ALIGNMENT: usize = 32;

/// Items that one thread has claimed.
pub(super) struct Batch<P> {
    pub(super) start: Position,
    pub(super) len: usize,
    pub(super) items: Contained<P>,
}

pub(crate) struct Piece<P> {
    start: Position,
    /// The ends of batches that were given back, the earliest last. Parts cannot be joined.
    returned: Vec<Batch<P>>,
    /// What follows those. `None` only if splitting it panicked.
    rest: Option<Contained<P>>,
    /// When a thread left it for other work.
    paused_at: Option<Instant>,
}

impl<P: Split<Part = P>> Piece<P> {
    pub(crate) fn new(start: Position, items: Contained<P>) -> Self {
        Self {
            start,
            returned: Vec::new(),
            rest: Some(items),
            paused_at: None,
        }
    }

    /// The position of its first item.
    pub(super) fn start(&self) -> Position {
        self.returned.last().map_or(self.start, |it| it.start)
    }

    pub(super) fn paused_at(&self) -> Option<Instant> {
        self.paused_at
    }

    pub(super) fn set_paused_at(&mut self, time: Option<Instant>) {
        self.paused_at = time;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.returned.is_empty() && self.rest_len() == 0
    }

    fn rest_len(&self) -> usize {
        self.rest.as_ref().map_or(0, |rest| rest.split_len())
    }

    /// Takes as many items from the front as `size` says, given how many lie together there.
    pub(super) fn claim(&mut self, size: impl FnOnce(usize) -> usize) -> Option<Batch<P>> {
        if let Some(batch) = self.returned.pop() {
            let len = cut(batch.start, size(batch.len), batch.len);
            let (front, back) = batch.split(len);
            self.returned.extend(back);
            return Some(front);
        }
        let unclaimed = Some(self.rest_len()).filter(|len| *len > 0)?;
        let (start, len) = (self.start, cut(self.start, size(unclaimed), unclaimed));
        let (items, rest) = split(self.rest.take()?, len);
        (self.start, self.rest) = (start + len as Position, Some(rest));
        Some(Batch { start, len, items })
    }

    /// Puts back the end of the last batch that was claimed.
    pub(super) fn give_back(&mut self, batch: Batch<P>) {
        self.returned.push(batch);
    }

    /// Takes the back half of its last part.
    pub(super) fn split_off(&mut self) -> Option<Self> {
        let len = self.rest_len();
        if len > 0 {
            let kept = cut(self.start, len / 2, len).min(len - 1);
            let (front, back) = split(self.rest.take()?, kept);
            self.rest = Some(front);
            return Some(Self::new(self.start + kept as Position, back));
        }
        let last = (!self.returned.is_empty()).then(|| self.returned.remove(0))?;
        let back = match last.len / 2 {
            0 => last,
            half => {
                let (front, back) = last.split(half);
                self.returned.insert(0, front);
                back?
            }
        };
        self.start = back.start;
        Some(Self::new(back.start, back.items))
    }
}

impl<P: Split<Part = P>> Batch<P> {
    /// The first `len` items, and the others if there are any.
    fn split(self, len: usize) -> (Self, Option<Self>) {
        if len == self.len {
            return (self, None);
        }
        let (start, (items, later)) = (self.start, split(self.items, len));
        let back = Self {
            start: start + len as Position,
            len: self.len - len,
            items: later,
        };
        (Self { start, len, items }, Some(back))
    }
}

/// How many to take of the `len` items from `start`: about the number `wanted`, and at least one.
fn cut(start: Position, wanted: usize, len: usize) -> usize {
    match wanted {
        _ if wanted >= len => len,
        ..ALIGNMENT => wanted.max(1),
        _ => wanted - (start as usize).wrapping_add(wanted) % ALIGNMENT,
    }
}

fn split<P: Split<Part = P>>(items: Contained<P>, mid: usize) -> (Contained<P>, Contained<P>) {
    let (front, back) = items.into_inner().split_into(mid);
    (Contained::new(front), Contained::new(back))
}
