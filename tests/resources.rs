//! What a pool costs in allocations, heap, threads and idle CPU.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

#[path = "pool/support.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use millpond::{Pool, Priority, Rejection, UNBOUNDED};
use support::*;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The counts are the whole process's, so the tests take turns.
fn alone(test: impl FnOnce() + Send + 'static) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    watched_for(10 * PATIENCE, test);
}

fn allocations_per_item(items: usize, work: impl FnOnce()) -> f64 {
    let before = ALLOCATIONS.load(Relaxed);
    work();
    (ALLOCATIONS.load(Relaxed) - before) as f64 / items as f64
}

/// The `/proc` folders of the live threads of pools with the default name.
fn worker_threads() -> Vec<PathBuf> {
    let threads = fs::read_dir("/proc/self/task")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    threads
        .filter(|thread| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.starts_with("millpond-"))
        })
        .collect()
}

/// The size that a test runs at: in full when optimized, and a tenth in the everyday debug run.
const fn scaled(full: usize) -> usize {
    if cfg!(debug_assertions) {
        full / 10
    } else {
        full
    }
}

/// Repeats `cycle`, and checks that after a warm-up the heap stops growing.
#[track_caller]
fn assert_heap_levels_off(cycles: usize, mut cycle: impl FnMut()) {
    // Reclamation comes in waves, so the low-water marks of two stretches are compared.
    let mut least_heap_over = |cycles| {
        (0..cycles)
            .map(|_| {
                cycle();
                LIVE_BYTES.load(Relaxed)
            })
            .min()
            .unwrap()
    };
    least_heap_over(cycles / 10);
    let early = least_heap_over(cycles / 10);
    least_heap_over(cycles * 7 / 10);
    let late = least_heap_over(cycles / 10);
    assert!(
        late < early + (32 << 10),
        "the heap grew from {early} to {late} bytes"
    );
}

const TASKS: usize = 20_000;
/// Queues allocate a block for every few dozen tasks.
const QUEUE_BLOCKS: f64 = 0.05;

fn warm_pool() -> Pool {
    let pool = sized(1, 1, 256)
        .rejection(Rejection::Block)
        .build()
        .unwrap();
    in_task(&pool, |_| ());
    pool
}

#[test]
fn executing_a_small_closure_does_not_allocate() {
    alone(|| {
        let pool = warm_pool();
        pool.reconfigure(|config| config.queue_capacity = UNBOUNDED)
            .unwrap();
        let flood = |pool: &Pool| {
            (0..TASKS).for_each(|n| {
                let capture = [n; 3];
                pool.execute(move || _ = black_box(capture)).unwrap();
            })
        };
        let per_task = allocations_per_item(2 * TASKS, || {
            flood(&pool);
            pool.wait_idle();
            in_task(&pool, flood);
            pool.wait_idle();
        });
        assert!(per_task < QUEUE_BLOCKS, "{per_task}");
    });
}

#[test]
fn waiting_for_room_does_not_allocate() {
    alone(|| {
        let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
        let per_task = allocations_per_item(5000, || {
            (0..5000).for_each(|_| pool.execute(|| ()).unwrap())
        });
        assert!(per_task < QUEUE_BLOCKS, "{per_task}");
    });
}

#[test]
fn submit_and_join_allocate_once_or_use_old_memory() {
    fn per_task<const BYTES: usize>(pool: &Pool) -> f64 {
        allocations_per_item(5000, || {
            for n in 0..5000 {
                let large = [n as u8; BYTES];
                let handle = pool.submit(move || large).unwrap();
                // A join that has to park allocates a list of waiters.
                while !handle.is_finished() {
                    thread::yield_now();
                }
                assert_eq!(handle.join().unwrap(), large);
            }
        })
    }
    alone(|| {
        let pool = warm_pool();
        let (small, large) = (per_task::<320>(&pool), per_task::<1000>(&pool));
        assert!(small < 0.5 || cfg!(millpond_sanitized), "{small}");
        assert!((1.0..1.0 + QUEUE_BLOCKS).contains(&large), "{large}");
    });
}

