//! Crossbeam's collector is shared by the whole process, so a worker may run any crate's
//! destructors. These tests have a process of their own because they fill it with hostile ones.

#[path = "pool/support.rs"]
mod support;

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::thread;

use support::*;

/// Leaves `destructor` to the collector, to be called only if a worker of pool `name` collects it.
fn leave_garbage(name: &'static str, destructor: impl FnOnce() + Send + 'static) {
    let guard = crossbeam_epoch::pin();
    guard.defer(move || (current_pool_name() == name).then(destructor));
    guard.flush();
}

#[test]
fn a_worker_that_runs_a_destructor_is_not_lent_to_a_caller() {
    watched(|| {
        let pool = sized(2, 2, 8).name("lent").build().unwrap();
        // A deque that has been used makes the other worker look at it before it parks.
        let busy = Gate::new();
        pool.execute(with!(busy => move || {
            millpond::join(|| (), || ());
            busy.wait();
        }))
        .unwrap();
        busy.await_arrivals(1);
        static CALLERS: Mutex<Vec<thread::JoinHandle<()>>> = Mutex::new(Vec::new());
        let shared = Counter::new();
        for _ in 0..1000 {
            leave_garbage(
                "lent",
                with!(pool, shared => move || {
                    let items = Counter::new();
                    let caller = with!(items => move || pool.for_each(0..1, |_| _ = items.bump()));
                    CALLERS.lock().unwrap().push(thread::spawn(caller));
                    thread::sleep(BRIEF);
                    (0..items.get()).for_each(|_| _ = shared.bump());
                }),
            );
            pool.submit(|| ()).unwrap().join().unwrap();
            thread::sleep(BRIEF / 40);
        }
        let shared = shared.get();
        busy.open();
        pool.close();
        (CALLERS.lock().unwrap().drain(..)).for_each(|caller| caller.join().unwrap());
        assert_eq!(shared, 0, "two threads were one worker");
    });
}

/// Has more forks waiting at once than a new deque has room for.
fn count_down(depth: usize) -> usize {
    match depth {
        0 => 0,
        _ => {
            let (rest, one) = millpond::join(|| count_down(depth - 1), || 1);
            rest + one
        }
    }
}

#[test]
fn destructors_that_fork_submit_and_panic_cost_no_work_and_no_worker() {
    watched(|| {
        let pool = sized(3, 3, millpond::UNBOUNDED).name("hostile");
        let pool = pool.stack_size(16 << 20).build().unwrap();
        let (collected, submitted, ran) = (Counter::new(), Counter::new(), Counter::new());
        while collected.get() < 20 {
            leave_garbage(
                "hostile",
                with!(pool, collected, submitted, ran => move || {
                    // One that panics as its thread exits aborts any program.
                    if collected.get() >= 20 {
                        return;
                    } else if count_down(3) == 3 && pool.execute(ran.task()).is_ok() {
                        submitted.bump();
                        collected.bump();
                    }
                    resume_unwind(Box::new(()));
                }),
            );
            let depth = in_task(
                &pool,
                with!(submitted, ran => move |pool| {
                    for _ in 0..300 {
                        pool.execute(ran.task()).unwrap();
                        submitted.bump();
                    }
                    count_down(300)
                }),
            );
            assert_eq!(depth, 300);
        }
        assert_eq!(stats_at_rest(&pool).pool_size, 3);
        pool.close();
        assert_eq!(ran.get(), submitted.get());
    });
}
