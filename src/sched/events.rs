//! What the `tracing` feature adds. Without it, all of this compiles to nothing.
//!
//! A subscriber is user code, so nothing here is called under a lock.

/// Emits an event about a pool.
#[cfg(feature = "tracing")]
macro_rules! event {
    ($pool:expr, $level:ident, $message:literal $(, $field:ident = $value:expr)*) => {{
        let pool: &$crate::sched::Shared = $pool;
        pool.contain(|| {
            let name = || pool.config.lock().name.clone();
            tracing::$level!(target: "millpond", pool = name().as_str(), $($field = $value,)* $message);
        });
    }};
}

#[cfg(not(feature = "tracing"))]
macro_rules! event {
    ($pool:expr, $level:ident, $message:literal $(, $field:ident = $value:expr)*) => {
        let _ = || { $(let _ = $value;)* };
    };
}

pub(super) use event;

/// Evaluates `$use` with the closure `$task` made to run in the span that is current now.
#[cfg(feature = "tracing")]
macro_rules! in_current_span {
    ($task:ident => $use:expr) => {
        match $crate::work::unwind::catch(tracing::Span::current) {
            Ok(span) if !span.is_none() => {
                let $task = move || span.in_scope($task);
                $use
            }
            _ => $use,
        }
    };
}

#[cfg(not(feature = "tracing"))]
macro_rules! in_current_span {
    ($task:ident => $use:expr) => {
        $use
    };
}

pub(crate) use in_current_span;
