//! The workers' deques of one kind, and a mark on each that may hold something.
//!
//! Thieves look only at marked deques. So a flow of work from outside, and a steal, cost the same
//! however many workers there are.
//!
//! A deque never outgrows its first buffer. Replacing that pins the epoch in the middle of a push
//! or a pop, where another crate's destructor could panic, or use the same deque.

use std::cell::Cell;
use std::iter;
use std::sync::Arc;

use crate::sync::Ordering::{Relaxed, Release};
use crate::sync::{AtomicU64, Deque, Pinned, Snapshot, Spin, Steal, Stealer, fence};

/// What a new crossbeam deque has room for.
const CAPACITY: usize = 64;
/// How many deques share a word of marks.
const GROUP: usize = 64;

/// Repeats `attempt` until it has an answer: losing a race says nothing about what is left.
#[inline]
pub(super) fn steal<T>(mut attempt: impl FnMut() -> Steal<T>) -> Option<T> {
    let mut spin = Spin::new();
    loop {
        match attempt() {
            Steal::Success(item) => return Some(item),
            Steal::Empty => return None,
            Steal::Retry => spin.back_off(),
        }
    }
}

/// A deque as thieves see it, with what its owner tells them about its items.
struct Victim<T, L> {
    stealer: Stealer<T>,
    label: L,
}

impl<T, L> Victim<T, L> {
    fn drain(&self, _: &Pinned) -> impl Iterator<Item = T> {
        iter::from_fn(|| steal(|| self.stealer.steal())).take(self.stealer.len())
    }
}

struct Group<T, L> {
    /// `None` for the first group, whose marks are in `Deques`.
    marks: Option<Arc<AtomicU64>>,
    victims: Vec<Option<Arc<Victim<T, L>>>>,
}

impl<T, L> Clone for Group<T, L> {
    fn clone(&self) -> Self {
        let (marks, victims) = (self.marks.clone(), self.victims.clone());
        Self { marks, victims }
    }
}

/// A worker's own end of its deque.
pub struct Local<T, L = ()> {
    deque: Deque<T>,
    victim: Arc<Victim<T, L>>,
    slot: usize,
    marks: Option<Arc<AtomicU64>>,
    is_marked: Cell<bool>,
    /// Counts steals tried, to spread them over the other workers.
    steals: Cell<usize>,
}

impl<T, L> Local<T, L> {
    #[inline]
    pub fn count(&self) -> usize {
        self.deque.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.is_marked.get() || self.deque.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.count() >= CAPACITY
    }

    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.is_marked.get().then(|| self.deque.pop())?
    }

    /// What it holds now, oldest first. Being pinned, this runs no user code.
    pub fn drain(&self, pinned: &Pinned) -> impl Iterator<Item = T> {
        self.victim.drain(pinned)
    }

    #[inline]
    pub fn label(&self) -> &L {
        &self.victim.label
    }
}

pub struct Deques<T, L = ()> {
    first_marks: AtomicU64,
    /// How many deques of the other groups are marked.
    other_marks: AtomicU64,
    groups: Snapshot<Vec<Group<T, L>>>,
}

impl<T: Send + 'static, L: Default + Send + Sync + 'static> Default for Deques<T, L> {
    fn default() -> Self {
        Self {
            first_marks: AtomicU64::new(0),
            other_marks: AtomicU64::new(0),
            groups: Snapshot::new(Vec::new()),
        }
    }
}

impl<T: Send + 'static, L: Default + Send + Sync + 'static> Deques<T, L> {
    pub fn register(&self, deque: Deque<T>) -> Local<T, L> {
        let (stealer, label) = (deque.stealer(), L::default());
        let (victim, found) = (Arc::new(Victim { stealer, label }), Cell::new((0, None)));
        self.groups.update(|groups| {
            let mut victims = groups.iter().flat_map(|group| &group.victims);
            let slot = (victims.position(Option::is_none)).unwrap_or(groups.len() * GROUP);
            if slot == groups.len() * GROUP {
                let marks = (slot > 0).then(Arc::default);
                let victims = vec![None; GROUP];
                groups.push(Group { marks, victims });
            }
            groups[slot / GROUP].victims[slot % GROUP] = Some(victim.clone());
            found.set((slot, groups[slot / GROUP].marks.clone()));
        });
        let (slot, marks) = found.into_inner();
        Local {
            deque,
            victim,
            slot,
            marks,
            is_marked: Cell::new(false),
            steals: Cell::new(slot),
        }
    }

