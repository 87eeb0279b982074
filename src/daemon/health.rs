//! Judges how analysis is doing, from what has been offered and what has come back. No I/O, no clock.

use std::sync::Arc;
use std::time::Duration;

use super::status::{Analysis, AnalysisCounts};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::select::{EngineChoice, LoadStage};
use crate::model::card::{Card, Mode};
use crate::overlay::{Message, StatusText, Style, Tone};

/// How long the process may be silent before it is replaced: while running, loading and building.
const HUNG_AFTER: Duration = Duration::from_secs(3);
const LOADING_LIMIT: Duration = Duration::from_secs(120);
const BUILDING_LIMIT: Duration = Duration::from_secs(3600);
/// How long "degraded" stays up after markers last lapsed between two results.
const DEGRADED_FOR: Duration = Duration::from_secs(1);

pub type LoadedModel = Arc<(Card, EngineChoice)>;

#[derive(Clone, Debug)]
pub enum ModelState {
    SwitchedOff,
    Busy(LoadStage),
    Ready(LoadedModel),
    Failed(String),
    /// The process died, and its successor has not loaded this model yet.
    Lost,
}

/// What the capture side wants of the models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Analyse(Mode),
    /// Nothing, and why.
    Pause(Message),
}

#[derive(Debug)]
pub struct Health {
    max_age: Duration,
    /// By `Mode`.
    models: [ModelState; 2],
    demand: Demand,
    /// Since when results could have been coming.
    expected_since: Duration,
    last_report: Duration,
    /// When the frame behind the newest result that came in time was captured.
    last_drawable: Option<Duration>,
    last_lapse: Option<Duration>,
    pub counts: AnalysisCounts,
    pub process: Option<u32>,
}

impl Health {
    pub fn new(max_age: Duration, is_off: impl Fn(Mode) -> bool) -> Self {
        Self {
            max_age,
            models: [Mode::Colon, Mode::Eus]
                .map(|mode| if is_off(mode) { ModelState::SwitchedOff } else { ModelState::Busy(LoadStage::Loading) }),
            demand: Demand::Pause(Message::NoPicture),
            expected_since: Duration::ZERO,
            last_report: Duration::ZERO,
            last_drawable: None,
            last_lapse: None,
            counts: AnalysisCounts::default(),
            process: None,
        }
    }

    /// For a new job, which is no fault.
    pub fn start_over(&mut self, is_off: impl Fn(Mode) -> bool) {
        *self = Self {
            demand: self.demand,
            counts: self.counts,
            last_report: self.last_report,
            ..Self::new(self.max_age, is_off)
        };
    }

    pub fn demand_is(&mut self, now: Duration, demand: Demand) {
        if std::mem::replace(&mut self.demand, demand) != demand {
            self.expect_afresh(now);
        }
    }

    pub fn model_is(&mut self, now: Duration, mode: Mode, state: ModelState) {
        self.last_report = now;
        let model = &mut self.models[mode as usize];
        // A retry is no reason to say "starting" of a model that keeps failing.
        if !matches!(
            (&*model, &state),
            (ModelState::Lost | ModelState::Failed(_), ModelState::Busy(LoadStage::Loading | LoadStage::Trying(_)))
        ) {
            *model = state;
        }
        self.expect_afresh(now);
    }

    pub fn process_started(&mut self, now: Duration, id: u32) {
        (self.process, self.last_report) = (Some(id), now);
    }

    pub fn process_ended(&mut self) {
        self.process = None;
        self.counts.restarts += 1;
        for model in self.models.iter_mut().filter(|model| matches!(model, ModelState::Busy(_) | ModelState::Ready(_)))
        {
            *model = ModelState::Lost;
        }
    }

    /// Notes a result, and gives the model that it came from. `period` is the source's, if known.
    pub fn result(
        &mut self,
        now: Duration,
        mode: Mode,
        captured: Duration,
        period: Option<Duration>,
    ) -> Option<LoadedModel> {
        self.last_report = now;
        self.counts.results += 1;
        if self.last_drawable.is_some_and(|last| now.saturating_sub(last) > self.max_age) {
            self.last_lapse = Some(now);
        }
        // What counts is its age on the next frame, the first that can show it.
        let age = now.saturating_sub(captured).as_nanos();
        if age.next_multiple_of(period.map_or(1, |period| period.as_nanos().max(1))) > self.max_age.as_nanos() {
            self.counts.late += 1;
        } else {
            self.last_drawable = Some(captured);
        }
        self.loaded(mode).cloned()
    }

