//! The daemon's deciding parts, joined as its threads join them, with the default settings and a clock that the test
//! turns by hand. Times are in milliseconds.

use std::sync::Arc;
use std::time::Duration;

use endocart::config::{Config, Latency};
use endocart::daemon::analysis::health::{Demand, Health, ModelState};
use endocart::daemon::analysis::protocol::LoadedModel;
use endocart::daemon::analysis::state::AnalysisState;
use endocart::daemon::observer::Snapshot;
use endocart::daemon::settings::Settings;
use endocart::daemon::status::{Analysis, Signal};
use endocart::daemon::status_screen::StatusRenderer;
use endocart::daemon::switches::Switches;
use endocart::daemon::video_path::compositor::Composition;
use endocart::daemon::video_path::layers::{MarkerLayer, StatusLayer};
use endocart::daemon::video_path::timeliness::{FrameAction, Timeliness};
use endocart::findings::Reading;
use endocart::inference::select::{Backend, EngineChoice};
use endocart::model::card::{Card, Mode, Precision};
use endocart::overlay;
use endocart::pipeline::Pipeline;
use endocart::pixels::frame::Frame;
use endocart::scene::motion::Texture;
use endocart::scene::thumbnail::Thumbnail;
use endocart::time::Timestamp;
use image::RgbImage;

use crate::kit::Screen;
use crate::{card, round_finding};

pub fn at(milliseconds: u64) -> Timestamp {
    Timestamp::from_millis(milliseconds)
}

pub fn loaded_model() -> Arc<LoadedModel> {
    let choice = EngineChoice { backend: Backend::Cpu, precision: Precision::Int8, fallback: None };
    Arc::new(LoadedModel { card: Card { name: "colon-1".into(), simulated: false, ..card() }, choice })
}

/// With the colon model loaded and wanted from the start.
pub fn running_health() -> Health {
    let mut health = Health::new(Latency::default().max_result_age(), &[Mode::Colon]);
    health.process_started(at(0), 1);
    health.set_demand(at(0), Demand::Analyse(Mode::Colon));
    health.set_model(at(0), Mode::Colon, ModelState::Ready(loaded_model()));
    health
}

pub struct Daemon {
    pub screen: Screen,
    /// What the status thread sees. `analysis` is copied into it whenever that thread is to run.
    pub snapshot: Snapshot,
    pub analysis: AnalysisState,
    pipeline: Pipeline,
    renderer: StatusRenderer,
    status: StatusLayer,
    markers: Option<MarkerLayer>,
    timeliness: Timeliness,
}

impl Daemon {
    pub fn new(screen: Screen) -> Self {
        let (startup, live) = Config::default().split();
        let analysis = AnalysisState::new(at(0), running_health());
        let pipeline = Pipeline::new(live.pipeline(live.mode));
        let snapshot = Snapshot {
            now: at(0),
            switches: Switches::new(&live),
            settings: Arc::new(Settings::new(live, false).unwrap()),
            study: Default::default(),
            signal: Signal::Live,
            period: None,
            analysis: Arc::new(analysis.clone()),
            faults: Vec::new(),
            is_pass_through: false,
        };
        let timeliness = Timeliness::new(startup.latency.max_video());
        let (renderer, status) = Default::default();
        let mut daemon = Self { screen, snapshot, analysis, pipeline, renderer, status, markers: None, timeliness };
        daemon.survey(0);
        daemon
    }

    pub fn survey(&mut self, now: u64) {
        self.pipeline.on_thumbnail(at(now), &Thumbnail::of(&Frame::from(&self.screen.image)));
        self.analysis.survey = self.pipeline.routing().survey;
        self.analysis.free_space = Arc::new(self.pipeline.free_space().clone());
    }

    /// The model has found the screen's lesion in the frame that was captured at `captured`.
    pub fn result(&mut self, now: u64, captured: u64) {
        self.result_of_missed_lesion(now, captured, 0);
    }

    /// The same, but the model last saw the lesion `unseen_ms` before that frame.
    pub fn result_of_missed_lesion(&mut self, now: u64, captured: u64, unseen_ms: u64) {
        self.analysis.health.note_result(at(now), at(captured), None);
        let lesion = self.screen.lesion.unwrap().to_f32();
        let mut finding = round_finding(lesion.center().x, lesion.center().y, lesion.width() / 2.0, &[]);
        finding.unseen_for = std::time::Duration::from_millis(unseen_ms);
        let reading = Reading { findings: [finding].into_iter().collect(), ..Reading::default() };
        let (frame, area) = (Frame::from(&self.screen.image), self.screen.area);
        let markers = overlay::markers(&self.snapshot.settings.style, &card(), &reading, frame.layout, area);
        self.markers = Some(MarkerLayer {
            captured: at(captured),
            texture: Texture::of(&frame, area),
            markers,
            follow_motion: true,
        });
    }

    /// One round of the analysis thread and one of the status thread.
    pub fn tick(&mut self, now: u64) -> Analysis {
        self.analysis.updated = at(now);
        self.tick_status_alone(now)
    }

    pub fn tick_status_alone(&mut self, now: u64) -> Analysis {
        self.snapshot.now = at(now);
        self.snapshot.analysis = Arc::new(self.analysis.clone());
        let layout = Frame::from(&self.screen.image).layout;
        self.status = self.renderer.update(&self.snapshot, Some(layout), || vec![("Host", "cart-1".into())]);
        self.snapshot.judge().0
    }

    /// What the display thread makes of a frame of this age; `None` if it skips it.
    pub fn show(&mut self, now: u64, age: u64) -> Option<RgbImage> {
        let is_delayed = match self.timeliness.judge(at(now), Duration::from_millis(age)) {
            FrameAction::Skip => return None,
            action => action == FrameAction::ShowAsDelayed,
        };
        let max_age = Latency::default().max_result_age();
        let mut composition = Composition::new(at(now), max_age, is_delayed, &self.status, self.markers.as_ref());
        let mut frame = self.screen.image.clone();
        composition.place_markers(&Frame::from(&frame));
        composition.apply(&mut (&mut frame).into());
        Some(frame)
    }
}
