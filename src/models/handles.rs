//! A task's cell: who gets to claim it, who reads its result, and who frees it.

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use millpond_core::sync::check::watching_frees;
use millpond_core::task::{Entry, QueueRef};

use super::support::*;
use crate::{Pool, RunState, TaskError, TaskHandle};

#[test]
fn run_against_cancel_against_inline_claim() {
    model(1, 1, || {
        let (pool, ran) = (prestarted(2).build().unwrap(), Counter::default());
        let shared = Arc::new(OnceLock::<TaskHandle<()>>::new());
        let seen = shared.clone();
        let joiner = occupy_then(&pool, move |_| seen.get().unwrap().run_if_on_worker());
        let runner = occupy(&pool);
        let handle = shared.get_or_init(|| pool.submit(ran.task()).unwrap());
        let cancelled = race(|| {
            [joiner, runner].iter().for_each(Door::open);
            handle.cancel()
        });
        assert_eq!((ran.get(), ran.tasks_alive()), (usize::from(!cancelled), 0));
        let stats = pool.stats();
        assert_eq!((stats.completed + stats.cancelled, stats.queued), (3, 0));
        match Arc::into_inner(shared).unwrap().take().unwrap().join() {
            Ok(()) => assert!(!cancelled),
            Err(error) => assert!(cancelled && matches!(error, TaskError::Cancelled)),
        }
    });
}

#[test]
fn join_against_the_result() {
    model(3, 1, || {
        let pool = prestarted(1).build().unwrap();
        let answer = race(|| pool.submit(|| 42).unwrap().join());
        assert_eq!(answer.unwrap(), 42);
    });
}

#[test]
fn cancel_against_the_last_worker_of_a_closed_pool() {
    model(2, 1, || {
        let pool = prestarted(1).build().unwrap();
        let worker = occupy(&pool);
        let queued = pool.submit(|| ()).unwrap();
        pool.shutdown();
        race(|| {
            worker.open();
            queued.cancel();
        });
        assert_eq!(pool.state(), RunState::Terminated);
    });
}

type Order = Arc<Mutex<Vec<usize>>>;
type Four = [TaskHandle<()>; 4];

fn submit_four(pool: &Pool, order: &Order) -> Four {
    [0, 1, 2, 3].map(|number| {
        let order = order.clone();
        let task = move || order.lock().unwrap().push(number);
        pool.submit(task).unwrap()
    })
}

/// Has a worker put the four tasks on its deque, and stay busy until the door opens.
fn submit_four_on_a_worker(pool: &Pool, order: &Order) -> (Four, Door) {
    let (door, (sender, receiver)) = (Door::shut(), mpsc::channel());
    let (own, order, wait) = (pool.clone(), order.clone(), door.waiter());
    let task = move || {
        sender.send(submit_four(&own, &order)).unwrap();
        wait();
    };
    pool.execute(task).unwrap();
    settle();
    (receiver.try_recv().unwrap(), door)
}

/// Has two cancels compact the queues while the one worker that can take the tasks starts on them.
fn compact_while([_, _, third, fourth]: Four, order: &Order, start_worker: impl FnOnce()) {
    assert!(fourth.cancel());
    race(|| {
        beside(&(), move |_| third.cancel());
        start_worker();
    });
    assert!(order.lock().unwrap().starts_with(&[0, 1]));
}

#[test]
fn compacting_the_injector_against_a_worker_coming_free() {
    model(2, 1, || {
        let (pool, order) = (prestarted(1).build().unwrap(), Order::default());
        let worker = occupy(&pool);
        compact_while(submit_four(&pool, &order), &order, worker.opener());
    });
}

#[test]
fn compacting_a_deque_against_its_worker_coming_free() {
    model(2, 2, || {
        let (pool, order) = (prestarted(1).build().unwrap(), Order::default());
        let (handles, worker) = submit_four_on_a_worker(&pool, &order);
        compact_while(handles, &order, worker.opener());
    });
}

#[test]
fn compacting_a_deque_against_a_thief_starting() {
    model(2, 2, || {
        let (hook, starts, order) = (Door::shut(), Counter::default(), Order::default());
        let start = hook.opener();
        let hold_the_second = move || {
            starts.add();
            (starts.get() == 2).then(|| hook.wait());
        };
        let builder = prestarted(1).on_thread_start(hold_the_second);
        let pool = builder.max_size(2).build().unwrap();
        let (handles, owner) = submit_four_on_a_worker(&pool, &order);
        pool.reconfigure(|config| config.core_size = 2).unwrap();
        compact_while(handles, &order, start);
        owner.open();
    });
}

#[test]
fn the_two_owners_of_a_cell_let_go_at_once() {
    model(4, 2, || {
        let ran = Counter::default();
        let (queue_ref, cell) = QueueRef::new(ran.task(), None);
        watching_frees(|| {
            race(|| {
                beside(&(), |_| drop(queue_ref));
                drop(cell);
            });
        });
        assert_eq!(ran.tasks_alive(), 0);
    });
}

#[test]
fn dropping_a_handle_against_its_result() {
    model(4, 2, || {
        let results = Counter::default();
        let result = results.task();
        let (queue_ref, cell) = QueueRef::new(|| result, None);
        let mut entry = Entry::Cell(queue_ref);
        watching_frees(|| {
            race(|| {
                beside(&(), move |_| {
                    let ended = entry.claim_to_run().unwrap().run();
                    ended.publish(&(), || ());
                });
                drop(cell);
            });
        });
        assert_eq!(results.tasks_alive(), 0);
    });
}
