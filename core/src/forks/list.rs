//! The forks that lie on no worker's deque.
//!
//! They are grouped by the wait that they belong to. So a waiting worker finds its own however many
//! other waits there are, and free workers alternate between callers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::fork::Fork;
use crate::sync::{AtomicBool, Mutex, Ordering, fence};
use crate::task::FrameId;

/// The forks of one frame, oldest first. Never empty.
struct Group {
    forks: VecDeque<Fork>,
    turn: u64,
}

#[derive(Default)]
struct Groups {
    by_frame: BTreeMap<FrameId, Group>,
    by_turn: BTreeMap<u64, FrameId>,
    /// Each group's frame, after each of that frame's ancestors.
    by_ancestor: BTreeSet<(FrameId, FrameId)>,
    last_turn: u64,
    /// How many of the forks may block.
    blocking: usize,
}

fn ancestors(fork: &Fork) -> impl Iterator<Item = (FrameId, FrameId)> {
    let above = fork.frame().chain().skip(1).map(|it| it.id());
    (above.filter(|id| *id != FrameId::NONE)).map(|id| (id, fork.frame().id()))
}

impl Groups {
    fn push(&mut self, fork: Fork) {
        let id = fork.frame().id();
        self.blocking += usize::from(fork.may_block());
        let group = self.by_frame.entry(id).or_insert_with(|| {
            self.last_turn += 1;
            self.by_turn.insert(self.last_turn, id);
            self.by_ancestor.extend(ancestors(&fork));
            let (forks, turn) = (VecDeque::new(), self.last_turn);
            Group { forks, turn }
        });
        group.forks.push_back(fork);
    }

    fn remove(
        &mut self,
        id: FrameId,
        pick: impl FnOnce(&mut VecDeque<Fork>) -> Option<Fork>,
    ) -> Option<Fork> {
        let group = self.by_frame.get_mut(&id)?;
        let fork = pick(&mut group.forks)?;
        self.blocking -= usize::from(fork.may_block());
        if group.forks.is_empty() {
            self.by_turn.remove(&group.turn);
            self.by_frame.remove(&id);
            ancestors(&fork).for_each(|pair| _ = self.by_ancestor.remove(&pair));
        }
        Some(fork)
    }

    fn pop(&mut self) -> Option<Fork> {
        let id = *self.by_turn.first_key_value()?.1;
        let fork = self.remove(id, VecDeque::pop_front);
        if self.by_turn.len() > 1
            && let Some(group) = self.by_frame.get_mut(&id)
        {
            self.last_turn += 1;
            self.by_turn.remove(&group.turn);
            self.by_turn.insert(self.last_turn, id);
            group.turn = self.last_turn;
        }
        fork
    }

    /// A group within `frame`: its own, or one of a frame below it that has waited less.
    fn within(&self, frame: FrameId) -> Option<FrameId> {
        let below = self
            .by_ancestor
            .range(..=(frame, FrameId::LAST))
            .next_back();
        let below = below.filter(|pair| pair.0 == frame).map(|pair| pair.1);
        let turn = |id: FrameId| Some((self.by_frame.get(&id)?.turn, id));
        Some(turn(frame).max(below.and_then(turn))?.1)
    }
}

#[derive(Default)]
pub struct ForkList {
    non_empty: AtomicBool,
    groups: Mutex<Groups>,
}

impl ForkList {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.non_empty.load(Ordering::Relaxed)
    }

    /// Ends with a fence, whose partners are those of the workers about to park or retire.
    pub fn push(&self, fork: Fork) {
        let mut groups = self.groups.lock();
        groups.push(fork);
        self.non_empty.store(true, Ordering::Relaxed);
        drop(groups);
        fence();
    }

    /// The oldest fork of the group whose turn it is.
    pub fn pop(&self) -> Option<Fork> {
        self.edit(Groups::pop)
    }

    /// The newest fork of `frame` itself.
    pub fn take_of(&self, frame: FrameId) -> Option<Fork> {
        self.edit(|groups| groups.remove(frame, VecDeque::pop_back))
    }

    /// The newest fork of a group within `frame`.
    pub fn take_within(&self, frame: FrameId) -> Option<Fork> {
        self.edit(|groups| groups.remove(groups.within(frame)?, VecDeque::pop_back))
    }

    pub fn has_within(&self, frame: FrameId) -> bool {
        !self.is_empty() && self.groups.lock().within(frame).is_some()
    }

    /// Whether one of its forks [may block](Fork::may_block).
    pub fn has_blocking(&self) -> bool {
        !self.is_empty() && self.groups.lock().blocking > 0
    }

    fn edit(&self, edit: impl FnOnce(&mut Groups) -> Option<Fork>) -> Option<Fork> {
        if self.is_empty() {
            return None;
        }
        let mut groups = self.groups.lock();
        let fork = edit(&mut groups);
        if groups.by_frame.is_empty() {
            self.non_empty.store(false, Ordering::Relaxed);
        }
        fork
    }
}
