//! Which ways of making a pool read the environment.

use std::env;
use std::process::Command;
use std::thread;

use millpond::{Config, Pool};

use crate::Deployed;

/// Sets the variable by running itself in a child process, as other tests share this one.
#[test]
fn only_a_file_and_the_global_pool_read_variables() {
    if env::var("MILLPOND_NAME").as_deref() != Ok("outside") {
        let child = Command::new(env::current_exe().unwrap())
            .arg("only_a_file_and_the_global_pool_read_variables")
            .env("MILLPOND_NAME", "outside")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}");
        return;
    }
    let file = Deployed::new("name = 'file'");
    assert_eq!(
        Pool::from_file(&file.path).unwrap().config().name,
        "outside"
    );
    let (worker, ()) = millpond::join(|| thread::current().name().unwrap().to_owned(), || ());
    assert!(worker.starts_with("outside-"), "{worker}");

    let pool = Pool::builder().build().unwrap();
    assert_eq!(pool.config().name, "millpond");
    assert_eq!(
        serde_json::from_str::<Config>("{}").unwrap().name,
        "millpond"
    );
    let _watcher = pool.watch(&file.path).unwrap();
    assert_eq!(pool.config().name, "outside");
}

#[test]
fn the_global_pool_ignores_only_the_faulty_variables() {
    let variables = [
        ("MILLPOND_NAME", "valid"),
        ("MILLPOND_KEEP_ALIVE", "60"),
        ("MILLPOND_MAX_POOL_SIZE", "many"),
        ("MILLPOND_MAX_SIZE", "1"),
        ("MILLPOND_CORE_SIZE", "8"),
        ("MILLPOND_TIMNG", "on"),
        ("MILLPOND_IO__MAX_SIZE", "4"),
    ];
    if !crate::is_alone(
        "the_global_pool_ignores_only_the_faulty_variables",
        &variables,
    ) {
        return;
    }
    let worker = || thread::current().name().unwrap().to_owned();
    assert_eq!(
        millpond::join(worker, worker),
        ("valid-1".into(), "valid-1".into())
    );
    let expected = [
        "did you mean MILLPOND_TIMING?",
        "MILLPOND_KEEP_ALIVE: keep_alive = \"60\": a duration needs a unit",
        "MILLPOND_MAX_POOL_SIZE: ",
        "(MILLPOND_CORE_SIZE is ignored)",
    ];
    let warnings = Pool::env_warnings();
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    for (warning, part) in warnings.iter().zip(expected) {
        assert!(warning.contains(part), "{warning}");
    }
}
