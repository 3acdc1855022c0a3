//! Dividing a loop's input among its threads.
//!
//! A *range* is a run of neighbouring items with one accumulator. Its owner claims batches from the
//! front. A thread with no range takes one that has no owner, or else the back half of the longest.
//! So there are few accumulators, and each covers items in order.
//!
//! After a failure, no item at or past its position is claimed. Earlier ones still are, since one
//! of them may fail too.

use std::mem;

use crate::parallel::split::Split;

/// Counts items from the start of the input, which may have more than `usize::MAX`.
pub(super) type Position = u128;

struct Range<P, A> {
    /// Of its first item. It names the range.
    start: Position,
    /// Of the first item in `rest`.
    next: Position,
    /// `None` only if splitting it panicked.
    rest: Option<P>,
    /// Held here while the range has no owner.
    accumulator: Option<A>,
    is_owned: bool,
}

impl<P: Split<Part = P>, A> Range<P, A> {
    fn unowned(start: Position, rest: P) -> Self {
        Self {
            start,
            next: start,
            rest: Some(rest),
            accumulator: None,
            is_owned: false,
        }
    }

    /// How many of the items before `end` are unclaimed.
    fn len(&self, end: Position) -> usize {
        let rest = self.rest.as_ref().filter(|_| self.next < end);
        let len = rest.map_or(0, P::split_len);
        end.saturating_sub(self.next).min(len as Position) as usize
    }
}

/// Items that one thread has claimed.
pub(super) struct Batch<P> {
    pub(super) start: Position,
    pub(super) len: usize,
    pub(super) items: P,
}

pub(super) struct Ranges<P, A> {
    open: Vec<Range<P, A>>,
    finished: Vec<Range<P, A>>,
    end: Position,
}

impl<P: Split<Part = P>, A> Ranges<P, A> {
    pub(super) fn new(input: P) -> Self {
        Self {
            open: vec![Range::unowned(0, input)],
            finished: Vec::new(),
            end: Position::MAX,
        }
    }

    pub(super) fn has_unclaimed(&self) -> bool {
        self.open.iter().any(|range| range.len(self.end) > 0)
    }

    pub(super) fn owners(&self) -> usize {
        self.open.iter().filter(|range| range.is_owned).count()
    }

    /// Returns `false` if there has been a failure no later than this one.
    pub(super) fn fail_at(&mut self, position: Position) -> bool {
        let is_earliest = position < self.end;
        self.end = self.end.min(position);
        is_earliest
    }

    /// Gives the caller a range, from which it must claim before it unlocks, and its accumulator.
    pub(super) fn acquire(&mut self) -> Option<(Position, Option<A>)> {
        let end = self.end;
        let candidates = self.open.iter_mut().filter(|range| range.len(end) > 0);
        let range = candidates.max_by_key(|range| (!range.is_owned, range.len(end)))?;
        if !mem::replace(&mut range.is_owned, true) {
            return Some((range.start, range.accumulator.take()));
        }
        let kept = range.len(end) / 2;
        let (front, back) = range.rest.take()?.split_into(kept);
        range.rest = Some(front);
        let start = range.next + kept as Position;
        self.open.push(Range {
            is_owned: true,
            ..Range::unowned(start, back)
        });
        Some((start, None))
    }

    fn index_of(&self, range: Position) -> usize {
        let is_it = |open: &Range<P, A>| open.start == range && open.is_owned;
        self.open
            .iter()
            .position(is_it)
            .expect("only its owner closes a range")
    }

    /// Claims as many items of the caller's range as `size` says, given how many there are.
    pub(super) fn claim(
        &mut self,
        range: Position,
        size: impl FnOnce(usize) -> usize,
    ) -> Option<Batch<P>> {
        let index = self.index_of(range);
        let range = &mut self.open[index];
        let unclaimed = Some(range.len(self.end)).filter(|len| *len > 0)?;
        let len = size(unclaimed).clamp(1, unclaimed);
        let (items, rest) = range.rest.take()?.split_into(len);
        range.rest = Some(rest);
        let start = range.next;
        range.next += len as Position;
        Some(Batch { start, len, items })
    }

    /// Puts back the end of a batch. Parts cannot be joined, so what follows it becomes a range of
    /// its own.
    pub(super) fn give_back(&mut self, range: Position, batch: Batch<P>) {
        let index = self.index_of(range);
        let range = &mut self.open[index];
        let later = (
            mem::replace(&mut range.next, batch.start),
            range.rest.replace(batch.items),
        );
        self.open
            .extend(later.1.map(|rest| Range::unowned(later.0, rest)));
    }

    /// Leaves the caller's range to another thread, if it has unclaimed items.
    pub(super) fn release(&mut self, range: Position, accumulator: Option<A>) {
        let index = self.index_of(range);
        let range = &mut self.open[index];
        (range.accumulator, range.is_owned) = (accumulator, false);
        if range.rest.as_ref().is_none_or(|rest| rest.split_len() == 0) {
            self.finished.push(self.open.swap_remove(index));
        }
    }

    /// Each range's accumulator and unclaimed items, in the input's order.
    pub(super) fn into_parts(mut self) -> impl Iterator<Item = (Option<A>, Option<P>)> {
        self.finished.append(&mut self.open);
        self.finished.sort_unstable_by_key(|range| range.start);
        (self.finished.into_iter()).map(|range| (range.accumulator, range.rest))
    }
}
