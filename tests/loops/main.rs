//! The loops against a plain loop, on random inputs and failures, and on quiet and busy pools.
//!
//! A failing case prints its seed, and `LOOPS_SEED` makes that the first case of every test. A seed
//! fixes what a case tries, but not how the threads interleave. `LOOPS_CASES` sets how many cases
//! each test runs:
//!
//! ```sh
//! LOOPS_CASES=10000 cargo test --release --test loops
//! ```

mod api;
mod busy;
mod case;
mod custom;
mod failures;
mod inputs;
mod ledger;
mod places;
mod sharing;
mod splitting;
#[path = "../pool/support.rs"]
mod support;
mod totals;
mod turns;
