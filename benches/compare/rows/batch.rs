//! The rows of batch work. Where a row repeats a loop or a map, one operation is a whole call.

use super::{Row, Variation};
use crate::{
    contender::Contender::*,
    target::Target::*,
    workloads::{
        ItemCost::{self, *},
        LoopKind::{self, *},
        LoopShape::{self, *},
        LoopWork, Workload,
    },
};

pub fn all() -> impl Iterator<Item = &'static Row> {
    let groups = [
        LOOPS,
        TINY_LOOPS,
        UNEVEN_LOOPS,
        LENGTHS,
        LOOP_SHAPES,
        ALONE,
        SHORT_MAPS,
        SCOPE,
        #[cfg(feature = "rayon")]
        WITH_RAYON,
        TASKS,
    ];
    groups.into_iter().flatten()
}

/// Gives each row twice: called from outside the pool, and from one of its workers.
macro_rules! outside_and_inside {
    ($($name:expr, $about:expr => $row:expr;)+) => {
        &[$(
            Row { name: $name, about: $about, ..$row },
            Row {
                name: concat!($name, "-inside"),
                about: concat!($about, ", from inside the pool"),
                variation: Variation::Inside,
                ..$row
            },
        )+]
    };
}

/// Gives each row four times: as above, and again beside a periodic task.
macro_rules! quiet_and_ticking {
    ($($name:expr, $about:expr => $row:expr;)+) => {
        &[$(
            Row { name: $name, about: $about, ..$row },
            Row {
                name: concat!($name, "-inside"),
                about: concat!($about, ", from inside the pool"),
                variation: Variation::Inside,
                ..$row
            },
            Row {
                name: concat!($name, "-tick"),
                about: concat!($about, ", beside a 1 ms tick"),
                variation: Variation::Tick { inside: false },
                ..$row
            },
            Row {
                name: concat!($name, "-inside-tick"),
                about: concat!($about, ", from inside the pool, beside a 1 ms tick"),
                variation: Variation::Tick { inside: true },
                ..$row
            },
        )+]
    };
}

/// Gives the rows of all three loops for each size. `$row` is a function like `even_loop`.
macro_rules! every_loop {
    ($group:literal, $row:ident: $($size:literal, $about:literal => $arguments:tt;)+) => {
        outside_and_inside! {$(
            concat!($group, "-fold-", $size), concat!("fold over ", $about)
                => $row(Fold, $arguments);
            concat!($group, "-each-", $size), concat!("for_each in place over ", $about)
                => $row(InPlace, $arguments);
            concat!($group, "-vec-", $size), concat!("map_vec over ", $about)
                => $row(MapVec, $arguments);
        )+}
    };
}

/// The items of a loop, their cost, and the loops in a round.
type Size = (u64, ItemCost, u64);

const fn even_loop(kind: LoopKind, (items, cost, repeats): Size) -> Row {
    Row {
        name: "",
        about: "",
        workload: Workload::Loop(LoopWork { kind, items, cost }),
        operations: repeats,
        variation: Variation::Plain,
        contenders: &[Millpond, ParIter, Paralight, Serial],
        // Level, less 5% for noise.
        reach: &[Times(0.95, "par_iter")],
        aim: &[Times(1.0, "peers")],
    }
}

const fn tiny_loop(kind: LoopKind, size: Size) -> Row {
    Row {
        reach: &[
            Times(3.0, "par_iter"),
            NearSerial {
                micros: 1.0,
                percent: 10.0,
            },
        ],
        aim: &[Times(10.0, "par_iter")],
        ..even_loop(kind, size)
    }
}

const fn uneven_loop(size: Size) -> Row {
    Row {
        contenders: &[Millpond, ParIter, Paralight],
        reach: &[Times(0.95, "par_iter")],
        aim: &[Times(1.1, "par_iter")],
        ..even_loop(Fold, size)
    }
}

const fn by_length(items: u64, repeats: u64) -> Row {
    Row {
        contenders: &[Millpond, ParIter],
        reach: &[],
        aim: &[],
        ..even_loop(Fold, (items, Cheap, repeats))
    }
}

/// With the ratios to `par_iter` that it should reach and aims at.
macro_rules! shape {
    ($shape:expr, $repeats:expr, $reach:expr, $aim:expr) => {
        Row {
            reach: &[Times($reach, "rayon")],
            aim: &[Times($aim, "rayon")],
            ..shape($shape, $repeats)
        }
    };
}

const fn shape(shape: LoopShape, repeats: u64) -> Row {
    Row {
        workload: Workload::LoopShape(shape),
        contenders: match shape {
            Lines => &[Millpond, ParBridge],
            _ => &[Millpond, ParIter],
        },
        ..by_length(0, repeats)
    }
}

const fn try_map(items: usize, fails: bool) -> LoopShape {
    TryMap { items, fails }
}

const fn short_map(items: usize, item_nanos: u64, repeats: u64) -> Row {
    Row {
        name: "",
        about: "",
        workload: Workload::ShortMap { items, item_nanos },
        operations: repeats,
        variation: Variation::Plain,
        contenders: &[Millpond, ParIter, Serial],
        reach: &[Times(0.9, "par_iter")],
        aim: &[Times(1.2, "par_iter")],
    }
}

static LOOPS: &[Row] = every_loop! {
    "loop", even_loop:
    "1k-100ns", "1,000 items of 100 ns" => (1_000, Each(100), 150);
    "1k-10us", "1,000 items of 10 us" => (1_000, Each(10_000), 2);
    "100k-1ns", "100,000 items of 1 ns" => (100_000, Cheap, 150);
    "10m-1ns", "10 million items of 1 ns" => (10_000_000, Cheap, 1);
};