    /// The deque must be empty and unmarked, so that no old snapshot owns user code.
    pub fn deregister(&self, local: &Local<T, L>) {
        (self.groups)
            .update(|groups| groups[local.slot / GROUP].victims[local.slot % GROUP] = None);
    }

    /// The deque must not be full. Ends with a fence, as `Lane::push_with` does.
    #[inline]
    pub fn push(&self, local: &Local<T, L>, item: T) {
        if !local.is_marked.get() {
            self.set_mark(local, true);
        }
        local.deque.push(item);
        fence();
    }

    /// Spares thieves the look at this deque if it is empty.
    #[inline]
    pub fn unmark_if_empty(&self, local: &Local<T, L>) {
        if local.is_marked.get() && local.deque.is_empty() {
            self.set_mark(local, false);
        }
    }

    fn set_mark(&self, local: &Local<T, L>, is_marked: bool) {
        local.is_marked.set(is_marked);
        let marks = local.marks.as_deref().unwrap_or(&self.first_marks);
        let sign = if is_marked { 1 } else { u64::MAX };
        marks.fetch_add(sign << (local.slot % GROUP), Release);
        if local.marks.is_some() {
            self.other_marks.fetch_add(sign, Release);
        }
    }

    #[inline]
    pub fn is_any_marked(&self) -> bool {
        self.first_marks.load(Relaxed) | self.other_marks.load(Relaxed) != 0
    }

    /// Visits the marked deques, beginning near the slot `start`, until `visit` finds something.
    fn find<R>(
        &self,
        start: usize,
        mut visit: impl FnMut(&Arc<Victim<T, L>>) -> Option<R>,
    ) -> Option<R> {
        let search = |groups: &Vec<Group<T, L>>| {
            let (before, after) = groups.split_at((start / GROUP).checked_rem(groups.len())?);
            after.iter().chain(before).find_map(|group| {
                let marks = group
                    .marks
                    .as_deref()
                    .unwrap_or(&self.first_marks)
                    .load(Relaxed);
                let mut left = marks.rotate_right((start % GROUP) as u32);
                while left != 0 {
                    let slot = (left.trailing_zeros() as usize + start) % GROUP;
                    left &= left - 1;
                    if let Some(found) = group.victims[slot].as_ref().and_then(&mut visit) {
                        return Some(found);
                    }
                }
                None
            })
        };
        self.is_any_marked().then(|| self.groups.read(search))?
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.is_any_marked()
            && self
                .find(0, |it| (!it.stealer.is_empty()).then_some(()))
                .is_some()
    }

    /// The oldest item of another worker's deque whose label is `wanted`.
    pub fn steal(&self, thief: Option<&Local<T, L>>, wanted: impl Fn(&L) -> bool) -> Option<T> {
        // An odd stride, so that every slot comes first in time.
        let start = thief.map_or(0, |own| {
            own.steals.replace(own.steals.get().wrapping_add(37))
        });
        self.find(start % (GROUP << 16), |victim| {
            let is_own = thief.is_some_and(|own| Arc::ptr_eq(victim, &own.victim));
            if is_own || !wanted(&victim.label) || victim.stealer.is_empty() {
                return None;
            }
            let _pinned = Pinned::new();
            steal(|| victim.stealer.steal())
        })
    }

    /// Moves what the deques hold now, each oldest first. Being pinned, this runs no user code.
    pub fn drain_into(&self, items: &mut impl Extend<T>, pinned: &Pinned) {
        self.groups.read(|groups| {
            let victims = groups
                .iter()
                .flat_map(|group| group.victims.iter().flatten());
            items.extend(victims.flat_map(|victim| victim.drain(pinned)));
        });
    }
}
