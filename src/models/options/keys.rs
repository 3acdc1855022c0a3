//! A key's turn, and the submitters that wait under it.

use std::pin::Pin;
use std::task::{Context, Wake, Waker};

use millpond_core::scheduler::withdraw;
use millpond_core::submit::{Request, Submission, policy};
use millpond_core::sync::AtomicUsize;
use millpond_core::sync::Ordering::Relaxed;
use millpond_core::task::{Blank, Entry, HandleRef, Options};

use super::*;

/// Has a worker run a task with the key until the door opens.
fn take_the_turn(pool: &Pool) -> Door {
    let door = Door::shut();
    keyed(pool).execute(door.waiter()).unwrap();
    settle();
    door
}

#[test]
fn a_turn_passing_against_a_submit() {
    model(2, 1, || {
        let (pool, first) = (prestarted(2).build().unwrap(), Door::shut());
        let written = Arc::new(AtomicUsize::new(0));
        let (wait, seen) = (first.waiter(), written.clone());
        let write = move || (wait(), written.store(1, Relaxed)).1;
        keyed(&pool).execute(write).unwrap();
        let second = race(|| {
            first.open();
            keyed(&pool).submit(move || seen.load(Relaxed)).unwrap()
        });
        assert_eq!(second.join().unwrap(), 1);
        check_accounts(&pool);
    });
}

#[test]
fn a_turn_passing_against_a_cancel() {
    model(2, 1, || {
        let pool = one_worker();
        let first = take_the_turn(&pool);
        let [second, third] = [(); 2].map(|()| Watched::submit(keyed(&pool)));
        let cancelled = race(|| {
            first.open();
            second.handle.cancel()
        });
        assert_eq!(second.outcome().is_err(), cancelled);
        third.outcome().unwrap();
        check_accounts(&pool);
    });
}

/// A task with a key, and the cell that a handle would hide.
struct WithCell(Option<HandleRef<()>>);

impl Submission for WithCell {
    fn request(&self) -> Request {
        Request {
            key: Some(0),
            ..Request::default()
        }
    }

    fn build(&mut self) -> Entry {
        let options = Options {
            key: self.request().key,
            ..Options::default()
        };
        let (task, cell) = Blank::allocate().fill(|| (), options).with_handle();
        self.0 = Some(cell);
        Entry::Cell(task)
    }

    fn offer(&mut self) -> Option<bool> {
        None
    }
}

fn submit_cell(pool: &Pool) -> HandleRef<()> {
    let mut task = WithCell(None);
    policy::submit(pool.scheduler(), &mut task).unwrap();
    task.0.unwrap()
}

#[test]
fn a_turn_passing_against_the_last_worker_retiring() {
    model(2, 1, || {
        let builder = prestarted(1).thread_factory(failing(|earlier| earlier > 0));
        let pool = builder.allow_core_timeout(true).build().unwrap();
        let worker = occupy(&pool);
        let [first, mut second] = [(); 2].map(|()| submit_cell(&pool));
        // A cancel in two halves, so that the worker is idle while a task waits for its key.
        let (claimed, _) = first.claim_to_drop().unwrap();
        worker.open();
        race(|| {
            expire_keep_alive();
            withdraw::withdraw(pool.scheduler(), claimed, TaskError::Cancelled);
        });
        second.take().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_surplus_worker_passes_its_turn_on() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let workers = [take_the_turn(&pool), occupy(&pool)];
        let second = Watched::submit(keyed(&pool));
        pool.reconfigure(|config| (config.core_size, config.max_size) = (1, 1))
            .unwrap();
        race(|| workers.iter().for_each(Door::open));
        second.outcome().unwrap();
        assert_eq!(pool.stats().pool_size, 1);
        check_accounts(&pool);
    });
}

/// The numbers of the tasks that have run, in order.
#[derive(Clone, Default)]
struct Order(Arc<Mutex<Vec<usize>>>);

impl Order {
    fn task(&self, number: usize) -> impl FnOnce() + Send + use<> {
        let order = self.clone();
        move || order.0.lock().unwrap().push(number)
    }

    fn get(&self) -> Vec<usize> {
        self.0.lock().unwrap().clone()
    }
}

/// A pool whose one worker has the turn until the door opens, with task 0 filling the key.
fn full_key(rejection: Rejection) -> (Pool, Door, Order) {
    let builder = prestarted(1).queue_capacity(1).rejection(rejection);
    let (pool, order) = (builder.build().unwrap(), Order::default());
    let turn = take_the_turn(&pool);
    keyed(&pool).execute(order.task(0)).unwrap();
    (pool, turn, order)
}

fn wait_under_the_key(pool: &Pool, task: impl FnOnce() + Send + 'static) {
    beside(pool, |pool| keyed(pool).execute(task).unwrap());
    settle();
}

#[test]
fn two_submitters_under_one_key_keep_their_order() {
    model(1, 1, || {
        let (pool, turn, order) = full_key(Rejection::Block);
        wait_under_the_key(&pool, order.task(1));
        race(|| {
            turn.open();
            keyed(&pool).execute(order.task(2)).unwrap();
        });
        assert_eq!(order.get(), [0, 1, 2]);
        check_accounts(&pool);
    });
}

