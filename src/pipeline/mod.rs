//! The one sequence from a frame to the lesions that are marked on it. It does no I/O and reads no clock.
//!
//! ```text
//! frame ─► route ─► model ─► findings ─► tracks ─► findings to mark, and events
//!   │        ▲
//!   └─► survey (ten times a second)
//! ```
//!
//! `analyze`, `bench` and the trainer take these steps in turn, through [`Pipeline::process`] or [`process_still`].
//! The daemon calls the same steps from where they must run: [`Router::route`] on the capture thread,
//! [`Analyser::observe`] in the analysis process, and [`Pipeline::on_thumbnail`] and [`Pipeline::on_result`] on the
//! analysis thread.

pub mod analyser;
pub mod events;
pub mod routing;

use std::time::Duration;

use self::analyser::{Analyser, Observation, Step, StepTimer, Untimed};
use self::events::{Event, EventSource};
use self::routing::{Pause, Router, Routing, Target};
use crate::findings::Reading;
use crate::findings::tracker::Tracker;
use crate::model::card::{Card, Mode};
use crate::model::outputs::Outputs;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Rect;
use crate::scene::free_space::FreeSpace;
use crate::scene::motion::Texture;
use crate::scene::survey::{Survey, Surveyor};
use crate::scene::thumbnail::Thumbnail;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// `None` follows the picture's modality.
    pub mode: Option<Mode>,
    /// Whether there is a model, by [`Mode`].
    pub has_model: [bool; 2],
    /// The picture area, where the configuration gives it.
    pub fixed_area: Option<Rect>,
    /// How long a lesion must be seen before it is marked.
    pub confirm: Duration,
}

impl Settings {
    /// One model, an area that is found automatically, and no wait for confirmation.
    pub fn for_mode(mode: Mode) -> Self {
        let has_model = Mode::ALL.map(|other| other == mode);
        Self { mode: Some(mode), has_model, fixed_area: None, confirm: Duration::ZERO }
    }
}

/// The state of one video.
#[derive(Debug)]
pub struct Pipeline {
    settings: Settings,
    surveyor: Surveyor,
    survey: Option<Survey>,
    tracker: Tracker,
    /// The [`Target::sequence`] that the tracker's lesions belong to.
    tracked_sequence: Option<u32>,
    events: EventSource,
    /// For [`Self::process`]. The daemon's capture thread has its own.
    router: Router,
}

/// What follows from one result.
pub struct Update {
    /// Its findings are those to mark.
    pub reading: Reading,
    /// Of the analysed picture, for moving its markers onto later frames.
    pub texture: Texture,
    pub events: Vec<Event>,
}

/// What became of one frame.
pub struct Outcome {
    /// The survey that the frame was routed by.
    pub survey: Survey,
    pub target: Result<Target, Pause>,
    /// Empty if the frame was not analysed.
    pub reading: Reading,
    /// `None` for a still, and for a frame that was not analysed.
    pub texture: Option<Texture>,
    pub events: Vec<Event>,
}

/// What became of a still.
pub struct StillOutcome<'a> {
    pub outcome: Outcome,
    /// Round the picture, for placing a status.
    pub free_space: FreeSpace,
    /// The model's raw outputs, from which the trainer scores regions that are not marked. `None` if the still was
    /// not analysed.
    pub outputs: Option<&'a Outputs>,
}

