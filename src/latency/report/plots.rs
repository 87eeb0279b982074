//! The page's plots, as SVG.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::latency::figures::{Timed, spread};

const SIZE: (u32, u32) = (480, 270);
const INK: RGBColor = RGBColor(0, 114, 178);
const PALE: RGBColor = RGBColor(150, 200, 228);
const ALARM: RGBColor = RGBColor(213, 94, 0);
const BINS: usize = 48;
/// A long run is drawn in this many slices, so that the page stays small.
const SLICES: usize = 400;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn plot(
    (x, x_title): (Range<f64>, &str),
    (y, y_title): (Range<f64>, &str),
    draw: impl FnOnce(&mut Chart) -> anyhow::Result<()>,
) -> anyhow::Result<String> {
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut builder = ChartBuilder::on(&canvas);
        let mut chart = builder.margin(12).x_label_area_size(40).y_label_area_size(52).build_cartesian_2d(x, y)?;
        let number = |value: &f64| format!("{}", (value * 1e3).round() / 1e3 + 0.0);
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 231, 235))
            .axis_style(RGBColor(130, 138, 148))
            .label_style(("sans-serif", 15))
            .x_labels(8)
            .y_labels(6)
            .x_label_formatter(&number)
            .y_label_formatter(&number)
            .x_desc(x_title)
            .y_desc(y_title)
            .draw()?;
        draw(&mut chart)?;
        canvas.present()?;
    }
    Ok(svg)
}

/// From zero, or from below it where calibration has left less, to a little past the longest delay.
fn extent(delays: &[Timed]) -> Range<f64> {
    let spread = spread(delays);
    let (low, high) = (spread.min.unwrap_or(0.0).min(0.0), spread.max.unwrap_or(0.0).max(0.5));
    1.08 * low..1.08 * high
}

pub fn distribution(delays: &[Timed], of_what: &str) -> anyhow::Result<String> {
    let range = extent(delays);
    let mut counts = [0.0; BINS];
    let width = (range.end - range.start) / BINS as f64;
    delays.iter().for_each(|(_, delay)| counts[(((delay - range.start) / width) as usize).min(BINS - 1)] += 1.0);
    let top = 1.08 * counts.into_iter().fold(5.0, f64::max);
    plot((range.clone(), "Delay (ms)"), (0.0..top, of_what), |chart| {
        let bars = counts.into_iter().enumerate().filter(|&(_, count)| count > 0.0).map(|(bin, count)| {
            let left = range.start + bin as f64 * width;
            // One slow frame among thousands must still show.
            Rectangle::new([(left, 0.0), (left + 0.9 * width, f64::max(count, top / 100.0))], INK.filled())
        });
        Ok(chart.draw_series(bars).map(drop)?)
    })
}

/// Each slice's median as a dot, with a stroke up to its longest; dropped frames are ticks along the foot.
pub fn time_line(delays: &[Timed], drops: &[f64], seconds: f64) -> anyhow::Result<String> {
    let range = extent(delays);
    let end = delays.last().map_or(seconds, |&(last, _)| seconds.max(last));
    let foot = range.start;
    let tick = (range.end - range.start) / 16.0;
    let slice_of = |second: f64| (second / end * SLICES as f64) as usize;
    plot((0.0..end, "Time (s)"), (range, "Delay (ms)"), |chart| {
        let slices: Vec<_> = delays
            .chunk_by(|a, b| slice_of(a.0) == slice_of(b.0))
            .filter_map(|slice| Some((slice[0].0, spread(slice).p50?, spread(slice).max?)))
            .collect();
        let stroke = |at: f64, from: f64, to: f64, colour: RGBColor| PathElement::new([(at, from), (at, to)], colour);
        chart.draw_series(slices.iter().map(|&(at, median, longest)| stroke(at, median, longest, PALE)))?;
        let radius = if slices.len() > 100 { 1 } else { 3 };
        chart.draw_series(slices.iter().map(|&(at, median, _)| Circle::new((at, median), radius, INK.filled())))?;
        let drops = drops.chunk_by(|&a, &b| slice_of(a) == slice_of(b));
        Ok(chart.draw_series(drops.map(|drops| stroke(drops[0], foot, foot + tick, ALARM))).map(drop)?)
    })
}
