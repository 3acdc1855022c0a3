//! A binary tree of spawns in one scope.

use super::pools;
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
    tally::{Tally, tick},
};

pub fn runner(who: Contender, load: Load) -> Runner {
    let nodes = load.operations;
    let run_tree: Box<dyn Fn()> = match who {
        Contender::Millpond => {
            let pool = pools::millpond(load.workers);
            Box::new(move || pool.scope(|scope| spawn_on_millpond(scope, nodes)))
        }
        Contender::Rayon => {
            let pool = pools::rayon(load.workers);
            Box::new(move || pool.scope(|scope| spawn_on_rayon(scope, nodes)))
        }
        _ => unreachable!("{who:?} has no scope"),
    };
    Box::new(move || {
        let tally = Tally::start();
        let (sample, ()) = time(nodes, &run_tree);
        assert_eq!(tally.count(), nodes, "spawns run when the scope ended");
        sample
    })
}

/// Defines a function that spawns the root of a tree of `nodes` nodes.
macro_rules! spawn_tree {
    ($name:ident, $scope:ty) => {
        fn $name(scope: &$scope, nodes: u64) {
            if nodes > 0 {
                scope.spawn(move |scope| {
                    tick();
                    $name(scope, nodes / 2);
                    $name(scope, (nodes - 1) / 2);
                });
            }
        }
    };
}

spawn_tree!(spawn_on_millpond, millpond::Scope<'_>);
spawn_tree!(spawn_on_rayon, rayon::Scope<'_>);
