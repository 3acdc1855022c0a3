//! Who takes part.

/// One way of running a row's work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Millpond,
    /// Millpond under the usual load, in the rows that vary one thing.
    Baseline,
    /// Millpond with one plain `execute` a task, in the rows that submit in another way.
    Execute,
    Rayon,
    ParIter,
    ParBridge,
    Paralight,
    Chili,
    Tokio,
    Threadpool,
    TpeArray,
    TpeLinked,
    /// On a `SynchronousQueue`.
    TpeDirect,
    /// On a `PriorityBlockingQueue`.
    TpeHeap,
    /// `ScheduledThreadPoolExecutor`.
    Scheduled,
    ForkJoin,
    Xargs,
    Serial,
    /// No pool: one read of the clock an operation.
    Clock,
}

use Contender::*;

impl Contender {
    pub const ALL: [Self; 19] = [
        Millpond, Baseline, Execute, Rayon, ParIter, ParBridge, Paralight, Chili, Tokio,
        Threadpool, TpeArray, TpeLinked, TpeDirect, TpeHeap, Scheduled, ForkJoin, Xargs, Serial,
        Clock,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Millpond => "millpond",
            Baseline => "baseline",
            Execute => "execute",
            Rayon => "rayon",
            ParIter => "par_iter",
            ParBridge => "par_bridge",
            Paralight => "paralight",
            Chili => "chili",
            Tokio => "tokio",
            Threadpool => "threadpool",
            TpeArray => "tpe-array",
            TpeLinked => "tpe-linked",
            TpeDirect => "tpe-direct",
            TpeHeap => "tpe-heap",
            Scheduled => "scheduled",
            ForkJoin => "forkjoin",
            Xargs => "xargs",
            Serial => "serial",
            Clock => "clock",
        }
    }

    /// Whether `name` is this contender's own, or that of a group it belongs to.
    pub fn answers_to(self, name: &str) -> bool {
        match name {
            "rayon" => matches!(self, Rayon | ParIter | ParBridge),
            "tpe" => matches!(self, TpeArray | TpeLinked | TpeDirect | TpeHeap),
            "java" => self.is_java(),
            "peers" => !matches!(self, Millpond | Baseline | Execute | Serial | Clock),
            _ => name == self.name(),
        }
    }

    pub fn is_java(self) -> bool {
        self.answers_to("tpe") || matches!(self, Scheduled | ForkJoin)
    }
}
