//! Values that record their drops.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

/// How often each value that it made was dropped.
#[derive(Default)]
pub struct Ledger(Mutex<Vec<u32>>);

pub struct Tracked<'a> {
    ledger: &'a Ledger,
    id: usize,
    index: usize,
    panics_on_drop: bool,
}

/// The payload of a panic that a test asked for.
#[derive(Debug, PartialEq)]
pub enum Planned {
    Closure(usize),
    Destructor,
}

impl Ledger {
    pub fn track(&self, index: usize, panics_on_drop: bool) -> Tracked<'_> {
        let mut drops = self.0.lock().unwrap();
        drops.push(0);
        Tracked {
            ledger: self,
            id: drops.len() - 1,
            index,
            panics_on_drop,
        }
    }

    pub fn items(&self, len: usize) -> Vec<Tracked<'_>> {
        (0..len).map(|index| self.track(index, false)).collect()
    }

    pub fn drops(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_each_dropped_once(&self) {
        let drops = self.drops().into_iter().enumerate();
        let wrong: Vec<_> = drops.filter(|&(_, count)| count != 1).collect();
        assert!(wrong.is_empty(), "(value, drops): {wrong:?}");
    }
}

impl Tracked<'_> {
    pub fn index(&self) -> usize {
        self.index
    }

    /// Drops the value without a panic.
    pub fn into_index(mut self) -> usize {
        self.panics_on_drop = false;
        self.index
    }
}

impl Drop for Tracked<'_> {
    fn drop(&mut self) {
        self.ledger.0.lock().unwrap()[self.id] += 1;
        if self.panics_on_drop {
            Planned::Destructor.raise();
        }
    }
}

impl Planned {
    /// Skips the panic hook, whose backtraces would take most of the tests' time.
    pub fn raise(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }

    /// Any other panic goes on, and fails the test.
    pub fn catch<T>(f: impl FnOnce() -> T) -> Result<T, Self> {
        panic::catch_unwind(AssertUnwindSafe(f)).map_err(|payload| match payload.downcast() {
            Ok(planned) => *planned,
            Err(other) => panic::resume_unwind(other),
        })
    }
}
