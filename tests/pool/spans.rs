//! The `tracing` feature: spans follow tasks, and changes to the pool are events.

use std::fmt::{Debug, Write};
use std::sync::LazyLock;

use millpond::Rejection;
use tracing::{Event, Span, Subscriber, field::Field, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

/// The fields of every event with the target `millpond`. Workers see only a global subscriber.
static EVENTS: LazyLock<Log<String>> = LazyLock::new(|| {
    let events = Log::new();
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Recorder(events.clone())),
    )
    .unwrap();
    events
});

struct Recorder(Log<String>);

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(text, "{field}={value:?} ").unwrap()
        });
        // The other tests' pools report here too.
        if event.metadata().target() == "millpond" && text.contains("traced") {
            self.0.push(text);
        }
    }
}

fn current_span() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn a_task_runs_in_its_submitters_span_and_leaves_it_after() {
    watched(|| {
        LazyLock::force(&EVENTS);
        let (pool, seen) = (pool(1, 1, 4), Log::new());
        let note = || with!(seen => move || seen.push(current_span()));
        info_span!("starts a worker").in_scope(|| pool.execute(note()).unwrap());
        info_span!("queues").in_scope(|| pool.submit(note()).unwrap());
        info_span!("panics").in_scope(|| pool.execute(boom).unwrap());
        pool.execute(note()).unwrap();
        pool.wait_idle();
        assert_eq!(
            seen.entries(),
            [Some("starts a worker"), Some("queues"), None]
        );
    });
}

#[test]
fn the_span_follows_a_task_that_is_joined_or_handed_back() {
    watched(|| {
        LazyLock::force(&EVENTS);
        let pool = pool(1, 1, 4);
        let joined = in_task(&pool, |pool| {
            let handle = info_span!("inner").in_scope(|| pool.submit(current_span).unwrap());
            info_span!("joiner").in_scope(|| (handle.join().unwrap(), current_span()))
        });
        assert_eq!(joined, (Some("inner"), Some("joiner")));

        let gate = occupy(&pool, 1);
        let handle = info_span!("returned").in_scope(|| pool.submit(current_span).unwrap());
        pool.shutdown_now().remove(0).run();
        assert_eq!(handle.join().unwrap(), Some("returned"));
        gate.open();
    });
}

#[test]
fn growth_rejection_and_retirement_are_events() {
    watched(|| {
        let count = |word: &str| {
            EVENTS
                .entries()
                .iter()
                .filter(|event| event.contains(word))
                .count()
        };
        LazyLock::force(&EVENTS);
        let pool = sized(0, 2, 0).name("traced").build().unwrap();
        let gate = saturate(&pool);
        eventually(|| count("start") == 2);
        pool.execute(|| ()).unwrap_err();
        pool.reconfigure(|config| {
            (config.rejection, config.keep_alive) = (Rejection::Discard, BRIEF)
        })
        .unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!((count("reject"), count("retire")), (2, 0));
        gate.open();
        eventually(|| count("retire") == 2);
    });
}
