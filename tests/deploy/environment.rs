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
