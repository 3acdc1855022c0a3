//! The `millpond` command, run as a user runs it.
#![cfg(feature = "cli")]

use std::fs;
use std::process::Command;

use millpond::{Config, ConfigFile};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Run {
    folder: TempDir,
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

/// Runs the command in a folder whose `pool.toml` holds `text`.
fn millpond(text: &str, variables: &[(&str, &str)], arguments: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pool.toml"), text).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_millpond"))
        .args(arguments.split_whitespace())
        .envs(variables.iter().copied())
        .current_dir(&folder)
        .output()
        .unwrap();
    Run {
        folder,
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The counts of a trial, in the order of `keys`.
fn trial<const N: usize>(text: &str, load: &str, keys: [&str; N]) -> [u64; N] {
    let report = millpond(text, &[], &format!("trial pool.toml --json {load}")).json();
    keys.map(|key| report[key].as_u64().unwrap())
}

const LAYERED: &str = "core_size = 1\nqueue_capacity = 5\n[pools.io]\nmax_size = 64";
const VARIABLES: [(&str, &str); 3] = [
    ("MILLPOND_QUEUE_CAPACITY", "6"),
    ("MILLPOND_IO__GROWTH", "EAGER"),
    ("MILLPOND_TYPO", "1"),
];

#[test]
fn check_shows_each_setting_with_its_origin() {
    let run = millpond(LAYERED, &VARIABLES, "check pool.toml");
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    let words = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = "[pools.io] core_size = 1 # top level max_size = 64 # [pools.io] \
        queue_capacity = 6 # MILLPOND_QUEUE_CAPACITY keep_alive = \"1m\" # default \
        rejection = \"abort\" # default growth = \"eager\" # MILLPOND_IO__GROWTH";
    assert!(words.contains(expected), "{}", run.stdout);
    assert!(words.contains("warning: MILLPOND_TYPO is ignored"));
}

#[test]
fn check_says_the_same_in_json() {
    let report = millpond(LAYERED, &VARIABLES, "check pool.toml --json").json();
    assert_eq!(report["top_level"]["settings"]["max_size"], 1);
    assert_eq!(report["pools"]["io"]["settings"]["growth"], "eager");
    assert_eq!(
        report["pools"]["io"]["origins"]["growth"],
        "MILLPOND_IO__GROWTH"
    );
    assert_eq!(
        report["warnings"],
        json!(["MILLPOND_TYPO is ignored: it names no setting"])
    );
}

#[test]
fn settings_in_json_read_back_as_the_same_config() {
    let path = "tests/fixtures/pool-0.1.toml";
    let report = millpond(
        &fs::read_to_string(path).unwrap(),
        &[],
        "check pool.toml --json",
    )
    .json();
    for config in ConfigFile::load(path).unwrap().pools() {
        let settings = report["pools"][&config.name]["settings"].clone();
        assert_eq!(&serde_json::from_value::<Config>(settings).unwrap(), config);
    }
}

/// Checks what `check` shows for a key that is left out, set in a table, and set by a variable.
#[track_caller]
fn assert_checked(key: &str, cases: [(&str, Value); 3]) {
    let variable = format!("MILLPOND_B__{}", key.to_uppercase());
    let text = format!("[pools.a]\n{key} = {}\n[pools.b]\n[pools.c]", cases[1].0);
    let variables = [(variable.as_str(), cases[2].0.trim_matches('"'))];
    let shown = millpond(&text, &variables, "check pool.toml").stdout;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let report = millpond(&text, &variables, "check pool.toml --json").json();
    let places = [("c", "default"), ("a", "[pools.a]"), ("b", &variable)];
    for ((pool, origin), (as_text, as_json)) in places.into_iter().zip(cases) {
        let line = format!("{key} = {as_text} # {origin}");
        assert!(words.contains(&line), "no {line:?} in: {shown}");
        assert_eq!(report["pools"][pool]["settings"].get(key), Some(&as_json));
        assert_eq!(report["pools"][pool]["origins"][key], origin);
    }
}

#[test]
fn check_shows_timer_capacity() {
    assert_checked(
        "timer_capacity",
        [
            ("1048576", json!(1_048_576)),
            ("\"unbounded\"", json!("unbounded")),
            ("7", json!(7)),
        ],
    );
}

#[test]
fn check_shows_slow_task() {
    assert_checked(
        "slow_task",
        [
            ("\"off\"", Value::Null),
            ("\"5s\"", json!("5s")),
            ("\"250ms\"", json!("250ms")),
        ],
    );
}

#[test]
fn check_shows_each_growth() {
    assert_checked(
        "growth",
        [
            ("\"queue-first\"", json!("queue-first")),
            ("\"eager\"", json!("eager")),
            ("\"adaptive\"", json!("adaptive")),
        ],
    );
}

#[test]
fn a_bad_file_exits_with_1() {
    for command in ["check pool.toml", "trial pool.toml --rate 1 --task cpu:1us"] {
        let run = millpond("max_size = 0", &[], command);
        assert_eq!((run.status, run.stdout.as_str()), (1, ""));
        assert!(run.stderr.starts_with("error: pool.toml: max_size = 0"));
    }
    let run = millpond("", &[], "check missing.toml --json");
    assert_eq!(run.status, 1);
    assert!(
        run.json()["error"]
            .as_str()
            .unwrap()
            .starts_with("missing.toml: cannot read")
    );
}

#[test]
fn bad_usage_exits_with_2() {
    for (flags, hint) in [
        ("--task sleep:1ms", "--rate"),
        ("--rate 0 --task sleep:1ms", "tasks a second"),
        ("--rate nan --task sleep:1ms", "tasks a second"),
        ("--rate 1 --task nap:1ms", "sleep:5ms"),
        ("--rate 1 --task sleep:5", "with its unit"),
        ("--rate 1 --task cpu:1us --duration 0s", "at least 1ms"),
        (
            "--rate 1 --task cpu:1us --duration 18446744073709551615s1000000000ns",
            "at most 24h",
        ),
        ("--rate 1 --task cpu:1us --burst-every 1s", "--burst"),
        ("--rate 1 --task cpu:1us --sizes 2", "--sweep"),
        ("--burst 1 --task cpu:1us --even", "--rate"),
        ("--rate 1 --task cpu:1us --sweep --sizes 2,0", "1..=4096"),
        ("--rate 1 --task cpu:1us --sweep --sizes 5000", "1..=4096"),
        ("--rate 1 --task cpu:1us --sweep --sizes 2,,3", "--sizes"),
        ("--rate 1 --task cpu:1us --pool oi", "one of: io"),
        ("--rate 1 --task cpu:1us --plot pool.toml", "ends in .svg"),
        (
            "--rate 1 --task cpu:1us --plot no/such.svg",
            "cannot write no/such.svg",
        ),
    ] {
        let run = millpond("[pools.io]", &[], &format!("trial pool.toml {flags}"));
        assert_eq!(run.status, 2, "{flags}");
        assert!(run.stderr.contains(hint), "{flags}: {}", run.stderr);
    }
    assert_eq!(millpond("", &[], "check").status, 2);
}

#[test]
fn a_trial_offers_the_whole_load_to_the_named_pool() {
    let load = "--pool io --rate 100 --burst 5 --burst-every 500ms --task cpu:50us --duration 1s";
    let counts = trial(
        "max_size = 1\n[pools.io]\ncore_size = 3",
        load,
        ["offered", "completed", "rejected", "peak_threads"],
    );
    assert_eq!(counts, [110, 110, 0, 3]);
}

#[test]
fn a_stuck_pool_is_accounted_for_under_every_policy() {
    let keys = [
        "completed",
        "rejected",
        "refused",
        "discarded",
        "unfinished",
    ];
    for (policy, expected) in [
        ("abort", [0, 7, 7, 0, 3]),
        ("discard", [0, 7, 0, 7, 3]),
        ("discard-oldest", [0, 7, 0, 7, 3]),
        ("block", [0, 0, 0, 0, 10]),
        ("caller-runs", [0, 1, 0, 0, 10]),
    ] {
        let text = format!("max_size = 1\nqueue_capacity = 2\nrejection = '{policy}'");
        assert_eq!(
            trial(&text, "--burst 10 --task sleep:1h --duration 1ms", keys),
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_wait_counts_from_when_the_task_was_due() {
    // There is no queue to wait in: the last task is held up at the submitter, by three others.
    let text = "max_size = 1\nqueue_capacity = 0\nrejection = 'block'";
    let report = millpond(
        text,
        &[],
        "trial pool.toml --json --burst 4 --task sleep:20ms --duration 1s",
    )
    .json();
    assert!(
        report["wait_seconds"]["max"].as_f64().unwrap() >= 0.06,
        "{report}"
    );
}

#[test]
fn tasks_queue_by_default_though_the_pool_covers_the_load() {
    // An ideal worker gives a mean wait above 1 ms, and a slow machine only adds to it.
    for (flag, load) in [
        ("", "tasks, 400/s at random"),
        ("--even --vary", "of varying length, 400/s evenly"),
    ] {
        let command =
            format!("trial pool.toml --rate 400 --task sleep:2ms --duration 500ms {flag}");
        let text = millpond("max_size = 1", &[], &command).stdout;
        assert!(text.contains(load), "{text}");
        let report = millpond("max_size = 1", &[], &format!("{command} --json")).json();
        let mean = report["wait_seconds"]["mean"].as_f64().unwrap();
        assert!(mean > 0.001, "{report}");
    }
}

#[test]
fn a_long_task_of_a_varying_load_has_time_to_end() {
    let load = "--rate 100 --task sleep:800ms --vary --duration 100ms";
    let counts = trial(
        "max_size = 10\ncore_size = 10",
        load,
        ["completed", "unfinished"],
    );
    assert_eq!(counts, [10, 0]);
}

#[test]
fn a_trial_ends_with_advice() {
    let text = "core_size = 1\nmax_size = 8";
    let command = "trial pool.toml --rate 50 --task sleep:1ms --duration 100ms";
    let sentence = "max_size is never reached, because the queue never fills: \
        the pool peaked at 1 of 8.";
    let run = millpond(text, &[], command);
    assert!(run.stdout.contains(sentence), "{}", run.stdout);
    let report = millpond(text, &[], &format!("{command} --json")).json();
    assert_eq!(report["advice"][2], sentence);
}

#[test]
fn a_sweep_advises_lines_that_load() {
    // With no queue, only a worker for each task of the burst avoids rejections.
    let text = "name = '<b>&'\nqueue_capacity = 0";
    let load = "--burst 3 --burst-every 1h --task sleep:300ms --duration 1s";
    let command = format!("trial pool.toml {load} --sweep --sizes 3,1,3 --plot p.svg --json");
    let run = millpond(text, &[], &command);
    let report = run.json();
    let runs = report["runs"].as_array().unwrap().iter();
    let seen: Value = runs
        .map(|run| json!([run["size"], run["keeps_up"]]))
        .collect();
    assert_eq!(seen, json!([[1, false], [3, true]]));
    assert_eq!(report["advised_size"], 3);

    let checked = millpond(
        report["toml"].as_str().unwrap(),
        &[],
        "check pool.toml --json",
    )
    .json();
    assert_eq!(checked["top_level"]["settings"]["max_size"], 3);
    let svg = fs::read_to_string(run.folder.path().join("p.svg")).unwrap();
    for part in ["&lt;b&gt;&amp;", "advised size, 3", "p99", "<circle"] {
        assert!(svg.contains(part), "no {part}");
    }
}

#[test]
fn a_sweep_with_no_good_size_prints_nothing_to_paste() {
    let command =
        "trial pool.toml --burst 9 --task sleep:1h --duration 1ms --sweep --sizes 1 --plot p.svg";
    let run = millpond("", &[], command);
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert!(run.stdout.contains("None of these sizes keeps up."));
    assert!(!run.stdout.contains("max_size ="), "{}", run.stdout);
}

#[test]
fn a_plot_keeps_a_pools_name_as_text() {
    let run = millpond(
        "name = '<b>&'",
        &[],
        "trial pool.toml --rate 50 --task sleep:1ms --duration 100ms --plot p.svg",
    );
    assert!(run.stdout.contains("throughput"), "{}", run.stderr);
    let svg = fs::read_to_string(run.folder.path().join("p.svg")).unwrap();
    for part in [
        "&lt;b&gt;&amp;",
        "Threads",
        "Queue depth",
        "Queue wait",
        "p99",
        "<circle",
        "Rejections",
        "<polyline",
    ] {
        assert!(svg.contains(part), "no {part}");
    }
}

#[test]
fn check_lists_every_error_once() {
    let text = "max_szie = 4\nkeep_alive = 60\ncore_size = 8\nmax_size = 4\n\
        [pools.a]\ngrowth = 'lazy'\ntiming = 2\n\
        [pools.b]\nname = 'c'\nrejection = 'discard-oldest'\nqueue_capacity = 0";
    let run = millpond(text, &[("MILLPOND_PRESTART", "maybe")], "check pool.toml");
    assert_eq!(run.status, 1);
    let expected = [
        "error: pool.toml: keep_alive = 60: ",
        "pool.toml: max_szie = 4: ",
        "pool.toml: [pools.a]: growth = \"lazy\": ",
        "pool.toml: [pools.a]: timing = 2: ",
        "MILLPOND_PRESTART: prestart = \"maybe\": ",
        "pool.toml: max_size = 4 with core_size = 8: ",
        "pool.toml: [pools.b]: name = \"c\": ",
        "pool.toml: [pools.b]: rejection = \"discard-oldest\" with queue_capacity = 0: ",
    ];
    assert_eq!(run.stderr.lines().count(), expected.len(), "{}", run.stderr);
    for (line, start) in run.stderr.lines().zip(expected) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn check_points_a_file_of_only_named_pools_to_pools() {
    let run = millpond("[pools.io]", &[], "check pool.toml");
    assert_eq!(run.status, 0);
    assert!(
        run.stdout
            .contains("warning: pool.toml: the file has only named pools")
    );
    let report = millpond("max_size = 2\n[pools.io]", &[], "check pool.toml --json").json();
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn check_shows_a_small_stack_as_raised() {
    let run = millpond("stack_size = '16KiB'", &[], "check pool.toml");
    let words = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains(r#"stack_size = "64KiB" # top level (raised from "16KiB")"#),
        "{words}"
    );
    assert!(
        words.contains(r#"warning: pool.toml: stack_size = "16KiB": "#),
        "{words}"
    );
}

#[test]
fn check_warns_near_the_systems_limit_on_threads() {
    for (text, expected) in [
        ("max_size = 14999", None),
        ("max_size = 15000", Some("max_size = 15000")),
        (
            "max_size = 1\n[pools.a]\nmax_size = 99999",
            Some("[pools.a]: max_size = 99999"),
        ),
        ("max_size = 8000\n[pools.a]", None),
        (
            "max_size = 8000\n[pools.a]\n[pools.b]",
            Some("max_size adds up to 16000"),
        ),
    ] {
        let report = millpond(text, &[], "check pool.toml --json").json();
        let warnings = report["warnings"].as_array().unwrap();
        assert_eq!(warnings.len(), expected.iter().len(), "{text}");
        if let Some(start) = expected {
            let warning = warnings[0].as_str().unwrap();
            assert!(
                warning.starts_with(&format!("pool.toml: {start}")),
                "{warning}"
            );
            assert!(warning.contains("about 16,000"), "{warning}");
        }
    }
}

#[test]
fn check_says_when_a_pool_grows_only_on_a_full_queue() {
    let text = "core_size = 2\nmax_size = 8\n[pools.eager]\ngrowth = 'eager'\n\
        [pools.fixed]\ncore_size = 8\n[pools.direct]\nqueue_capacity = 0";
    let shown = millpond(text, &[], "check pool.toml").stdout;
    let note = "the pool stays at size 2 until its queue of 1024 is full; to reach 8 sooner";
    assert!(shown.contains(note), "{shown}");
    assert_eq!(shown.matches("note: ").count(), 1, "{shown}");
    let report = millpond(text, &[], "check pool.toml --json").json();
    let notes = &report["top_level"]["notes"];
    assert!(notes[0].as_str().unwrap().starts_with(note));
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn a_misnamed_variable_gets_a_hint_that_works() {
    let variables = [("MILLPOND_THREADS", "4"), ("MILLPOND_IO__THREAD_NAME", "x")];
    let shown = millpond(LAYERED, &variables, "check pool.toml").stdout;
    for hint in [
        "MILLPOND_CORE_SIZE and MILLPOND_MAX_SIZE",
        "rename the table",
    ] {
        assert!(shown.contains(hint), "{shown}");
    }
}
