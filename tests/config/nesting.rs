//! Nesting is limited in every form, so that no text overflows a small stack.

use std::sync::mpsc;
use std::time::Duration;
use std::{env, iter, thread};

use fastrand::Rng;
use millpond::Config;
use serde::Deserialize;
use serde::de::value::{Error, MapDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use crate::{load, top_level};

const CAUSE: &str = "nested more than 8 levels deep";

fn on_a_small_stack<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    let (send, result) = mpsc::channel();
    let small = thread::Builder::new().stack_size(128 << 10);
    small.spawn(move || send.send(f())).unwrap();
    result.recv_timeout(Duration::from_secs(30)).unwrap()
}

/// The error, or nothing if the text loads.
fn message(text: &str) -> String {
    let text = text.to_owned();
    on_a_small_stack(|| load(text).err().map(|error| error.to_string())).unwrap_or_default()
}

fn key(parts: usize) -> String {
    vec!["a"; parts].join(".")
}

fn wrapped(open: &str, close: &str, times: usize) -> String {
    format!("{}1{}", open.repeat(times), close.repeat(times))
}

#[test]
fn every_form_has_the_same_limit() {
    for n in [8, 9, 80, 100_000] {
        for text in [
            format!("{} = 1", key(n)),
            format!("[{}]", key(n)),
            format!("[[{}]]", key(n - 1)),
            format!("[{}]\n{} = 1", key(4), key(n - 4)),
            format!("a = {}", wrapped("[", "]", n - 1)),
            format!("a = {}", wrapped("{a=", "}", n - 1)),
            format!(
                "[a]\na.a = [[], {{b = 1, a.a = {}}}]",
                wrapped("[", "]", n - 6)
            ),
        ] {
            let message = message(&text);
            assert!(!message.is_empty());
            assert_eq!(message.contains(CAUSE), n > 8, "{text:.80}: {message}");
        }
    }
}

#[test]
fn tables_times_dotted_keys_are_refused_with_their_line() {
    for (tables, parts) in [(3, 3), (20, 80), (79, 79)] {
        let value = wrapped(&format!("{{{}=", key(parts)), "}", tables);
        let message = message(&format!("timing = true\na = {value}"));
        assert!(
            message.contains("pool.toml: line 2: ") && message.contains(CAUSE),
            "{message}"
        );
    }
}

#[test]
fn strings_comments_and_neighbours_do_not_nest() {
    let deep = "[{a.".repeat(50);
    for quote in ["'", "\"", "'''", "\"\"\""] {
        let config = top_level(&format!("# {deep}\nname = {quote}{deep}{quote} # {deep}"));
        assert_eq!(config.name, deep);
    }
    let each = |line: &dyn Fn(usize) -> String| String::from_iter((0..50).map(line));
    for text in [
        each(&|n| format!("[pools.'{deep}{n}']\nmax_size = 1\n")),
        each(&|n| format!("pools.p{n}.max_size = 1\n")),
        format!(
            "pools = {{ {} }}",
            each(&|n| format!("p{n} = {{ max_size = 1 }},"))
        ),
    ] {
        assert_eq!(load(text).unwrap().pools().count(), 50);
    }
}

/// Set `FUZZ_SEEDS` for a longer run.
#[test]
fn seeded_nesting_never_overflows() {
    const PIECES: [&str; 24] = [
        "[",
        "]",
        "[[",
        "]]",
        "{",
        "}",
        "{a=",
        "{a.b.c=",
        "a",
        "a.",
        ".",
        "=",
        "a=",
        "1",
        ",",
        "\n",
        "\r",
        " ",
        "'",
        "\"",
        "\"\"\"",
        "#",
        "\n[a.b]\n",
        "é\\",
    ];
    let seeds = env::var("FUZZ_SEEDS").map_or(2_000, |seeds| seeds.parse().unwrap());
    let mut too_deep = 0;
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let mut text = String::from(["", "a="][rng.usize(..2)]);
        for _ in 0..rng.usize(1..6) {
            let motif =
                String::from_iter((0..rng.usize(1..6)).map(|_| rng.choice(PIECES).unwrap()));
            let times = rng.choice([1, 1, 2, 7, 79, 300]).unwrap();
            text += &motif.repeat(times);
        }
        too_deep += u64::from(message(&text).contains(CAUSE));
    }
    assert!(
        (seeds / 20..seeds * 19 / 20).contains(&too_deep),
        "{too_deep} too deep"
    );
}

/// A list or a table that holds itself, from a format with no limit of its own.
#[derive(Clone, Copy)]
enum Bottomless {
    List,
    Table,
}

impl IntoDeserializer<'_, Error> for Bottomless {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Bottomless {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Bottomless::List => vec![self].into_deserializer().deserialize_any(visitor),
            Bottomless::Table => visitor.visit_map(MapDeserializer::new(iter::once(("a", self)))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

#[test]
fn an_embedded_value_is_refused_without_looking_inside() {
    for value in [Bottomless::List, Bottomless::Table] {
        let read =
            move || Config::deserialize(MapDeserializer::new(iter::once(("max_size", value))));
        let message = on_a_small_stack(read).unwrap_err().to_string();
        assert!(message.contains("not a table or a list"), "{message}");
    }
}
