//! Parallel quicksort: `join` lends the two halves of a borrowed slice to the pool's workers.
//!
//! ```text
//! cargo run --release --example quicksort
//! ```

use std::{
    hash::{BuildHasher, RandomState},
    time::Instant,
};

use millpond::Pool;

const LENGTH: u32 = 10_000_000;
/// Pieces this small are enough to keep the workers busy, and the standard sort is faster on them.
const CUT_OFF: usize = 100_000;

fn main() -> anyhow::Result<()> {
    let random = RandomState::new();
    let mut numbers: Vec<u64> = (0..LENGTH).map(|index| random.hash_one(index)).collect();
    let mut expected = numbers.clone();

    let start = Instant::now();
    expected.sort_unstable();
    println!("sort_unstable: {:.0?} on one thread", start.elapsed());

    let pool = Pool::builder().build()?;
    let start = Instant::now();
    pool.install(|| quicksort(&mut numbers));
    let (elapsed, threads) = (start.elapsed(), pool.stats().largest_pool_size);
    println!("quicksort:     {elapsed:.0?} on a pool of {threads}");

    anyhow::ensure!(numbers == expected, "the two sorts disagree");
    Ok(())
}

fn quicksort<T: Ord + Send>(items: &mut [T]) {
    if items.len() <= CUT_OFF {
        return items.sort_unstable();
    }
    // Splitting at the true median keeps the recursion shallow on sorted or repetitive input.
    let (lower, _pivot, higher) = items.select_nth_unstable(items.len() / 2);
    // Inside `install`, the free function uses that pool.
    millpond::join(|| quicksort(lower), || quicksort(higher));
}
