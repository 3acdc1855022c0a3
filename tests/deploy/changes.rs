//! What a reload tells the application, and what it gives the pools that it adds.

use std::sync::mpsc::{self, Receiver};

use millpond::{Builder, Change, ConfigFile, Pool, Pools, Watcher};

use crate::{Deployed, PATIENCE};

/// Each reload's changes as text, or its error.
struct Told {
    reloads: Receiver<Result<Vec<String>, String>>,
    watcher: Watcher,
}

impl Told {
    fn by(watcher: Watcher) -> Told {
        let (applied, reloads) = mpsc::channel();
        let refused = applied.clone();
        let watcher = watcher
            .on_change(move |changes| {
                _ = applied.send(Ok(changes.iter().map(Change::to_string).collect()));
            })
            .on_reload(move |outcome| {
                if let Err(error) = outcome {
                    _ = refused.send(Err(error.to_string()));
                }
            });
        Told { reloads, watcher }
    }

    #[track_caller]
    fn after(&self, file: &Deployed, text: &str) -> Result<Vec<String>, String> {
        file.write(text);
        self.reloads.recv_timeout(PATIENCE).unwrap()
    }
}

#[test]
fn a_reload_tells_what_it_changed_in_the_running_pool() {
    let file = Deployed::new("core_size = 1\nmax_size = 2");
    let pool = Pool::from_file(&file.path).unwrap();
    let told = Told::by(pool.watch(&file.path).unwrap());
    pool.reconfigure(|config| config.timing = true).unwrap();
    let text = "core_size = 1\nmax_size = 8\nrejection = 'block'";
    assert_eq!(
        told.after(&file, text).unwrap(),
        [
            r#"pool "millpond": max_size changed from 2 to 8"#,
            r#"pool "millpond": rejection changed from "abort" to "block""#,
            r#"pool "millpond": timing changed from true to false"#,
        ]
    );
    assert_eq!(told.after(&file, &format!("{text} # why")), Ok(vec![]));
}

#[test]
fn a_panic_in_on_change_does_not_silence_on_reload() {
    let file = Deployed::new("max_size = 1");
    let pool = Pool::from_file(&file.path).unwrap();
    let (report, outcomes) = mpsc::channel();
    let _watcher = (pool.watch(&file.path).unwrap())
        .on_change(|_| panic!("this panic is part of the test"))
        .on_reload(move |outcome| _ = report.send(outcome.is_ok()));
    file.write("max_size = 2");
    assert_eq!(outcomes.recv_timeout(PATIENCE), Ok(true));
}

#[test]
fn an_added_pool_gets_the_hooks_and_the_settings_that_its_table_leaves_out() {
    let file = Deployed::new("[pools.a]\nqueue_capacity = 1");
    let (report, ran_in) = mpsc::channel();
    let customize = move |name: &str, builder: Builder| {
        let (report, name) = (report.clone(), name.to_owned());
        (builder.after_task(move |_| report.send(name.clone()).unwrap()))
            .core_size(9)
            .queue_capacity(7)
    };
    let for_first = |name: &str, builder| customize.clone()(name, builder).max_size(9);
    let pools = Pools::build(&ConfigFile::load(&file.path).unwrap(), for_first).unwrap();
    let told = Told::by(pools.watch_with(&file.path, customize).unwrap());
    assert_eq!(
        (told.after(&file, "[pools.a]\n[pools.b]\nmax_size = 3")).unwrap(),
        [
            r#"pool "b": added"#,
            r#"pool "a": queue_capacity changed from 1 to 7"#
        ]
    );
    assert_eq!(told.watcher.warnings(), [""; 0]);
    let added = pools.get("b").unwrap();
    let config = added.config();
    assert_eq!((config.core_size, config.queue_capacity), (3, 7));
    added.execute(|| ()).unwrap();
    assert_eq!(ran_in.recv_timeout(PATIENCE).unwrap(), "b");
}

#[test]
fn an_added_pool_that_cannot_be_built_refuses_the_whole_edit() {
    let file = Deployed::new("[pools.a]\nmax_size = 1");
    let pools = Pools::from_file(&file.path).unwrap();
    let customize = |name: &str, builder: Builder| {
        assert!(name != "z", "this panic is part of the test");
        builder.queue_capacity(0)
    };
    let told = Told::by(pools.watch_with(&file.path, customize).unwrap());
    let valid = "[pools.a]\nmax_size = 2\n[pools.b]\n";
    for (more, reason) in [
        ("[pools.z]", "[pools.z]: the closure given"),
        ("rejection = 'discard-oldest'", "= 0 (set in code)"),
    ] {
        let error = told.after(&file, &format!("{valid}{more}")).unwrap_err();
        assert!(error.contains(reason), "{error}");
        let sizes = Vec::from_iter(pools.iter().map(|pool| pool.config().max_size));
        assert_eq!(sizes, [1]);
    }
    told.after(&file, &format!("{valid}timing = true")).unwrap();
    assert_eq!(pools.iter().count(), 2);
}

#[test]
fn watching_fails_if_a_table_that_is_new_already_cannot_be_built() {
    let file = Deployed::new("[pools.a]");
    let pools = Pools::from_file(&file.path).unwrap();
    file.write("[pools.a]\n[pools.b]\nrejection = 'discard-oldest'");
    let panics = pools.watch_with(&file.path, |_, _| panic!("this panic is part of the test"));
    let invalid = pools.watch_with(&file.path, |_, builder| builder.queue_capacity(0));
    for (watcher, reason) in [(panics, "panicked"), (invalid, "= 0 (set in code)")] {
        let error = watcher.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(pools.get("b").is_none());
}

#[test]
fn a_closed_set_gains_no_pool() {
    let closers: [fn(&Pools); 2] = [Pools::close, |pools| pools.close_within(PATIENCE).unwrap()];
    for close in closers {
        let file = Deployed::new("[pools.a]");
        let pools = Pools::from_file(&file.path).unwrap();
        let told = Told::by(pools.watch(&file.path).unwrap());
        close(&pools);
        assert_eq!(told.after(&file, "[pools.a]\n[pools.b]"), Ok(vec![]));
        assert!(pools.get("b").is_none());
    }
}

#[test]
fn a_set_that_closes_during_a_reload_gains_no_pool() {
    let file = Deployed::new("[pools.a]");
    let pools = Pools::from_file(&file.path).unwrap();
    let closing = pools.clone();
    let customize = move |_: &str, builder| {
        closing.close();
        builder
    };
    let told = Told::by(pools.watch_with(&file.path, customize).unwrap());
    assert_eq!(told.after(&file, "[pools.a]\n[pools.b]"), Ok(vec![]));
    assert!(pools.get("b").is_none());
}
