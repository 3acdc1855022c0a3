//! Telling the pool that a worker is about to wait.

use millpond_core::worker::Worker;

/// Calls `f`, which may block, and lets the pool use another worker meanwhile.
///
/// A worker inside it does not count toward `core_size`: if work waits and no worker is idle,
/// another starts, up to `max_size`. Once `f` has returned, the extra worker takes no more work
/// until it is needed again, and retires after `keep_alive`. On a thread that is no pool's worker,
/// this only calls `f`.
///
/// ```
/// let pool = millpond::Pool::builder().core_size(1).max_size(2).build()?;
/// let (send, receive) = std::sync::mpsc::channel();
/// let waiter = pool.submit(move || millpond::blocking(|| receive.recv()))?;
/// pool.execute(move || send.send(42).unwrap())?;
/// assert_eq!(waiter.join()??, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    struct Blocked<'a>(&'a Worker);

    impl Drop for Blocked<'_> {
        fn drop(&mut self) {
            self.0.set_blocked(false);
        }
    }

    Worker::with_current(|worker| {
        let _blocked = worker.filter(|it| it.set_blocked(true)).map(Blocked);
        f()
    })
}
