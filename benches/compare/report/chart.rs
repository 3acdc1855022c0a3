//! The ratios as an SVG: a panel for each row, with a bar for each contender on a log scale.

use super::{Setting, quantity};
use crate::{contender::Contender, measure::Outcome};

const COLUMNS: usize = 2;
const COLUMN_WIDTH: f64 = 480.0;
const MARGIN: f64 = 20.0;
const HEADING_HEIGHT: f64 = 92.0;
const LINE_HEIGHT: f64 = 17.0;
/// From a panel's left edge to where the ratio is 1.
const PARITY_OFFSET: f64 = 250.0;
/// The room for the longest bar of a win, and of a loss.
const WIN_WIDTH: f64 = 160.0;
const LOSS_WIDTH: f64 = 90.0;
const WIN_COLOUR: &str = "#2b7bba";
const LOSS_COLOUR: &str = "#d9631e";

pub fn svg(setting: &Setting, outcomes: &[Outcome]) -> String {
    let scale = pixels_per_doubling(outcomes);
    let total_height: f64 = outcomes.iter().map(panel_height).sum();
    let mut panels = String::new();
    let (mut x, mut filled, mut tallest) = (MARGIN, 0.0, 0.0_f64);
    for outcome in outcomes {
        if filled >= total_height / COLUMNS as f64 {
            (x, filled) = (x + COLUMN_WIDTH, 0.0);
        }
        panels += &panel(outcome, x, HEADING_HEIGHT + filled, scale);
        filled += panel_height(outcome);
        tallest = tallest.max(filled);
    }

    let width = COLUMNS as f64 * COLUMN_WIDTH + MARGIN;
    let height = HEADING_HEIGHT + tallest;
    let setting = escape(&setting.to_string());
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="white"/>
<text x="{MARGIN}" y="28" font-size="16" font-weight="bold">Each contender's median time over millpond's</text>
<text x="{MARGIN}" y="47" xml:space="preserve">Log scale. <tspan fill="{WIN_COLOUR}">Right of the line, millpond is faster.</tspan> <tspan fill="{LOSS_COLOUR}">Left of it, millpond is slower.</tspan></text>
<text x="{MARGIN}" y="64" fill="#666">{setting}</text>
{panels}</svg>
"##
    )
}

/// One scale for every panel, on which the longest bar fits.
fn pixels_per_doubling(outcomes: &[Outcome]) -> f64 {
    let doublings = outcomes.iter().flat_map(|outcome| {
        let ratios = outcome.entries.iter().filter_map(|it| outcome.ratio(it));
        ratios.map(f64::log2)
    });
    let fitting = |doublings: f64| {
        let room = if doublings < 0.0 {
            LOSS_WIDTH
        } else {
            WIN_WIDTH
        };
        room / doublings.abs()
    };
    doublings.map(fitting).fold(LOSS_WIDTH, f64::min)
}

fn panel_height(outcome: &Outcome) -> f64 {
    (outcome.entries.len() as f64 + 1.7) * LINE_HEIGHT
}

fn panel(outcome: &Outcome, x: f64, top: f64, scale: f64) -> String {
    let parity = x + PARITY_OFFSET;
    let mut svg = text(x, top, r#"font-weight="bold""#, outcome.row.name);
    let mut y = top;
    for entry in &outcome.entries {
        y += LINE_HEIGHT;
        let colour = if entry.who == Contender::Millpond {
            "#222"
        } else {
            "#666"
        };
        let style = format!(r#"fill="{colour}""#);
        let median = quantity(outcome, entry.median());
        svg += &text(x + 10.0, y, &style, entry.who.name());
        svg += &text(x + 150.0, y, &(style + r#" text-anchor="end""#), &median);
        if let Some(ratio) = outcome.ratio(entry) {
            svg += &bar(parity, y, ratio, scale);
        }
    }
    if outcome.entries.len() > 1 {
        let (from, to) = (top + 4.0, y + 4.0);
        svg += &format!("<path d=\"M{parity} {from:.1}V{to:.1}\" stroke=\"#222\"/>\n");
    }
    svg
}

fn bar(parity: f64, baseline: f64, ratio: f64, scale: f64) -> String {
    let length = ratio.log2() * scale;
    let colour = if ratio < 1.0 { LOSS_COLOUR } else { WIN_COLOUR };
    let fill = format!(r#"fill="{colour}""#);
    let top = baseline - 10.0;
    let label_x = parity + length.max(0.0) + 5.0;
    format!("<path d=\"M{parity} {top:.1}h{length:.1}v12H{parity}z\" {fill}/>\n")
        + &text(label_x, baseline, &fill, &format!("{ratio:.2}x"))
}

fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    let content = escape(content);
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{content}</text>\n")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
