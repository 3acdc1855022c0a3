//! A key that a watched file leaves out returns to what a builder's setter gave it.

use std::sync::mpsc;
use std::time::Duration;

use millpond::{Builder, Config, ConfigFile, Growth, Pool, Pools, Rejection, UNBOUNDED};

use crate::{Deployed, PATIENCE};

/// Applies `text` once, as the start of a watch does.
fn apply(pool: &Pool, text: &str) -> Config {
    let file = Deployed::new(text);
    assert_eq!(pool.watch(&file.path).unwrap().last_error(), None);
    pool.config()
}

#[test]
fn every_setter_holds_while_the_file_leaves_its_key_out() {
    let time = Duration::from_secs(7);
    let builder = Pool::builder()
        .core_size(3)
        .max_size(5)
        .queue_capacity(7)
        .keep_alive(time)
        .rejection(Rejection::Block)
        .growth(Growth::Eager)
        .allow_core_timeout(true)
        .prestart(true)
        .name("coded")
        .stack_size(1 << 20)
        .queue_timeout(time)
        .timing(true)
        .timer_capacity(9)
        .slow_task(time);
    let pool = builder.build().unwrap();
    let built = pool.config();
    assert_eq!(apply(&pool, "# nothing"), built);
    let edited = apply(&pool, "timing = false\nslow_task = 'off'");
    assert_eq!((edited.timing, edited.slow_task), (false, None));
    pool.reconfigure(|config| config.queue_capacity = 8)
        .unwrap();
    assert_eq!(apply(&pool, "# nothing"), built);
}

#[test]
fn a_value_that_came_with_a_config_returns_to_its_default() {
    let file = Deployed::new("queue_capacity = 5\nmax_size = 900");
    let builder = Builder::from(Config::from_file(&file.path).unwrap());
    let pool = builder.timing(true).build().unwrap();
    let mut expected = Config::default();
    expected.timing = true;
    assert_eq!(apply(&pool, "# nothing"), expected);
}

#[test]
fn sizes_follow_each_other_and_the_codes_yields_to_the_files() {
    for (builder, text, sizes) in [
        (Pool::builder().core_size(3), "#", (3, 3)),
        (Pool::builder().core_size(3), "core_size = 5", (5, 5)),
        (Pool::builder().core_size(3), "max_size = 9", (3, 9)),
        (Pool::builder().core_size(3), "max_size = 2", (2, 2)),
        (Pool::builder().max_size(1), "#", (1, 1)),
        (Pool::builder().max_size(6), "core_size = 2", (2, 6)),
        (Pool::builder().max_size(6), "core_size = 8", (8, 8)),
        (
            Pool::builder().name("a").core_size(3),
            "max_size = 2\n[pools.a]",
            (2, 2),
        ),
    ] {
        let config = apply(&builder.build().unwrap(), text);
        assert_eq!((config.core_size, config.max_size), sizes, "{text}");
    }
}

#[test]
fn warnings_are_about_the_settings_in_force() {
    let file = Deployed::new("core_size = 1\nmax_size = 4");
    let pool = Pool::builder().queue_capacity(UNBOUNDED).build().unwrap();
    let warnings = pool.watch(&file.path).unwrap().warnings();
    assert!(
        warnings[0].contains("(set in code) with max_size = 4"),
        "{warnings:?}"
    );
}

#[test]
fn a_file_that_conflicts_with_one_pools_setter_changes_no_pool() {
    let file = Deployed::new("max_size = 1\n[pools.a]\n[pools.b]");
    let pools = Pools::build(
        &ConfigFile::load(&file.path).unwrap(),
        |name, builder| match name {
            "a" => builder.timing(true).name("renamed"),
            _ => builder.rejection(Rejection::DiscardOldest),
        },
    )
    .unwrap();
    let configs = || Vec::from_iter(pools.iter().map(Pool::config));
    let built = configs();
    let (report, reloads) = mpsc::channel();
    let _watcher = pools.watch(&file.path).unwrap().on_reload(move |outcome| {
        let _ = report.send(outcome.err().map(ToString::to_string));
    });
    assert_eq!(configs(), built);

    file.write("queue_capacity = 0\n[pools.a]\n[pools.b]\n[pools.c]");
    let error = reloads.recv_timeout(PATIENCE).unwrap().unwrap();
    assert!(
        error.contains("[pools.b]: rejection = \"discard-oldest\" (set in code)"),
        "{error}"
    );
    assert!(pools.watch(&file.path).is_err());
    assert_eq!(configs(), built);

    file.write("max_size = 2\n[pools.a]\n[pools.b]\n[pools.c]");
    assert_eq!(reloads.recv_timeout(PATIENCE).unwrap(), None);
    let seen = Vec::from_iter(configs().iter().map(|it| (it.max_size, it.timing)));
    assert_eq!(seen, [(2, true), (2, false), (2, false)]);
}
