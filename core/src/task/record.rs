//! A task's options, and where it stands.
//!
//! One word holds its [`Place`] and five flags:
//!
//! - `EARLY`: it is not yet due: it waits for its time, or for other tasks.
//! - `BLOCKED`: it waits for its key's turn. Changes under the key's lock. Never with `EARLY`.
//! - `REACHED`: a worker came to its entry while it was blocked, and dropped that entry. Whoever
//!   unblocks it must queue it again.
//! - `JOINED`: a worker waits for it to fall due.
//! - `IN_THE_WAY`: it has its key's turn, and a submitter of that key may need its place.
//!
//! Whoever takes the place out of the word must free it. The flags outlast the place.

use std::sync::atomic::AtomicU64;

use super::options::Options;
use crate::sync::AtomicU32;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed};

const PLACE: u32 = 7;
const EARLY: u32 = 1 << 3;
const BLOCKED: u32 = 1 << 4;
const REACHED: u32 = 1 << 5;
const JOINED: u32 = 1 << 6;
const IN_THE_WAY: u32 = 1 << 7;

/// Which bound a waiting task counts against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// It is about to start or to end.
    None,
    /// A permit of the gate, as every plain task has.
    Queue,
    /// A permit that no worker counts on, for a normal task that could not start when it came.
    Held,
    /// One of the places of the low priority, or of the high one.
    Side,
    Timer,
    /// It fell due when its priority was full, and so keeps its timer's place.
    Overdue,
    /// As `Timer` and `Overdue` for a periodic task's run, whose series has the place.
    NextRun,
    OverdueRun,
}

const PLACES: [Place; 8] = [
    Place::None,
    Place::Queue,
    Place::Held,
    Place::Side,
    Place::Timer,
    Place::Overdue,
    Place::NextRun,
    Place::OverdueRun,
];

impl Place {
    /// Whether `queue_capacity` bounds it.
    pub fn is_in_queue(self) -> bool {
        matches!(self, Self::Queue | Self::Held | Self::Side)
    }
}

/// A record's word at one moment.
#[derive(Clone, Copy)]
pub struct Standing(u32);

impl Standing {
    #[inline]
    pub fn place(self) -> Place {
        PLACES[(self.0 & PLACE) as usize]
    }

    pub fn is_early(self) -> bool {
        self.0 & EARLY != 0
    }

    #[inline]
    pub fn is_blocked(self) -> bool {
        self.0 & BLOCKED != 0
    }

    pub fn is_reached(self) -> bool {
        self.0 & REACHED != 0
    }

    pub fn is_joined(self) -> bool {
        self.0 & JOINED != 0
    }

    #[inline]
    pub fn is_in_the_way(self) -> bool {
        self.0 & IN_THE_WAY != 0
    }
}

pub struct Record {
    options: Options,
    word: AtomicU32,
    /// Written before the task is queued.
    age: AtomicU64,
}

fn word(place: Place, is_blocked: bool) -> u32 {
    let is_early = matches!(place, Place::Timer | Place::NextRun);
    place as u32 | (EARLY * u32::from(is_early)) | (BLOCKED * u32::from(is_blocked))
}

impl Record {
    #[inline]
    pub(super) fn new(options: Options) -> Self {
        let (word, age) = (AtomicU32::new(0), AtomicU64::new(0));
        Self { options, word, age }
    }

    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
    }

    #[inline]
    pub fn standing(&self) -> Standing {
        // Acquire: pairs with `unblock`, so that a task sees the writes of the one before it.
        Standing(self.word.load(Acquire))
    }

    /// Call before another thread can have the task.
    #[inline]
    pub fn set_place(&self, place: Place, is_blocked: bool) {
        self.word.store(word(place, is_blocked), Relaxed);
    }

    /// Swaps the place `from` for another. Returns what was there, or `None` if that was not `from`.
    pub fn change_place(&self, from: Place, to: Place, is_blocked: bool) -> Option<Standing> {
        let new = word(to, is_blocked);
        let change = |old| (Standing(old).place() == from).then_some(new | (old & IN_THE_WAY));
        self.word
            .fetch_update(AcqRel, Acquire, change)
            .ok()
            .map(Standing)
    }

    #[inline]
    pub fn take_place(&self) -> Standing {
        Standing(self.word.fetch_and(!PLACE, AcqRel))
    }

    /// For a worker that has taken the task's entry. Returns `false` if the task may start.
    #[inline]
    pub fn reach_if_blocked(&self) -> bool {
        let reach = |old| Standing(old).is_blocked().then_some(old | REACHED);
        self.word.fetch_update(AcqRel, Acquire, reach).is_ok()
    }

    pub fn unblock(&self) -> Standing {
        Standing(self.word.fetch_and(!BLOCKED, AcqRel))
    }

    pub fn note_joined(&self) -> Standing {
        Standing(self.word.fetch_or(JOINED, AcqRel))
    }

    pub fn note_in_the_way(&self) -> Standing {
        Standing(self.word.fetch_or(IN_THE_WAY, AcqRel))
    }

    /// Never less than that of a task which was queued earlier.
    pub fn age(&self) -> u64 {
        self.age.load(Relaxed)
    }

    #[inline]
    pub fn set_age(&self, age: u64) {
        self.age.store(age, Relaxed);
    }
}
