//! Errors and panics: which one comes out, what is skipped, and that everything drops once.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::case::{Case, Loop, for_all_cases};
use crate::ledger::{Ledger, Planned, Tracked};
use crate::support::Counter;

/// At least one index below `len`, with the ends likely.
fn any_places(case: &Case, len: usize) -> BTreeSet<usize> {
    let mut rng = case.rng();
    let count = rng.choice([1, 1, 2, 5, len]).unwrap();
    let place = |_| match rng.u8(..8) {
        0 => 0,
        1 => len - 1,
        _ => rng.usize(..len),
    };
    (0..count).map(place).collect()
}

/// Items of which some panic when they are dropped unused.
fn panicking_items<'a>(case: &Case, ledger: &'a Ledger, len: usize) -> Vec<Tracked<'a>> {
    let places = any_places(case, len);
    let item = |index| ledger.track(index, places.contains(&index));
    (0..len).map(item).collect()
}

/// Runs a loop whose closure panics at `places`. Results and accumulators come from `make`.
fn panic_in_loop<'a>(
    case: &Case,
    items: Vec<Tracked<'a>>,
    places: &BTreeSet<usize>,
    make: impl Fn() -> Tracked<'a> + Sync,
) -> Planned {
    let visit = |item: Tracked<'_>| {
        case.work();
        let index = item.into_index();
        if places.contains(&index) {
            Planned::Closure(index).raise();
        }
    };
    let map = |item| {
        visit(item);
        make()
    };
    let step = |sum: Tracked<'_>, item| {
        sum.into_index();
        map(item)
    };
    let merge = |left: Tracked<'a>, right: Tracked<'a>| {
        right.into_index();
        left
    };
    let outcome = Planned::catch(|| match case.any_loop() {
        Loop::MapVec => drop(case.pool().map_vec(items, map)),
        Loop::Fold => drop(case.pool().fold(items, &make, step, merge)),
        Loop::TryMapVec => drop(case.pool().try_map_vec(items, |it| Ok::<_, ()>(map(it)))),
        Loop::Reduce => drop(case.pool().reduce(items, map, merge)),
        unordered => drop(case.collect(unordered, items, visit)),
    });
    outcome.expect_err("the panic was lost")
}

#[test]
fn the_earliest_error_wins_and_every_item_before_it_ran() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let places = any_places(case, len);
        let earliest = *places.first().unwrap();
        let visits = Mutex::new(vec![0; len]);
        let outcome = case.pool().try_for_each(ledger.items(len), |item| {
            case.work();
            let index = item.into_index();
            visits.lock().unwrap()[index] += 1;
            if places.contains(&index) {
                return Err(ledger.track(index, false));
            }
            Ok(())
        });
        assert_eq!(outcome.map_err(Tracked::into_index), Err(earliest));
        let visits = visits.into_inner().unwrap();
        assert!(visits[..=earliest].iter().all(|&count| count == 1));
        assert!(visits.iter().all(|&count| count <= 1));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn every_loop_that_can_fail_gives_the_earliest_error_and_drops_the_rest() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let (places, pool) = (any_places(case, len), case.pool());
        let check = |item: Tracked<'_>| {
            case.work();
            let made = ledger.track(item.into_index(), false);
            match places.contains(&made.index()) {
                true => Err(made),
                false => Ok(made),
            }
        };
        let init = || ledger.track(0, false);
        let error = match case.rng().bool() {
            true => pool.try_map_vec(ledger.items(len), check).err(),
            false => (pool.try_fold(ledger.items(len), init, |_, it| check(it), |a, _| a)).err(),
        };
        assert_eq!(error.map(Tracked::into_index), places.first().copied());
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn an_error_ends_a_range_that_could_never_be_finished() {
    for_all_cases(|case| {
        let place = case.any_len() as u64;
        let check = |n: u64| {
            case.work();
            if n < place { Ok(()) } else { Err(n) }
        };
        let pool = case.pool();
        assert_eq!(pool.try_for_each(0..=u64::MAX, check), Err(place));
        let from_start = |n: i128| check(n.abs_diff(i128::MIN).try_into().unwrap_or(u64::MAX));
        let outcome = pool.try_for_each(i128::MIN..i128::MAX, from_start);
        assert_eq!(outcome, Err(place));
    });
}

#[test]
fn one_failure_stops_the_threads_that_met_none() {
    for_all_cases(|case| {
        let (pool, place) = (case.pool(), case.any_len());
        let check = |n| if n == place { Err(n) } else { Ok(()) };
        assert_eq!(pool.try_for_each(0..usize::MAX, check), Err(place));

        let visit = |n| {
            case.work();
            check(n).unwrap_or_else(|n| Planned::Closure(n).raise());
        };
        let outcome = Planned::catch(|| pool.for_each(0..usize::MAX, visit));
        assert_eq!(outcome, Err(Planned::Closure(place)));
    });
}

