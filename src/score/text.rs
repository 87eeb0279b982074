//! The score as a table in Markdown, with a column for each sensitivity setting.

use std::fmt;

use super::intervals::Estimate;
use super::{Score, SettingScore};

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(first) = self.settings.first() else { return Ok(()) };
        for model in &self.models {
            let simulated = if model.simulated { ", trained on simulated images" } else { "" };
            writeln!(f, "Model: {} on {} in {}{simulated}", model.name, model.backend, model.precision)?;
        }
        writeln!(
            f,
            "Videos: {}. Lesions: {}. Confirmation: {} ms.",
            self.videos,
            first.lesions.len(),
            self.confirm_ms
        )?;
        writeln!(f, "False alarms are counted over {:.2} minutes. Brackets hold 95% intervals.\n", first.minutes)?;
        let columns: Vec<Vec<String>> =
            std::iter::once(headings(first)).chain(self.settings.iter().map(cells)).collect();
        let widths: Vec<usize> = columns.iter().map(|cells| cells.iter().map(String::len).max().unwrap_or(0)).collect();
        for row in 0..columns[0].len() {
            for (column, width) in columns.iter().zip(&widths) {
                write!(f, "| {:width$} ", column[row])?;
            }
            writeln!(f, "|")?;
            if row == 0 {
                widths.iter().try_for_each(|&width| write!(f, "|{}", "-".repeat(width + 2)))?;
                writeln!(f, "|")?;
            }
        }
        Ok(())
    }
}

fn headings(score: &SettingScore) -> Vec<String> {
    let plain = ["Sensitivity setting", "Lesions found", "Lesion frames marked", "Median seconds to first detection"];
    let false_alarms = score.false_alarms.iter().map(|alarms| match alarms.at_least_s {
        0.0 => "False alarms a minute, all".into(),
        seconds => format!("False alarms a minute, {seconds} s or more"),
    });
    plain.into_iter().map(Into::into).chain(false_alarms).collect()
}

fn cells(score: &SettingScore) -> Vec<String> {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let decimal = |value: f64| format!("{value:.2}");
    let plain = [
        score.sensitivity.to_string(),
        format!("{}, {}/{}", figure(score.per_lesion, percent), score.lesions_found, score.lesions.len()),
        format!("{}, {}/{}", figure(score.per_frame, percent), score.frames_found, score.lesion_frames),
        figure(score.first_detection_s, decimal),
    ];
    let false_alarms =
        score.false_alarms.iter().map(|alarms| format!("{}, n = {}", figure(alarms.per_minute, decimal), alarms.count));
    plain.into_iter().chain(false_alarms).collect()
}

fn figure(estimate: Option<Estimate>, show: impl Fn(f64) -> String) -> String {
    match estimate {
        Some(Estimate { value, interval: Some([low, high]) }) => {
            format!("{} ({} to {})", show(value), show(low), show(high))
        }
        Some(Estimate { value, interval: None }) => show(value),
        None => "none".into(),
    }
}
