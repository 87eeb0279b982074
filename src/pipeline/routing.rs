//! Decides, for each frame, whether it is surveyed and which model sees which part of it.
//!
//! This runs on the capture thread, so it allocates nothing.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::model::card::Mode;
use crate::model::sensitivity::Sensitivity;
use crate::pixels::format::Layout;
use crate::pixels::geometry::Rect;
use crate::scene::content::Content;
use crate::scene::survey::{Survey, Surveyor};
use crate::time::Timestamp;

/// While there is no picture to analyse, surveys come this many times as often, so that analysis resumes sooner.
const SURVEY_SPEED_UP: u32 = 3;
/// A survey is due a little early, so that a frame which comes exactly on time is not missed.
const DUE_SHARE: f32 = 0.95;

/// All that a [`Router`] decides by: the newest survey and the settings in effect.
#[derive(Clone, Copy, Debug)]
pub struct Routing {
    pub survey: Option<Survey>,
    pub settings: Settings,
}

/// The model to run, and the part of the frame to show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub mode: Mode,
    pub area: Rect,
    pub sensitivity: Sensitivity,
    /// Rises after each pause, change of mode and change of signal. Lesions are tracked only within one sequence.
    pub sequence: u32,
}

impl Target {
    /// At the card's own thresholds, for a picture that is part of no video.
    pub fn new(mode: Mode, area: Rect) -> Self {
        Self { mode, area, sensitivity: Sensitivity::Normal, sequence: 0 }
    }
}

/// Why a frame is not searched for lesions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    NoPicture,
    ColourBars,
    Noise,
    RedOut,
    /// The picture is of this modality, and the mode is fixed to the other.
    OtherModality(Mode),
    /// The model that the picture calls for is switched off.
    NoModel(Mode),
    /// The model says so, and goes on looking at each frame for the way in.
    OutsideBody,
}

/// What is to be done with one frame.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub needs_survey: bool,
    /// The survey in effect; `None` until a frame of this layout has been surveyed.
    pub survey: Option<Survey>,
    pub target: Result<Target, Pause>,
}

#[derive(Debug, Default)]
pub struct Router {
    /// The time and layout of the last frame for which a survey was asked.
    last_surveyed: Option<(Timestamp, Layout)>,
    /// The mode in which the last frame was analysed, if it was.
    last_mode: Option<Mode>,
    sequence: u32,
}

impl Router {
    pub fn route(&mut self, routing: &Routing, time: Timestamp, layout: Layout) -> Route {
        let survey = routing.survey.filter(|survey| survey.layout == layout);
        let needs_survey = self.is_survey_due(survey.as_ref(), time, layout);
        if needs_survey {
            self.last_surveyed = Some((time, layout));
        }
        let decision = survey.map_or(Err(Pause::NoPicture), |survey| decide(&survey, &routing.settings));
        let mode = decision.ok().map(|(mode, _)| mode);
        if mode != self.last_mode {
            self.last_mode = mode;
            self.sequence = self.sequence.wrapping_add(1);
        }
        let sensitivity = routing.settings.sensitivity;
        let target = decision.map(|(mode, area)| Target { mode, area, sensitivity, sequence: self.sequence });
        Route { needs_survey, survey, target }
    }

    fn is_survey_due(&self, survey: Option<&Survey>, time: Timestamp, layout: Layout) -> bool {
        let Some((then, surveyed_layout)) = self.last_surveyed else { return true };
        let has_picture = survey.is_some_and(|survey| survey.content == Content::Picture);
        let interval = if has_picture { Surveyor::INTERVAL } else { Surveyor::INTERVAL / SURVEY_SPEED_UP };
        // A recording's clock can also jump back.
        let apart = time.since(then).max(then.since(time));
        surveyed_layout != layout || apart >= interval.mul_f32(DUE_SHARE)
    }
}

/// The model that a surveyed picture goes to and the area that it sees, or why there is none.
pub fn decide(survey: &Survey, settings: &Settings) -> Result<(Mode, Rect), Pause> {
    let area = match survey.content {
        Content::Picture => survey.area.ok_or(Pause::NoPicture)?,
        Content::Blank => return Err(Pause::NoPicture),
        Content::Bars => return Err(Pause::ColourBars),
        Content::Noise => return Err(Pause::Noise),
        Content::RedOut => return Err(Pause::RedOut),
    };
    let mode = match (settings.mode, survey.modality) {
        (Some(fixed), Some(seen)) if fixed != seen => return Err(Pause::OtherModality(seen)),
        (Some(mode), _) | (None, Some(mode)) => mode,
        (None, None) => return Err(Pause::NoPicture),
    };
    if settings.has_model[mode as usize] { Ok((mode, area)) } else { Err(Pause::NoModel(mode)) }
}