#[test]
fn a_panic_resumes_in_the_caller_and_everything_drops_once() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let places = any_places(case, len);
        let panic = panic_in_loop(case, ledger.items(len), &places, || ledger.track(0, false));
        assert!(matches!(panic, Planned::Closure(index) if places.contains(&index)));
        ledger.assert_each_dropped_once();
        case.assert_gives(0..len, |n| n, 0..len);
    });
}

#[test]
fn a_panic_in_init_or_merge_drops_everything_once() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len());
        let (calls, fatal_call) = (Counter::new(), case.rng().usize(1..=5));
        let accumulator = |count| {
            if calls.bump() == fatal_call {
                Planned::Closure(fatal_call).raise();
            }
            ledger.track(count, false)
        };
        let step = |count: Tracked<'_>, _item| {
            case.work();
            ledger.track(count.into_index() + 1, false)
        };
        let merge = |a: Tracked<'_>, b: Tracked<'_>| accumulator(a.into_index() + b.into_index());
        let (pool, items) = (case.pool(), ledger.items(len));
        let outcome = Planned::catch(|| pool.fold(items, || accumulator(0), step, merge));
        let expected = if calls.get() < fatal_call {
            Ok(len)
        } else {
            Err(Planned::Closure(fatal_call))
        };
        assert_eq!(outcome.map(Tracked::into_index), expected);
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn errors_and_panics_together_give_one_of_them() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let (errors, panics) = (any_places(case, len), any_places(case, len));
        let outcome = Planned::catch(|| {
            case.pool().try_for_each(ledger.items(len), |item| {
                case.work();
                match item.into_index() {
                    index if panics.contains(&index) => Planned::Closure(index).raise(),
                    index if errors.contains(&index) => Err(ledger.track(index, false)),
                    _ => Ok(()),
                }
            })
        });
        match outcome.map(|result| result.map_err(Tracked::into_index)) {
            Ok(Err(index)) => assert_eq!(Some(&index), errors.union(&panics).next()),
            Err(Planned::Closure(index)) => assert!(panics.contains(&index)),
            other => panic!("{other:?}"),
        }
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn skipped_items_may_panic_on_drop_after_a_panic() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let (items, places) = (panicking_items(case, &ledger, len), any_places(case, len));
        panic_in_loop(case, items, &places, || ledger.track(0, false));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn results_and_accumulators_may_panic_on_drop_after_a_panic() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let (items, places) = (panicking_items(case, &ledger, len), any_places(case, len));
        panic_in_loop(case, items, &places, || ledger.track(0, true));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn skipped_items_and_later_errors_may_panic_on_drop_after_an_error() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len() + 1);
        let (items, places) = (panicking_items(case, &ledger, len), any_places(case, len));
        let (earliest, errors_panic) = (*places.first().unwrap(), case.rng().bool());
        let outcome = Planned::catch(|| {
            case.pool().try_for_each(items, |item| {
                case.work();
                match item.into_index() {
                    index if places.contains(&index) => Err(ledger.track(index, errors_panic)),
                    _ => Ok(()),
                }
            })
        });
        match outcome {
            Ok(result) => assert_eq!(result.map_err(Tracked::into_index), Err(earliest)),
            Err(panic) => assert_eq!(panic, Planned::Destructor),
        }
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn the_surplus_of_a_zip_may_panic_on_drop() {
    for_all_cases(|case| {
        let (ledger, len) = (Ledger::default(), case.any_len());
        let longer = || Vec::from_iter((0..len + 3).map(|index| ledger.track(index, index >= len)));
        let input = (longer(), 0..len, longer());
        let outcome = Planned::catch(|| {
            let results = case.collect(case.any_loop(), input, |(item, _, _)| item);
            results.len()
        });
        assert!(matches!(outcome, Err(Planned::Destructor)) || outcome == Ok(len));
        ledger.assert_each_dropped_once();
    });
}

#[test]
fn zero_sized_items_and_results_drop_once_after_a_panic() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Unit;
    impl Drop for Unit {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }

    for_all_cases(|case| {
        let len = case.any_len() + 1;
        let place = case.rng().usize(..len);
        let input = (0..len, Vec::from_iter((0..len).map(|_| Unit)));
        let outcome = Planned::catch(|| {
            case.collect(case.any_loop(), input, |(index, unit)| {
                if index == place {
                    Planned::Closure(index).raise();
                }
                unit
            })
        });
        assert_eq!(outcome.err(), Some(Planned::Closure(place)));
        assert_eq!(DROPS.swap(0, SeqCst), len);
    });
}
