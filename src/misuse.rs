//! Programs that must not compile.
//!
//! Stable rustdoc ignores the error code of a `compile_fail` test, so a typo would pass as well. Each
//! program therefore has a twin that must compile, and differs only in the `value` it is given.

macro_rules! twins {
    ($name:ident, $error:literal, $good:literal, $bad:literal, $call:expr) => {
        #[doc = concat!("```no_run\n", program!($good, $call), "```")]
        #[doc = concat!("```compile_fail,", $error, "\n", program!($bad, $call), "```")]
        struct $name;
    };
}

/// The pool and what the call returns outlive `local`.
macro_rules! program {
    ($value:literal, $call:expr) => {
        concat!(
            "let pool = millpond::Pool::builder().build().unwrap();\n",
            "let returned = {\n",
            "let local = 1;\n",
            "let value = ",
            $value,
            ";\n",
            stringify!($call),
            "\n};\n",
            "drop(returned);\n",
        )
    };
}

/// Each call sends `value` to another thread.
macro_rules! needs_send {
    ($($name:ident: $call:expr;)+) => {$(
        twins!($name, "E0277", "std::sync::Arc::new(local)", "std::rc::Rc::new(local)", $call);
    )+};
}

/// Each call sends back what the function `value` makes.
macro_rules! needs_send_result {
    ($($name:ident: $call:expr;)+) => {$(
        twins!($name, "E0277", "|| std::sync::Arc::new(1)", "|| std::rc::Rc::new(1)", $call);
    )+};
}

/// Each call lets `value` be used after it has returned.
macro_rules! outlives_the_call {
    ($($name:ident: $call:expr;)+) => {$(
        twins!($name, "E0597", "&1", "&local", $call);
    )+};
}

needs_send! {
    ExecuteCapture: pool.execute(move || drop(value));
    SubmitCapture: pool.submit(move || drop(value));
    AfterCapture: pool.after(pool.submit(|| ()).unwrap()).submit(move |()| drop(value));
    RetryCapture: pool.task().retry([], move || Ok::<i32, ()>(*value));
    InvokeAllCapture: pool.invoke_all([move || drop(value)], None);
    InvokeAnyCapture: pool.invoke_any([move || drop(value)], None);
    InstallCapture: pool.install(move || drop(value));
    JoinLeftCapture: pool.join(move || drop(value), || ());
    JoinRightCapture: pool.join(|| (), move || drop(value));
    SpawnCapture: pool.scope(|s| s.spawn(move |_| drop(value)));
}

needs_send_result! {
    SubmitResult: pool.submit(value);
    InstallResult: pool.install(value);
    JoinLeftResult: pool.join(value, || ());
    JoinRightResult: pool.join(|| (), value);
}

outlives_the_call! {
    ExecuteBorrow: pool.execute(move || assert_eq!(*value, 1)).is_ok();
    SubmitBorrow: pool.submit(move || *value).is_ok();
    AfterBorrow: pool.after(pool.submit(|| ()).unwrap()).submit(move |()| *value).is_ok();
    RetryBorrow: pool.task().retry([], move || Ok::<i32, ()>(*value)).is_ok();
    InvokeAllBorrow: pool.invoke_all([move || *value], None);
    InvokeAnyBorrow: pool.invoke_any([move || *value], None);
    InstallReturnedBorrow: pool.install(move || value);
    JoinReturnedBorrow: pool.join(|| (), move || value);
    ScopeReturnedBorrow: pool.scope(move |_| value);
}

twins!(
    SharedResult,
    "E0277",
    "std::sync::Mutex::new(local)",
    "std::cell::Cell::new(local)",
    pool.submit(move || value).unwrap().share()
);
