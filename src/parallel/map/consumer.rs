//! The consumer's side of a map: pulling input, waiting, and yielding.

use std::collections::VecDeque;
use std::mem;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use millpond_core::registry::{BATCH_WAIT, UserCode};
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{Deadline, Instant};

use super::buffer::Buffer;
use super::job::Job;
use super::post::Workers;
use super::signal::ANY_ITEM;
use super::slots::Reader;
use super::window::{SLOW, Window};

/// The window is topped up each time this share of it has been yielded.
const TOP_UPS_A_WINDOW: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OfInput,
    OfCompletion,
}

pub(super) struct Consumer<'a, I: Iterator, R> {
    input: Option<I>,
    order: Order,
    buffer: Buffer<I::Item, R>,
    window: Window,
    /// The next top-up is due when this few items are pending.
    low_water: usize,
    /// The window from which a live map's credit was last worked out.
    live_window: usize,
    /// When the caller was last given a result after a top-up, and how many it had had before.
    away: Option<(Instant, u64)>,
    job: Arc<Job<I::Item, R>>,
    workers: Box<dyn Workers + 'a>,
}

impl<'a, I: Iterator, R> Consumer<'a, I, R> {
    pub(super) fn new(
        input: I,
        order: Order,
        job: Arc<Job<I::Item, R>>,
        workers: impl Workers + 'a,
    ) -> Self {
        Self {
            input: Some(input),
            order,
            buffer: Buffer::new(),
            window: Window::default(),
            low_water: 0,
            live_window: 0,
            away: None,
            job,
            workers: Box::new(workers),
        }
    }

