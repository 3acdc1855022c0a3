//! What each of a pool's workers is doing.

use std::fmt;

use millpond_core::registry::{RunState, WorkerDump};

use crate::pool::Pool;

/// How many workers `Display` lists, so that it fits on a screen.
const MOST_LINES: usize = 40;

/// What a pool is doing, from [`Pool::dump`].
///
/// Its `Display` has a line for the pool and one for each worker, those that have been at one task
/// longest first. Past 40 workers it only counts the rest; `{:#}` lists them all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dump {
    /// The pool's name.
    pub name: String,
    /// Where the pool is in its life.
    pub state: RunState,
    /// As [`Stats::queued`](crate::Stats::queued).
    pub queued: usize,
    /// As [`Stats::delayed`](crate::Stats::delayed).
    pub delayed: usize,
    /// As [`Stats::blocked`](crate::Stats::blocked).
    pub blocked: usize,
    /// The workers, in the order in which they started.
    pub workers: Vec<WorkerDump>,
}

impl Pool {
    /// What each worker is doing now. It never waits for a task, so it works on a stuck pool.
    ///
    /// ```
    /// let pool = millpond::Pool::builder().name("io").timing(true).build()?;
    /// let inner = pool.clone();
    /// let dump = pool.task().name("nightly report").submit(move || inner.dump())?.join()?;
    /// assert_eq!(dump.workers[0].task.as_deref(), Some("nightly report"));
    /// println!("{dump}");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn dump(&self) -> Dump {
        let (stats, workers) = (self.stats(), self.scheduler().registry().workers());
        Dump {
            name: self.config().name,
            state: self.state(),
            queued: stats.queued,
            delayed: stats.delayed,
            blocked: stats.blocked,
            workers: workers.iter().map(|worker| worker.dump()).collect(),
        }
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count_busy = |workers: &[&WorkerDump]| workers.iter().filter(|it| it.busy).count();
        let mut workers: Vec<_> = self.workers.iter().collect();
        workers.sort_by_key(|it| std::cmp::Reverse((it.running_for, it.task.is_some(), it.busy)));
        write!(
            f,
            "pool {:?} ({:?}): {} of {} workers busy, {} blocked, {} tasks queued, {} delayed",
            self.name,
            self.state,
            count_busy(&workers),
            workers.len(),
            self.blocked,
            self.queued,
            self.delayed,
        )?;
        let lines = if f.alternate() {
            usize::MAX
        } else {
            MOST_LINES
        };
        let (listed, rest) = workers.split_at(lines.min(workers.len()));
        listed.iter().try_for_each(|it| write!(f, "\n  {it}"))?;
        if !rest.is_empty() {
            write!(f, "\n  and {} more, {} busy", rest.len(), count_busy(rest))?;
        }
        Ok(())
    }
}
