//! Runs the Rust snippets of the manual as doctests.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/configuration.md")]
struct Configuration;

#[cfg(feature = "prometheus")]
#[doc = include_str!("../docs/operations.md")]
struct Operations;

#[doc = include_str!("../docs/scaling-out.md")]
struct ScalingOut;

#[doc = include_str!("../docs/batch.md")]
struct Batch;

#[doc = include_str!("../docs/task-options.md")]
struct TaskOptions;

#[doc = include_str!("../docs/pitfalls.md")]
struct Pitfalls;

#[doc = include_str!("../docs/from-java.md")]
struct FromJava;

#[cfg(feature = "rayon")]
#[doc = include_str!("../docs/from-rayon.md")]
struct FromRayon;