#[test]
fn a_submitter_that_leaves_a_key_wakes_the_next() {
    model(2, 1, || {
        let (pool, turn, order) = full_key(Rejection::Block);
        let mut future = Box::pin(keyed(&pool).submit_async(order.task(1)));
        let context = &mut Context::from_waker(Waker::noop());
        assert!(future.as_mut().poll(context).is_pending());
        wait_under_the_key(&pool, order.task(2));
        race(|| {
            turn.open();
            drop(future);
        });
        assert_eq!(order.get(), [0, 2]);
        check_accounts(&pool);
    });
}

#[test]
fn a_submitter_under_a_key_against_shutdown() {
    model(2, 1, || {
        let (pool, turn, order) = full_key(Rejection::Block);
        race(|| {
            beside(&pool, Pool::shutdown);
            keyed(&pool).execute(order.task(1)).unwrap_err();
        });
        turn.open();
        settle();
        assert_eq!((order.get(), pool.state()), (vec![0], RunState::Terminated));
    });
}

#[test]
fn a_lent_priority_against_the_turn_passing() {
    model(2, 1, || {
        let (pool, order, end) = (one_worker(), Order::default(), Door::shut());
        let turn = take_the_turn(&pool);
        let submit = |priority, task| keyed(&pool).priority(priority).execute(task).unwrap();
        submit(Priority::Low, order.task(0));
        // Unless the worker takes the first of these, it runs the key's tasks before the second.
        pool.execute(end.waiter()).unwrap();
        pool.execute(order.task(2)).unwrap();
        race(|| {
            turn.open();
            submit(Priority::High, order.task(1));
        });
        end.open();
        settle();
        assert_eq!(order.get(), [0, 1, 2]);
        check_accounts(&pool);
    });
}

#[test]
fn a_lent_priority_against_a_second_worker() {
    model(1, 1, || {
        let (pool, order) = (prestarted(2).build().unwrap(), Order::default());
        let turn = take_the_turn(&pool);
        let submit = |priority, task| keyed(&pool).priority(priority).execute(task).unwrap();
        submit(Priority::Low, order.task(0));
        race(|| {
            turn.open();
            submit(Priority::High, order.task(1));
        });
        assert_eq!(order.get(), [0, 1]);
        check_accounts(&pool);
    });
}

#[test]
fn eviction_under_a_key_against_the_turn_passing() {
    model(2, 1, || {
        let (pool, turn, order) = full_key(Rejection::DiscardOldest);
        race(|| {
            turn.open();
            keyed(&pool).execute(order.task(1)).unwrap();
        });
        assert_eq!(order.get(), [0, 1][pool.stats().discarded as usize..]);
        check_accounts(&pool);
    });
}

#[test]
fn eviction_by_a_plain_task_against_the_turn_passing() {
    model(2, 1, || {
        let (pool, turn, order) = full_key(Rejection::DiscardOldest);
        race(|| {
            turn.open();
            pool.execute(order.task(1)).unwrap();
        });
        let mut ran = order.get();
        ran.sort();
        assert_eq!(ran, [0, 1][pool.stats().discarded as usize..]);
        check_accounts(&pool);
    });
}

#[test]
fn a_submitter_against_the_first_task_of_its_key_starting() {
    model(2, 1, || {
        let builder = prestarted(1).queue_capacity(1).rejection(Rejection::Block);
        let (pool, first) = (builder.build().unwrap(), Door::shut());
        let worker = occupy(&pool);
        keyed(&pool).execute(first.waiter()).unwrap();
        race(|| {
            worker.open();
            keyed(&pool).execute(|| ()).unwrap();
        });
        first.open();
        settle();
        check_accounts(&pool);
    });
}

struct Slow(Door);

impl Wake for Slow {
    fn wake(self: Arc<Self>) {
        self.0.wait();
    }
}

#[test]
fn a_slow_waker_against_a_cancel_of_the_next_task() {
    model(2, 1, || {
        let (pool, first, waking) = (one_worker(), Door::shut(), Door::shut());
        let mut handle = keyed(&pool).submit(first.waiter()).unwrap();
        let next = Watched::submit(keyed(&pool));
        let waker = Waker::from(Arc::new(Slow(waking.clone())));
        let polled = Pin::new(&mut handle).poll(&mut Context::from_waker(&waker));
        assert!(polled.is_pending());
        let cancelled = race(|| {
            first.open();
            next.handle.cancel()
        });
        // The worker is free, though it is still in the waker.
        assert!(cancelled && pool.scheduler().gate().backlog() == -1);
        waking.open();
        settle();
        next.outcome().unwrap_err();
        check_accounts(&pool);
    });
}

#[test]
fn a_worker_reaching_a_blocked_task_against_the_turn_passing() {
    model(1, 1, || {
        let pool = prestarted(2).build().unwrap();
        let workers = [take_the_turn(&pool), occupy(&pool)];
        let second = Watched::submit(keyed(&pool));
        race(|| workers.iter().rev().for_each(Door::open));
        second.outcome().unwrap();
        check_accounts(&pool);
    });
}

#[test]
fn a_keyed_task_against_shutdown_now() {
    model(2, 1, || {
        let (pool, ran) = (one_worker(), Counter::default());
        let worker = occupy(&pool);
        high(&pool).key(()).execute(ran.task()).unwrap();
        let returned = race(|| {
            worker.open();
            pool.shutdown_now()
        });
        assert_eq!(ran.get() + returned.len(), 1);
        check_accounts(&pool);
    });
}
