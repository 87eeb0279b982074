//! From the tallies of all videos to the figures.

use serde::Serialize;

use super::Tally;
use super::intervals::{self, Estimate};
use crate::model::sensitivity::Sensitivity;
use crate::procedure::record::{ModelIdentity, rounded};

/// Studies differ on how long a false marker must last to count, so several are given.
const LEAST_DURATIONS_S: [f64; 5] = [0.0, 0.25, 0.5, 1.0, 2.0];

#[derive(Debug, Serialize)]
pub struct Score {
    pub models: Vec<ModelIdentity>,
    pub confirm_ms: u64,
    pub videos: usize,
    pub settings: Vec<SettingScore>,
}

#[derive(Debug, Serialize)]
pub struct SettingScore {
    pub sensitivity: Sensitivity,
    pub lesions_found: usize,
    pub lesion_frames: u64,
    pub frames_found: u64,
    pub per_lesion: Option<Estimate>,
    pub per_frame: Option<Estimate>,
    /// The median over the lesions that were found.
    pub first_detection_s: Option<Estimate>,
    /// The time in which a false alarm could be told.
    pub minutes: f64,
    pub false_alarms: Vec<FalseAlarms>,
    pub lesions: Vec<LesionScore>,
}

#[derive(Debug, Serialize)]
pub struct FalseAlarms {
    pub at_least_s: f64,
    pub count: usize,
    pub per_minute: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub struct LesionScore {
    pub video: String,
    pub lesion: String,
    pub frames: u64,
    pub frames_found: u64,
    pub first_detection_s: Option<f64>,
}

impl SettingScore {
    pub fn of(sensitivity: Sensitivity, tallies: &[Tally]) -> Self {
        let lesions: Vec<LesionScore> = tallies.iter().flat_map(LesionScore::all_of).collect();
        let delays: Vec<f64> = lesions.iter().filter_map(|lesion| lesion.first_detection_s).collect();
        let frames: Vec<[u64; 2]> = lesions.iter().map(|lesion| [lesion.frames_found, lesion.frames]).collect();
        let sum = |frames: &[[u64; 2]], which: usize| frames.iter().map(|pair| pair[which]).sum::<u64>();
        let minutes = tallies.iter().map(|tally| tally.judged_s).sum::<f64>() / 60.0;
        let false_alarms = |at_least_s: f64| {
            let lengths = tallies.iter().flat_map(|tally| &tally.false_alarms_s);
            let count = lengths.filter(|&&seconds| rounded(seconds) >= at_least_s).count();
            FalseAlarms { at_least_s, count, per_minute: intervals::rate(count, minutes) }
        };
        Self {
            sensitivity,
            lesions_found: delays.len(),
            lesion_frames: sum(&frames, 1),
            frames_found: sum(&frames, 0),
            per_lesion: intervals::proportion(delays.len(), lesions.len()),
            per_frame: intervals::resampled(&frames, |drawn| sum(drawn, 0) as f64 / sum(drawn, 1) as f64),
            first_detection_s: intervals::resampled(&delays, median),
            minutes,
            false_alarms: LEAST_DURATIONS_S.map(false_alarms).into(),
            lesions,
        }
    }
}

impl LesionScore {
    fn all_of(tally: &Tally) -> impl Iterator<Item = Self> {
        tally.lesions.iter().map(|lesion| Self {
            video: tally.video.clone(),
            lesion: lesion.name.clone(),
            frames: lesion.frames,
            frames_found: lesion.hits,
            first_detection_s: lesion.first_hit_s.zip(lesion.first_s).map(|(found, shown)| rounded(found - shown)),
        })
    }
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