    pub fn is_hung(&self, now: Duration) -> bool {
        let any = |wanted: fn(&ModelState) -> bool| self.models.iter().any(wanted);
        let silence = now.saturating_sub(self.last_report);
        if any(|model| matches!(model, ModelState::Busy(LoadStage::Building))) {
            silence > BUILDING_LIMIT
        } else if any(|model| matches!(model, ModelState::Busy(_) | ModelState::Lost)) {
            silence > LOADING_LIMIT
        } else {
            self.model().is_some()
                && silence.min(now.saturating_sub(self.expected_since)) > HUNG_AFTER.max(2 * self.max_age)
        }
    }

    /// The model that is wanted, if it is loaded.
    pub fn model(&self) -> Option<&LoadedModel> {
        let Demand::Analyse(mode) = self.demand else { return None };
        self.loaded(mode)
    }

    /// The state, and the reason for any state but `Active`.
    pub fn judge(&self, now: Duration) -> (Analysis, Message) {
        let is_usable = |model: &ModelState| matches!(model, ModelState::Busy(_) | ModelState::Ready(_));
        let mode = match self.demand {
            Demand::Pause(reason) if self.models.iter().any(is_usable) => return (Analysis::Paused, reason),
            // A cart that is checked before the scope is connected must not look sound.
            Demand::Pause(_) if matches!(self.models[Mode::Colon as usize], ModelState::SwitchedOff) => Mode::Eus,
            Demand::Pause(_) => Mode::Colon,
            Demand::Analyse(mode) => mode,
        };
        match &self.models[mode as usize] {
            ModelState::SwitchedOff => return (Analysis::Off, Message::NoModel),
            ModelState::Failed(_) => return (Analysis::Off, Message::ModelFailed),
            ModelState::Lost => return (Analysis::Off, Message::ModelStopped),
            _ if self.models.iter().any(|model| matches!(model, ModelState::Busy(LoadStage::Building))) => {
                return (Analysis::Starting, Message::BuildingEngine);
            }
            _ if self.models.iter().any(|model| matches!(model, ModelState::Busy(_))) => {
                return (Analysis::Starting, Message::LoadingModel);
            }
            ModelState::Busy(_) | ModelState::Ready(_) => {}
        }
        let age = now.saturating_sub(self.last_drawable.unwrap_or(self.expected_since));
        if age > 2 * self.max_age {
            (Analysis::Off, Message::NoResults)
        } else if self.last_drawable.is_none() {
            (Analysis::Starting, Message::FirstResult)
        } else if age > self.max_age || self.last_lapse.is_some_and(|lapse| now.saturating_sub(lapse) < DEGRADED_FOR) {
            (Analysis::Degraded, Message::ModelSlow)
        } else {
            (Analysis::Active, Message::AnalysisOn)
        }
    }

    /// Why a model failed, at more length than the screen has room for.
    pub fn failure(&self) -> Option<&str> {
        self.models
            .iter()
            .find_map(|model| if let ModelState::Failed(reason) = model { Some(reason.as_str()) } else { None })
    }

    pub fn summary(&self, now: Duration) -> Summary {
        let (analysis, reason) = self.judge(now);
        Summary { analysis, reason, model: self.model().cloned() }
    }

    /// Whether a new process would do better for these models. A load that is under way is left to finish.
    pub fn is_stale(&self, mode: Mode, by_backend: &ModelsByBackend) -> bool {
        match &self.models[mode as usize] {
            ModelState::Ready(model) => model.0 != by_backend.for_backend(model.1.backend).card,
            ModelState::Failed(_) | ModelState::Lost => true,
            ModelState::Busy(_) | ModelState::SwitchedOff => false,
        }
    }

    fn loaded(&self, mode: Mode) -> Option<&LoadedModel> {
        let ModelState::Ready(model) = &self.models[mode as usize] else { return None };
        Some(model)
    }

    fn expect_afresh(&mut self, now: Duration) {
        (self.expected_since, self.last_drawable, self.last_lapse) = (now, None, None);
    }
}

/// What the screen is to say of analysis.
pub struct Summary {
    analysis: Analysis,
    reason: Message,
    model: Option<LoadedModel>,
}

