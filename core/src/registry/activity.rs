//! What one worker is doing, for those who look at a pool from outside.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::sync::{Counter, Mutex, Time};

/// One worker, as `Pool::dump` and
/// `on_slow_task` show it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerDump {
    /// The name that the pool gave its thread.
    pub thread: String,
    /// Whether it is running a task, a fork, or part of a map or a loop.
    pub busy: bool,
    /// The name of its task, if that has one.
    pub task: Option<String>,
    /// How long its task has run. Known if `slow_task` or
    /// `timing` was set when the task started.
    pub running_for: Option<Duration>,
}

/// One line, in which control characters are escaped.
impl fmt::Display for WorkerDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.busy { "busy" } else { "idle" };
        write!(f, "{}: {state}", self.thread.escape_debug())?;
        if let Some(time) = self.running_for {
            let rounded = Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000);
            write!(f, " for {}", humantime::format_duration(rounded))?;
        }
        self.task
            .iter()
            .try_for_each(|name| write!(f, " in {name:?}"))
    }
}

type Name = Option<Cow<'static, str>>;

#[derive(Default)]
pub struct Activity {
    thread: String,
    /// When the task now running started, if it is timed. It also tells one task from the next.
    started: Counter,
    /// The name of the task now running if that `is_named`, or else of an earlier one.
    task: Mutex<Name>,
    is_named: Counter,
    /// The address and length of that name if it is a literal, so that the next such needs no lock.
    literal: [Counter; 2],
    /// The start of the last task that the monitor found slow.
    reported: Counter,
    /// How many outermost tasks the worker had finished when `age` was last called, and when it
    /// first saw that count.
    sighting: Mutex<Option<(u64, Time)>>,
}

impl Activity {
    pub fn new(thread: String) -> Self {
        Self {
            thread,
            ..Self::default()
        }
    }

    /// Shows a task as running during `run`. One that runs inside another shows only its name.
    #[inline]
    pub fn during<R>(&self, start: Option<Time>, name: &Name, run: impl FnOnce() -> R) -> R {
        // The name comes first, because the monitor reports a task as soon as it sees the start.
        let outer_name = name.as_ref().map(|name| self.show(name));
        let outer_start = self.started.get();
        if outer_start == 0 {
            self.started.set(Time::to_word(start));
        }
        let result = run();
        self.started.set(outer_start);
        match outer_name {
            Some(Some(outer)) => _ = self.show(&outer),
            Some(None) => self.is_named.set(0),
            None => {}
        }
        result
    }

    /// Returns the name that was shown before.
    #[inline]
    #[allow(clippy::ptr_arg, reason = "it matters whether the name is a literal")]
    fn show(&self, name: &Cow<'static, str>) -> Name {
        let literal = match name {
            Cow::Borrowed(text) => [text.as_ptr().addr(), text.len()].map(|it| it as u64),
            Cow::Owned(_) => [0; 2],
        };
        let is_kept = literal[0] != 0 && self.literal.iter().map(Counter::get).eq(literal);
        if is_kept && self.is_named.get() == 0 {
            self.is_named.set(1);
            return None;
        }
        (self.literal.iter().zip(literal)).for_each(|(word, value)| word.set(value));
        let name = name.clone();
        let before = self.task.lock().replace(name);
        let outer = before.filter(|_| self.is_named.get() != 0);
        self.is_named.set(1);
        outer
    }

    pub fn started(&self) -> Option<Time> {
        Time::from_word(self.started.get())
    }

    /// For a worker that is in a task, and has `finished` others. An untimed task counts from the
    /// first call that saw it, so that the worker itself reads no clock.
    pub fn age(&self, finished: u64, now: Time) -> Duration {
        let mut sighting = self.sighting.lock();
        sighting.take_if(|(before, _)| *before != finished);
        let (_, first_seen) = *sighting.get_or_insert((finished, now));
        // A later start is that of a timed task inside an untimed one.
        now.since(self.started().map_or(first_seen, |it| it.min(first_seen)))
    }

    /// For a worker that is in no task. It may have been sighted between two.
    pub fn forget_sighting(&self) {
        *self.sighting.lock() = None;
    }

    pub fn dump(&self, busy: bool) -> WorkerDump {
        WorkerDump {
            thread: self.thread.clone(),
            busy,
            task: (self.is_named.get() != 0)
                .then(|| self.task.lock().as_deref().map(String::from))
                .flatten(),
            running_for: self.started().map(|start| Time::now().since(start)),
        }
    }

    /// For the monitor: when the task now running started, unless it has been reported as slow.
    pub fn unreported_start(&self) -> Option<Time> {
        (self.started()).filter(|start| Time::to_word(Some(*start)) != self.reported.get())
    }

    /// For the monitor. `None` if the task that had this `start` has ended meanwhile.
    pub fn report(&self, start: Time) -> Option<WorkerDump> {
        self.reported.set(Time::to_word(Some(start)));
        Some(self.dump(true)).filter(|_| self.started() == Some(start))
    }
}

#[cfg(all(test, not(any(millpond_models, millpond_traffic))))]
mod tests {
    use super::*;

    #[test]
    fn a_task_ages_from_its_start_or_else_from_its_first_sighting() {
        let at = |seconds| Time::FIRST.plus(Duration::from_secs(seconds));
        let activity = Activity::default();
        let age = |finished, now| activity.age(finished, at(now)).as_secs();
        assert_eq!([age(7, 10), age(7, 25), age(7, 310)], [0, 15, 300]);
        assert_eq!([age(8, 320), age(8, 330)], [0, 10]);
        assert_eq!(activity.during(Some(at(335)), &None, || age(9, 340)), 5);
        assert_eq!(activity.during(Some(at(349)), &None, || age(9, 350)), 10);
    }
}
