//! Whose turn it is under each key.
//!
//! A key is listed while one of its tasks is unfinished. Exactly one of those has the *turn*, and
//! only that one may start. The others wait in the order in which they came.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

use super::heap::FEW;
use crate::task::{QueueRef, Record};

/// The keys are hashes already.
#[derive(Default)]
struct Unchanged(u64);

impl Hasher for Unchanged {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one word");
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

struct Key {
    turn: QueueRef,
    waiting: VecDeque<QueueRef>,
}

#[derive(Default)]
pub(super) struct Keys(HashMap<u64, Key, BuildHasherDefault<Unchanged>>);

impl Keys {
    /// The task that has the turn.
    pub(super) fn turn(&self, key: Option<u64>) -> Option<&QueueRef> {
        Some(&self.0.get(&key?)?.turn)
    }

    /// Lists a task under its key, if it has one. Gives it back if it may start.
    pub(super) fn add(&mut self, task: QueueRef) -> Option<QueueRef> {
        let Some(key) = task.record().options().key else {
            return Some(task);
        };
        let waiting = match self.0.entry(key) {
            Entry::Occupied(listed) => &mut listed.into_mut().waiting,
            Entry::Vacant(unlisted) => {
                let (turn, waiting) = (task.clone(), VecDeque::new());
                unlisted.insert(Key { turn, waiting });
                return Some(task);
            }
        };
        if waiting.len() == waiting.capacity() {
            waiting.retain(|task| !task.is_dead());
            // With room for as many again, the next pass is that many pushes away.
            waiting.reserve(waiting.len());
        }
        waiting.push_back(task);
        None
    }

    /// If the task that has `ended` had the turn, returns the one that has it now.
    pub(super) fn pass_turn(&mut self, ended: &Record) -> Option<QueueRef> {
        let Entry::Occupied(mut listed) = self.0.entry(ended.options().key?) else {
            return None;
        };
        let key = listed.get_mut();
        if !std::ptr::eq(key.turn.record(), ended) {
            return None;
        }
        while let Some(next) = key.waiting.pop_front() {
            if !next.is_dead() {
                key.turn = next.clone();
                return Some(next);
            }
        }
        listed.remove();
        if self.0.capacity() > (64 * FEW).max(8 * self.0.len()) {
            self.0.shrink_to(2 * self.0.len());
        }
        None
    }

    /// Each key keeps its turn, so that a worker can still join the task that has it.
    pub(super) fn take_waiting(&mut self) -> impl Iterator<Item = QueueRef> {
        self.0.values_mut().flat_map(|key| key.waiting.drain(..))
    }

    /// The tasks that wait for their turn, in no order.
    pub(super) fn waiting(&self) -> impl Iterator<Item = &QueueRef> {
        self.0.values().flat_map(|key| &key.waiting)
    }
}
