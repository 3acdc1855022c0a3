//! What a map's consumer and workers share.
//!
//! Its [`Driver`] is out whenever an item may be started.
//!
//! An item may not be started more than a default window ahead of the consumer. That matters only
//! when items turn slow after many were pulled.

use std::mem;
use std::time::Duration;

use millpond_core::forks::Driver;
use millpond_core::scheduler::Scheduler;
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{
    AtomicBool, AtomicU64, CachePadded, Instant, MODELLED, Mutex, Ordering, Spin, fence,
    fence_after_rmw,
};
use millpond_core::task::Publisher;
use millpond_core::trace::Origin;
use millpond_core::worker::{MapForks, Worker};

use super::chunks::{Chunk, Chunks};
use super::signal::Signal;
use super::slots::{Reader, Segment};
use super::window::{self, Average, SLOW, fits};

/// Long enough to make a driver's trip through the scheduler negligible.
const CHUNK_TIME: Duration = Duration::from_micros(200);
const LONGEST_CHUNK: usize = if MODELLED { 3 } else { 4096 };
/// A worker reads the clock after about this long, to notice if the items have turned slow, and
/// after a number of items within these bounds.
const CHECK_TIME: Duration = Duration::from_micros(2);
const ITEMS_A_CHECK: (usize, usize) = (32, 128);

/// Workers let the consumer pull this many items that take less than `CHEAP` before they claim.
const DISTANCE: u64 = 128;
const CHEAP: Duration = Duration::from_nanos(500);

struct Progress<T, R> {
    chunks: Chunks<T, R>,
    item_time: Average,
    /// How many results the consumer has yielded, if that is to limit the workers.
    yielded: Option<u64>,
}

pub(super) struct Job<T, R> {
    /// The items put in so far.
    pulled: CachePadded<AtomicU64>,
    driver: CachePadded<Driver>,
    progress: CachePadded<Mutex<Progress<T, R>>>,
    item_nanos: CachePadded<AtomicU64>,
    signal: Signal,
    stopped: AtomicBool,
    forks: MapForks,
    origin: Option<Origin>,
    /// The segments of a dropped map, where items that had started still leave their results.
    abandoned: Mutex<Vec<Reader<T, R>>>,
}

impl<T, R> Job<T, R> {
    pub(super) fn new(forks: MapForks) -> Self {
        Self {
            pulled: CachePadded::default(),
            driver: CachePadded::default(),
            progress: CachePadded::new(Mutex::new(Progress {
                chunks: Chunks::new(),
                item_time: Average::default(),
                yielded: None,
            })),
            item_nanos: CachePadded::new(AtomicU64::new(SLOW.as_nanos() as u64)),
            signal: Signal::new(),
            stopped: AtomicBool::new(false),
            forks,
            origin: Origin::current(),
            abandoned: Mutex::default(),
        }
    }

    pub(super) fn forks(&self) -> &MapForks {
        &self.forks
    }

    pub(super) fn pool(&self) -> &Scheduler {
        self.forks.pool()
    }

    pub(super) fn signal(&self) -> &Signal {
        &self.signal
    }

    pub(super) fn item_time(&self) -> Duration {
        Duration::from_nanos(self.item_nanos.load(Ordering::Relaxed))
    }

    /// No item from this number on has been started.
    pub(super) fn frontier(&self) -> u64 {
        self.progress.lock().chunks.frontier()
    }

    pub(super) fn add_segment(&self, segment: Segment<T, R>, base: u64) {
        self.progress.lock().chunks.add_segment(segment, base);
    }

    /// Shows the workers one more item. Returns `false` if the driver is not out.
    #[inline]
    pub(super) fn add_item(&self) -> bool {
        // Release: pairs with `pulled`.
        self.pulled.fetch_add(1, Ordering::Release);
        fence_after_rmw();
        self.driver.is_out()
    }