impl Pipeline {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            surveyor: Surveyor::new(settings.fixed_area),
            survey: None,
            tracker: Tracker::new(settings.confirm),
            tracked_sequence: None,
            events: EventSource::default(),
            router: Router::default(),
        }
    }

    pub fn reconfigure(&mut self, settings: Settings) {
        self.settings = settings;
        self.surveyor.fixed_area = settings.fixed_area;
        self.tracker.confirm = settings.confirm;
    }

    /// What a [`Router`] needs to know.
    pub fn routing(&self) -> Routing {
        Routing { survey: self.survey, settings: self.settings }
    }

    /// Where the screen has lately been empty.
    pub fn free_space(&self) -> &FreeSpace {
        self.surveyor.free_space()
    }

    /// Surveys a frame whose [`Route::needs_survey`](routing::Route::needs_survey) was set.
    pub fn on_thumbnail(&mut self, time: Timestamp, thumbnail: &Thumbnail) -> Vec<Event> {
        let survey = self.surveyor.observe(time, thumbnail);
        self.survey = Some(survey);
        self.events.on_survey(routing::decide(&survey, &self.settings).map(|(mode, _)| mode))
    }

    /// Tracks what the model with this `card` saw in the frame of this `time`.
    pub fn on_result(
        &mut self,
        time: Timestamp,
        target: Target,
        card: &Card,
        observation: Observation,
        timer: &mut impl StepTimer,
    ) -> Update {
        if self.tracked_sequence != Some(target.sequence) {
            self.tracked_sequence = Some(target.sequence);
            self.tracker.clear();
        }
        let texture = Texture::new(&observation.luma_thumbnail, target.area);
        timer.finished(Step::Texture);
        let reading = self.tracker.observe(card, time, &texture, observation.reading);
        let events = self.events.on_findings(card, &reading.findings);
        timer.finished(Step::Tracking);
        Update { reading, texture, events }
    }

    /// For when the model stops or another takes over. Identities are not used again.
    pub fn forget_lesions(&mut self) -> Vec<Event> {
        self.tracker.clear();
        self.events.unmark_all()
    }

    /// Takes one frame of a video through every step. `analysers` holds a model for each mode that has one.
    pub fn process(
        &mut self,
        time: Timestamp,
        frame: &Frame,
        analysers: &mut [Analyser],
        timer: &mut impl StepTimer,
    ) -> anyhow::Result<Outcome> {
        let mut route = self.router.route(&self.routing(), time, frame.layout);
        let mut events = Vec::new();
        // Live, the picture cannot wait for its survey, so that takes effect from the next frame. It does here too,
        // unless there is no earlier survey to go by.
        if route.needs_survey {
            events = self.on_thumbnail(time, &Thumbnail::of(frame));
            timer.finished(Step::Survey);
        }
        if route.survey.is_none() {
            route = self.router.route(&self.routing(), time, frame.layout);
        }
        let survey = route.survey.expect("the router asks for a survey of each new layout");
        let mut outcome = Outcome { survey, target: route.target, reading: Reading::default(), texture: None, events };
        if let Ok(target) = route.target {
            let analyser = Analyser::for_mode(analysers, target.mode)?;
            let observation = analyser.observe(&frame.crop(target.area), target.area, timer)?;
            let update = self.on_result(time, target, &analyser.card, observation, timer);
            outcome.reading = update.reading;
            outcome.texture = Some(update.texture);
            outcome.events.extend(update.events);
        }
        Ok(outcome)
    }
}

/// Takes a still through every step but tracking. It has no past, so it is routed by its own survey.
pub fn process_still<'a>(
    frame: &Frame,
    settings: &Settings,
    analysers: &'a mut [Analyser],
) -> anyhow::Result<StillOutcome<'a>> {
    let mut surveyor = Surveyor::new(settings.fixed_area);
    let survey = surveyor.still(&Thumbnail::of(frame));
    let target = routing::decide(&survey, settings).map(|(mode, area)| Target { mode, area, sequence: 0 });
    let outcome = Outcome { survey, target, reading: Reading::default(), texture: None, events: Vec::new() };
    let mut still = StillOutcome { outcome, free_space: surveyor.free_space().clone(), outputs: None };
    if let Ok(Target { mode, area, .. }) = target {
        let (reading, outputs) = Analyser::for_mode(analysers, mode)?.analyse(&frame.crop(area), area, &mut Untimed)?;
        still.outcome.reading = reading;
        still.outputs = Some(outputs);
    }
    Ok(still)
}
