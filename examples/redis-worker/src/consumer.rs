//! Moves jobs from the broker into the pool, and their results back.

use std::{
    collections::{HashMap, VecDeque},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use millpond::{Pool, RejectReason, TaskError, TaskHandle};
use redis::RedisError;

use crate::{
    broker::Broker,
    entry::{Entry, Job},
};

/// The longest wait for room or for jobs, so that results and renewals are never far behind.
const TICK: Duration = Duration::from_millis(50);

/// A job's submission, which may be waiting for room in the pool.
type Offer = Pin<Box<dyn Future<Output = Result<TaskHandle<String>, RejectReason>>>>;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub struct Consumer {
    broker: Broker,
    pool: Pool,
    work: fn(&Job) -> String,
    lease: Duration,
    renewed: Instant,
    /// Taken from the broker, and not yet accepted by the pool, each with its ID.
    waiting: VecDeque<(String, Offer)>,
    accepted: HashMap<String, TaskHandle<String>>,
    /// The ID and result of each finished job that Redis has yet to store and acknowledge.
    unsaved: VecDeque<(String, String)>,
    /// Why Redis refused the first of `unsaved`.
    refusal: Option<RedisError>,
}

impl Consumer {
    pub fn new(broker: Broker, pool: Pool, lease: Duration, work: fn(&Job) -> String) -> Self {
        Self {
            broker,
            pool,
            work,
            lease,
            renewed: Instant::now(),
            waiting: VecDeque::new(),
            accepted: HashMap::new(),
            unsaved: VecDeque::new(),
            refusal: None,
        }
    }

    /// Works until `stop` is set, and then until every job it has taken is done.
    pub fn run(&mut self, stop: &AtomicBool) -> Result<()> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            self.collect_finished();
            self.save_results()?;
            self.renew_leases()?;
            let stopping = stop.load(Relaxed);
            // This order is the backpressure: no job is taken while one still waits for room, or
            // while Redis refuses results.
            if let Some((id, offer)) = self.waiting.pop_front() {
                self.wait_for_room(id, offer, &waker)?;
            } else if !stopping && self.unsaved.is_empty() {
                self.take_jobs()?;
            } else if !stopping || !self.accepted.is_empty() {
                thread::sleep(TICK);
            } else if let Some(refusal) = &self.refusal {
                bail!("cannot store {} results: {refusal}", self.unsaved.len());
            } else {
                return Ok(());
            }
        }
    }

    fn take_jobs(&mut self) -> Result<()> {
        let mut entries = self.broker.take_abandoned(self.lease)?;
        entries.retain(|entry| !self.accepted.contains_key(entry.id()));
        if entries.is_empty() {
            entries = self.broker.take_new(TICK)?;
        } else {
            eprintln!("reclaimed {} abandoned jobs", entries.len());
        }
        for entry in entries {
            match entry {
                Entry::Job(job) => self.waiting.push_back((job.id.clone(), self.offer(job))),
                Entry::Unreadable { id, reason } => {
                    eprintln!("job {id} is set aside: {reason}");
                    self.unsaved.push_back((id, format!("failed: {reason}")));
                }
            }
        }
        Ok(())
    }

    /// `submit_async` waits for room under any rejection policy, so no edit of the file can make
    /// the pool refuse a job. Retrying `submit_timeout` would count a rejection at each attempt.
    fn offer(&self, job: Job) -> Offer {
        let (pool, work) = (self.pool.clone(), self.work);
        Box::pin(async move { Ok(pool.submit_async(move || work(&job)).await?) })
    }

    fn wait_for_room(&mut self, id: String, mut offer: Offer, waker: &Waker) -> Result<()> {
        match offer.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Ready(handle) => _ = self.accepted.insert(id, handle?),
            Poll::Pending => {
                self.waiting.push_front((id, offer));
                thread::park_timeout(TICK);
            }
        }
        Ok(())
    }

    fn collect_finished(&mut self) {
        for (id, handle) in self.accepted.extract_if(|_, handle| handle.is_finished()) {
            match handle.join() {
                Ok(result) => self.unsaved.push_back((id, result)),
                // It would panic again on every consumer, for ever.
                Err(error @ TaskError::Panicked(_)) => {
                    self.unsaved.push_back((id, format!("failed: {error}")));
                }
                // It never ran, so it stays pending and is reclaimed when its lease ends.
                Err(error) => eprintln!("job {id} will be retried: {error}"),
            }
        }
    }

    /// A result that Redis refuses is kept for the next call, so its job need not run again.
    fn save_results(&mut self) -> Result<()> {
        while let Some((id, result)) = self.unsaved.front() {
            match self.broker.finish(id, result) {
                Ok(()) => {
                    self.unsaved.pop_front();
                    if self.refusal.take().is_some() {
                        eprintln!("Redis takes results again");
                    }
                }
                // Only an answer from the server has a code, so the connection is still good.
                Err(error) if error.code().is_some() => {
                    if self.refusal.is_none() {
                        eprintln!("taking no jobs until Redis takes the result of {id}: {error}");
                    }
                    self.refusal = Some(error);
                    break;
                }
                Err(error) => bail!(error),
            }
        }
        Ok(())
    }

    /// Keeps a slow or long-queued job from passing for a dead consumer's.
    fn renew_leases(&mut self) -> Result<()> {
        if self.renewed.elapsed() >= self.lease / 3 {
            let waiting = self.waiting.iter().map(|(id, _)| id);
            let unsaved = self.unsaved.iter().map(|(id, _)| id);
            let held: Vec<_> = waiting.chain(self.accepted.keys()).chain(unsaved).collect();
            self.broker.renew(&held)?;
            self.renewed = Instant::now();
        }
        Ok(())
    }
}
