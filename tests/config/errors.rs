//! Each error names the file, the key, the value and the mend.

use std::io::ErrorKind;

use millpond::{Config, ConfigError};

use crate::{load, top_level};

#[track_caller]
fn refused(bytes: impl AsRef<[u8]>, parts: &[&str]) -> String {
    let message = load(bytes).unwrap_err().to_string();
    for part in parts.iter().chain(&["pool.toml: "]) {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
    message
}

#[test]
fn an_unknown_key_suggests_the_nearest() {
    for (typo, key) in [
        ("max_szie", "max_size"),
        ("core", "core_size"),
        ("queue_size", "queue_capacity"),
        ("idle_timeout", "keep_alive"),
        ("rejection_policy", "rejection"),
        ("queue_timout", "queue_timeout"),
        ("timer_capcity", "timer_capacity"),
        ("max_timers", "timer_capacity"),
        ("slow_tasks", "slow_task"),
        ("slow_task_threshold", "slow_task"),
    ] {
        refused(
            format!("{typo} = 4"),
            &[&format!("{typo} = 4"), &format!("did you mean {key}?")],
        );
    }
    refused("zzz = 4", &["zzz = 4", "the keys are core_size, max_size"]);
    refused("[pools.io]\nmax_szie = 4", &["[pools.io]: max_szie = 4"]);
}

#[test]
fn a_misplaced_table_shows_where_pools_go() {
    refused("[pool]\nmax_size = 4", &["pool = {...}", "[pools.<name>]"]);
    refused(
        "[pools]\nmax_size = 4",
        &["pools.max_size = 4", "[pools.io]"],
    );
    refused("[[pools]]\nname = 'io'", &["pools = [...]", "[pools.io]"]);
    refused(
        "[pools.io]\nname = 'disk'",
        &["[pools.io]: name = \"disk\"", "its table's name"],
    );
}

#[test]
fn a_key_spelled_twice_is_refused() {
    refused(
        "max_size = 4\nmaximumPoolSize = 5",
        &["max_size = 4", "maximumPoolSize = 5", "keep one"],
    );
    refused(
        "max_size = 4\nmax_size = 5",
        &["line 2", "max_size = 5", "duplicate"],
    );
    refused("[pools.io]\n[Pools.io]", &["[pools.io]", "keep one"]);
}

#[test]
fn only_a_whole_number_is_a_count() {
    for key in ["core_size", "max_size", "queue_capacity", "timer_capacity"] {
        for value in ["2.5", "1.0", "true", "-1", "\"yes\"", "\"1,000\"", "\"\""] {
            let line = format!("{key} = {value}");
            refused(&line, &[&line, "write a whole number"]);
        }
    }
    refused("max_size = [4]", &["max_size = [...]", "single value"]);
    for share in ["-5%", "nan%", "inf%", "%"] {
        refused(format!("max_size = '{share}'"), &[share, "such as \"50%\""]);
    }
}

#[test]
fn a_count_has_a_limit() {
    for key in ["core_size", "max_size", "queue_capacity", "timer_capacity"] {
        for value in ["536870912", "99999999999999999999"] {
            let line = format!("{key} = {value}");
            refused(&line, &[&line, "at most 536870911"]);
        }
    }
    refused(
        "max_size = '1e30%'",
        &["max_size = \"1e30%\"", "at most 536870911"],
    );
    assert_eq!(top_level("max_size = 536870911").max_size, (1 << 29) - 1);
}

#[test]
fn a_duration_needs_a_unit() {
    refused("keep_alive = 60", &["keep_alive = 60", "write \"60s\""]);
    refused("slow_task = 5", &["slow_task = 5", "write \"5s\""]);
    refused(
        "queue_timeout = '500'",
        &["queue_timeout = \"500\"", "\"500ms\""],
    );
    for text in [
        "1.5",
        "-1s",
        "soon",
        "1m 30",
        "1 5s",
        "",
        "18446744073709551615s 1000000000ns",
    ] {
        refused(
            format!("keep_alive = '{text}'"),
            &[text, "a number and a unit"],
        );
    }
}

#[test]
fn a_bad_word_lists_the_good_ones() {
    refused(
        "rejection = 'drop'",
        &["rejection = \"drop\"", "\"discard-oldest\""],
    );
    refused(
        "growth = 'lazy'",
        &["growth = \"lazy\"", "\"queue-first\" or \"eager\""],
    );
    refused("growth = 'auto'", &["\"adaptive\""]);
    refused("timing = 2", &["timing = 2", "true or false"]);
}

#[test]
fn settings_that_cannot_work_together_are_both_named() {
    refused("max_size = 0", &["max_size = 0", "1 or more"]);
    refused(
        "core_size = 8\nmax_size = 4",
        &["max_size = 4 with core_size = 8", "raise max_size"],
    );
    refused(
        "allow_core_timeout = true\nkeep_alive = '0s'",
        &[
            "allow_core_timeout = true with keep_alive = \"0s\"",
            "raise keep_alive",
        ],
    );
    refused(
        "rejection = 'discard-oldest'\n[pools.io]\nqueue_capacity = 0",
        &[
            "[pools.io]: rejection = \"discard-oldest\" with queue_capacity = 0",
            "raise queue_capacity",
        ],
    );
}

#[test]
fn what_no_thread_could_start_with_is_refused() {
    refused(r#"name = "a\u0000b""#, &[r#"name = "a\0b""#, "NUL"]);
    refused(r#"[pools."a\u0000b"]"#, &["NUL"]);
    refused("name = ''", &["at least one character"]);
    refused("stack_size = '15EiB'", &["stack_size = \"15EiB\""]);
    refused("stack_size = '184467440737095516159'", &["not a size"]);
}

#[test]
fn an_unreadable_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    // A file of the same name plus an extension must not be picked up in its place.
    std::fs::write(folder.path().join("pool.toml"), "").unwrap();
    let missing = folder.path().join("pool");
    let error = Config::from_file(&missing).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("{}: cannot read", missing.display()))
    );
    assert_eq!(error.io_kind(), Some(ErrorKind::NotFound));
    assert!(
        Config::from_file(folder.path())
            .unwrap_err()
            .io_kind()
            .is_some()
    );
    assert_eq!(load("max_size = 0").unwrap_err().io_kind(), None);
}

