//! What the `tracing` feature adds. Without it, all of this compiles to nothing.
//!
//! A subscriber is user code, so nothing here is called under a lock.

#[cfg(feature = "tracing")]
mod chain;
#[cfg(feature = "tracing")]
mod origin;
#[cfg(feature = "tracing")]
mod subscriber;

#[cfg(feature = "tracing")]
pub use {origin::Origin, subscriber::unless_reporting};

/// Emits an event about a pool.
macro_rules! event {
    ($pool:expr, $level:ident, $message:literal $(, $field:ident = $value:expr)*) => {{
        #[cfg(feature = "tracing")]
        $pool.user_code().contain(|| {
            let name = || $pool.settings().name;
            $crate::trace::unless_reporting(|| {
                tracing::$level!(target: "millpond", pool = name().as_str(), $($field = $value,)* $message);
            });
        });
        #[cfg(not(feature = "tracing"))]
        let _ = || { $(let _ = $value;)* };
    }};
}

/// Evaluates `$use` with the closure `$work` made to run in the current span and subscriber.
#[cfg(feature = "tracing")]
#[macro_export]
macro_rules! in_current_span {
    ($work:ident $(($argument:ident: $type:ty))? => $use:expr) => {
        match $crate::trace::Origin::current() {
            Some(origin) => {
                let $work = move |$($argument: $type)?| origin.enter(|| $work($($argument)?));
                $use
            }
            None => $use,
        }
    };
}

/// Evaluates `$use`.
#[cfg(not(feature = "tracing"))]
#[macro_export]
macro_rules! in_current_span {
    ($work:ident $(($argument:ident: $type:ty))? => $use:expr) => {
        $use
    };
}

pub(crate) use event;
pub use in_current_span;

/// Never made: there is no subscriber to follow.
#[cfg(not(feature = "tracing"))]
pub struct Origin {}

#[cfg(not(feature = "tracing"))]
impl Origin {
    #[inline(always)]
    pub fn current() -> Option<Self> {
        None
    }

    pub fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }
}
