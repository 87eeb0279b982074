//! What `endocart status` reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::study::StudyStatus;
use super::switches::Switches;
use super::threads::Component;
use crate::inference::select::EngineChoice;
use crate::model::card::Mode;
use crate::time::minutes_and_seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Live,
    None,
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Analysis {
    Starting,
    Active,
    Paused,
    Degraded,
    Off,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub signal: Signal,
    /// The sink has stopped taking frames, so it may be showing an old one.
    pub display_stalled: bool,
    pub analysis: Analysis,
    /// Why analysis is not active.
    pub reason: Option<String>,
    pub model: Option<ModelStatus>,
    /// The frame's width and height.
    pub size: Option<[u32; 2]>,
    /// The picture area as x, y, width and height.
    pub area: Option<[u32; 4]>,
    /// The picture has stopped changing.
    pub still: bool,
    pub switches: Switches,
    /// The configuration file is at fault, and an earlier one is in use.
    pub last_good_config: bool,
    /// After repeated crashes, only the picture is shown.
    #[serde(default)]
    pub pass_through: bool,
    /// The optional threads that have failed lately.
    #[serde(default)]
    pub faults: Vec<Component>,
    #[serde(default)]
    pub study: StudyStatus,
    pub frames: FrameCounts,
    pub results: AnalysisCounts,
    /// From a frame's capture until the monitor has flipped to it, or a sink has taken it.
    pub video_delay_ms: Option<Spread>,
    /// From a frame's capture until the first frame with its markers is shown.
    pub marker_delay_ms: Option<Spread>,
    pub analysis_pid: Option<u32>,
    pub uptime_s: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelStatus {
    pub name: String,
    pub mode: Mode,
    pub simulated: bool,
    #[serde(flatten)]
    pub choice: EngineChoice,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FrameCounts {
    pub captured: u64,
    pub shown: u64,
    /// Given up for a newer frame.
    pub dropped: u64,
    /// Dropped or shown later than `max_video_ms`.
    pub late: u64,
    /// Shown with markers.
    pub marked: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct AnalysisCounts {
    pub results: u64,
    /// Results that came back older than `max_result_age_ms`.
    pub late: u64,
    /// Analysis processes that died or hung.
    pub restarts: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spread {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

impl Status {
    /// The lines on frames and delays.
    pub fn figures(&self) -> String {
        let spread = |delay: Option<Spread>| {
            delay.map_or("not measured".into(), |Spread { p50, p99, max }| {
                format!("median {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")
            })
        };
        let FrameCounts { captured, shown, dropped, late, marked } = self.frames;
        let AnalysisCounts { results, late: late_results, restarts } = self.results;
        format!(
            "frames shown  {shown} of {captured} ({marked} marked, {dropped} dropped, {late} late)\n\
             results       {results} ({late_results} late, {restarts} restarts)\n\
             video delay   {}\nmarker delay  {}",
            spread(self.video_delay_ms),
            spread(self.marker_delay_ms)
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.size.map(|[width, height]| format!(", {width}×{height}")).unwrap_or_default();
        writeln!(f, "signal        {}{size}", format!("{:?}", self.signal).to_lowercase())?;
        if self.still {
            writeln!(f, "picture       still")?;
        }
        if self.display_stalled {
            writeln!(f, "display       stalled: it takes no frames")?;
        }
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        writeln!(f, "analysis      {}{reason}", format!("{:?}", self.analysis).to_lowercase())?;
        if let Some(ModelStatus { name, simulated, choice, .. }) = &self.model {
            let fallback = choice.fallback.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let simulated = if *simulated { ", trained on simulated images" } else { "" };
            writeln!(f, "model         {name} on {} in {}{fallback}{simulated}", choice.backend, choice.precision)?;
        }
        writeln!(f, "switches      {}", self.switches)?;
        if let Some(id) = &self.study.procedure {
            let withdrawal = self.study.withdrawal_s.map(|time| format!(", withdrawal {}", minutes_and_seconds(time)));
            writeln!(f, "procedure     {id}{}", withdrawal.unwrap_or_default())?;
        }
        writeln!(f, "storage       {}", self.study.storage)?;
        if self.last_good_config {
            writeln!(f, "config        at fault, so the last good one is in use; run `endocart check`")?;
        }
        for component in &self.faults {
            writeln!(f, "fault         {component} has failed; see the log")?;
        }
        f.write_str(&self.figures())
    }
}