#[test]
fn joining_forks_does_not_allocate() {
    alone(|| {
        fn leaves(depth: u32) -> usize {
            if depth == 0 {
                return 1;
            }
            let (left, right) = millpond::join(|| leaves(depth - 1), || leaves(depth - 1));
            left + right
        }
        let pool = pool(2, 2, 0);
        let per_join =
            allocations_per_item(1 << 16, || assert_eq!(pool.install(|| leaves(16)), 1 << 16));
        assert!(per_join < QUEUE_BLOCKS, "{per_join}");
    });
}

#[test]
fn no_setting_allocates_in_proportion_to_its_value() {
    alone(|| {
        let (before, huge) = (LIVE_BYTES.load(Relaxed), (1 << 29) - 1);
        let pool = sized(huge, huge, huge).timing(true).build().unwrap();
        in_task(&pool, |_| ());
        assert!(LIVE_BYTES.load(Relaxed) < before + (256 << 10));
    });
}

#[test]
fn an_idle_pool_uses_no_cpu() {
    alone(|| {
        // Two workers wait without a deadline, and two with one.
        let pool = sized(2, 4, 0)
            .timing(true)
            .queue_timeout(HOUR)
            .build()
            .unwrap();
        saturate(&pool).open();
        pool.join(|| (), || ());
        // The monitor has the name of the worker that started it, until it has set its own.
        let mut workers = Vec::new();
        eventually(|| {
            workers = worker_threads();
            workers.len() == 4
        });
        let activity = || {
            Vec::from_iter(workers.iter().map(|thread| {
                let status = fs::read_to_string(thread.join("status")).unwrap();
                Vec::from_iter(
                    status
                        .lines()
                        .filter(|line| line.starts_with("State:") || line.contains("ctxt_switches"))
                        .map(str::to_owned),
                )
            }))
        };
        eventually(|| {
            let before = activity();
            thread::sleep(Duration::from_millis(300));
            before.iter().all(|status| status[0].contains("sleeping")) && activity() == before
        });
    });
}

#[test]
fn growing_and_retiring_leaves_nothing_behind() {
    alone(|| {
        let pool = sized(0, 3, 0)
            .keep_alive(Duration::ZERO)
            .timing(true)
            .build()
            .unwrap();
        assert_heap_levels_off(scaled(10_000), || {
            let gate = Gate::new();
            let handles = [(); 3].map(|()| pool.submit(gate.task()).unwrap());
            gate.open();
            handles
                .into_iter()
                .for_each(|handle| handle.join().unwrap());
            eventually(|| pool.stats().pool_size == 0);
        });
        eventually(|| worker_threads().is_empty());
        // A thread that has exited keeps its stack mapped until it is joined or detached.
        assert!(
            fs::read_to_string("/proc/self/maps")
                .unwrap()
                .lines()
                .count()
                < 1000
        );
    });
}

#[test]
fn building_and_dropping_pools_leaves_nothing_behind() {
    alone(|| {
        assert_heap_levels_off(scaled(10_000), || {
            let pool = sized(2, 2, 4).prestart(true).build().unwrap();
            pool.execute(|| ()).unwrap();
            pool.join(|| (), || ());
        });
        eventually(|| worker_threads().is_empty());
    });
}

#[test]
fn cancelled_tasks_do_not_pile_up_in_a_stuck_pool() {
    alone(|| {
        let pool = pool(1, 1, 4);
        let submit_and_cancel = |pool: &Pool, pairs: usize| {
            assert_heap_levels_off(pairs, || assert!(pool.submit(|| ()).unwrap().cancel()))
        };
        let gate = occupy(&pool, 1);
        let oldest = pool.submit(|| 7).unwrap();
        submit_and_cancel(&pool, scaled(10_000_000));
        gate.open();
        assert_eq!(oldest.join().unwrap(), 7);
        in_task(&pool, move |pool| {
            submit_and_cancel(pool, scaled(1_000_000))
        });
    });
}

#[test]
fn tasks_run_by_join_do_not_pile_up() {
    alone(|| {
        in_task(&pool(1, 1, 4), |pool| {
            assert_heap_levels_off(scaled(1_000_000), || in_task(pool, |_| ()))
        });
    });
}