    fn pulled(&self) -> u64 {
        // Acquire: pairs with `add_item`.
        self.pulled.load(Ordering::Acquire)
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Says how far the consumer has come. Has `post` post the driver, if that is needed.
    pub(super) fn set_yielded(&self, yielded: Option<u64>, post: impl FnOnce()) {
        let mut progress = self.progress.lock();
        progress.yielded = yielded;
        let end = self.end(&progress, self.pulled());
        let has_work = !self.driver.is_out() && progress.chunks.has_work(end);
        drop(progress);
        if has_work {
            self.driver.offer(post);
        }
    }

    /// The first item that may not be started.
    fn end(&self, progress: &Progress<T, R>, pulled: u64) -> u64 {
        // Twice the window, so that a small change in the items' time holds up nobody.
        let ahead = 2 * window::for_items(self.pool(), self.item_time()) as u64;
        (progress.yielded).map_or(pulled, |yielded| pulled.min(yielded + ahead))
    }

    /// Claims a chunk for the driver, and has `post_again` post it if work is left.
    pub(super) fn claim(&self, post_again: impl FnOnce()) -> Option<Chunk<T, R>> {
        let most = match self.item_time() {
            slow if slow >= SLOW => 1,
            fast => fits(fast, CHUNK_TIME).min(LONGEST_CHUNK),
        };
        self.keep_distance();
        self.driver.arrive();
        let mut progress = self.progress.lock();
        let end = self.end(&progress, self.pulled());
        let chunk = progress.chunks.claim(end, most, Instant::now());
        let has_work = progress.chunks.has_work(end);
        drop(progress);
        if has_work {
            self.driver.offer(post_again);
        }
        chunk
    }

    /// Lets a consumer that is pulling cheap items get ahead. Following close behind it would make
    /// both wait for every cache line, of the slots and of the allocator.
    fn keep_distance(&self) {
        if MODELLED || self.item_time() >= CHEAP {
            return;
        }
        let progress = self.progress.lock();
        let (claimed, mut is_pulling) = (progress.chunks.frontier(), progress.yielded.is_none());
        drop(progress);
        let mut pulled = self.pulled();
        while is_pulling && pulled - claimed < DISTANCE {
            Spin::delay(128);
            is_pulling = mem::replace(&mut pulled, self.pulled()) + 4 <= pulled;
        }
    }

    pub(super) fn run(&self, chunk: Chunk<T, R>, f: impl FnMut(T) -> R) {
        match &self.origin {
            Some(origin) => origin.enter(|| self.run_items(chunk, f)),
            None => self.run_items(chunk, f),
        }
    }

    /// Leaves the rest of the chunk to the driver if its items have turned slow. One slow stretch
    /// may be a lost time slice, so it takes two in a row.
    fn run_items(&self, chunk: Chunk<T, R>, mut f: impl FnMut(T) -> R) {
        let slow = (self.item_time() * 4).max(Duration::from_micros(5));
        let stretch = fits(self.item_time(), CHECK_TIME).clamp(ITEMS_A_CHECK.0, ITEMS_A_CHECK.1);
        let (first, start) = (chunk.span.start, Instant::now());
        let (mut at, mut checked, mut slow_stretches) = (first, start, 0);
        // Taking an item is the fence after the one before it.
        let mut notify_and_run = |at: usize, item| {
            fence_after_rmw();
            if at > first {
                self.signal.notify(chunk.base + at as u64 - 1);
            }
            f(item)
        };
        let (items, spent) = loop {
            let (from, len) = (at, if slow_stretches > 0 { 2 } else { stretch });
            let end = chunk.span.end.min(from + len);
            while at < end
                && !self.stopped.load(Ordering::Relaxed)
                && chunk.segment.run(at, |item| notify_and_run(at, item))
            {
                at += 1;
            }
            let before = mem::replace(&mut checked, Instant::now());
            let spent = checked.saturating_duration_since(before);
            let is_slow = at > from && spent > slow * (at - from) as u32;
            slow_stretches = if is_slow { slow_stretches + 1 } else { 0 };
            if slow_stretches == 2 {
                break (at - from, spent);
            } else if at < from + len || at == chunk.span.end {
                break (at - first, checked.saturating_duration_since(start));
            }
        };
        if at > first {
            Worker::count_items(self.pool(), at - first);
            self.record(items, spent, slow_stretches == 2);
            fence();
            self.signal.notify(chunk.base + at as u64 - 1);
        }
    }

    fn record(&self, items: usize, spent: Duration, forget_earlier: bool) {
        let average = &mut self.progress.lock().item_time;
        if forget_earlier {
            *average = Average::default();
        }
        average.record(items, spent);
        (self.item_nanos).store(average.get().as_nanos() as u64, Ordering::Relaxed);
    }

    /// Workers finish the items they are in, and start no more.
    pub(super) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
        let _segments = mem::replace(&mut self.progress.lock().chunks, Chunks::new());
        self.forks.take_back();
    }

    /// Drops what is in the segments now, and the rest when the last worker has left.
    pub(super) fn abandon(&self, mut readers: Vec<Reader<T, R>>) {
        self.clear(&mut readers);
        *self.abandoned.lock() = readers;
    }

    fn clear(&self, readers: &mut [Reader<T, R>]) {
        for (item, outcome) in readers.iter_mut().flat_map(Reader::drain) {
            self.pool().user_code().drop_each(item);
            outcome.into_iter().for_each(|it| self.discard(it));
        }
    }

    /// Drops an outcome that will never be yielded. A panic is reported instead of resumed.
    pub(super) fn discard(&self, outcome: Result<R, Payload>) {
        match outcome {
            Ok(result) => self.pool().user_code().drop_each([result]),
            Err(payload) => self.pool().user_code().absorb_panic(payload),
        }
    }
}

impl<T, R> Drop for Job<T, R> {
    fn drop(&mut self) {
        let mut readers = mem::take(&mut *self.abandoned.lock());
        self.clear(&mut readers);
    }
}
