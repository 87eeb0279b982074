//! The analysis thread. It carries messages between the capture thread, the analysis process and the [`Pipeline`].

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use triple_buffer::{Input, Output};

use super::health::{Demand, Health, ModelState};
use super::markers::MarkerPublisher;
use super::protocol::{Job, Report};
use super::state::{AnalysisState, AttentionView, StateHandle};
use super::supervisor::Supervisor;
use crate::daemon::exchange::FrameInfo;
use crate::daemon::process::{Process, ProcessFault};
use crate::daemon::settings::SettingsHandle;
use crate::daemon::status::Signal;
use crate::daemon::study::Study;
use crate::daemon::switchboard::Switchboard;
use crate::daemon::threads::Stop;
use crate::daemon::video_path::capture::SurveyRequest;
use crate::daemon::video_path::stats::VideoStats;
use crate::model::card::Card;
use crate::os::doorbell::{Doorbell, wait_readable};
use crate::os::fault_injection;
use crate::pipeline::analyser::{Observation, Untimed};
use crate::pipeline::events::Event;
use crate::pipeline::location::Presence;
use crate::pipeline::routing::Routing;
use crate::pipeline::{Pipeline, Update};
use crate::pixels::geometry::Rect;
use crate::procedure::gate::Framing;
use crate::time::{Clock, MaxAge, Timestamp};

/// The longest that the thread sleeps.
const TICK: Duration = Duration::from_millis(20);
/// How long a frame gets to reach the display before its survey competes with it for a core.
const SURVEY_DELAY: Duration = Duration::from_millis(2);
/// `RUST_LOG=findings=trace` logs every event and every analysed frame's findings.
const FINDINGS_LOG: &str = "findings";

pub struct AnalysisThread {
    pub clock: Clock,
    pub max_result_age: MaxAge,
    /// Whether the pictures may be a patient's.
    pub from_device: bool,
    pub settings: SettingsHandle,
    pub switchboard: Switchboard,
    pub study: Study,
    pub video: Arc<VideoStats>,
    pub surveys: Output<SurveyRequest>,
    pub doorbell: Arc<Doorbell>,
    pub shared_memory: File,
    pub routing: Input<Routing>,
    pub markers: MarkerPublisher,
    pub state: StateHandle,
}

/// What the thread starts afresh with after a failure.
struct Run<'a> {
    handles: &'a mut AnalysisThread,
    pipeline: Pipeline,
    supervisor: Supervisor,
    process: Option<Process<Report>>,
    state: AnalysisState,
    survey_due: Option<Timestamp>,
    /// A `[picture] area` that does not fit the frame, once that has been logged.
    reported_misfit: Option<Rect>,
}

impl AnalysisThread {
    pub fn run(&mut self, stop: &Stop) -> anyhow::Result<()> {
        let mut run = Run::new(self);
        while !stop.is_requested() {
            fault_injection::checkpoint("analysis");
            run.follow_settings();
            run.start_process_if_due();
            run.publish();
            run.wait();
            if let Err(fault) = run.read_reports() {
                run.on_fault(fault);
            }
            run.survey_if_due();
        }
        Ok(())
    }

    fn wanted_job(&self) -> Job {
        let settings = self.settings.load();
        Job::new(&settings.live, self.switchboard.get().mode, self.from_device, settings.model_revision)
    }

    fn pipeline_settings(&self) -> crate::pipeline::Settings {
        self.settings.load().live.pipeline(self.switchboard.get().mode)
    }
}

impl<'a> Run<'a> {
    fn new(handles: &'a mut AnalysisThread) -> Self {
        let job = handles.wanted_job();
        let mut health = Health::new(handles.max_result_age, &job.modes);
        health.counts = handles.state.load().health.counts;
        Self {
            pipeline: Pipeline::new(handles.pipeline_settings()),
            supervisor: Supervisor::new(job),
            process: None,
            state: AnalysisState::new(handles.clock.now(), health),
            survey_due: None,
            reported_misfit: None,
            handles,
        }
    }

    fn follow_settings(&mut self) {
        self.pipeline.reconfigure(self.handles.pipeline_settings());
        let job = self.handles.wanted_job();
        if job != *self.supervisor.job() {
            self.dismiss_process(None);
            self.handles.markers.clear();
            self.state.health.start_over(&job.modes);
            self.supervisor.change_job(job);
        }
    }

    fn start_process_if_due(&mut self) {
        let now = self.handles.clock.now();
        let Some(request) = self.supervisor.start_if_due(now) else { return };
        match self.handles.shared_memory.try_clone().and_then(|memory| request.start(memory.into())) {
            Ok(process) => {
                self.state.health.process_started(now, process.id());
                self.process = Some(process);
            }
            Err(error) => self.on_fault(ProcessFault::Start(error)),
        }
    }

    fn publish(&mut self) {
        let now = self.handles.clock.now();
        let routing = self.pipeline.routing();
        let is_live = self.handles.video.signal(now) == Signal::Live;
        self.state.health.set_demand(now, Demand::of(&routing, is_live));
        self.state.survey = routing.survey;
        self.state.is_outside = self.pipeline.is_outside();
        self.state.is_in_patient = is_live && self.pipeline.is_in_patient();
        self.state.presence = if is_live { self.pipeline.presence() } else { Presence::Outside };
        self.state.updated = now;
        self.handles.routing.write(routing);
        self.handles.state.store(Arc::new(self.state.clone()));
    }