#[test]
fn abandoned_waits_for_room_do_not_pile_up() {
    alone(|| {
        let pool = pool(1, 1, 0);
        let gate = saturate(&pool);
        assert_heap_levels_off(scaled(200_000), || {
            pool.submit_timeout(Duration::from_nanos(1), || ())
                .unwrap_err();
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            assert!(
                std::pin::pin!(pool.submit_async(|| ()))
                    .poll(&mut context)
                    .is_pending()
            );
        });
        gate.open();
    });
}

#[test]
fn a_retired_workers_stack_is_freed_while_the_pool_runs() {
    alone(|| {
        const STACK: usize = 700 << 20;
        let has_stack = || {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            maps.lines().any(|line| {
                let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
                let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
                (end - start).abs_diff(STACK) < 1 << 20
            })
        };
        let pool = sized(0, 1, 0).keep_alive(BRIEF).stack_size(STACK);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool, 1);
        assert!(has_stack());
        gate.open();
        eventually(|| !has_stack());
    });
}

#[test]
fn destructors_that_other_crates_defer_may_call_the_pool() {
    alone(|| {
        let pool = sized(0, 2, 4).keep_alive(Duration::ZERO).build().unwrap();
        let (calls, mut deferred) = (Counter::new(), 0);
        // Only a worker's start or end collects them, since this thread only defers.
        while calls.get() < 200 {
            let guard = crossbeam_epoch::pin();
            for _ in 0..64 {
                guard.defer(with!(pool, calls => move || (pool.stats(), calls.bump())));
                deferred += 1;
            }
            drop(guard);
            in_task(&pool, |_| ());
            eventually(|| pool.stats().pool_size == 0);
        }
        while calls.get() < deferred {
            crossbeam_epoch::pin().flush();
        }
    });
}

#[test]
fn a_long_pool_name_leaves_the_workers_number_in_what_linux_shows() {
    alone(|| {
        let shown = || fs::read_to_string("/proc/thread-self/comm").unwrap();
        let own = || thread::current().name().unwrap().to_owned();
        for (name, short) in [
            ("image-thumbnail-workers", "image-thumbna-1"),
            ("ééééééééé", "éééééé-1"),
        ] {
            let pool = sized(1, 1, 0).name(name).build().unwrap();
            assert_eq!(pool.install(shown).trim_end(), short);
            assert_eq!(pool.install(own), format!("{name}-1"));
        }
    });
}

#[test]
fn an_idle_pool_gives_back_the_memory_of_a_burst() {
    type Submit = fn(&Pool, usize);
    let plain: Submit = |pool, _| pool.execute(|| ()).unwrap();
    let bursts: [(&str, Submit); 6] = [
        ("plain", plain),
        ("deadlines", |pool, _| {
            pool.task()
                .deadline(Instant::now() + HOUR)
                .execute(|| ())
                .unwrap()
        }),
        ("one key", |pool, _| {
            pool.task().key(0).execute(|| ()).unwrap()
        }),
        ("many keys", |pool, n| {
            pool.task().key(n).execute(|| ()).unwrap()
        }),
        ("low", |pool, _| {
            pool.task().priority(Priority::Low).execute(|| ()).unwrap()
        }),
        ("cancelled timers", |pool, _| {
            assert!(pool.task().delay(HOUR).submit(|| ()).unwrap().cancel())
        }),
    ];
    alone(move || {
        for (name, submit) in bursts {
            for policy in [Rejection::Abort, Rejection::DiscardOldest] {
                let pool = sized(1, 1, 1 << 21).rejection(policy).build().unwrap();
                let before = LIVE_BYTES.load(Relaxed);
                in_task(&pool, move |pool| {
                    (0..scaled(1_000_000)).for_each(|n| submit(pool, n))
                });
                pool.wait_idle();
                let kept = || LIVE_BYTES.load(Relaxed).saturating_sub(before);
                assert!(
                    comes_true(|| kept() < 2 << 20),
                    "{name}, {policy:?}: {} bytes",
                    kept()
                );
            }
        }
    });
}
