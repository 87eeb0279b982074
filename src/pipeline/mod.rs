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
pub mod location;
pub mod routing;

use std::time::Duration;

use self::analyser::{Analyser, Observation, Step, StepTimer, Untimed};
use self::events::{Event, EventSource};
use self::location::{Location, LocationTracker, Presence};
use self::routing::{Pause, Router, Routing, Target};
use crate::findings::tracker::Tracker;
use crate::findings::{NoClass, Reading};
use crate::model::card::{Card, Mode};
use crate::model::outputs::Outputs;
use crate::model::sensitivity::Sensitivity;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Rect;
use crate::scene::content::Content;
use crate::scene::free_space::FreeSpace;
use crate::scene::motion::Texture;
use crate::scene::survey::{Survey, Surveyor};
use crate::scene::thumbnail::Thumbnail;
use crate::time::Timestamp;

/// In a time-lapse, frames this far apart show different scenes. One can neither confirm nor survey the next.
const STANDS_ALONE_AFTER: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// `None` follows the picture's modality.
    pub mode: Option<Mode>,
    /// Whether there is a model, by [`Mode`].
    pub has_model: [bool; 2],
    /// The picture area, where the configuration gives it.
    pub fixed_area: Option<Rect>,
    /// How long a doubtful lesion must be seen before it is marked.
    pub confirm: Duration,
    pub sensitivity: Sensitivity,
}

impl Settings {
    /// One model, an area that is found automatically, and no wait for confirmation.
    pub fn for_mode(mode: Mode) -> Self {
        let has_model = Mode::ALL.map(|other| other == mode);
        Self {
            mode: Some(mode),
            has_model,
            fixed_area: None,
            confirm: Duration::ZERO,
            sensitivity: Sensitivity::Normal,
        }
    }
}

