//! The flood of empty tasks, each with one option.

use std::time::{Duration, Instant};

use millpond::{Pool, Priority};

use super::{TaskOption, TaskWork, pools, tasks};
use crate::{
    contender::Contender,
    sample::{Load, Runner},
    tally::tick,
};

const PRIORITIES: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
/// No round outlasts it.
const DISTANT: Duration = Duration::from_secs(600);

pub fn runner(who: Contender, option: TaskOption, load: Load) -> Runner {
    match who {
        Contender::Millpond => {
            let (pool, count) = (pools::millpond(load.workers), load.operations);
            Box::new(move || {
                tasks::time_until_all_ran(count, || submit_all(&pool, option, count as usize))
            })
        }
        Contender::Execute => tasks::runner(Contender::Millpond, TaskWork::Flood, load),
        // Rayon has no options, so it is spared their work.
        _ => tasks::runner(who, TaskWork::Flood, load),
    }
}

fn submit_all(pool: &Pool, option: TaskOption, count: usize) {
    match option {
        TaskOption::Name => {
            for _ in 0..count {
                pool.task().name("tick").execute(tick).unwrap();
            }
        }
        TaskOption::Priority => {
            for &priority in PRIORITIES.iter().cycle().take(count) {
                pool.task().priority(priority).execute(tick).unwrap();
            }
        }
        TaskOption::Key(keys) => {
            for key in (0..keys).cycle().take(count) {
                pool.task().key(key).execute(tick).unwrap();
            }
        }
        TaskOption::Deadline => {
            // Each is later than the last, as with a fixed timeout, but costs no read of the clock.
            let first = Instant::now() + DISTANT;
            for number in 0..count as u64 {
                let deadline = first + Duration::from_nanos(100 * number);
                pool.task().deadline(deadline).execute(tick).unwrap();
            }
        }
    }
}
