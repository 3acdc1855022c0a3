//! Tasks: submitting them, their options, and their results.

pub(crate) mod blocking;
pub(crate) mod graph;
pub(crate) mod handle;
pub(crate) mod invoke;
pub(crate) mod key;
pub(crate) mod periodic;
pub(crate) mod retry;
pub(crate) mod submission;
pub(crate) mod submit;
pub(crate) mod task;
pub(crate) mod task_builder;
pub(crate) mod task_set;
