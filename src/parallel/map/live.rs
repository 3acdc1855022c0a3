//! A map whose input is read on a thread of its own.
//!
//! The reader pulls an item only while it has *credit*, which the consumer gives as it yields. The
//! consumer never joins the reader, which may be blocked in the input for good.

use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::mem;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{Deadline, Instant, Mutex, WaitList, thread, unwind};

use super::consumer::Consumer;

struct Channel<I: Iterator> {
    state: Mutex<State<I>>,
    reader: WaitList,
    consumer: WaitList,
}

struct State<I: Iterator> {
    /// Here until the reader has started.
    input: Option<I>,
    items: VecDeque<I::Item>,
    /// What reading those took.
    spent: Duration,
    /// How many items may be read in all. `None` once the map is dropped.
    credit: Option<u64>,
    /// Set when the input has ended, or panicked.
    end: Option<Result<(), Payload>>,
}

impl<I: Iterator> Channel<I> {
    /// Credit counts from the start of the map, which had `pulled` items before it went live.
    fn read(&self, pulled: u64) {
        let Some(mut input) = self.state.lock().input.take() else {
            return;
        };
        let read_all = || {
            for count in pulled.. {
                let may_go_on = || self.state.lock().credit.is_none_or(|credit| count < credit);
                self.reader.wait_until(Deadline::NEVER, may_go_on);
                let (is_wanted, start) = (self.state.lock().credit.is_some(), Instant::now());
                let Some(item) = is_wanted.then(|| input.next()).flatten() else {
                    break;
                };
                let mut state = self.state.lock();
                state.spent += Instant::now().saturating_duration_since(start);
                state.items.push_back(item);
                drop(state);
                self.consumer.notify_all();
            }
        };
        let end = unwind::catch(read_all);
        let end = match (end, unwind::catch(|| drop(input))) {
            (Err(first), Err(second)) => Err((first, unwind::dispose(second)).0),
            (read, dropped) => read.and(dropped),
        };
        self.state.lock().end = Some(end);
        self.consumer.notify_all();
    }
}

/// What the reader leaves after the map has been dropped.
impl<I: Iterator> Drop for State<I> {
    fn drop(&mut self) {
        (self.items.drain(..)).for_each(|item| unwind::ignore(|| drop(item)));
        unwind::ignore(|| self.end = None);
    }
}

pub(super) struct Live<'a, I: Iterator, R> {
    consumer: Consumer<'a, I, R>,
    /// `None` before the first `next`, and if no thread could be started: the consumer then has
    /// the input.
    channel: Option<Arc<Channel<I>>>,
    has_begun: bool,
}

impl<'a, I: Iterator<Item: Send> + Send + 'static, R> Live<'a, I, R> {
    pub(super) fn new(consumer: Consumer<'a, I, R>) -> Self {
        Self {
            consumer,
            channel: None,
            has_begun: false,
        }
    }

    fn start_reader(&mut self) {
        let Some(input) = self.consumer.replace_input(None) else {
            return;
        };
        let channel = Arc::new(Channel {
            state: Mutex::new(State {
                input: Some(input),
                items: VecDeque::new(),
                spent: Duration::ZERO,
                credit: Some(0),
                end: None,
            }),
            reader: WaitList::default(),
            consumer: WaitList::default(),
        });
        let (own, builder) = (
            channel.clone(),
            thread::Builder::new().name("millpond-input".into()),
        );
        let pulled = self.consumer.pulled();
        match builder.spawn(move || own.read(pulled)) {
            Ok(_detached) => self.channel = Some(channel),
            Err(_) => {
                _ = self
                    .consumer
                    .replace_input(channel.state.lock().input.take())
            }
        }
    }
}

impl<I: Iterator<Item: Send> + Send + 'static, R> Iterator for Live<'_, I, R> {
    type Item = R;

    fn next(&mut self) -> Option<R> {
        if !mem::replace(&mut self.has_begun, true) {
            self.start_reader();
        }
        let Some(channel) = &self.channel else {
            return self.consumer.next();
        };
        self.consumer.come_back();
        loop {
            let mut state = channel.state.lock();
            let (items, spent) = (mem::take(&mut state.items), mem::take(&mut state.spent));
            let has_ended = state.end.is_some();
            state.credit = Some(self.consumer.credit());
            drop(state);
            channel.reader.notify_all();
            self.consumer.extend(items, spent);
            if let Some(outcome) = self.consumer.try_next() {
                self.consumer.go_away();
                return Some(outcome.unwrap_or_else(|payload| resume_unwind(payload)));
            } else if has_ended && self.consumer.is_empty() {
                self.consumer.finish();
                let end = channel.state.lock().end.replace(Ok(()));
                return end?.map_or_else(|payload| resume_unwind(payload), |()| None);
            }
            let entry = channel.consumer.watch();
            self.consumer.wait_for_next(|| {
                let state = channel.state.lock();
                let has_news = !state.items.is_empty() || state.end.is_some() != has_ended;
                drop(state);
                has_news || entry.is_notified()
            });
        }
    }
}

impl<I: Iterator<Item: Send> + Send + 'static, R> FusedIterator for Live<'_, I, R> {}

impl<I: Iterator, R> Drop for Live<'_, I, R> {
    fn drop(&mut self) {
        if let Some(channel) = &self.channel {
            let mut state = channel.state.lock();
            state.credit = None;
            let (items, end) = (mem::take(&mut state.items), state.end.take());
            drop(state);
            channel.reader.notify_all();
            self.consumer.user_code().drop_each(items);
            self.consumer.user_code().drop_each(end);
        }
    }
}