#[test]
fn a_file_must_be_utf8_and_at_most_a_mebibyte() {
    refused(b"max_size = 4\n# caf\xe9\n", &["line 2 is not UTF-8"]);
    refused(b"\xff\xfem\0a\0x\0", &["save the file as UTF-8"]);
    assert!(load("#".repeat(1 << 20)).is_ok());
    refused("#".repeat((1 << 20) + 1), &["over 1 MiB"]);
}

#[test]
fn a_syntax_error_shows_its_line() {
    refused(
        "max_size = 4\nkeep_alive = 60s",
        &["line 2", "keep_alive = 60s"],
    );
}

#[test]
fn a_pasted_lookalike_is_named() {
    refused("max_size\u{a0}= 4", &["line 1", "U+00A0"]);
    refused("rejection = “block”", &["line 1", "U+201C"]);
}

#[test]
fn messages_stay_short_and_printable() {
    let long = "x".repeat(500_000);
    for text in [
        format!("{long} = 1"),
        format!("growth = '{long}'"),
        format!("growth = {long}"),
    ] {
        assert!(refused(text, &[]).len() < 1000);
    }
    assert!(!refused(r#"growth = "\u001b[2J""#, &[]).contains('\u{1b}'));
}

#[test]
fn a_missing_pool_lists_the_others() {
    let error = load("[pools.io]\n[pools.cpu]")
        .unwrap()
        .pool("oi")
        .unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("there is no table [pools.oi]; add it, or use one of: cpu, io")
    );
}

#[test]
fn the_error_works_with_anyhow() {
    let error = anyhow::Error::from(load("max_size = 0").unwrap_err());
    assert!(error.is::<ConfigError>());
}

#[test]
fn a_refused_value_causes_no_second_error() {
    let text = "keep_alive = '0s'\n[pools.a]\nallow_core_timeout = true\nkeep_alive = 60";
    assert_eq!(refused(text, &["needs a unit"]).lines().count(), 1);
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let text: String = (0..5000).map(|n| format!("key{n} = 1\n")).collect();
    assert_eq!(refused(text, &["and 4900 more"]).lines().count(), 101);
}
