//! Which bound each task with options counts against.

use crate::task::{Priority, Record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// It has been claimed, or was never accepted.
    None,
    /// It is in the shared queue, or a worker is about to start it, like any plain task.
    Queue,
    /// A normal task in the side queues. It has one of the gate's held permits.
    Held,
    Low,
    High,
    /// It is not yet due.
    Timer,
    /// It fell due when its priority was full, and so keeps its place among the timers.
    Due,
    /// As `Timer` and `Due` for a periodic task's run, whose series has the place.
    NextRun,
    DueRun,
    /// It was handed back before it was due.
    ReturnedEarly,
}

const PLACES: [Place; 10] = [
    Place::None,
    Place::Queue,
    Place::Held,
    Place::Low,
    Place::High,
    Place::Timer,
    Place::Due,
    Place::NextRun,
    Place::DueRun,
    Place::ReturnedEarly,
];

impl Place {
    pub(super) fn of(task: &Record) -> Self {
        PLACES[usize::from(task.place())]
    }

    /// The place of a task that waits in the side queues with this priority.
    pub(super) fn for_priority(priority: Priority) -> Self {
        [Self::Low, Self::Held, Self::High][priority as usize]
    }

    pub(super) fn is_due(self) -> bool {
        !matches!(self, Self::Timer | Self::NextRun | Self::ReturnedEarly)
    }

    /// A periodic task's run is accepted only when it falls due.
    pub fn is_accepted(self) -> bool {
        self != Self::NextRun
    }
}

/// How many tasks have each place.
#[derive(Default)]
pub(super) struct Places {
    counts: [usize; PLACES.len()],
    series: usize,
}

impl Places {
    /// Returns the place that it had.
    pub(super) fn set(&mut self, task: &Record, place: Place) -> Place {
        let is_counted =
            |place| !matches!(place, Place::None | Place::Queue | Place::ReturnedEarly);
        let old = Place::of(task);
        self.counts[old as usize] -= usize::from(is_counted(old));
        self.counts[place as usize] += usize::from(is_counted(place));
        task.set_place(place as u8);
        old
    }

    pub(super) fn count(&self, place: Place) -> usize {
        self.counts[place as usize]
    }

    pub(super) fn add_series(&mut self) {
        self.series += 1;
    }

    pub(super) fn remove_series(&mut self) {
        self.series -= 1;
    }

    /// The places that `timer_capacity` bounds.
    pub(super) fn timers(&self) -> usize {
        self.count(Place::Timer) + self.count(Place::Due) + self.series
    }

    /// The places that `queue_capacity` bounds.
    pub(super) fn queued(&self) -> usize {
        self.count(Place::Held) + self.count(Place::Low) + self.count(Place::High)
    }

    /// Tasks that fell due and found no room.
    pub(super) fn overdue(&self) -> usize {
        self.count(Place::Due) + self.count(Place::DueRun)
    }
}
