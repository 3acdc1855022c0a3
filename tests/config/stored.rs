//! Files that users keep, which every release must read the same way.

use std::time::Duration;

use millpond::{Config, ConfigFile, Growth, Rejection, UNBOUNDED};

fn edited(base: &Config, edit: impl FnOnce(&mut Config)) -> Config {
    let mut config = base.clone();
    edit(&mut config);
    config
}

#[test]
fn the_shipped_file_loses_no_task_and_has_no_warning() {
    let file = ConfigFile::load("pool.toml").unwrap();
    assert_eq!(file.top_level().rejection, Rejection::Block);
    assert_eq!(file.top_level().queue_timeout, None);
    assert_eq!(file.warnings(), [""; 0]);
}

#[test]
fn a_file_from_release_0_1_opens() {
    let file = ConfigFile::load("tests/fixtures/pool-0.1.toml").unwrap();
    let top = edited(&Config::default(), |c| {
        (c.core_size, c.max_size, c.queue_capacity) = (2, 8, 256);
        (c.rejection, c.growth) = (Rejection::Block, Growth::QueueFirst);
        (c.allow_core_timeout, c.prestart, c.timing) = (true, true, true);
        c.keep_alive = Duration::from_secs(90);
        c.name = "batch".into();
        c.stack_size = Some(512 * 1024);
        c.queue_timeout = Some(Duration::from_secs(2));
    });
    let inherits = edited(&top, |c| c.name = "inherits".into());
    let java = edited(&top, |c| {
        c.name = "java".into();
        (c.core_size, c.max_size) = (3, 5);
        c.keep_alive = Duration::from_secs(45);
        c.allow_core_timeout = false;
        c.rejection = Rejection::CallerRuns;
    });
    let off = edited(&top, |c| {
        c.name = "off".into();
        c.queue_capacity = UNBOUNDED;
        (c.rejection, c.growth) = (Rejection::DiscardOldest, Growth::Eager);
        (c.stack_size, c.queue_timeout, c.timing) = (None, None, false);
    });
    let shares = edited(&top, |c| {
        c.name = "shares".into();
        (c.core_size, c.max_size, c.queue_capacity) = (1, 1, 0);
        c.rejection = Rejection::Discard;
    });
    assert_eq!(file.top_level(), &top);
    assert_eq!(
        file.pools().cloned().collect::<Vec<_>>(),
        [inherits, java, off, shares]
    );
}
