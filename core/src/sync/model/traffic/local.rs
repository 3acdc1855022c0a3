//! Thread-locals of the simulated threads. They are never destroyed.

use std::any::Any;
use std::cell::RefCell;
use std::ptr;

use super::machine;

/// One thread's values, each with the address of its key.
type Values = Vec<(usize, &'static dyn Any)>;

std::thread_local! {
    static VALUES: RefCell<Vec<Values>> = const { RefCell::new(Vec::new()) };
}

pub struct LocalKey<T>(pub fn() -> T);

impl<T: 'static> LocalKey<T> {
    pub fn with<R>(&'static self, read: impl FnOnce(&T) -> R) -> R {
        let (thread, key) = (machine::current(), ptr::from_ref(self).addr());
        let value = VALUES.with_borrow_mut(|threads| {
            threads.resize_with(threads.len().max(thread + 1), Vec::new);
            let own = &mut threads[thread];
            let found = own.iter().find(|it| it.0 == key).map(|it| it.1);
            found.unwrap_or_else(|| {
                let value: &dyn Any = Box::leak(Box::new(self.0()));
                own.push((key, value));
                value
            })
        });
        read(value.downcast_ref().expect("a key has one type"))
    }
}
