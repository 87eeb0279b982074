//! The report in words. The terminal and the page share these rows.

use std::fmt;

use super::Report;
use crate::latency::fidelity::VISIBLE;
use crate::latency::figures::{Frames, Lesions};
use crate::latency::spread::Spread;

pub type Rows = Vec<(&'static str, String)>;

pub fn figure(value: Option<f64>, unit: &str) -> String {
    value.map_or("not measured".into(), |value| format!("{value:.2}{unit}"))
}

fn delays(spread: Spread) -> String {
    match spread {
        Spread { p50: Some(p50), p99: Some(p99), max: Some(max), .. } => {
            format!("median {p50:.2} ms, p99 {p99:.2} ms, longest {max:.2} ms")
        }
        _ => "not measured".into(),
    }
}

impl Report {
    pub(super) fn video_rows(&self) -> Rows {
        let Frames { sent, returned, dropped, repeated, reordered, unreadable, sent_late } = self.measured.frames;
        let calibration = match self.calibration_ms {
            Some(ms) => format!("{ms:.2} ms, subtracted from every delay"),
            None => "not calibrated, so it is part of every delay".into(),
        };
        let mut rows = vec![
            ("Video delay", delays(self.measured.video_delay_ms)),
            ("Drift", figure(self.measured.drift_ms, " ms from the first third of the run to the last")),
            ("Frames", format!("{returned} of {sent} came back")),
            (
                "Faults",
                format!("{dropped} dropped, {repeated} repeated, {reordered} reordered, {unreadable} unreadable"),
            ),
            ("Rig's own delay", calibration),
        ];
        if sent_late > 0 {
            rows.push(("Rig's own timing", format!("{sent_late} frames left late; is its machine busy?")));
        }
        rows
    }

    pub(super) fn marker_rows(&self) -> Rows {
        let mut rows = vec![("Marker delay", delays(self.measured.marker_delay_ms))];
        match self.subject.confirmation_ms {
            _ if self.measured.lesions.marked == 0 => {}
            Some(ms) => rows.extend([
                ("Confirmation", format!("{ms} ms of that, as declared")),
                ("Less confirmation", delays(self.measured.marker_delay_less_confirmation_ms)),
            ]),
            None => rows.push(("Confirmation", "included; declare a fixed wait with --confirm-ms".into())),
        }
        rows
    }

    pub(super) fn lesion_rows(&self) -> Rows {
        let Lesions { shown, marked, missed, marked_before_onset } = self.measured.lesions;
        let counts =
            format!("{marked} of {shown} marked, {missed} missed, {marked_before_onset} marked before they came");
        vec![("Lesions", counts)]
    }

    pub(super) fn pixel_rows(&self) -> Rows {
        let pixels = self.measured.pixels;
        let exactly = match (pixels.changed_pct, pixels.frames_compared) {
            (None, 1..) => "not measured, since the format or size changed".into(),
            (share, frames) => figure(share, &format!("% of the picture outside markers, in {frames} frames")),
        };
        vec![
            ("Pixels changed", exactly),
            (
                "Visibly changed",
                figure(pixels.visibly_changed_pct, &format!("%, by more than {VISIBLE} levels of 255")),
            ),
            ("Mean error", figure(pixels.mean_error, " levels")),
            ("Beside the picture", figure(pixels.beside_picture_visibly_changed_pct, "% visibly changed")),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} s of {}, back as {}", self.seconds, self.stimulus.format, self.sensor.format)?;
        for (name, value) in [self.video_rows(), self.marker_rows(), self.lesion_rows(), self.pixel_rows()].concat() {
            write!(f, "\n{name:<20}{value}")?;
        }
        self.budgets.iter().try_for_each(|result| {
            let word = if result.met { "Budget met" } else { "BUDGET MISSED" };
            write!(f, "\n{word:<20}{}: {}, limit {}", result.figure, figure(result.measured, ""), result.limit)
        })
    }
}
