//! Layering, on a made-up machine.

use std::path::Path;
use std::time::Duration;

use super::{Config, ConfigError, ConfigFile, Growth, Origin, Rejection};

fn load(text: &str, variables: &[(&str, &str)], cpus: usize) -> Result<ConfigFile, ConfigError> {
    let variables = variables
        .iter()
        .map(|(name, value)| (name.into(), value.into()));
    ConfigFile::resolve(Path::new("pool.toml"), text, variables, cpus)
}

/// The core and maximum sizes of the file's last pool.
#[track_caller]
fn sizes(text: &str, cpus: usize) -> (usize, usize) {
    let file = load(text, &[], cpus).unwrap();
    let config = file.pools().last().unwrap_or(file.top_level());
    (config.core_size, config.max_size)
}

#[test]
fn an_empty_file_gives_the_defaults() {
    let expected = Config {
        core_size: 6,
        max_size: 6,
        queue_capacity: 1024,
        keep_alive: Duration::from_secs(60),
        rejection: Rejection::Abort,
        growth: Growth::QueueFirst,
        allow_core_timeout: false,
        prestart: false,
        name: "millpond".into(),
        stack_size: None,
        queue_timeout: None,
        timing: false,
        timer_capacity: 1_048_576,
        slow_task: None,
    };
    let file = load("", &[], 6).unwrap();
    assert_eq!(file.top_level(), &expected);
    assert_eq!(
        file.warnings(),
        ["pool.toml: the file is empty, so the defaults apply"]
    );
}

#[test]
fn a_size_left_out_follows_the_other() {
    assert_eq!(sizes("max_size = 4", 6), (4, 4));
    assert_eq!(sizes("max_size = 9", 6), (6, 9));
    assert_eq!(sizes("core_size = 9", 6), (9, 9));
    assert_eq!(sizes("core_size = 0", 6), (0, 1));
    assert_eq!(sizes("core_size = 9\n[pools.a]\ncore_size = 2", 6), (2, 2));
}

#[test]
fn a_share_rounds_up_to_at_least_one() {
    assert_eq!(sizes("core_size = '50%'\nmax_size = '400%'", 3), (2, 12));
    assert_eq!(sizes("core_size = '0%'\nmax_size = '12.5 %'", 16), (1, 2));
    assert_eq!(sizes("core_size = '7%'\nmax_size = '110%'", 100), (7, 110));
}

#[test]
fn a_share_yields_to_a_count() {
    assert_eq!(sizes("core_size = '100%'\nmax_size = 8", 64), (8, 8));
    assert_eq!(sizes("core_size = 8\nmax_size = '100%'", 2), (8, 8));
    assert_eq!(
        sizes("core_size = '100%'\nmax_size = 8\n[pools.a]", 64),
        (8, 8)
    );
}

#[test]
fn an_inherited_size_yields_to_the_pools_own() {
    let shared = "core_size = 4\nmax_size = 8\n[pools.a]\n";
    assert_eq!(sizes(&format!("{shared}max_size = 2"), 1), (2, 2));
    assert_eq!(sizes(&format!("{shared}core_size = 16"), 1), (16, 16));
    assert_eq!(sizes(&format!("{shared}max_size = '100%'"), 2), (2, 2));
    assert!(load(&format!("{shared}core_size = 3\nmax_size = 2"), &[], 1).is_err());
}

#[test]
fn a_file_is_valid_on_every_machine_or_on_none() {
    let values = ["", "1", "6", "'10%'", "'50%'", "'300%'"];
    let line = |key: &str, value: &str| {
        if value.is_empty() {
            String::new()
        } else {
            format!("{key} = {value}\n")
        }
    };
    let pairs: Vec<String> = values
        .iter()
        .flat_map(|core| values.map(|max| line("core_size", core) + &line("max_size", max)))
        .collect();
    for top in &pairs {
        for own in &pairs {
            let text = format!("{top}[pools.a]\n{own}");
            let valid = [1, 4, 256].map(|cpus| load(&text, &[], cpus).is_ok());
            assert_eq!(valid, [valid[0]; 3], "{text}");
        }
    }
}

#[test]
fn later_layers_win_and_say_so() {
    let top = "queue_capacity = 1\n";
    let general = ("MILLPOND_QUEUE_CAPACITY", "2");
    let particular = ("MILLPOND_DISK_IO__QUEUE_CAPACITY", "4");
    let variable = |(name, _): (&str, &str)| Origin::Variable(name.into());
    let own = "queue_capacity = 3";
    for (top, own, variables, capacity, origin) in [
        ("", "", vec![], 1024, Origin::Default),
        (top, "", vec![], 1, Origin::TopLevel),
        (top, "", vec![general], 2, variable(general)),
        (top, own, vec![general], 3, Origin::Table("disk-io".into())),
        (top, own, vec![general, particular], 4, variable(particular)),
    ] {
        let file = load(&format!("{top}[pools.disk-io]\n{own}"), &variables, 2).unwrap();
        assert_eq!(file.pool("disk-io").unwrap().queue_capacity, capacity);
        let setting = &file.explain(Some("disk-io"))[2];
        assert_eq!((setting.key, &setting.origin), ("queue_capacity", &origin));
    }
}

