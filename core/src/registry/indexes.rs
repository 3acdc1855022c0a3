//! The live workers' indexes, and the *mail* for each: forks that only its holder may run.
//!
//! A new worker takes a vacant index that has mail, or else the lowest vacant one. So the indexes
//! stay below `max_size`. A holder's `has_mail` is set just when its index has some.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use super::handle::WorkerHandle;
use crate::forks::Fork;
use crate::task::{Frame, FrameId};

pub struct Letter {
    pub fork: Fork,
    /// Its worker runs it even in a wait that does not depend on it.
    pub is_urgent: bool,
}

impl Letter {
    fn is_of(&self, frame: FrameId) -> bool {
        self.fork.frame().id() == frame
    }
}

#[derive(Default)]
struct Slot {
    holder: Option<Arc<WorkerHandle>>,
    mail: VecDeque<Letter>,
    /// How many callers have enlisted its holder.
    enlisted: usize,
}

impl Slot {
    fn is_mail_unheld(&self) -> bool {
        self.holder.is_none() && !self.mail.is_empty()
    }

    fn show_mail(&self) {
        (self.holder.iter()).for_each(|it| it.set_has_mail(!self.mail.is_empty()));
    }
}

#[derive(Default)]
pub struct Indexes {
    slots: Vec<Slot>,
}

impl Indexes {
    fn slot(&mut self, index: usize) -> &mut Slot {
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, Slot::default);
        }
        &mut self.slots[index]
    }

    pub(super) fn assign(&mut self, worker: &Arc<WorkerHandle>, max_size: usize) {
        let with_mail = (self.slots.iter().take(max_size)).position(Slot::is_mail_unheld);
        let lowest = || self.slots.iter().position(|it| it.holder.is_none());
        let index = with_mail.or_else(lowest).unwrap_or(self.slots.len());
        worker.set_index(index);
        self.slot(index).holder = Some(worker.clone());
        self.slots[index].show_mail();
    }

    /// The worker must have no mail.
    pub(super) fn vacate(&mut self, worker: &WorkerHandle) {
        self.slots[worker.index()].holder = None;
    }

    /// One more than the highest index that is held.
    pub(super) fn end(&self) -> usize {
        let highest = self.slots.iter().rposition(|it| it.holder.is_some());
        highest.map_or(0, |index| index + 1)
    }

    pub fn post(&mut self, index: usize, letter: Letter) {
        self.slot(index).mail.push_back(letter);
        self.slots[index].show_mail();
    }

    /// The oldest mail that is urgent, or whose frame the worker `may_run`.
    pub fn take(&mut self, index: usize, may_run: impl Fn(&Frame) -> bool) -> Option<Fork> {
        self.take_if(index, |it| it.is_urgent || may_run(it.fork.frame()))
    }

    fn take_if(&mut self, index: usize, wanted: impl Fn(&Letter) -> bool) -> Option<Fork> {
        let slot = &mut self.slots[index];
        let letter = slot.mail.remove(slot.mail.iter().position(wanted)?);
        slot.show_mail();
        letter.map(|it| it.fork)
    }

    /// Whether a new worker could get mail of `frame`.
    pub fn has_unheld_mail(&self, frame: FrameId, max_size: usize) -> bool {
        let unheld = self
            .slots
            .iter()
            .take(max_size)
            .filter(|it| it.holder.is_none());
        unheld.flat_map(|it| &it.mail).any(|it| it.is_of(frame))
    }

    pub fn take_unheld_mail(&mut self, frame: FrameId) -> Vec<Fork> {
        let mut taken = Vec::new();
        for index in 0..self.slots.len() {
            if self.slots[index].holder.is_none() {
                taken.extend(iter::from_fn(|| self.take_if(index, |it| it.is_of(frame))));
            }
        }
        taken
    }

    /// Enlists the index `own`, and up to `most` other held ones that nobody has, which it returns.
    pub fn enlist(&mut self, own: usize, most: usize) -> Vec<usize> {
        self.slots[own].enlisted += 1;
        let slots = self.slots.iter_mut().enumerate();
        let free = slots.filter(|(_, it)| it.holder.is_some() && it.enlisted == 0);
        let enlist = |(index, slot): (usize, &mut Slot)| {
            slot.enlisted = 1;
            index
        };
        free.take(most).map(enlist).collect()
    }

    /// Undoes `enlist` for one index, and returns its mail of `frame` if that has not been taken.
    pub fn discharge(&mut self, index: usize, frame: FrameId) -> Option<Fork> {
        self.slots[index].enlisted -= 1;
        self.take_if(index, |it| it.is_of(frame))
    }
}