/// The state of one video.
#[derive(Debug)]
pub struct Pipeline {
    settings: Settings,
    surveyor: Surveyor,
    survey: Option<Survey>,
    /// `None` unless the last result came from a model with an `inside` output.
    location: Option<LocationTracker>,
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
    /// Empty if the frame was not analysed. Outside the body it holds only `inside`.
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
            location: None,
            tracker: Tracker::new(settings.confirm, settings.sensitivity),
            tracked_sequence: None,
            events: EventSource::default(),
            router: Router::default(),
        }
    }

    pub fn reconfigure(&mut self, settings: Settings) {
        self.settings = settings;
        self.surveyor.fixed_area = settings.fixed_area;
        self.tracker.confirm = settings.confirm;
        self.tracker.sensitivity = settings.sensitivity;
    }

    /// What a [`Router`] needs to know.
    pub fn routing(&self) -> Routing {
        Routing { survey: self.survey, settings: self.settings }
    }

    /// Where the screen has lately been empty.
    pub fn free_space(&self) -> &FreeSpace {
        self.surveyor.free_space()
    }

    pub fn is_outside(&self) -> bool {
        self.location.is_some_and(|tracker| tracker.location == Location::Outside)
    }

    pub fn presence(&self) -> Presence {
        let Some(survey) = self.survey else { return Presence::Outside };
        let has_picture = matches!(survey.content, Content::Picture | Content::RedOut);
        let is_inside = self.location_of_picture().map_or(survey.looks_like_tissue, |_| !self.is_outside());
        match (has_picture && is_inside, survey.is_frozen) {
            (true, false) => Presence::Inside,
            (true, true) => Presence::Frozen,
            (false, _) => Presence::Outside,
        }
    }

    /// Whether a patient is being examined.
    pub fn is_in_patient(&self) -> bool {
        self.presence() == Presence::Inside && self.location_of_picture().is_none_or(|tracker| tracker.has_settled())
    }

    /// The model's judgement of where the scope is, unless the picture is now of a kind that no model is given.
    fn location_of_picture(&self) -> Option<LocationTracker> {
        match routing::decide(&self.survey?, &self.settings) {
            Err(Pause::OtherModality(_) | Pause::NoModel(_)) => None,
            _ => self.location,
        }
    }

    /// Surveys a frame whose [`Route::needs_survey`](routing::Route::needs_survey) was set.
    pub fn on_thumbnail(&mut self, time: Timestamp, thumbnail: &Thumbnail) -> Vec<Event> {
        self.survey = Some(self.surveyor.observe(time, thumbnail));
        self.announce_decision()
    }

    fn announce_decision(&mut self) -> Vec<Event> {
        let Some(survey) = self.survey else { return Vec::new() };
        let decision = match routing::decide(&survey, &self.settings) {
            Ok(_) if self.is_outside() => Err(Pause::OutsideBody),
            decision => decision.map(|(mode, _)| mode),
        };
        self.events.on_decision(decision)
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
        let mut reading = observation.reading;
        let was_outside = self.is_outside();
        self.update_location(time, card, reading.inside);
        let mut events = if self.is_outside() == was_outside { Vec::new() } else { self.announce_decision() };
        if looks_outside(card.thresholds.inside, &reading) {
            // Until the scope counts as out, such a frame can keep a marker but cannot start one.
            reading.faint = std::mem::take(&mut reading.findings);
            reading.faint.iter_mut().for_each(|finding| finding.withhold(NoClass::Doubtful));
        }
        let mut reading = self.tracker.observe(card, time, &texture, reading);
        if self.is_outside() {
            reading = Reading { inside: reading.inside, ..Reading::default() };
        }
        events.extend(self.events.on_findings(card, &reading.findings));
        timer.finished(Step::Tracking);
        Update { reading, texture, events }
    }

    fn update_location(&mut self, time: Timestamp, card: &Card, inside: Option<f32>) {
        match (&mut self.location, inside) {
            (Some(tracker), Some(inside)) => tracker.observe(time, card, inside),
            (None, Some(inside)) => {
                self.location = Some(LocationTracker::new(time, Location::of_frame(card.thresholds.inside, inside)))
            }
            (_, None) => self.location = None,
        }
    }

    /// For when the model stops or another takes over. Identities are not used again.
    pub fn forget_lesions(&mut self) -> Vec<Event> {
        self.tracker.clear();
        self.location = None;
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
        self.process_after(Duration::ZERO, time, frame, analysers, timer)
    }

    /// As [`Self::process`], for a frame of a file that comes `gap` after the one before.
    pub fn process_after(
        &mut self,
        gap: Duration,
        time: Timestamp,
        frame: &Frame,
        analysers: &mut [Analyser],
        timer: &mut impl StepTimer,
    ) -> anyhow::Result<Outcome> {
        let stands_alone = gap > STANDS_ALONE_AFTER;
        self.tracker.confirm = if stands_alone { Duration::ZERO } else { self.settings.confirm };
        let mut route = self.router.route(&self.routing(), time, frame.layout);
        let mut events = Vec::new();
        // Live, the picture cannot wait for its survey, so that takes effect from the next frame. It does here too,
        // unless there is no recent survey to go by.
        if route.needs_survey {
            events = self.on_thumbnail(time, &Thumbnail::of(frame));
            timer.finished(Step::Survey);
        }
        if route.survey.is_none() || stands_alone {
            route = self.router.route(&self.routing(), time, frame.layout);
        }
        let survey = route.survey.expect("the router asks for a survey of each new layout");
        let mut outcome = Outcome { survey, target: route.target, reading: Reading::default(), texture: None, events };
        if let Ok(target) = route.target {
            let analyser = Analyser::for_mode(analysers, target.mode)?;
            let observation = analyser.observe(&frame.crop(target.area), target, timer)?;
            let update = self.on_result(time, target, &analyser.card, observation, timer);
            outcome.reading = update.reading;
            outcome.texture = Some(update.texture);
            outcome.events.extend(update.events);
            if self.is_outside() {
                outcome.target = Err(Pause::OutsideBody);
            }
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
    let target = routing::decide(&survey, settings)
        .map(|(mode, area)| Target { sensitivity: settings.sensitivity, ..Target::new(mode, area) });
    let outcome = Outcome { survey, target, reading: Reading::default(), texture: None, events: Vec::new() };
    let mut still = StillOutcome { outcome, free_space: surveyor.free_space().clone(), outputs: None };
    let Ok(target) = target else { return Ok(still) };
    let analyser = Analyser::for_mode(analysers, target.mode)?;
    let min_inside = analyser.card.thresholds.inside;
    let (reading, outputs) = analyser.analyse(&frame.crop(target.area), target, &mut Untimed)?;
    if looks_outside(min_inside, &reading) {
        still.outcome.target = Err(Pause::OutsideBody);
        still.outcome.reading.inside = reading.inside;
    } else {
        still.outcome.reading = reading;
        still.outputs = Some(outputs);
    }
    Ok(still)
}

fn looks_outside(threshold: f64, reading: &Reading) -> bool {
    reading.inside.is_some_and(|inside| Location::of_frame(threshold, inside) == Location::Outside)
}
