//! Records as CSV: one row for each lesion, or one for each procedure.

use std::io;

use serde::Serialize;

use crate::model::card::Mode;
use crate::procedure::Arm;
use crate::procedure::event::Happening;
use crate::procedure::record::{Ending, Lesion, Record, Subject, rounded};

const LESION_COLUMNS: [&str; 13] = [
    "procedure",
    "study_id",
    "arm",
    "lesion",
    "mode",
    "first_s",
    "last_s",
    "marked_s",
    "sightings",
    "label",
    "score",
    "false_alarm",
    "picture",
];

#[derive(Serialize)]
struct ProcedureRow {
    procedure: String,
    study_id: String,
    started: Option<String>,
    arm: Arm,
    arm_changed: bool,
    ending: Ending,
    duration_s: f64,
    in_body_s: Option<f64>,
    longest_outside_s: f64,
    withdrawal_s: Option<f64>,
    analysed_share: Option<f64>,
    lesions: usize,
    false_alarms: usize,
    brief_markers: u32,
    faults: usize,
    mode: Option<Mode>,
    models: String,
    sha256: String,
}

pub(super) fn lesions(record: &Record) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(LESION_COLUMNS)?;
    for lesion in &record.lesions {
        let Lesion { number, mode, first_s, last_s, marked_s, score, false_alarm, .. } = *lesion;
        let label = lesion.label.as_deref().map(as_text);
        let picture = record.picture_of(Subject::Lesion(number)).map(|picture| &picture.file);
        let of_procedure = (as_text(&record.id), study_id(record), record.arm);
        let times = (first_s, last_s, marked_s, lesion.sightings.len());
        table.serialize((of_procedure, number, mode, times, label, score, false_alarm, picture))?;
    }
    table.into_inner().map_err(|error| error.into_error())
}

pub fn procedures(records: impl IntoIterator<Item = Record>) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    for record in records {
        let names: Vec<&str> = record.models.iter().map(|model| model.name.as_str()).collect();
        let hashes: Vec<&str> =
            record.models.iter().flat_map(|model| model.sha256.values()).map(AsRef::as_ref).collect();
        table.serialize(ProcedureRow {
            procedure: as_text(&record.id),
            study_id: study_id(&record),
            started: record.started.map(|time| time.format("%Y-%m-%d %H:%M:%S").to_string()),
            arm: record.arm,
            arm_changed: record.arm_changed,
            ending: record.ending,
            duration_s: record.duration_s(),
            in_body_s: record.in_body_s.map(|[first_s, last_s]| rounded(last_s - first_s)),
            longest_outside_s: record.longest_outside_s,
            withdrawal_s: record.withdrawal_s,
            analysed_share: record.analysed_share,
            lesions: record.lesion_count(),
            false_alarms: record.lesions.len() - record.lesion_count(),
            brief_markers: record.brief_markers,
            faults: record.timeline.iter().filter(|entry| matches!(entry.what, Happening::Fault { .. })).count(),
            mode: record.mode(),
            models: as_text(&names.join(" + ")),
            sha256: as_text(&hashes.join(" + ")),
        })?;
    }
    table.into_inner().map_err(|error| error.into_error())
}

fn study_id(record: &Record) -> String {
    record.study_id.as_ref().map(|id| as_text(id.as_str())).unwrap_or_default()
}

/// A spreadsheet would run a cell that starts as a formula does, so such a start gets an apostrophe before it. Where
/// lists are separated by `;`, it also starts a cell after each of those.
fn as_text(cell: &str) -> String {
    let guarded = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '\t', '\r', '"']).starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{part}") } else { part.into() }
    };
    cell.split_inclusive(';').map(guarded).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", "CADe-07"].map(super::as_text);
        assert_eq!(cells, ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1", "CADe-07"]);
    }
}
