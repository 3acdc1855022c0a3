//! How a request becomes a task.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use millpond::{Periodic, Pool, Priority, RejectReason, TaskHandle};

use crate::accounts::{self, Accounts};
use crate::journal::Journal;

pub const TASK_TIME: Duration = Duration::from_millis(5);
/// Few enough that the last in the queue is still answered before its client gives up.
const PLACES: usize = 32;
/// Less than the time that the process is given between SIGTERM and SIGKILL.
const ALLOWANCE: Duration = Duration::from_secs(20);

pub struct Request {
    /// Rises in the order that requests arrive.
    pub number: u64,
    pub account: usize,
    pub urgent: bool,
    pub gives_up_at: Instant,
}

pub struct Service {
    pool: Pool,
    accounts: Arc<Accounts>,
    journal: Arc<Journal>,
    flushes: Periodic,
}

/// What the service did in its life.
pub struct Books {
    pub applied: usize,
    pub out_of_turn: usize,
    pub stored: usize,
    pub retries: usize,
}

impl Service {
    pub fn start(workers: usize) -> anyhow::Result<Self> {
        let builder = Pool::builder().name("service").core_size(workers);
        let pool = builder.queue_capacity(PLACES).build()?;
        let journal = Arc::new(Journal::default());
        Ok(Self {
            flushes: journal.flush_regularly(&pool)?,
            accounts: Arc::default(),
            journal,
            pool,
        })
    }

    /// Accepts or refuses at once. Dropping the handle withdraws a request that has not started.
    pub fn accept(&self, request: Request) -> Result<TaskHandle<()>, RejectReason> {
        let (accounts, journal) = (self.accounts.clone(), self.journal.clone());
        let priority = if request.urgent {
            Priority::High
        } else {
            Priority::Low
        };
        let task = self
            .pool
            .task()
            .name("request")
            .priority(priority)
            .key(request.account)
            // Started any later, it would finish after its client has gone.
            .deadline(request.gives_up_at - TASK_TIME);
        // Waiting for room would use up the client's patience before the work began.
        let handle = task.try_submit(move || {
            accounts.apply(request.account, request.number, || thread::sleep(TASK_TIME));
            journal.record(request.number);
        })?;
        Ok(handle.cancel_on_drop())
    }

    /// Call once every request has been answered or withdrawn.
    pub fn stop(self) -> anyhow::Result<Books> {
        self.flushes.cancel();
        // A request whose client has gone may still be running. Its key puts a flush after it,
        // and a delayed task needs no room in the queue.
        for account in 0..accounts::COUNT {
            let (journal, task) = (self.journal.clone(), self.pool.task().name("last flush"));
            task.key(account)
                .delay(Duration::ZERO)
                .execute(move || journal.flush())?;
        }
        // Unlike `shutdown`, this lets a failed write schedule its retry.
        self.pool.close_within(ALLOWANCE)?;
        Ok(Books {
            applied: self.accounts.applied(),
            out_of_turn: self.accounts.out_of_turn(),
            stored: self.journal.stored(),
            retries: self.journal.retries(),
        })
    }
}