impl Summary {
    pub fn text(&self, style: &Style) -> StatusText {
        let running = self.model.as_ref().map(|model| StatusText::active(style, &model.0, &model.1));
        let reason = [style.message(self.reason).to_owned()];
        match (self.analysis, running) {
            (Analysis::Active, Some(text)) => text,
            // Markers are still drawn, so their provenance stays up.
            (Analysis::Degraded, Some(text)) => {
                StatusText::new(Message::AnalysisDegraded, Tone::Warning, reason.into_iter().chain(text.details))
            }
            (Analysis::Starting, _) => StatusText::new(Message::AnalysisStarting, Tone::Waiting, reason),
            (Analysis::Paused, _) => StatusText::new(Message::AnalysisPaused, Tone::Waiting, reason),
            _ => StatusText::new(Message::AnalysisOff, Tone::Warning, reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inference::bundled;
    use crate::inference::select::Backend;
    use crate::model::card::Precision;

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn running() -> Health {
        let mut health = Health::new(ms(150), |mode| mode == Mode::Eus);
        let choice = EngineChoice { backend: Backend::Cpu, precision: Precision::Int8, fallback: None };
        health.demand_is(ms(0), Demand::Analyse(Mode::Colon));
        assert_eq!(health.judge(ms(0)).0, Analysis::Starting);
        health.model_is(ms(0), Mode::Colon, ModelState::Ready(Arc::new((bundled::model(Mode::Colon).card, choice))));
        health
    }

    /// The states seen in the second half of a run with a model that takes `each` a frame.
    fn states(each: u64) -> Vec<Analysis> {
        let (mut health, mut seen) = (running(), Vec::new());
        for now in 1..4000 {
            if now % each == 0 {
                health.result(ms(now), Mode::Colon, ms(now - each), None);
            }
            assert!(!health.is_hung(ms(now)));
            seen.extend((now > 2000).then(|| health.judge(ms(now)).0));
        }
        seen.dedup();
        seen
    }

    #[test]
    fn the_state_follows_the_models_speed_without_flicker() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..20 {
            assert_eq!(states(rng.u64(1..=75)), [Analysis::Active]);
            assert_eq!(states(rng.u64(76..=150)), [Analysis::Degraded]);
            assert_eq!(states(rng.u64(151..2000)), [Analysis::Off]);
        }
    }

    #[test]
    fn silence_reads_off_and_then_counts_as_a_hang() {
        let mut health = running();
        health.result(ms(20), Mode::Colon, ms(0), None);
        assert_eq!(health.summary(ms(400)).text(&Style::default()).state, Message::AnalysisOff);
        assert!(!health.is_hung(ms(2900)) && health.is_hung(ms(3100)));
    }

    #[test]
    fn neither_a_pause_nor_an_engine_build_is_a_hang() {
        let mut health = running();
        health.demand_is(ms(10), Demand::Pause(Message::NoSignal));
        assert!(!health.is_hung(ms(60_000)));
        health.demand_is(ms(60_000), Demand::Analyse(Mode::Colon));
        assert!(!health.is_hung(ms(61_000)));
        health.model_is(ms(61_000), Mode::Colon, ModelState::Busy(LoadStage::Building));
        assert!(!health.is_hung(ms(900_000)));
        assert_eq!(health.judge(ms(900_000)), (Analysis::Starting, Message::BuildingEngine));
    }

    #[test]
    fn results_that_no_frame_can_show_read_off() {
        let mut health = running();
        for captured in (0..2000).step_by(200) {
            health.result(ms(captured + 12), Mode::Colon, ms(captured), Some(ms(200)));
        }
        assert_eq!((health.judge(ms(1900)).0, health.counts.late), (Analysis::Off, 10));
    }

    #[test]
    fn a_failed_model_reads_off_even_with_no_signal() {
        let mut health = Health::new(ms(150), |mode| mode == Mode::Eus);
        health.model_is(ms(10), Mode::Colon, ModelState::Failed("no such file".into()));
        assert_eq!((health.judge(ms(20)).0, health.failure()), (Analysis::Off, Some("no such file")));
    }

    #[test]
    fn a_dead_model_reads_off_until_it_is_back() {
        let mut health = running();
        health.process_ended();
        health.model_is(ms(300), Mode::Colon, ModelState::Busy(LoadStage::Loading));
        assert_eq!(health.judge(ms(400)).0, Analysis::Off);
    }
}
