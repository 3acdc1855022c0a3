//! Handles as futures and `submit_async`, on tokio and polled by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use millpond::{RejectReason, Rejection, TaskError};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

fn single_threaded_tokio() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(OnWake(on_wake)).into()
}

/// A future that has been polled and is waiting.
struct Waiting<F> {
    future: Pin<Box<F>>,
    wakes: Counter,
}

impl<F: Future> Waiting<F> {
    #[track_caller]
    fn new(future: F) -> Self {
        let mut waiting = Self {
            future: Box::pin(future),
            wakes: Counter::new(),
        };
        assert!(waiting.poll().is_pending());
        waiting
    }

    /// Polls with a new waker, as an executor may after moving a task.
    fn poll(&mut self) -> Poll<F::Output> {
        self.wakes = Counter::new();
        self.future
            .as_mut()
            .poll(&mut Context::from_waker(&waker(self.wakes.task())))
    }

    /// Polls only when woken, so that a lost wake-up fails the test.
    #[track_caller]
    fn finish(mut self) -> F::Output {
        loop {
            eventually(|| self.wakes.get() > 0);
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}

#[test]
fn awaiting_a_handle_leaves_the_executor_free() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 4), Gate::new());
        single_threaded_tokio().block_on(async {
            let (held, panicking) = (
                pool.submit(gate.task()).unwrap(),
                pool.submit(boom).unwrap(),
            );
            tokio::spawn(async move { gate.open() });
            held.await.unwrap();
            assert!(matches!(panicking.await, Err(TaskError::Panicked(_))));
        });
    });
}

#[test]
fn a_handle_wakes_its_latest_waker_however_the_task_ends() {
    watched(|| {
        let pool = sized(1, 1, 2)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap();
        let gate = occupy(&pool, 1);
        let [evicted, run, dropped] = [1, 2, 3].map(|n| {
            let mut waiting = Waiting::new(pool.submit(move || n).unwrap());
            assert!(waiting.poll().is_pending());
            waiting
        });
        assert!(matches!(evicted.finish(), Err(TaskError::Discarded)));
        pool.shutdown_now().remove(0).run();
        assert_eq!(run.finish().unwrap(), 2);
        assert!(matches!(dropped.finish(), Err(TaskError::Cancelled)));
        gate.open();
    });
}

#[test]
fn a_handle_that_was_polled_can_still_be_joined() {
    watched(|| {
        let (pool, gate) = (pool(1, 1, 1), Gate::new());
        let mut handle = pool.submit(gate.task()).unwrap();
        drop(Waiting::new(&mut handle));
        let joiner = blocked(&pool, |_| handle.join());
        gate.open();
        joiner.join().unwrap().unwrap();
    });
}

#[test]
fn a_panicking_waker_costs_no_worker() {
    watched(|| {
        let pool = pool(1, 1, 1);
        let worker = in_task(&pool, |_| thread_id());
        let gate = occupy(&pool, 1);
        let mut handle = pool.submit(|| ()).unwrap();
        let mut submission = Box::pin(pool.submit_async(|| ()));
        let waker = waker(boom);
        let mut context = Context::from_waker(&waker);
        assert!(Pin::new(&mut handle).poll(&mut context).is_pending());
        assert!(submission.as_mut().poll(&mut context).is_pending());
        gate.open();
        handle.join().unwrap();
        drop(submission);
        assert_eq!(in_task(&pool, |_| thread_id()), worker);
    });
}

#[test]
fn submit_async_waits_for_room_without_blocking_under_every_policy() {
    watched(|| {
        for policy in POLICIES {
            let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
            let gate = saturate(&pool);
            single_threaded_tokio().block_on(async {
                tokio::spawn(async move { gate.open() });
                assert_eq!(
                    pool.submit_async(current_pool_name)
                        .await
                        .unwrap()
                        .await
                        .unwrap(),
                    "millpond"
                );
            });
            let stats = stats_at_rest(&pool);
            assert_eq!((stats.completed, stats.rejected), (3, 0));
        }
    });
}

#[test]
fn submit_async_is_woken_by_cancel_reconfigure_and_shutdown() {
    watched(|| {
        let pool = pool(1, 1, 1);
        let gate = occupy(&pool, 1);
        let queued = pool.submit(|| ()).unwrap();

        let mut waiting = Waiting::new(pool.submit_async(|| ()));
        assert!(waiting.poll().is_pending());
        queued.cancel();
        waiting.finish().unwrap();

        let waiting = Waiting::new(pool.submit_async(|| ()));
        pool.reconfigure(|config| config.queue_capacity = 2)
            .unwrap();
        waiting.finish().unwrap();

        let waiting = Waiting::new(pool.submit_async(|| 7));
        pool.shutdown();
        let rejected = waiting.finish().unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::ShutDown);
        assert_eq!(rejected.into_inner()(), 7);
        gate.open();
    });
}

#[test]
fn a_dropped_submit_async_loses_neither_a_place_nor_a_wake_up() {
    watched(|| {
        for (room_first, dropped) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
            let (pool, probe) = (pool(1, 1, 1), Probe::new());
            let gate = occupy(&pool, 1);
            let queued = pool.submit(|| ()).unwrap();
            let mut waiters =
                Vec::from([(); 2].map(|()| Waiting::new(pool.submit_async(probe.task()))));
            if room_first {
                queued.cancel();
            }
            drop(waiters.remove(dropped));
            assert_eq!(probe.runs_and_drops(), (0, 1));
            queued.cancel();
            waiters.remove(0).finish().unwrap();
            assert_eq!(refusal(pool.try_submit(|| ())), Some(RejectReason::Full));
            gate.open();
            stats_at_rest(&pool);
            assert_eq!(probe.runs_and_drops(), (1, 2));
        }
    });
}

#[test]
fn a_submit_async_that_is_never_polled_again_does_not_hold_up_other_submitters() {
    watched(|| {
        let pool = pool(1, 1, 0);
        let gate = saturate(&pool);
        let _neglected = Waiting::new(pool.submit_async(|| ()));
        let behind = Waiting::new(pool.submit_async(|| 7));
        gate.open();
        assert_eq!(behind.finish().unwrap().join().unwrap(), 7);
    });
}

#[test]
fn patient_and_impatient_tokio_tasks_share_a_small_pool() {
    watched(|| {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .enable_time()
            .build()
            .unwrap();
        let (pool, probe) = (pool(2, 2, 1), Probe::new());
        let clients = Vec::from_iter((0..16).map(|client| {
            runtime.spawn(with!(pool, probe => async move {
                let mut accepted = 0;
                for _ in 0..100 {
                    let submission = pool.submit_async(probe.task());
                    let handle = if client % 2 == 0 {
                        submission.await
                    } else {
                        tokio::select! {
                            biased;
                            handle = submission => handle,
                            () = tokio::task::yield_now() => continue,
                        }
                    };
                    handle.unwrap().await.unwrap();
                    accepted += 1;
                }
                accepted
            }))
        }));
        let accepted: usize = clients
            .into_iter()
            .map(|client| runtime.block_on(client).unwrap())
            .sum();
        assert_eq!(stats_at_rest(&pool).completed, accepted as u64);
        assert_eq!(probe.runs_and_drops(), (accepted, 1600));

        let gate = saturate(&pool);
        let timed = runtime.block_on(async {
            tokio::time::timeout(Duration::from_millis(1), pool.submit_async(|| ())).await
        });
        assert!(timed.is_err(), "the pool gained a place");
        gate.open();
    });
}
