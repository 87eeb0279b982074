//! Judges how analysis is doing, from what is asked of the models and what has come back. No I/O, no clock.

use std::sync::Arc;
use std::time::Duration;

use super::protocol::LoadedModel;
use crate::daemon::status::{Analysis, AnalysisCounts};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::select::LoadStage;
use crate::model::card::Mode;
use crate::overlay::Message;
use crate::pipeline::routing::{self, Pause, Routing};
use crate::time::budgets::{DEGRADED_WARNING, SILENCE_WHILE_BUILDING, SILENCE_WHILE_LOADING, SILENCE_WHILE_RUNNING};
use crate::time::{MaxAge, Timestamp};

#[derive(Clone, Debug)]
pub enum ModelState {
    SwitchedOff,
    Busy(LoadStage),
    Ready(Arc<LoadedModel>),
    Failed(String),
    /// The process died, and its successor has not loaded this model yet.
    Lost,
}

impl ModelState {
    fn is_loading(&self) -> bool {
        matches!(self, Self::Busy(_))
    }

    fn is_building(&self) -> bool {
        matches!(self, Self::Busy(LoadStage::Building))
    }

    fn is_usable(&self) -> bool {
        matches!(self, Self::Busy(_) | Self::Ready(_))
    }
}

/// What the picture asks of the models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Analyse(Mode),
    /// Nothing, and why.
    Pause(Message),
}