    /// Until a report or a thumbnail comes, or something is due.
    fn wait(&mut self) {
        let timeout = self.survey_due.map_or(TICK, |due| due.since(self.handles.clock.now()));
        let socket = self.process.as_ref().map(Process::as_fd);
        wait_readable([self.handles.doorbell.as_fd()].into_iter().chain(socket), timeout);
        if self.handles.doorbell.has_rung() {
            self.survey_due.get_or_insert(self.handles.clock.now() + SURVEY_DELAY);
        }
    }

    fn read_reports(&mut self) -> Result<(), ProcessFault> {
        while let Some(report) = self.process.as_mut().map_or(Ok(None), Process::next_report)? {
            self.supervisor.on_report(&report);
            let now = self.handles.clock.now();
            match report {
                Report::Result(frame, observation) => self.on_result(now, &frame, *observation),
                Report::Busy(mode, stage) => self.state.health.set_model(now, mode, ModelState::Busy(stage)),
                Report::Ready(mode, model) => self.state.health.set_model(now, mode, ModelState::Ready(model.into())),
                Report::Failed(mode, reason) => {
                    log::error!("no {mode} analysis: {reason}");
                    self.state.health.set_model(now, mode, ModelState::Failed(reason));
                }
                Report::Tried => {}
            }
        }
        if self.state.health.is_hung(self.handles.clock.now()) { Err(ProcessFault::Hung) } else { Ok(()) }
    }

    fn on_result(&mut self, now: Timestamp, frame: &FrameInfo, observation: Observation) {
        self.state.health.note_result(now, frame.captured, frame.period);
        let Some(model) = self.state.health.loaded(frame.target.mode).cloned() else { return };
        let switches = self.handles.switchboard.get();
        self.state.attention = switches.attention.then(|| {
            Arc::new(AttentionView {
                captured: frame.captured,
                luma_thumbnail: observation.luma_thumbnail.clone(),
                map: observation.reading.attention.clone(),
            })
        });
        let update = self.pipeline.on_result(frame.time, frame.target, &model.card, observation, &mut Untimed);
        self.handles.markers.publish(&self.handles.settings.load(), switches.arm, &model.card, frame, &update);
        if self.handles.max_result_age.is_fresh(frame.captured, now) {
            self.handles.markers.announce(now, switches.sound && switches.shows_markers());
        }
        let framing = self.pipeline.routing().survey.map(Framing::from).unwrap_or_default();
        self.handles.study.on_result(frame.time, &model.card, &update.reading, &update.texture, framing);
        log_findings(frame.time, &model.card, &update);
        log_events(&update.events);
    }

    fn survey_if_due(&mut self) {
        if self.survey_due.is_none_or(|due| self.handles.clock.now() < due) {
            return;
        }
        self.survey_due = None;
        if !self.handles.surveys.update() {
            return;
        }
        let SurveyRequest { captured, time, thumbnail } = self.handles.surveys.output_buffer();
        self.handles.study.note_frame(*captured, *time);
        log_events(&self.pipeline.on_thumbnail(*time, thumbnail));
        self.state.free_space = Arc::new(self.pipeline.free_space().clone());
        let frame = thumbnail.source().rect();
        self.warn_if_area_misfits(frame);
    }

    fn warn_if_area_misfits(&mut self, frame: Rect) {
        let is_new_size = self.state.survey.is_none_or(|last| last.layout.rect() != frame);
        let fixed_area = self.pipeline.routing().settings.fixed_area;
        let misfit = fixed_area.filter(|area| !frame.contains_rect(area));
        if misfit.is_some() && (is_new_size || misfit != self.reported_misfit) {
            let (width, height) = frame.size.to_tuple();
            log::warn!("[picture] area lies outside a {width}×{height} frame, so the area is found automatically");
        }
        self.reported_misfit = misfit;
    }

    fn on_fault(&mut self, fault: ProcessFault) {
        let running = self.state.health.wanted_model().map(|model| model.engine());
        let delay = self.supervisor.on_fault(self.handles.clock.now(), running);
        log::warn!("the analysis process {fault}; starting another in {delay:?}");
        self.state.health.process_ended();
        self.dismiss_process(Some(&fault));
    }

    /// The next process may load another model, whose findings cannot continue these tracks.
    fn dismiss_process(&mut self, fault: Option<&ProcessFault>) {
        if let Some(process) = self.process.take() {
            process.dismiss(fault);
        }
        log_events(&self.pipeline.forget_lesions());
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.dismiss_process(None);
    }
}

fn log_events(events: &[Event]) {
    for event in events {
        log::trace!(target: FINDINGS_LOG, "{event:?}");
    }
}

fn log_findings(time: Timestamp, card: &Card, update: &Update) {
    if log::log_enabled!(target: FINDINGS_LOG, log::Level::Trace) {
        let findings = update.reading.findings.iter().map(|finding| {
            let label = finding.label(card).map(|(name, _)| name);
            serde_json::json!({ "id": finding.id, "box": finding.pixel_box(), "label": label })
        });
        let line =
            serde_json::json!({ "time_s": time.since_start().as_secs_f64(), "findings": Vec::from_iter(findings) });
        log::trace!(target: FINDINGS_LOG, "{line}");
    }
}
