//! A read-only view of the daemon, for the threads that report on it: status, control and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::analysis::protocol::LoadedModel;
use super::analysis::state::{AnalysisState, StateHandle};
use super::settings::{Settings, SettingsHandle};
use super::status::{Analysis, ModelStatus, Signal, Status};
use super::study::{Study, StudyStatus};
use super::switchboard::Switchboard;
use super::switches::Switches;
use super::threads::{Component, Faults};
use super::video_path::stats::VideoStats;
use crate::overlay::Message;
use crate::pixels::geometry::xywh;
use crate::scene::survey::Survey;
use crate::time::budgets::STATUS_MAX_AGE;
use crate::time::{Clock, Timestamp};

#[derive(Clone)]
pub struct Observer {
    pub clock: Clock,
    pub settings: SettingsHandle,
    pub switchboard: Switchboard,
    pub study: Study,
    pub video: Arc<VideoStats>,
    pub analysis: StateHandle,
    pub faults: Faults,
    pub is_pass_through: bool,
}

/// The daemon at one moment, as plain data.
#[derive(Clone)]
pub struct Snapshot {
    pub now: Timestamp,
    pub settings: Arc<Settings>,
    pub switches: Switches,
    pub study: StudyStatus,
    pub signal: Signal,
    /// From one frame to the next.
    pub period: Option<Duration>,
    pub analysis: Arc<AnalysisState>,
    pub faults: Vec<Component>,
    pub is_pass_through: bool,
}

impl Observer {
    pub fn snapshot(&self) -> Snapshot {
        let now = self.clock.now();
        Snapshot {
            now,
            settings: self.settings.load_full(),
            switches: self.switchboard.get(),
            study: self.study.status(now),
            signal: self.video.signal(now),
            period: self.video.period(),
            analysis: self.analysis.load_full(),
            faults: self.faults.current(now),
            is_pass_through: self.is_pass_through,
        }
    }

    pub fn status(&self) -> Status {
        let snapshot = self.snapshot();
        let survey = snapshot.live_survey();
        let health = &snapshot.analysis.health;
        let model = snapshot.model().map(|LoadedModel { card, choice }| ModelStatus {
            name: card.name.clone(),
            mode: card.mode,
            simulated: card.simulated,
            choice: choice.clone(),
        });
        Status {
            signal: snapshot.signal,
            display_stalled: self.video.display_stalled.load(Relaxed),
            analysis: snapshot.judge().0,
            reason: snapshot.reason(),
            model,
            size: survey.map(|survey| [survey.layout.width, survey.layout.height]),
            area: survey.and_then(|survey| survey.area).map(xywh),
            still: survey.is_some_and(|survey| survey.is_frozen),
            switches: snapshot.switches,
            last_good_config: snapshot.settings.is_last_good,
            pass_through: self.is_pass_through,
            frames: self.video.frames(),
            results: health.counts,
            video_delay_ms: self.video.video_delays.snapshot().spread(),
            marker_delay_ms: self.video.marker_delays.snapshot().spread(),
            analysis_pid: health.process,
            uptime_s: snapshot.now.since_start().as_secs(),
            faults: snapshot.faults,
            study: snapshot.study,
        }
    }
}

impl Snapshot {
    /// Whether there is an analysis thread, and what it last published is still to be believed.
    pub fn is_analysis_alive(&self) -> bool {
        !self.is_pass_through && STATUS_MAX_AGE.is_fresh(self.analysis.updated, self.now)
    }

    /// The state of analysis, and the reason for any state but `Active`.
    pub fn judge(&self) -> (Analysis, Message) {
        if self.is_pass_through {
            (Analysis::Off, Message::PassThrough)
        } else if !self.is_analysis_alive() {
            (Analysis::Off, Message::InternalFault)
        } else {
            match self.analysis.health.judge(self.now) {
                (Analysis::Active, _) if self.analysis.is_outside => (Analysis::Paused, Message::OutsideBody),
                judged => judged,
            }
        }
    }

    /// The reason in English, or at full length for a model that has failed.
    pub fn reason(&self) -> Option<String> {
        match (self.judge(), self.analysis.health.failure()) {
            ((Analysis::Active, _), _) => None,
            ((Analysis::Off, _), Some(failure)) if self.is_analysis_alive() => Some(failure.into()),
            ((_, reason), _) => Some(reason.english().into()),
        }
    }

    /// The model that is being given pictures.
    pub fn model(&self) -> Option<&LoadedModel> {
        if self.is_analysis_alive() { self.analysis.health.wanted_model().map(Arc::as_ref) } else { None }
    }

    /// The newest survey, if it is of the picture that is on screen.
    pub fn live_survey(&self) -> Option<Survey> {
        if self.signal == Signal::Live && self.is_analysis_alive() { self.analysis.survey } else { None }
    }
}
