//! A journal that is flushed periodically to a store that sometimes fails.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use millpond::{Periodic, Pool, Priority, RejectReason};

const FLUSH_PERIOD: Duration = Duration::from_millis(100);
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    unflushed: Mutex<Vec<u64>>,
    store: FlakyStore,
    retries: AtomicUsize,
}

impl Journal {
    pub fn record(&self, entry: u64) {
        self.unflushed.lock().unwrap().push(entry);
    }

    /// Flushes are `Normal`, which no request is, so a flood of requests never takes their places.
    pub fn flush_regularly(self: &Arc<Self>, pool: &Pool) -> Result<Periodic, RejectReason> {
        let journal = self.clone();
        let task = pool.task().name("flush").priority(Priority::Normal);
        Ok(task.every(FLUSH_PERIOD, move || journal.flush())?)
    }

    /// Call it in a task.
    pub fn flush(self: &Arc<Self>) {
        let batch = mem::take(&mut *self.unflushed.lock().unwrap());
        if !batch.is_empty() {
            self.clone().write(batch, FIRST_BACK_OFF);
        }
    }

    /// A retry is a delayed task, so no worker sleeps through the back-off.
    fn write(self: Arc<Self>, batch: Vec<u64>, back_off: Duration) {
        if self.store.try_write(&batch) {
            return;
        }
        self.retries.fetch_add(1, Relaxed);
        let pool = Pool::current().expect("writes run in tasks");
        let retry = move || self.write(batch, LONGEST_BACK_OFF.min(2 * back_off));
        if let Err(refusal) = pool.task().name("retry").delay(back_off).execute(retry) {
            eprintln!("a batch of the journal is lost: {refusal}");
        }
    }

    pub fn stored(&self) -> usize {
        self.store.entries.load(Relaxed)
    }

    pub fn retries(&self) -> usize {
        self.retries.load(Relaxed)
    }
}

/// Stands in for a database. Of every five writes, it fails two in a row.
#[derive(Default)]
struct FlakyStore {
    writes: AtomicUsize,
    entries: AtomicUsize,
}

impl FlakyStore {
    fn try_write(&self, batch: &[u64]) -> bool {
        let works = self.writes.fetch_add(1, Relaxed) % 5 < 3;
        if works {
            self.entries.fetch_add(batch.len(), Relaxed);
        }
        works
    }
}
