//! One live map, whose input stays blocked until the results so far have been yielded.

use std::sync::mpsc::{self, Sender};

use millpond::Pool;

use crate::random::Random;

pub fn run(pool: &Pool, random: &mut Random) {
    let (requests, input) = mpsc::channel();
    let (window, ordered) = (random.pick(&[1, 3, 64]), random.one_in(2));
    if ordered {
        let answers = pool.map(input, answer).window(window).live();
        converse(requests, answers, ordered, random);
    } else {
        let answers = pool.map_unordered(input, answer).window(window).live();
        converse(requests, answers, ordered, random);
    }
}

fn answer(request: usize) -> usize {
    3 * request + 1
}

fn converse(
    requests: Sender<usize>,
    mut answers: impl Iterator<Item = usize>,
    ordered: bool,
    random: &mut Random,
) {
    let send = |request| requests.send(request).unwrap();
    let mut sent = 0;
    for _ in 0..1 + random.below(4) {
        let batch = sent..sent + 1 + random.below(10);
        sent = batch.end;
        batch.clone().for_each(send);
        let mut yielded = Vec::from_iter(answers.by_ref().take(batch.len()));
        if !ordered {
            yielded.sort_unstable();
        }
        assert_eq!(yielded, Vec::from_iter(batch.map(answer)));
    }
    if random.one_in(3) {
        // Hangs if the drop waits for the input, which is still open.
        (sent..sent + random.below(10)).for_each(send);
        drop(answers);
    } else {
        drop(requests);
        assert_eq!(answers.next(), None);
    }
}
