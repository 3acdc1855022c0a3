//! The consumer's record of the items that it has pulled and not yet yielded.

use std::collections::VecDeque;
use std::{iter, mem};

use millpond_core::sync::MODELLED;
use millpond_core::sync::unwind::Payload;

use super::slots::{Reader, Segment, Writer};

const SHORTEST_SEGMENT: usize = if MODELLED { 3 } else { 16 };
const SEGMENT_BYTES: usize = 64 << 10;

struct Section<T, R> {
    reader: Reader<T, R>,
    /// The number, counted over the whole input, of the reader's first item.
    base: u64,
    /// Unfinished items that the cursor has passed.
    skipped: Vec<usize>,
}

impl<T, R> Section<T, R> {
    fn new(len: usize, base: u64) -> (Self, Writer<T, R>) {
        let (reader, writer) = Reader::with_writer(len);
        let skipped = Vec::new();
        (
            Self {
                reader,
                base,
                skipped,
            },
            writer,
        )
    }

    fn len(&self) -> usize {
        self.reader.segment().len()
    }

    fn gather(&mut self, done: &mut VecDeque<Result<R, Payload>>) {
        let mut collect = |at| self.reader.take(at).map(|outcome| done.push_back(outcome));
        self.skipped.retain(|&at| collect(at).is_none());
    }
}

pub(super) struct Buffer<T, R> {
    /// Sections behind the front one that still have skipped items.
    passed: Vec<Section<T, R>>,
    front: Section<T, R>,
    later: VecDeque<Section<T, R>>,
    /// Fills the last section.
    writer: Writer<T, R>,
    /// The cursor's place in `front`, and how far `take_quickly` may move it.
    at: usize,
    quick_until: usize,
    /// Outcomes found out of turn.
    gathered: VecDeque<Result<R, Payload>>,
    /// How many items behind the cursor are not yet yielded.
    behind: usize,
    pulled: u64,
}

impl<T, R> Buffer<T, R> {
    pub(super) fn new() -> Self {
        let (front, writer) = Section::new(0, 0);
        Self {
            passed: Vec::new(),
            front,
            later: VecDeque::new(),
            writer,
            at: 0,
            quick_until: 0,
            gathered: VecDeque::new(),
            behind: 0,
            pulled: 0,
        }
    }

    /// The number of the next item in turn.
    pub(super) fn cursor(&self) -> u64 {
        self.front.base + self.at as u64
    }

    /// How many items there are from the cursor on.
    pub(super) fn ahead(&self) -> usize {
        (self.pulled - self.cursor()) as usize
    }

    pub(super) fn len(&self) -> usize {
        self.behind + self.ahead()
    }

    pub(super) fn yielded(&self) -> u64 {
        self.cursor() - self.behind as u64
    }

    /// Adds an item. If that takes a new segment, `share` is given the segment and its first item's number.
    #[inline]
    pub(super) fn push(&mut self, item: T, share: impl FnOnce(Segment<T, R>, u64)) {
        if self.writer.is_full() {
            self.add_section(share);
        }
        self.writer.put(item);
        self.pulled += 1;
    }

    #[cold]
    fn add_section(&mut self, share: impl FnOnce(Segment<T, R>, u64)) {
        let longest = (SEGMENT_BYTES / Reader::<T, R>::SLOT_BYTES).max(1);
        let len = self.len().max(SHORTEST_SEGMENT).min(longest);
        let (section, writer) = Section::new(len, self.pulled);
        share(section.reader.segment().clone(), section.base);
        self.later.push_back(section);
        self.writer = writer;
    }

    /// An outcome that has been gathered, or else the one at the cursor if it is done.
    pub(super) fn take(&mut self) -> Option<Result<R, Payload>> {
        if let Some(outcome) = self.gathered.pop_front() {
            self.behind -= 1;
            return Some(outcome);
        }
        self.leave_finished_section();
        self.take_at_cursor()
    }

    /// Lets `take_quickly` give up to `count` outcomes.
    pub(super) fn allow(&mut self, count: usize) {
        let count = if self.gathered.is_empty() { count } else { 0 };
        self.quick_until = self.at.saturating_add(count);
    }

    /// `take`, in its commonest case only.
    #[inline]
    pub(super) fn take_quickly(&mut self) -> Option<Result<R, Payload>> {
        (self.at < self.quick_until).then(|| self.take_at_cursor())?
    }

    #[inline]
    fn take_at_cursor(&mut self) -> Option<Result<R, Payload>> {
        let at = self.at;
        let outcome = self.front.reader.take(at)?;
        self.at = at + 1;
        Some(outcome)
    }

    fn leave_finished_section(&mut self) {
        if self.at == self.front.len()
            && let Some(next) = self.later.pop_front()
        {
            let left = mem::replace(&mut self.front, next);
            (self.passed).extend(Some(left).filter(|left| !left.skipped.is_empty()));
            (self.at, self.quick_until) = (0, 0);
        }
    }

    /// Whether the item with this number, which is not behind the cursor, is done.
    pub(super) fn is_done(&self, item: u64) -> bool {
        (iter::once(&self.front).chain(&self.later))
            .find(|section| item - section.base < section.len() as u64)
            .is_some_and(|section| {
                section
                    .reader
                    .segment()
                    .is_done((item - section.base) as usize)
            })
    }

    /// Moves the cursor past every item before `frontier`, done or not, and gathers.
    pub(super) fn skip_to(&mut self, frontier: u64) -> bool {
        while self.cursor() < frontier.min(self.pulled) {
            self.leave_finished_section();
            self.front.skipped.push(self.at);
            self.at += 1;
            self.behind += 1;
        }
        self.gather()
    }

    /// Collects the skipped items that are done by now. Returns `true` if any wait to be taken.
    pub(super) fn gather(&mut self) -> bool {
        self.passed.retain_mut(|section| {
            section.gather(&mut self.gathered);
            !section.skipped.is_empty()
        });
        self.front.gather(&mut self.gathered);
        !self.gathered.is_empty()
    }

    /// Gives `discard` the outcomes already gathered. The segments hold everything else.
    pub(super) fn into_readers(self, discard: impl Fn(Result<R, Payload>)) -> Vec<Reader<T, R>> {
        self.gathered.into_iter().for_each(discard);
        let sections = self
            .passed
            .into_iter()
            .chain([self.front])
            .chain(self.later);
        sections.map(|section| section.reader).collect()
    }
}
