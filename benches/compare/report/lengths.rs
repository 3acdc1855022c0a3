//! The `length-` rows of several runs as an SVG: the ratio to `par_iter` against a loop's length.

use serde_json::Value;

use super::ranges::{name, rows};

/// The plot's edges.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 640.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = 320.0;
const LENGTHS: [(u64, &str); 7] = [
    (10, "10"),
    (100, "100"),
    (1_000, "1k"),
    (10_000, "10k"),
    (100_000, "100k"),
    (1_000_000, "1M"),
    (10_000_000, "10M"),
];
/// What ends the rows' names, the legend, the colour, and the dashes.
const SERIES: [(&str, &str, &str, &str); 4] = [
    ("", "from outside", "#2b7bba", "none"),
    ("-tick", "from outside, 1 ms tick", "#2b7bba", "5 4"),
    ("-inside", "from a worker", "#d9631e", "none"),
    ("-inside-tick", "from a worker, 1 ms tick", "#d9631e", "5 4"),
];

/// The ratios of one row, lowest first.
fn ratios(runs: &[Value], row: &str) -> Vec<f64> {
    let contenders = rows(runs).filter(|it| name(it) == row);
    let contenders = contenders
        .flat_map(|it| it["contenders"].as_array())
        .flatten();
    let mut ratios: Vec<f64> = contenders.filter_map(|it| it["ratio"].as_f64()).collect();
    ratios.sort_by(f64::total_cmp);
    ratios
}

pub fn svg(runs: &[Value]) -> String {
    let series = SERIES.map(|(suffix, ..)| {
        LENGTHS.map(|(length, _)| ratios(runs, &format!("length-{length}{suffix}")))
    });
    let doublings = || series.iter().flatten().flatten().map(|it| it.log2());
    let low = doublings().fold(-1.0, f64::min).floor();
    let high = doublings().fold(1.0, f64::max).ceil();
    let x = |index: usize| LEFT + 20.0 + (RIGHT - LEFT - 40.0) * index as f64 / 6.0;
    let y = |ratio: f64| BOTTOM - (BOTTOM - TOP) * (ratio.log2() - low) / (high - low);

    let mut svg = String::new();
    for ratio in (low as i32..=high as i32).map(|power| 2_f64.powi(power)) {
        let (y, colour) = (y(ratio), if ratio == 1.0 { "#222" } else { "#ddd" });
        svg += &format!("<path d=\"M{LEFT} {y:.1}H{RIGHT}\" stroke=\"{colour}\"/>\n");
        svg += &text(LEFT - 6.0, y + 4.0, "end", &format!("{ratio}x"));
    }
    for (index, (_, label)) in LENGTHS.iter().enumerate() {
        svg += &text(x(index), BOTTOM + 18.0, "middle", label);
    }
    for (number, (points, (_, legend, colour, dashes))) in series.iter().zip(SERIES).enumerate() {
        let (mut line, mut spreads) = (Vec::new(), String::new());
        for (index, ratios) in points.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let x = x(index) + 3.0 * number as f64 - 4.5;
            line.push(format!("{x:.1} {:.1}", y(ratios[ratios.len() / 2])));
            spreads += &format!(
                "M{x:.1} {:.1}V{:.1}",
                y(ratios[0]),
                y(ratios[ratios.len() - 1])
            );
        }
        let (line, key) = (line.join("L"), TOP + 14.0 + 17.0 * number as f64);
        let style = format!("fill=\"none\" stroke=\"{colour}\"");
        svg += &format!("<path d=\"{spreads}\" {style}/>\n");
        svg += &format!(
            "<path d=\"M430 {key}h30M{line}\" {style} stroke-width=\"2\" stroke-dasharray=\"{dashes}\"/>\n"
        );
        svg += &text(466.0, key + 4.0, "start", legend);
    }
    let count = runs.len();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="660" height="370" viewBox="0 0 660 370" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="white"/>
<text x="20" y="28" font-size="16" font-weight="bold">A fold of 1 ns items: par_iter's time over millpond's</text>
<text x="20" y="47">Above 1x, millpond is faster. The median of {count} runs, with the lowest and the highest.</text>
<text x="350" y="358" text-anchor="middle">Items in the loop</text>
{svg}</svg>
"##
    )
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{content}</text>\n")
}
