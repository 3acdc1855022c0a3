//! Moves CPU work off a tokio runtime, with backpressure.
//!
//! ```text
//! cargo run --release --example tokio_offload
//! ```
//!
//! Requests arrive far faster than they can be served. `submit_async` holds the intake back until
//! the pool has room, without blocking the runtime's only thread: a timer on it keeps ticking.

use std::time::Duration;

use millpond::Pool;
use sha2::{Digest, Sha256};
use tokio::{task::JoinSet, time};

const REQUESTS: u32 = 200;
const HASH_ROUNDS: u32 = 100_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let pool = Pool::builder().queue_capacity(8).build()?;
    let ticker = tokio::spawn(report_regularly(pool.clone()));

    let mut replies = JoinSet::new();
    for request in 0..REQUESTS {
        let handle = pool.submit_async(move || derive_key(request)).await?;
        // The handle is a future. A server would await it and write the response.
        replies.spawn(handle);
    }
    let mut keys = Vec::new();
    while let Some(reply) = replies.join_next().await {
        keys.push(reply??);
    }

    ticker.abort();
    let rejected = pool.stats().rejected;
    println!("{} keys derived, {rejected} requests refused", keys.len());
    // Closing a pool waits for its threads, and so does dropping it: keep that off the runtime.
    tokio::task::spawn_blocking(move || pool.close()).await?;
    Ok(())
}

/// Slow on purpose, like a password hash.
fn derive_key(request: u32) -> [u8; 32] {
    let first = Sha256::digest(request.to_le_bytes());
    let last = (1..HASH_ROUNDS).fold(first, |digest, _| Sha256::digest(digest));
    last.into()
}

async fn report_regularly(pool: Pool) {
    let mut ticks = time::interval(Duration::from_millis(100));
    loop {
        let lateness = ticks.tick().await.elapsed();
        let stats = pool.stats();
        println!(
            "running {}, queued {}, done {:>3}; this tick was {lateness:.1?} late",
            stats.active, stats.queued, stats.completed
        );
    }
}