#[test]
fn a_pools_variable_touches_no_other_pool() {
    let file = load("[pools.a]\n[pools.b]", &[("MILLPOND_A__TIMING", "1")], 2).unwrap();
    let timing: Vec<bool> = file
        .pools()
        .chain([file.top_level()])
        .map(|pool| pool.timing)
        .collect();
    assert_eq!(timing, [true, false, false]);
}

#[test]
fn a_named_pool_does_not_inherit_the_name() {
    let file = load("name = 'x'\n[pools.io]", &[("MILLPOND_NAME", "y")], 2).unwrap();
    assert_eq!(file.top_level().name, "y");
    assert_eq!(file.pool("io").unwrap().name, "io");
}

#[test]
fn a_worked_out_size_is_explained() {
    let notes = |text| {
        let settings = load(text, &[], 16).unwrap().explain(None);
        [0, 1].map(|size| settings[size].note.clone().unwrap_or_default())
    };
    assert_eq!(notes(""), ["16 CPUs", "follows core_size"]);
    assert_eq!(
        notes("core_size = '100%'\nmax_size = 8"),
        ["100% of 16 CPUs, lowered to max_size", ""]
    );
}

#[test]
fn a_bad_variable_is_named() {
    let message = |text, variables: &[_]| load(text, variables, 2).unwrap_err().to_string();
    assert!(
        message("", &[("MILLPOND_MAX_SIZE", "2.5")])
            .starts_with("MILLPOND_MAX_SIZE: max_size = \"2.5\": that is not a count")
    );
    assert!(
        message("core_size = 8", &[("MILLPOND_MAX_SIZE", "4")])
            .starts_with("pool.toml: max_size = \"4\" (from MILLPOND_MAX_SIZE) with core_size = 8")
    );
    let twice = message(
        "",
        &[
            ("MILLPOND_CORE_SIZE", "1"),
            ("MILLPOND_CORE_POOL_SIZE", "2"),
        ],
    );
    assert!(twice.contains("MILLPOND_CORE_SIZE") && twice.contains("MILLPOND_CORE_POOL_SIZE"));
    assert!(
        message("[pools.a-b]\n[pools.a_b]", &[("MILLPOND_A_B__TIMING", "1")])
            .contains("\"a-b\" or \"a_b\"")
    );
}

#[cfg(unix)]
#[test]
fn only_our_own_variables_need_be_utf8() {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    let load = |name: &str| {
        let variable = (name.into(), OsString::from_vec(vec![0xff]));
        ConfigFile::resolve(Path::new("pool.toml"), "", [variable], 2)
    };
    assert!(load("OTHER").is_ok());
    assert!(
        load("MILLPOND_NAME")
            .unwrap_err()
            .to_string()
            .starts_with("MILLPOND_NAME: the value is not UTF-8")
    );
}

#[test]
fn an_unknown_variable_is_a_warning_and_an_empty_one_is_unset() {
    let variables = [
        ("MILLPOND_MAX_SZIE", "9"),
        ("MILLPOND_OI__MAX_SIZE", "9"),
        ("MILLPOND_CORE_SIZE", ""),
        ("MAX_SIZE", "9"),
    ];
    let file = load("timing = false\n[pools.io]", &variables, 2).unwrap();
    assert_eq!(file.pool("io").unwrap().max_size, 2);
    assert_eq!(
        file.warnings(),
        [
            "MILLPOND_MAX_SZIE is ignored: it names no setting; did you mean MILLPOND_MAX_SIZE?",
            "MILLPOND_OI__MAX_SIZE is ignored: the file has no such pool; add its [pools.<name>] table",
        ]
    );
}

#[test]
fn a_pool_that_can_never_grow_is_a_warning() {
    let warnings = |more: &str| {
        let text = format!("core_size = 2\n[pools.a]\nqueue_capacity = 'unbounded'\n{more}");
        load(&text, &[], 2).unwrap().warnings().join("\n")
    };
    assert!(
        warnings("max_size = 8")
            .starts_with("pool.toml: [pools.a]: queue_capacity = \"unbounded\" with max_size = 8")
    );
    assert_eq!(warnings("max_size = 8\ngrowth = 'eager'"), "");
    assert_eq!(warnings("max_size = 2"), "");
    assert!(warnings("queue_timeout = '0s'").contains("\"off\""));
    assert!(warnings("slow_task = '0s'").contains("\"off\""));
}

#[test]
fn a_small_stack_is_raised_with_a_warning() {
    for (size, bytes, warnings) in [
        ("0", 65_536, 1),
        ("512", 65_536, 1),
        ("16KiB", 65_536, 1),
        ("65535", 65_536, 1),
        ("64KiB", 65_536, 0),
        ("1MiB", 1 << 20, 0),
    ] {
        for file in [
            load(&format!("stack_size = '{size}'"), &[], 2).unwrap(),
            load("#", &[("MILLPOND_STACK_SIZE", size)], 2).unwrap(),
        ] {
            assert_eq!(
                file.top_level().clone().into_settings().worker_stack_size(),
                Some(bytes)
            );
            assert_eq!(file.warnings().len(), warnings, "{size}");
        }
    }
    assert_eq!(Config::default().into_settings().worker_stack_size(), None);
}
