//! The result of a run: as JSON, for a terminal, and as a page.

mod html;
mod plots;
mod text;

use std::path::Path;

use anyhow::{Context, ensure};
pub use html::page;
use serde::{Deserialize, Serialize};

use super::budgets::{BudgetResult, Budgets};
use super::fidelity::{self, Example, Fidelity};
use super::figures::{Figures, Frames, Lesions, spread};
use super::session::{Plan, Record};
use super::spread::{Spread, rounded};
use super::stage::Stage;
use super::stamp::{MachineStamp, Subject};
use crate::pixels::format::Layout;

const MAX_REPORT_BYTES: u64 = 1 << 20;

/// Every figure that a budget can limit. Delays are net of the calibration, if there is one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    pub video_delay_ms: Spread,
    pub marker_delay_ms: Spread,
    pub marker_delay_less_confirmation_ms: Spread,
    pub drift_ms: Option<f64>,
    pub frames: Frames,
    pub dropped_pct: Option<f64>,
    pub lesions: Lesions,
    pub pixels: Fidelity,
}

/// One end of the rig.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub pipeline: String,
    pub format: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub measured: Measured,
    /// The rig's own delay, which has been subtracted.
    pub calibration_ms: Option<f64>,
    pub budgets: Vec<BudgetResult>,
    pub seconds: f64,
    pub stimulus: End,
    pub sensor: End,
    pub subject: Subject,
    pub rig: MachineStamp,
}

/// What only the page shows.
pub struct Detail {
    figures: Figures,
    example: Option<Example>,
}

/// An earlier run over a plain cable.
pub struct Calibration {
    delay_ms: f64,
    formats: [String; 2],
}

impl Calibration {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let advice =
            || format!("{} is no calibration; save one with --json from a run over a plain cable", path.display());
        let report: Report = serde_json::from_str(&crate::text::read(path, MAX_REPORT_BYTES)?).with_context(advice)?;
        ensure!(report.measured.lesions.marked == 0, "{}: something drew markers in that run", advice());
        let delay_ms = report.measured.video_delay_ms.p50.with_context(advice)? + report.calibration_ms.unwrap_or(0.0);
        Ok(Self { delay_ms: rounded(delay_ms), formats: [report.stimulus.format, report.sensor.format] })
    }

    /// The rig's own delay depends on the formats at its two ends.
    pub fn check(&self, stage: &Stage, is_interlaced: bool, returned: Layout) -> anyhow::Result<()> {
        let theirs = self.formats.join(" to ");
        let ours = formats(stage, is_interlaced, returned).join(" to ");
        ensure!(
            theirs == ours,
            "the calibration went from {theirs}, but this run from {ours}; calibrate again with these formats"
        );
        Ok(())
    }
}

fn formats(stage: &Stage, is_interlaced: bool, returned: Layout) -> [String; 2] {
    let describe = |layout: Layout| format!("{}×{} {:?}", layout.width, layout.height, layout.format).to_uppercase();
    let rate = 1.0 / stage.period.as_secs_f64();
    let scan = if is_interlaced { ", interlaced" } else { "" };
    [format!("{} at {} Hz{scan}", describe(stage.layout), rounded(rate)), describe(returned)]
}

impl Report {
    pub fn new(
        plan: &Plan,
        record: &Record,
        subject: Subject,
        calibration: Option<&Calibration>,
        budgets: &Budgets,
    ) -> anyhow::Result<(Self, Detail)> {
        let formats = formats(&record.stage, record.is_interlaced, record.returned);
        let mut figures = Figures::of(&record.trace, &record.stage.script);
        if let Some(calibration @ Calibration { delay_ms, .. }) = calibration {
            calibration.check(&record.stage, record.is_interlaced, record.returned)?;
            figures.video.iter_mut().chain(&mut figures.markers).for_each(|(_, delay)| *delay -= delay_ms);
            // Unlocked clocks can put the same cable up to a frame earlier.
            let least = -1e3 * record.stage.period.as_secs_f64();
            ensure!(
                spread(&figures.video).p50.is_none_or(|median| median >= least),
                "the calibration is slower than this run, so it was not made over a plain cable; calibrate again"
            );
        }
        let (pixels, example) = fidelity::compare(&record.stage, &record.samples);
        let markers = spread(&figures.markers);
        let measured = Measured {
            video_delay_ms: spread(&figures.video),
            marker_delay_ms: markers,
            marker_delay_less_confirmation_ms: subject.confirmation_ms.map(|ms| markers.less(ms)).unwrap_or_default(),
            drift_ms: figures.drift_ms(),
            frames: figures.frames,
            dropped_pct: (figures.frames.sent > 0)
                .then(|| rounded(100.0 * figures.frames.dropped as f64 / figures.frames.sent as f64)),
            lesions: figures.lesions,
            pixels,
        };
        let [sent, returned] = formats;
        let report = Self {
            budgets: budgets.judge(&measured),
            measured,
            calibration_ms: calibration.map(|calibration| calibration.delay_ms),
            seconds: plan.length.as_secs_f64(),
            stimulus: End { pipeline: plan.stimulus.clone(), format: sent },
            sensor: End { pipeline: plan.sensor.clone(), format: returned },
            subject,
            rig: MachineStamp::this(),
        };
        Ok((report, Detail { figures, example }))
    }

    pub fn missed_budgets(&self) -> impl Iterator<Item = &BudgetResult> {
        self.budgets.iter().filter(|result| !result.met)
    }
}