impl Demand {
    pub fn of(routing: &Routing, is_signal_live: bool) -> Self {
        if !is_signal_live {
            return Self::Pause(Message::NoSignal);
        }
        match routing.survey.map_or(Err(Pause::NoPicture), |survey| routing::decide(&survey, &routing.settings)) {
            // A picture that lacks its model is ANALYSIS OFF, and no mere pause.
            Ok((mode, _)) | Err(Pause::NoModel(mode)) => Self::Analyse(mode),
            Err(pause) => Self::Pause(pause.into()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Health {
    max_age: MaxAge,
    /// By [`Mode`].
    models: [ModelState; 2],
    demand: Demand,
    /// Since when results could have been coming.
    expected_since: Timestamp,
    last_report: Timestamp,
    /// When the frame behind the newest result that came in time was captured.
    last_drawable: Option<Timestamp>,
    /// When a result last came after the markers of the one before had expired.
    last_expiry: Option<Timestamp>,
    pub counts: AnalysisCounts,
    pub process: Option<u32>,
}

impl Health {
    /// `modes` are those whose models are to be loaded.
    pub fn new(max_age: MaxAge, modes: &[Mode]) -> Self {
        let state =
            |mode| if modes.contains(&mode) { ModelState::Busy(LoadStage::Loading) } else { ModelState::SwitchedOff };
        Self {
            max_age,
            models: Mode::ALL.map(state),
            demand: Demand::Pause(Message::NoPicture),
            expected_since: Timestamp::START,
            last_report: Timestamp::START,
            last_drawable: None,
            last_expiry: None,
            counts: AnalysisCounts::default(),
            process: None,
        }
    }

    /// For a new job, which is no fault.
    pub fn start_over(&mut self, modes: &[Mode]) {
        *self = Self { demand: self.demand, counts: self.counts, ..Self::new(self.max_age, modes) };
    }

    pub fn set_demand(&mut self, now: Timestamp, demand: Demand) {
        if self.demand != demand {
            self.demand = demand;
            self.expect_results_from(now);
        }
    }

    pub fn set_model(&mut self, now: Timestamp, mode: Mode, state: ModelState) {
        self.last_report = now;
        let model = &mut self.models[mode as usize];
        // A retry is no reason to say ANALYSIS STARTING of a model that keeps failing. A build takes too long to hide.
        let is_retry = matches!(model, ModelState::Lost | ModelState::Failed(_)) && state.is_loading();
        if !is_retry || state.is_building() {
            *model = state;
        }
        self.expect_results_from(now);
    }

    pub fn process_started(&mut self, now: Timestamp, id: u32) {
        self.process = Some(id);
        self.last_report = now;
    }

    pub fn process_ended(&mut self) {
        self.process = None;
        self.counts.restarts += 1;
        for model in self.models.iter_mut().filter(|model| model.is_usable()) {
            *model = ModelState::Lost;
        }
    }

    /// `period` is the source's, if known.
    pub fn note_result(&mut self, now: Timestamp, captured: Timestamp, period: Option<Duration>) {
        self.last_report = now;
        self.counts.results += 1;
        if self.last_drawable.is_some_and(|last| !self.max_age.is_fresh(last, now)) {
            self.last_expiry = Some(now);
        }
        // What counts is its age on the next frame, which is the first that can show it.
        let period_ns = period.map_or(1, |period| period.as_nanos().max(1));
        let age_when_shown = Duration::from_nanos(now.since(captured).as_nanos().next_multiple_of(period_ns) as u64);
        if self.max_age.is_fresh(captured, captured + age_when_shown) {
            self.last_drawable = Some(captured);
        } else {
            self.counts.late += 1;
        }
    }

    /// Whether the process has been silent for so long that it must be replaced.
    pub fn is_hung(&self, now: Timestamp) -> bool {
        let silence = now.since(self.last_report);
        if self.process.is_none() {
            false
        } else if self.models.iter().any(ModelState::is_building) {
            silence > SILENCE_WHILE_BUILDING
        } else if self.models.iter().any(|model| matches!(model, ModelState::Busy(_) | ModelState::Lost)) {
            silence > SILENCE_WHILE_LOADING
        } else {
            let limit = SILENCE_WHILE_RUNNING.max(self.off_after().0);
            self.wanted_model().is_some() && silence > limit && now.since(self.expected_since) > limit
        }
    }

    pub fn is_loading(&self) -> bool {
        self.models.iter().any(ModelState::is_loading)
    }

    /// The model that the picture calls for, if it is loaded.
    pub fn wanted_model(&self) -> Option<&Arc<LoadedModel>> {
        let Demand::Analyse(mode) = self.demand else { return None };
        self.loaded(mode)
    }

    pub fn loaded(&self, mode: Mode) -> Option<&Arc<LoadedModel>> {
        let ModelState::Ready(model) = &self.models[mode as usize] else { return None };
        Some(model)
    }

    /// The state, and the reason for any state but `Active`.
    pub fn judge(&self, now: Timestamp) -> (Analysis, Message) {
        let mode = match self.demand {
            Demand::Pause(reason) if self.models.iter().any(ModelState::is_usable) => {
                return (Analysis::Paused, reason);
            }
            // A cart without a working model must say so even before the scope is connected.
            Demand::Pause(_) if matches!(self.models[Mode::Colon as usize], ModelState::SwitchedOff) => Mode::Eus,
            Demand::Pause(_) => Mode::Colon,
            Demand::Analyse(mode) => mode,
        };
        match &self.models[mode as usize] {
            ModelState::SwitchedOff => (Analysis::Off, Message::NoModel),
            ModelState::Failed(_) => (Analysis::Off, Message::ModelFailed),
            ModelState::Lost => (Analysis::Off, Message::ModelStopped),
            // The process analyses nothing until it has loaded every model.
            _ if self.models.iter().any(ModelState::is_building) => (Analysis::Starting, Message::BuildingEngine),
            _ if self.is_loading() => (Analysis::Starting, Message::LoadingModel),
            _ => self.judge_results(now),
        }
    }

    fn judge_results(&self, now: Timestamp) -> (Analysis, Message) {
        if !self.off_after().is_fresh(self.last_drawable.unwrap_or(self.expected_since), now) {
            (Analysis::Off, Message::NoResults)
        } else if self.last_drawable.is_none() {
            (Analysis::Starting, Message::FirstResult)
        } else if !self.max_age.is_fresh(self.last_drawable, now) || DEGRADED_WARNING.is_fresh(self.last_expiry, now) {
            (Analysis::Degraded, Message::ModelSlow)
        } else {
            (Analysis::Active, Message::AnalysisOn)
        }
    }

    /// Without a drawable result for this long, the screen says ANALYSIS OFF.
    pub fn off_after(&self) -> MaxAge {
        MaxAge(2 * self.max_age.0)
    }

    /// Why a model failed, at more length than the screen has room for.
    pub fn failure(&self) -> Option<&str> {
        self.models.iter().find_map(|model| match model {
            ModelState::Failed(reason) => Some(reason.as_str()),
            _ => None,
        })
    }

    /// Whether a new process might do better with these models. A load that is under way is left to finish.
    pub fn would_gain_from_reload(&self, mode: Mode, models: &ModelsByBackend) -> bool {
        match &self.models[mode as usize] {
            ModelState::Ready(loaded) => loaded.card != models.for_backend(loaded.choice.backend).card,
            ModelState::Failed(_) | ModelState::Lost => true,
            ModelState::Busy(_) | ModelState::SwitchedOff => false,
        }
    }

    fn expect_results_from(&mut self, now: Timestamp) {
        self.expected_since = now;
        self.last_drawable = None;
        self.last_expiry = None;
    }
}
