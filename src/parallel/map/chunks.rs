//! Dividing a map's items among workers.
//!
//! A worker claims a *chunk* of neighbouring items and takes them one by one, until it meets one
//! that is taken. A chunk of several stays *active* while any of its items is untaken, so that
//! others can split it, or take it over if it turns out slow.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use millpond_core::sync::Instant;

use super::slots::Segment;

/// A chunk that has lasted this long is taken over before any new item is claimed.
const OVERDUE: Duration = Duration::from_millis(2);

pub(super) struct Chunk<T, R> {
    pub(super) segment: Segment<T, R>,
    /// The number, counted over the whole input, of the segment's first item.
    pub(super) base: u64,
    pub(super) span: Range<usize>,
}

impl<T, R> Chunk<T, R> {
    fn part(&self, span: Range<usize>) -> Self {
        let (segment, base) = (self.segment.clone(), self.base);
        Self {
            segment,
            base,
            span,
        }
    }

    fn numbers(&self) -> Range<u64> {
        self.base + self.span.start as u64..self.base + self.span.end as u64
    }

    fn untaken(&self) -> usize {
        self.segment.untaken(self.span.clone())
    }
}

/// While the map lives, its consumer holds every segment that has a value in it. So dropping one
/// here runs no user code.
pub(super) struct Chunks<T, R> {
    /// In the input's order. The last may not be filled yet.
    unclaimed: VecDeque<Chunk<T, R>>,
    /// Oldest first.
    active: VecDeque<(Chunk<T, R>, Instant)>,
    /// No item from this number on has been claimed.
    frontier: u64,
}

impl<T, R> Chunks<T, R> {
    pub(super) fn new() -> Self {
        Self {
            unclaimed: VecDeque::new(),
            active: VecDeque::new(),
            frontier: 0,
        }
    }

    pub(super) fn add_segment(&mut self, segment: Segment<T, R>, base: u64) {
        let span = 0..segment.len();
        self.unclaimed.push_back(Chunk {
            segment,
            base,
            span,
        });
    }

    pub(super) fn frontier(&self) -> u64 {
        self.frontier
    }

    /// Whether another worker could find something to do among the items before `end`.
    pub(super) fn has_work(&mut self, end: u64) -> bool {
        self.claimable(end) > 0 || self.oldest_active().is_some()
    }

    /// Claims up to `most` of the items before `end`, or the later half of another's chunk.
    pub(super) fn claim(&mut self, end: u64, most: usize, now: Instant) -> Option<Chunk<T, R>> {
        while let Some((chunk, since)) = self.oldest_active()
            && (now.saturating_duration_since(*since) > OVERDUE || chunk.numbers().end > end)
        {
            let (mut rest, _) = self.active.pop_front()?;
            rest.span.start = rest.span.end - rest.untaken();
            let is_earlier = |other: &Chunk<T, R>| other.numbers().start < rest.numbers().start;
            let at = self.unclaimed.partition_point(is_earlier);
            if !rest.span.is_empty() {
                self.unclaimed.insert(at, rest);
            }
        }
        let chunk = match self.claimable(end).min(most as u64) as usize {
            0 => {
                let (other, _) = self.oldest_active()?;
                let end = other.span.end;
                other.span.end -= other.untaken().div_ceil(2);
                other.part(other.span.end..end)
            }
            len if len >= self.unclaimed[0].span.len() => self.unclaimed.pop_front()?,
            len => {
                let rest = &mut self.unclaimed[0];
                rest.span.start += len;
                rest.part(rest.span.start - len..rest.span.start)
            }
        };
        self.frontier = self.frontier.max(chunk.numbers().end);
        if chunk.span.len() > 1 {
            self.active.push_back((chunk.part(chunk.span.clone()), now));
        }
        Some(chunk)
    }

    fn claimable(&self, end: u64) -> u64 {
        (self.unclaimed.front()).map_or(0, |rest| end.saturating_sub(rest.numbers().start))
    }

    fn oldest_active(&mut self) -> Option<&mut (Chunk<T, R>, Instant)> {
        while self.active.front()?.0.untaken() == 0 {
            self.active.pop_front();
        }
        self.active.front_mut()
    }
}
