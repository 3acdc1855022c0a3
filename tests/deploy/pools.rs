//! Building pools from a file.

use std::sync::mpsc;
use std::thread;

use millpond::{ConfigFile, Pool, Pools, RejectReason};

use crate::{Deployed, PATIENCE, occupy};

const FILE: &str = "max_size = 1\nqueue_capacity = 0\n[pools.io]\nmax_size = 5\n[pools.cpu]";

#[test]
fn a_pool_obeys_the_top_level_keys() {
    let file = Deployed::new(FILE);
    let pool = Pool::from_file(&file.path).unwrap();
    let _busy = occupy(&pool);
    assert_eq!(
        pool.execute(|| ()).unwrap_err().reason(),
        RejectReason::Full
    );
}

#[test]
fn each_table_is_a_pool_with_its_own_threads() {
    let file = Deployed::new(FILE);
    let pools = Pools::from_file(&file.path).unwrap();
    assert_eq!(
        pools
            .iter()
            .map(|pool| pool.config().max_size)
            .collect::<Vec<_>>(),
        [1, 5]
    );
    assert!(pools.get("millpond").is_none());
    for name in ["cpu", "io"] {
        let task = pools
            .get(name)
            .unwrap()
            .submit(|| thread::current().name().unwrap().to_owned());
        assert!(
            task.unwrap()
                .join()
                .unwrap()
                .starts_with(&format!("{name}-"))
        );
    }
}

#[test]
fn named_pools_can_have_hooks() {
    let file = Deployed::new(FILE);
    let (report, reports) = mpsc::channel();
    let pools = Pools::build(&ConfigFile::load(&file.path).unwrap(), |name, builder| {
        let (report, name) = (report.clone(), name.to_owned());
        builder.after_task(move |_| report.send(name.clone()).unwrap())
    })
    .unwrap();
    pools.get("io").unwrap().execute(|| ()).unwrap();
    assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), "io");
}

#[test]
fn a_pool_spoiled_in_code_is_named() {
    let file = Deployed::new(FILE);
    let error = Pools::build(&ConfigFile::load(&file.path).unwrap(), |_, builder| {
        builder.core_size(0).max_size(0)
    });
    assert!(
        error
            .unwrap_err()
            .to_string()
            .starts_with("pool \"cpu\": max_size = 0")
    );
}

#[test]
fn the_largest_settings_cost_nothing_until_used() {
    let file = Deployed::new(
        "core_size = 536870911\nqueue_capacity = 536870911\nkeep_alive = '500000000000y'",
    );
    let pool = Pool::from_file(&file.path).unwrap();
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    assert_eq!(pool.stats().pool_size, 1);
}
