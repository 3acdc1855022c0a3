//! The forks that lie on no worker's deque.
//!
//! They are grouped by the wait that they belong to. So a waiting worker finds its own without
//! looking at each fork, and free workers alternate between callers.

use std::collections::VecDeque;

use super::fork::Fork;
use crate::sync::{AtomicBool, Mutex, Ordering, fence};
use crate::task::FrameId;

/// A new fork joins one of this many latest groups, or else starts another.
const RECENT_GROUPS: usize = 8;

/// Never empty, and all of one frame.
type Group = VecDeque<Fork>;

#[derive(Default)]
pub struct ForkList {
    non_empty: AtomicBool,
    groups: Mutex<VecDeque<Group>>,
}

impl ForkList {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.non_empty.load(Ordering::Relaxed)
    }

    /// Ends with a fence, whose partners are those of the workers about to park or retire.
    pub fn push(&self, fork: Fork) {
        let mut groups = self.groups.lock();
        // Detached forks keep their order, and so stay in one group.
        let is_detached = fork.frame().id() == FrameId::NONE;
        let depth = if is_detached {
            usize::MAX
        } else {
            RECENT_GROUPS
        };
        let mut recent = groups.iter_mut().rev().take(depth);
        match recent.find(|group| group[0].frame().id() == fork.frame().id()) {
            Some(group) => group.push_back(fork),
            None => groups.push_back([fork].into()),
        }
        self.non_empty.store(true, Ordering::Relaxed);
        drop(groups);
        fence();
    }

    /// The oldest fork of the group that is next.
    pub fn pop(&self) -> Option<Fork> {
        self.edit(|groups| {
            let mut group = groups.pop_front()?;
            let fork = group.pop_front();
            groups.extend(Some(group).filter(|group| !group.is_empty()));
            fork
        })
    }

    /// The newest fork of a group that is `wanted`, which is asked of one fork in each.
    pub fn take(&self, wanted: impl Fn(&Fork) -> bool) -> Option<Fork> {
        self.edit(|groups| {
            let index = groups.iter().rposition(|group| wanted(&group[0]))?;
            let fork = groups[index].pop_back();
            if groups[index].is_empty() {
                groups.remove(index);
            }
            fork
        })
    }

    pub fn any(&self, wanted: impl Fn(&Fork) -> bool) -> bool {
        !self.is_empty() && self.groups.lock().iter().any(|group| wanted(&group[0]))
    }

    fn edit(&self, edit: impl FnOnce(&mut VecDeque<Group>) -> Option<Fork>) -> Option<Fork> {
        if self.is_empty() {
            return None;
        }
        let mut groups = self.groups.lock();
        let fork = edit(&mut groups);
        if groups.is_empty() {
            self.non_empty.store(false, Ordering::Relaxed);
        }
        fork
    }
}
