//! The report's time line, as SVG: the state of analysis, each lesion's sightings, and what the endoscopist marked.

use maud::{Markup, html};

use crate::procedure::event::Happening;
use crate::procedure::record::{Coverage, Record};
use crate::time::minutes_and_seconds;

/// Places in the drawing's own units.
const WIDTH: f64 = 900.0;
const LEFT: f64 = 80.0;
const RIGHT: f64 = 880.0;
const MARKS_ROW: f64 = 6.0;
const LESIONS_ROW: f64 = 48.0;
const ANALYSIS_ROW: f64 = 72.0;
const AXIS_ROW: f64 = 92.0;
const BAR_HEIGHT: f64 = 16.0;
const THINNEST_BAR: f64 = 2.0;
/// A lesion's number is left out where it would lie closer than this to the one before.
const NUMBER_WIDTH: f64 = 18.0;
/// The axis takes the first of these steps that gives at most `MAX_TICKS`.
const TICK_STEPS_S: [f64; 10] = [1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0];
const MAX_TICKS: f64 = 12.0;

pub(super) fn draw(record: &Record) -> Markup {
    let duration_s = record.duration_s().max(1.0);
    let x = |time_s: f64| (LEFT + (RIGHT - LEFT) * (time_s - record.start_s) / duration_s).round();
    let bar = |class: &str, row: f64, [from_s, to_s]: [f64; 2]| {
        html! { rect class=(class) x=(x(from_s)) y=(row) width=((x(to_s) - x(from_s)).max(THINNEST_BAR)) height=(BAR_HEIGHT) {} }
    };
    let mut numbered = Vec::new();
    for lesion in &record.lesions {
        if numbered.last().is_none_or(|&(_, last_x)| x(lesion.first_s) - last_x >= NUMBER_WIDTH) {
            numbered.push((lesion.number, x(lesion.first_s)));
        }
    }
    html! {
        h2 { "Time line" }
        svg viewBox=(format!("0 0 {WIDTH} {}", AXIS_ROW + 26.0)) role="img" aria-label="Time line" {
            @for time_s in ticks(record.start_s, duration_s) {
                line.grid x1=(x(time_s)) x2=(x(time_s)) y1=(LESIONS_ROW - 2.0) y2=(AXIS_ROW + 5.0) {}
                text.middle x=(x(time_s)) y=(AXIS_ROW + 20.0) { (minutes_and_seconds(time_s)) }
            }
            text x="0" y=(LESIONS_ROW + 13.0) { "Lesions" }
            @for lesion in &record.lesions {
                @let class = if lesion.false_alarm { "flagged" } else { "lesion" };
                @for &sighting in &lesion.sightings { (bar(class, LESIONS_ROW, sighting)) }
            }
            @for (number, x) in numbered { text x=(x) y=(LESIONS_ROW - 4.0) { (number) } }
            text x="0" y=(ANALYSIS_ROW + 13.0) { "Analysis" }
            @for span in &record.analysis { (bar(class_of(span.state), ANALYSIS_ROW, [span.from_s, span.to_s])) }
            @for entry in record.timeline.iter().filter(|entry| matches!(entry.what, Happening::Snapshot { .. })) {
                circle.mark cx=(x(entry.time_s)) cy=(MARKS_ROW + 19.0) r="4" {}
            }
            @if let Some(caecum_s) = record.caecum_s {
                line.mark x1=(x(caecum_s)) x2=(x(caecum_s)) y1=(MARKS_ROW + 12.0) y2=(AXIS_ROW) {}
                text.middle x=(x(caecum_s).min(WIDTH - 30.0)) y=(MARKS_ROW + 8.0) { "Caecum" }
            }
        }
        p.key {
            @for (class, text) in KEY { span { i class=(class) {} (text) } }
        }
    }
}

const KEY: [(&str, &str); 7] = [
    ("lesion", "lesion"),
    ("flagged", "false alarm"),
    ("active", "analysis on"),
    ("paused", "paused or degraded"),
    ("off", "off"),
    ("outside", "outside the body"),
    ("mark", "snapshot"),
];

fn class_of(state: Coverage) -> &'static str {
    match state {
        Coverage::Active => "active",
        Coverage::Paused | Coverage::Degraded => "paused",
        Coverage::Starting | Coverage::Off => "off",
        Coverage::Outside => "outside",
    }
}

fn ticks(start_s: f64, duration_s: f64) -> impl Iterator<Item = f64> {
    let least_step = duration_s / MAX_TICKS;
    let step = TICK_STEPS_S.into_iter().find(|&step| step >= least_step).unwrap_or(least_step);
    let first = (start_s / step).ceil() * step;
    (0..).map(move |count| first + f64::from(count) * step).take_while(move |&time_s| time_s <= start_s + duration_s)
}
