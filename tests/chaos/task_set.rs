//! One `TaskSet`, whose outcomes must be those of the members that it accepted.

use std::thread;

use millpond::{Pool, TaskError};

use crate::ledger::{self, Ticket};
use crate::producer::poll_once;
use crate::random::Random;

pub const MOST_MEMBERS: usize = 40;

/// Submits a member for each ticket, and returns the numbers of those that were refused.
pub fn run(pool: &Pool, tickets: Vec<Ticket>, random: &mut Random) -> Vec<usize> {
    let mut set = pool.task_set();
    let (mut members, mut refused, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for ticket in tickets {
        let (id, kind) = (ticket.id, random.below(16));
        let submission = set.submit(move || {
            ticket.mark_run();
            match kind {
                0 => ledger::planned_panic(),
                1..4 => thread::yield_now(),
                _ => {}
            }
            id
        });
        match submission {
            Ok(()) => members.push(id),
            Err(_) => refused.push(id),
        }
        // Taking some early makes the set use their places again.
        outcomes.extend(match random.below(8) {
            0 => set.next(),
            1 => set.try_next(),
            2 => poll_once(set.next_async()).flatten(),
            _ => None,
        });
        assert_eq!(set.len(), members.len() - outcomes.len());
    }

    let drained = !random.one_in(4);
    if drained {
        outcomes.extend(set.by_ref());
        assert_eq!(outcomes.len(), members.len());
    }
    drop(set);

    let mut ran = Vec::from_iter(members.into_iter().filter(|&id| ledger::has_run(id)));
    let mut panics = 0;
    for outcome in outcomes {
        match outcome {
            Ok(id) => {
                let place = ran.iter().position(|&it| it == id);
                ran.swap_remove(place.expect("one outcome for each member that ran"));
            }
            Err(TaskError::Panicked(_)) => panics += 1,
            Err(_) => {}
        }
    }
    // A member of a dropped set may have run without its outcome being taken.
    assert!(
        panics == ran.len() || (!drained && panics < ran.len()),
        "{panics} panics for members {ran:?}, which ran and gave no value"
    );
    refused
}
