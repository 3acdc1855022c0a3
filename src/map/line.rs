//! The consumer's record of the items that it has pulled and not yet yielded.

use std::collections::VecDeque;

use crate::sync::MODELLED;
use crate::work::unwind::{self, Payload};
use crate::work::{Row, Tray};

const SHORTEST_ROW: usize = if MODELLED { 3 } else { 16 };
const ROW_BYTES: usize = 64 << 10;

struct Section<T, R> {
    tray: Tray<T, R>,
    /// The number, counted over the whole input, of the tray's first item.
    base: u64,
    /// Unfinished items that the cursor has passed.
    skipped: Vec<usize>,
}

impl<T, R> Section<T, R> {
    #[inline]
    fn end(&self) -> u64 {
        self.base + self.tray.row().len() as u64
    }

    fn gather(&mut self, done: &mut VecDeque<Result<R, Payload>>) {
        let mut collect = |at| self.tray.take(at).map(|outcome| done.push_back(outcome));
        self.skipped.retain(|&at| collect(at).is_none());
    }
}

pub(super) struct Line<T, R> {
    /// From the one that the cursor is in to the one being filled.
    sections: VecDeque<Section<T, R>>,
    /// Sections behind the cursor that still have skipped items.
    passed: Vec<Section<T, R>>,
    /// Outcomes found out of turn.
    gathered: VecDeque<Result<R, Payload>>,
    cursor: u64,
    pulled: u64,
    yielded: u64,
}

impl<T, R> Line<T, R> {
    pub(super) fn new() -> Self {
        Self {
            sections: VecDeque::new(),
            passed: Vec::new(),
            gathered: VecDeque::new(),
            cursor: 0,
            pulled: 0,
            yielded: 0,
        }
    }

    /// The number of the next item in turn.
    pub(super) fn cursor(&self) -> u64 {
        self.cursor
    }

    /// How many items there are from the cursor on.
    pub(super) fn ahead(&self) -> usize {
        (self.pulled - self.cursor) as usize
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        (self.pulled - self.yielded) as usize
    }

    pub(super) fn yielded(&self) -> u64 {
        self.yielded
    }

    /// Adds an item. If that takes a new row, `share` is given the row and its first item's number.
    #[inline]
    pub(super) fn push(&mut self, item: T, share: impl FnOnce(Row<T, R>, u64)) {
        let number = self.pulled;
        let section = match self.sections.back_mut() {
            Some(section) if number < section.end() => section,
            _ => self.add_section(share),
        };
        section.tray.put((number - section.base) as usize, item);
        self.pulled = number + 1;
    }

    #[cold]
    fn add_section(&mut self, share: impl FnOnce(Row<T, R>, u64)) -> &mut Section<T, R> {
        let longest = (ROW_BYTES / Tray::<T, R>::SLOT_BYTES).max(1);
        let tray = Tray::new(self.len().max(SHORTEST_ROW).min(longest));
        share(tray.row().clone(), self.pulled);
        self.sections.push_back(Section {
            tray,
            base: self.pulled,
            skipped: Vec::new(),
        });
        self.sections.back_mut().expect("one was just added")
    }

    /// An outcome that has been gathered, or else the one at the cursor if it is done.
    #[inline]
    pub(super) fn take(&mut self) -> Option<Result<R, Payload>> {
        let outcome = match self.gathered.pop_front() {
            Some(outcome) => outcome,
            None => {
                let front = self.sections.front_mut()?;
                let outcome = front.tray.take((self.cursor - front.base) as usize)?;
                self.step();
                outcome
            }
        };
        self.yielded += 1;
        Some(outcome)
    }

    #[inline]
    fn step(&mut self) {
        self.cursor += 1;
        if (self.sections.front()).is_some_and(|front| front.end() == self.cursor) {
            self.leave_section();
        }
    }

    #[cold]
    fn leave_section(&mut self) {
        let left = self.sections.pop_front();
        (self.passed).extend(left.filter(|section| !section.skipped.is_empty()));
    }

    /// Whether the item with this number, which is not behind the cursor, is done.
    pub(super) fn is_done(&self, item: u64) -> bool {
        (self.sections.iter())
            .find(|section| item < section.end())
            .is_some_and(|section| section.tray.row().is_done((item - section.base) as usize))
    }

    /// Moves the cursor past every item before `frontier`, done or not, and gathers.
    pub(super) fn skip_to(&mut self, frontier: u64) -> bool {
        while self.cursor < frontier.min(self.pulled) {
            let front = &mut self.sections[0];
            front.skipped.push((self.cursor - front.base) as usize);
            self.step();
        }
        self.gather()
    }

    /// Collects the skipped items that are done by now. Returns `true` if any wait to be taken.
    pub(super) fn gather(&mut self) -> bool {
        self.passed.retain_mut(|section| {
            section.gather(&mut self.gathered);
            !section.skipped.is_empty()
        });
        if let Some(front) = self.sections.front_mut() {
            front.gather(&mut self.gathered);
        }
        !self.gathered.is_empty()
    }
}

impl<T, R> Drop for Line<T, R> {
    fn drop(&mut self) {
        // One at a time, since two panicking destructors would abort.
        (self.gathered.drain(..)).for_each(|outcome| unwind::ignore(|| drop(outcome)));
    }
}
