//! A trial's samples as an SVG chart: three panels over one time axis.

use std::error::Error;

use millpond::{Config, UNBOUNDED};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::drive::Sample;

// Told apart by people with any common colour blindness.
const STRONG: RGBColor = RGBColor(0, 114, 178);
const LIGHT: RGBColor = RGBColor(230, 159, 0);
const GRID: RGBColor = RGBColor(228, 228, 228);
const FONT: &str = "sans-serif";

struct Panel {
    heading: String,
    lines: Vec<Line>,
}

struct Line {
    label: &'static str,
    color: RGBColor,
    read: fn(&Sample) -> f64,
}

pub fn draw(title: &str, config: &Config, samples: &[Sample]) -> Result<String, Box<dyn Error>> {
    let capacity = match config.queue_capacity {
        UNBOUNDED => "unbounded".to_owned(),
        capacity => format!("capacity {capacity}"),
    };
    let line = |label, color, read| Line { label, color, read };
    let panels = [
        Panel {
            heading: format!(
                "Threads (core {}, max {}, {})",
                config.core_size, config.max_size, config.growth
            ),
            lines: vec![
                line("busy", LIGHT, |s| s.active as f64),
                line("alive", STRONG, |s| s.threads as f64),
            ],
        },
        Panel {
            heading: format!("Queue depth ({capacity})"),
            lines: vec![line("queued", STRONG, |s| s.queued as f64)],
        },
        Panel {
            heading: format!("Rejections so far ({})", config.rejection),
            lines: vec![
                line("expired", LIGHT, |s| s.expired as f64),
                line("rejected", STRONG, |s| s.rejected as f64),
            ],
        },
    ];

    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (960, 780)).into_drawing_area();
        page.fill(&WHITE)?;
        let body = page.margin(12, 8, 12, 12).titled(title, (FONT, 21))?;
        for (panel, area) in panels.iter().zip(body.split_evenly((panels.len(), 1))) {
            draw_panel(&area, panel, samples)?;
        }
        page.present()?;
    }
    Ok(svg)
}

fn draw_panel(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    panel: &Panel,
    samples: &[Sample],
) -> Result<(), Box<dyn Error>> {
    let end = samples.last().map_or(1.0, |last| last.at.as_secs_f64());
    let values = panel
        .lines
        .iter()
        .flat_map(|line| samples.iter().map(line.read));
    // At least 4, so that every tick is a whole number.
    let top = values.fold(4.0, f64::max) * 1.08;

    let text = TextStyle::from((FONT, 16));
    area.draw_text(&panel.heading, &TextStyle::from((FONT, 18)), (72, 16))?;
    let right = area.dim_in_pixel().0 as i32;
    for (slot, line) in (1..).zip(panel.lines.iter().rev()) {
        let x = right - 100 * (panel.lines.len() as i32 + 1 - slot);
        area.draw(&PathElement::new(
            [(x, 23), (x + 20, 23)],
            line.color.stroke_width(3),
        ))?;
        area.draw_text(line.label, &text, (x + 26, 17))?;
    }

    let mut chart = ChartBuilder::on(area)
        .margin_top(38)
        .margin_right(16)
        .x_label_area_size(40)
        .y_label_area_size(72)
        .build_cartesian_2d(0.0..end, 0.0..top)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style(text)
        .x_desc("seconds")
        .y_labels(6)
        .y_label_formatter(&|count| format!("{count:.0}"))
        .draw()?;
    for line in &panel.lines {
        let points = samples
            .iter()
            .map(|sample| (sample.at.as_secs_f64(), (line.read)(sample)));
        chart.draw_series(LineSeries::new(points, line.color.stroke_width(2)))?;
    }
    Ok(())
}
