//! The report's tables: every mark, switch and fault, and what did the analysis.

use maud::{Markup, html};

use crate::procedure::event::Happening;
use crate::procedure::record::{Coverage, Ending, Record};
use crate::time::minutes_and_seconds;

struct Row {
    time_s: f64,
    text: String,
    is_fault: bool,
}

pub(super) fn events(record: &Record) -> Markup {
    let plain = |time_s: f64, text: &str| Row { time_s, text: text.into(), is_fault: false };
    let mut rows = vec![plain(record.start_s, "Start")];
    rows.extend(record.timeline.iter().filter_map(|entry| {
        let is_fault = matches!(entry.what, Happening::Fault { .. });
        Some(Row { time_s: entry.time_s, text: describe(&entry.what)?, is_fault })
    }));
    rows.extend(record.analysis.iter().filter(|span| span.state == Coverage::Off).map(|span| {
        let text = format!(
            "Analysis off for {}: {}",
            length(span.to_s - span.from_s),
            span.reason.as_deref().unwrap_or_default()
        );
        Row { time_s: span.from_s, text, is_fault: true }
    }));
    rows.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
    let ending = match record.ending {
        Ending::Unfinished => "Last saved",
        Ending::ScopeOut => "End: the scope left the body",
        Ending::ByHand => "Ended by hand",
        Ending::Stopped if record.source.is_some() => "End: the recording ended",
        Ending::Stopped => "End: the cart was stopped",
        Ending::Full => "Continued in the next record",
    };
    rows.push(plain(record.end_s, ending));
    html! {
        h2 { "Events, switches and faults" }
        table.events {
            @for row in rows { tr .fault[row.is_fault] { th { (minutes_and_seconds(row.time_s)) } td { (row.text) } } }
        }
    }
}

fn length(seconds: f64) -> String {
    if seconds < 60.0 { format!("{seconds:.1} s") } else { format!("{} min", minutes_and_seconds(seconds)) }
}

fn describe(what: &Happening) -> Option<String> {
    Some(match what {
        Happening::Caecum => "Caecum marked".into(),
        Happening::Snapshot { number } => format!("Snapshot {number}"),
        Happening::FalseAlarm { number } => format!("Lesion {number} flagged as a false alarm"),
        Happening::Model { name } => format!("Model {name} in use"),
        Happening::Switch { name, value } => format!("Switched: {name} {value}"),
        Happening::Fault { name } => format!("Fault: {name}"),
        Happening::FaultCleared { name } => format!("Fault over: {name}"),
        _ => return None,
    })
}

pub(super) fn analysis(record: &Record) -> Markup {
    let switches: Vec<String> = record.switches.iter().map(|(name, value)| format!("{name} {value}")).collect();
    html! {
        h2 { "Analysis" }
        table {
            @for ((state, reason), seconds) in record.seconds_by_coverage() {
                tr {
                    th { (format!("{state:?}")) }
                    td { (length(seconds)) @if let Some(reason) = reason { " · " (reason) } }
                }
            }
            tr { th { "Set at the start" } td { (switches.join(", ")) } }
            @for model in &record.models {
                tr { th { "Model" } td { (model.name) " on " (model.backend) " in " (model.precision) } }
                @for (precision, hash) in &model.sha256 { tr { th { "SHA-256, " (precision) } td { code { (hash) } } } }
            }
            @if !record.videos.is_empty() { tr { th { "Video" } td { (record.videos.join(", ")) } } }
            tr { th { "Software" } td { (record.software) } }
        }
    }
}
