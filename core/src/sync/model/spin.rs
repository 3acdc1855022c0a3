//! Spinning with no budget. Polls that find nothing would only multiply the schedules.

use super::thread;

pub struct Spin;

impl Spin {
    pub fn new() -> Self {
        Self
    }

    pub fn long() -> Self {
        Self
    }

    pub fn pause(&mut self) -> bool {
        false
    }

    pub fn delay(_: u32) {}

    pub fn until(mut done: impl FnMut() -> bool) -> bool {
        done()
    }

    pub fn wait_for(done: impl Fn() -> bool) {
        while !done() {
            thread::yield_now();
        }
    }

    pub fn back_off(&mut self) {
        thread::yield_now();
    }
}