static TINY_LOOPS: &[Row] = every_loop! {
    "tiny", tiny_loop:
    "1k-1ns", "1,000 items of 1 ns" => (1_000, Cheap, 1_500);
    "50-100ns", "50 items of 100 ns" => (50, Each(100), 1_000);
};

static UNEVEN_LOOPS: &[Row] = outside_and_inside! {
    "uneven-rising", "fold over 1,000 items whose cost rises from 0 to 10 us"
        => uneven_loop((1_000, RisingTo(10_000), 4));
    "uneven-first", "fold over 10,000 items, of which the first 1% take 50 us"
        => uneven_loop((10_000, FirstPercent(50_000), 3));
    "uneven-last", "fold over 10,000 items, of which the last 1% take 50 us"
        => uneven_loop((10_000, LastPercent(50_000), 3));
    "uneven-2-5ms", "fold over 2 items of 5 ms" => uneven_loop((2, Each(5_000_000), 2));
    "uneven-8-5ms", "fold over 8 items of 5 ms" => uneven_loop((8, Each(5_000_000), 1));
};

static LENGTHS: &[Row] = quiet_and_ticking! {
    "length-10", "fold over 10 items of 1 ns" => by_length(10, 1_000);
    "length-100", "fold over 100 items of 1 ns" => by_length(100, 1_000);
    "length-1000", "fold over 1,000 items of 1 ns" => by_length(1_000, 1_000);
    "length-10000", "fold over 10,000 items of 1 ns" => by_length(10_000, 500);
    "length-100000", "fold over 100,000 items of 1 ns" => by_length(100_000, 150);
    "length-1000000", "fold over a million items of 1 ns" => by_length(1_000_000, 20);
    "length-10000000", "fold over 10 million items of 1 ns" => by_length(10_000_000, 2);
};

static LOOP_SHAPES: &[Row] = quiet_and_ticking! {
    "nested-4", "20,000 folds of 4 items in a fold" => shape!(Nested(4), 8, 1.2, 3.0);
    "nested-32", "20,000 folds of 32 items in a fold" => shape!(Nested(32), 5, 1.2, 3.0);
    "nested-256", "20,000 folds of 256 items in a fold" => shape!(Nested(256), 3, 1.2, 3.0);
    "histogram", "fold of 200,000 items into a [u32; 256]" => shape!(Histogram, 1, 0.95, 1.0);
    "try-ok-1k", "try_map_vec over 1,000 items" => shape!(try_map(1_000, false), 500, 1.5, 3.0);
    "try-ok-1m", "try_map_vec over a million items" => shape!(try_map(1_000_000, false), 3, 1.5, 3.0);
    "try-early-10k", "try_map_vec that fails at item 100 of 10,000"
        => shape!(try_map(10_000, true), 500, 1.0, 3.0);
    "try-early-1m", "try_map_vec that fails at item 10,000 of a million"
        => shape!(try_map(1_000_000, true), 100, 1.0, 3.0);
    "reduce-1k", "reduce of 1,000 floats" => shape!(FloatSum(1_000), 1_000, 1.0, 2.0);
    "reduce-100k", "reduce of 100,000 floats" => shape!(FloatSum(100_000), 100, 1.0, 2.0);
    "reduce-10m", "reduce of 10 million floats" => shape!(FloatSum(10_000_000), 2, 1.0, 2.0);
    "lines", "fold_unordered over 100,000 lines of a file" => shape!(Lines, 1, 1.5, 3.0);
};

static SHORT_MAPS: &[Row] = quiet_and_ticking! {
    "short-map-100-1us", "ordered map over 100 items of 1 us" => short_map(100, 1_000, 150);
    "short-map-2k-100ns", "ordered map over 2,000 items of 100 ns" => short_map(2_000, 100, 75);
};

static SCOPE: &[Row] = outside_and_inside! {
    "flat-scope", "empty spawns, all from the body of one scope" => Row {
        name: "",
        about: "",
        workload: Workload::FlatScope,
        operations: 300_000,
        variation: Variation::Plain,
        contenders: &[Millpond, Rayon],
        reach: &[Times(1.5, "rayon")],
        aim: &[Times(3.0, "rayon")],
    };
};

#[cfg(feature = "rayon")]
static WITH_RAYON: &[Row] = outside_and_inside! {
    "with-rayon", "a par_iter of 100 us, through with_rayon" => Row {
        name: "",
        about: "",
        workload: Workload::WithRayon,
        operations: 150,
        variation: Variation::Plain,
        contenders: &[Millpond, ParIter],
        reach: &[Times(0.8, "par_iter")],
        aim: &[Times(1.0, "par_iter")],
    };
};

static ALONE: &[Row] = &[Row {
    name: "alone",
    about: "fold over 16 items, on the only worker",
    reach: &[Under(40.0, "40 ns")],
    aim: &[Under(10.0, "10 ns")],
    ..shape(Alone, 200_000)
}];

static TASKS: &[Row] = &[Row {
    name: "task-set",
    about: "submit 1,000 tasks, take their results as they finish, repeat",
    workload: Workload::TaskSet,
    operations: 20_000,
    variation: Variation::Plain,
    contenders: &[Millpond, Tokio, TpeArray, TpeLinked],
    reach: &[Times(2.0, "tpe"), Times(3.0, "tokio")],
    aim: &[Times(4.0, "tpe"), Times(4.0, "tokio")],
}];
