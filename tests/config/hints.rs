//! What is suggested to someone who brings another pool's settings.

use millpond::Pool;

use crate::load;

/// What the error says after "unknown key; ".
#[track_caller]
fn hint(key: &str) -> String {
    let message = load(format!("{key} = 1")).unwrap_err().to_string();
    message.split_once("unknown key; ").unwrap().1.to_owned()
}

#[test]
fn a_key_of_spring_tomcat_or_dynamic_tp_points_to_ours() {
    for (theirs, ours) in [
        ("threadNamePrefix", "name"),
        ("thread-name-prefix", "name"),
        ("namePrefix", "name"),
        ("threadPoolName", "name"),
        ("maxIdleTime", "keep_alive"),
        ("minSpareThreads", "core_size"),
        ("minPoolSize", "core_size"),
        ("maxQueueSize", "queue_capacity"),
        ("rejectedHandlerType", "rejection"),
        ("preStartAllCoreThreads", "prestart"),
        ("prestartminSpareThreads", "prestart"),
    ] {
        assert_eq!(hint(theirs), format!("did you mean {ours}?"), "{theirs}");
    }
}

#[test]
fn a_setting_that_has_no_key_here_says_what_to_do() {
    for (theirs, advice) in [
        ("queueType", "there is one kind of queue"),
        ("maxFreeMemory", "there is one kind of queue"),
        ("executorType", "growth = \"eager\""),
        ("await-termination-period", "Pool::await_termination"),
        ("threadPriority", "Builder::thread_factory"),
        ("runTimeout", "never interrupted"),
        ("runTimeout", "slow_task = "),
        ("threadRenewalDelay", "remove it"),
    ] {
        assert!(hint(theirs).contains(advice), "{}", hint(theirs));
    }
}

#[test]
fn a_key_that_only_starts_like_ours_gets_no_guess() {
    for key in [
        "maxConnections",
        "max_retries",
        "min_queue_size",
        "queue_name",
        "timeout",
        "namespace",
        "stack_trace",
        "core_affinity",
    ] {
        assert!(hint(key).starts_with("the keys are "), "{key}");
    }
}

#[test]
fn a_huge_capacity_points_to_unbounded() {
    for value in ["2147483647", "'2147483647'", "18446744073709551615"] {
        let error = load(format!("queueCapacity = {value}")).unwrap_err();
        assert!(error.to_string().contains("\"unbounded\""), "{error}");
    }
    let built = Pool::builder().queue_capacity(2_147_483_647).build();
    assert!(built.unwrap_err().to_string().contains("\"unbounded\""));
    let built = Pool::builder().timer_capacity(2_147_483_647).build();
    let message = built.unwrap_err().to_string();
    assert!(message.starts_with("timer_capacity = "), "{message}");
    assert!(message.contains("\"unbounded\""), "{message}");
    let error = load("max_size = 2147483647").unwrap_err();
    assert!(!error.to_string().contains("unbounded"), "{error}");
}

#[test]
fn following_the_hint_for_a_thread_count_gives_that_many_workers() {
    for key in [
        "threads",
        "workers",
        "numThreads",
        "max_workers",
        "pool-size",
        "max_threads",
        "maxThreads",
        "max",
    ] {
        let message = load(format!("{key} = 37")).unwrap_err().to_string();
        let lines = message.split_once("write ").unwrap().1;
        let file = load(lines.replace(" and ", "\n")).unwrap();
        let config = file.top_level();
        assert_eq!((config.core_size, config.max_size), (37, 37), "{key}");
    }
    // Neither value would do for `max_size`.
    for value in ["0", "'auto'"] {
        let message = load(format!("threads = {value}")).unwrap_err().to_string();
        assert!(message.contains("set core_size and max_size"), "{message}");
    }
}

#[test]
fn a_named_pool_is_never_told_to_set_its_name() {
    let error = |key| {
        load(format!("[pools.io]\n{key} = 'x'"))
            .unwrap_err()
            .to_string()
    };
    for key in ["threadNamePrefix", "thread_name", "nmae"] {
        assert!(error(key).ends_with("rename the table"), "{}", error(key));
    }
    assert!(error("colour").contains("prestart, stack_size"));
}

#[test]
fn a_hint_keeps_the_meaning_of_the_value() {
    for (theirs, ours) in [
        ("keepAliveSeconds = 90", "write keep_alive = \"90s\""),
        ("keep_alive_secs = 'x'", "with a unit as in \"60s\""),
        ("threadNamePrefix = 'io-'", "write name = \"io\""),
        ("threadNamePrefix = '-'", "did you mean name?"),
        (
            "threads = 4\nmax_size = 8",
            "remove any other sizes and write core_size = 4 and max_size = 4",
        ),
    ] {
        let message = load(theirs).unwrap_err().to_string();
        assert!(message.ends_with(ours), "{message}");
    }
}