    pub(super) fn set_window(&mut self, items: usize) {
        self.window.set_limit(items);
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        let (low, high) = self.input.as_ref().map_or((0, Some(0)), I::size_hint);
        let pulled = self.buffer.len();
        (
            low.saturating_add(pulled),
            high.and_then(|high| high.checked_add(pulled)),
        )
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<R> {
        match self.buffer.take_quickly() {
            Some(Ok(result)) => Some(result),
            Some(Err(payload)) => resume_unwind(payload),
            None => self.next_slowly(),
        }
    }

    #[cold]
    #[inline(never)]
    fn next_slowly(&mut self) -> Option<R> {
        let early = (self.buffer.len() > self.low_water).then(|| self.buffer.take());
        let outcome = early.flatten().or_else(|| self.top_up_and_take())?;
        (self.buffer).allow(self.buffer.len().saturating_sub(self.low_water));
        Some(outcome.unwrap_or_else(|payload| resume_unwind(payload)))
    }

    fn top_up_and_take(&mut self) -> Option<Result<R, Payload>> {
        let mut waited = false;
        self.come_back();
        loop {
            let window = self.window_size();
            if !self.window.is_input_slow() {
                self.pull_up_to(window);
            }
            self.report_progress();
            self.buffer.gather();
            if let Some(outcome) = self.buffer.take() {
                self.go_away();
                self.low_water = self.buffer.len().saturating_sub(window / TOP_UPS_A_WINDOW);
                return Some(outcome);
            }
            let pending = self.buffer.len();
            if pending > 0 && !mem::replace(&mut waited, true) {
                self.wait_briefly(window);
            } else if self.has_next() {
                continue;
            } else if self.can_pull(window) {
                let most = self.window.limit().unwrap_or(window);
                self.pull_up_to(most.min(pending.saturating_add(window)));
                waited = false;
            } else if pending > 0 {
                self.wait_within(window, || false);
            } else {
                self.finish();
                return None;
            }
        }
    }

    /// Times the caller's own work, from a result that it has just been given.
    pub(super) fn go_away(&mut self) {
        self.away = Some((Instant::now(), self.buffer.yielded() - 1));
    }

    pub(super) fn come_back(&mut self) {
        if let Some((since, yielded)) = self.away.take() {
            let spent = Instant::now().saturating_duration_since(since);
            (self.window).record_consumer((self.buffer.yielded() - yielded) as usize, spent);
        }
    }

    /// Every result has been yielded.
    pub(super) fn finish(&self) {
        self.job.forks().finish();
        self.workers.close();
    }

    /// Waits for the next result, for `is_interrupted`, or for a larger `max_size` to widen `window`.
    fn wait_within(&mut self, window: usize, is_interrupted: impl Fn() -> bool) {
        let job = self.job.clone();
        let settings = job.pool().in_force().watch();
        let is_stale = |this: &mut Self| this.has_next() || this.window_size() != window;
        let is_interrupted = || settings.is_notified() || is_interrupted();
        self.wait(self.next_item(), Deadline::NEVER, is_stale, is_interrupted);
    }

    // For a live map, which brings the items itself.

    pub(super) fn replace_input(&mut self, input: Option<I>) -> Option<I> {
        mem::replace(&mut self.input, input)
    }

    pub(super) fn user_code(&self) -> &UserCode {
        self.job.pool().user_code()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffer.len() == 0
    }

    pub(super) fn pulled(&self) -> u64 {
        self.buffer.yielded() + self.buffer.len() as u64
    }

    /// How many items may have been pulled in all.
    pub(super) fn credit(&mut self) -> u64 {
        self.live_window = self.window_size();
        let window = self.window.limit().unwrap_or(self.live_window);
        self.buffer.yielded().saturating_add(window as u64)
    }

    /// Adds `items`, whose pulling took the time `spent`.
    pub(super) fn extend(&mut self, items: VecDeque<I::Item>, spent: Duration) {
        if !items.is_empty() {
            self.window.record(items.len(), spent);
        }
        for item in items {
            (self.buffer).push(item, |segment, base| self.job.add_segment(segment, base));
            self.job.add_item();
        }
        self.report_progress();
    }

    pub(super) fn try_next(&mut self) -> Option<Result<R, Payload>> {
        self.buffer
            .take()
            .or_else(|| self.has_next().then(|| self.buffer.take())?)
    }

    pub(super) fn wait_for_next(&mut self, is_interrupted: impl Fn() -> bool) {
        self.wait_within(self.live_window, is_interrupted);
    }

    fn report_progress(&self) {
        self.set_yielded(self.window.limit().is_none().then(|| self.buffer.yielded()));
    }

    fn window_size(&self) -> usize {
        let (job, slot_bytes) = (&self.job, Reader::<I::Item, R>::SLOT_BYTES);
        (self.window).size(
            job.pool(),
            job.item_time(),
            slot_bytes,
            self.buffer.yielded(),
        )
    }

    fn set_yielded(&self, yielded: Option<u64>) {
        (self.job).set_yielded(yielded, || self.workers.post_driver());
    }

    /// A window that the user set is filled beyond `window` when no result is ready.
    fn can_pull(&self, window: usize) -> bool {
        self.input.is_some() && self.buffer.len() < self.window.limit().unwrap_or(window)
    }

    /// Stops early if the input ends or turns slow. A pull may block until the items before it have
    /// been run, so each goes to the workers at once, and none is held back meanwhile.
    fn pull_up_to(&mut self, pending: usize) {
        if self.input.is_some() && self.buffer.len() < pending {
            self.set_yielded(None);
        }
        let (job, mut group) = (&*self.job, 1);
        while self.buffer.len() < pending {
            let Some(input) = &mut self.input else { return };
            let most = group.min(pending - self.buffer.len());
            let (start, mut pulls, mut has_driver) = (Instant::now(), 0, true);
            // A driver given up may be the sign of a long pull, so that too ends a group.
            while pulls < most && has_driver {
                let Some(item) = input.next() else {
                    return job.pool().user_code().drop_each(self.input.take());
                };
                (self.buffer).push(item, |segment, base| job.add_segment(segment, base));
                has_driver = job.add_item();
                pulls += 1;
            }
            (self.window).record(pulls, Instant::now().saturating_duration_since(start));
            if !has_driver {
                job.driver().offer(|| self.workers.post_driver());
            }
            if self.window.is_input_slow() {
                return;
            }
            group = self.window.group_after(group, job.item_time());
        }
    }

    /// Whether `Buffer::take` has something to give.
    fn has_next(&mut self) -> bool {
        match self.order {
            Order::OfInput => self.buffer.is_done(self.buffer.cursor()),
            Order::OfCompletion => self.buffer.skip_to(self.job.frontier()),
        }
    }

    fn next_item(&self) -> u64 {
        match self.order {
            Order::OfInput => self.buffer.cursor(),
            Order::OfCompletion => ANY_ITEM,
        }
    }

    /// Gives a quick result the chance to go out before a slow pull, or lets fast items pile up so
    /// that one wake-up serves many.
    fn wait_briefly(&mut self, window: usize) {
        let item_time = self.job.item_time();
        if self.can_pull(window) && self.window.is_input_slow() {
            if let Some(grace) = self.window.grace(item_time) {
                self.wait_before_pull(Deadline::after(grace));
            }
        } else if item_time < SLOW && self.buffer.ahead() > 0 {
            let item = self.buffer.cursor() + self.buffer.ahead().min(window) as u64 / 2;
            let is_done = |this: &mut Self| this.buffer.is_done(item);
            self.wait(item, Deadline::after(BATCH_WAIT), is_done, || false);
        }
    }

    /// A worker that ran an item meanwhile would leave spare ones without input, so it only parks.
    fn wait_before_pull(&mut self, deadline: Deadline) {
        if !self.job.forks().has_spare_worker() {
            return self.wait(self.next_item(), deadline, Self::has_next, || false);
        }
        self.job.signal().register(self.next_item());
        if !self.has_next() {
            while !self.job.signal().is_notified() && deadline.park() {}
        }
        self.job.signal().deregister();
    }

    /// Waits for `item`, unless a last look says that it `is_done`.
    fn wait(
        &mut self,
        item: u64,
        deadline: Deadline,
        is_done: impl FnOnce(&mut Self) -> bool,
        is_interrupted: impl Fn() -> bool,
    ) {
        self.job.signal().register(item);
        if !is_done(self) {
            let signal = self.job.signal();
            let done = || signal.is_notified() || deadline.has_passed() || is_interrupted();
            self.job.forks().wait_until(done, || _ = deadline.park());
        }
        self.job.signal().deregister();
    }
}

impl<I: Iterator, R> Drop for Consumer<'_, I, R> {
    fn drop(&mut self) {
        self.job.stop();
        self.workers.close();
        self.job.pool().user_code().drop_each(self.input.take());
        if self.buffer.len() > 0 {
            let buffer = mem::replace(&mut self.buffer, Buffer::new());
            (self.job).abandon(buffer.into_readers(|outcome| self.job.discard(outcome)));
        }
    }
}
