//! Starts the daemon's threads, and gives each the handles that it needs.

use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwap;
use triple_buffer::{Input, triple_buffer};

use super::analysis::health::Health;
use super::analysis::protocol::Job;
use super::analysis::state::AnalysisState;
use super::analysis::{AnalysisThread, MarkerPublisher};
use super::arm_file::ArmFile;
use super::controls::chime::ChimeThread;
use super::controls::pedal::PedalThread;
use super::controls::reload::Reloader;
use super::controls::server::Server;
use super::exchange;
use super::observer::Observer;
use super::picture_ring::PictureRing;
use super::recorder::StudyThread;
use super::service::{last_good, metrics};
use super::settings::Settings;
use super::status_screen::StatusThread;
use super::study::Study;
use super::switchboard::Switchboard;
use super::threads::{Component, Faults, Spawner, Stop, Thread};
use super::video_path::bypass;
use super::video_path::capture::{CaptureThread, SurveyRequest, ToAnalysis};
use super::video_path::display::DisplayThread;
use super::video_path::layers::{MarkerLayer, StatusLayer};
use super::video_path::mailbox::Mailbox;
use super::video_path::watchdog::{self, Watchdog};
use crate::config::StartupSettings;
use crate::os::doorbell::Doorbell;
use crate::pipeline::routing::{Router, Routing};
use crate::time::Clock;
use crate::video::{Screen, Source};

/// Enough to load a model, and not to build an engine.
const RECORDING_WAITS_FOR: Duration = Duration::from_secs(20);
const MODEL_POLL: Duration = Duration::from_millis(10);

/// What the daemon is built from.
pub struct Parts {
    pub startup: StartupSettings,
    pub settings: Settings,
    pub config_file: Option<PathBuf>,
    pub source: Source,
    pub screen: Screen,
    pub listener: Option<UnixListener>,
    pub has_sighup: Arc<AtomicBool>,
    /// No analysis, pedal or chime is started.
    pub is_pass_through: bool,
}

pub struct Running {
    pub stop: Stop,
    pub observer: Observer,
    pub watchdog: Thread,
    pub display_thread: Thread,
    pub capture: Thread,
    /// It has the last record to store as the daemon stops.
    pub study: Option<Thread>,
    /// The other optional threads that have something to do as the daemon stops.
    pub to_wait_for: Vec<Thread>,
}

pub fn start(parts: Parts) -> anyhow::Result<Running> {
    let Parts { startup, settings, config_file, source, screen, listener, has_sighup, is_pass_through } = parts;
    let clock = Clock::start();
    let spawner = Spawner { clock, stop: Stop::default(), faults: Faults::default() };
    let from_device = source.may_be_a_device();
    let observer = new_observer(&spawner, &startup, settings, &source, is_pass_through);
    let mailbox = Arc::new(Mailbox::default());
    let (markers_in, markers_out) = triple_buffer(&None);
    let (status_in, status_out) = triple_buffer(&StatusLayer::default());
    let (layout_in, layout_out) = triple_buffer(&None);
    let mut to_wait_for = Vec::new();

    let watchdog = Watchdog::new(screen.kind(), startup.latency.max_video(), clock.now());
    let stats = observer.video.clone();
    let mode_changes = screen.mode_changes();
    let watchdog =
        spawner.essential("watchdog", move |stop| watchdog::run(watchdog, clock, &stats, &mode_changes, stop))?;

    let is_keyed = screen.is_keyed();
    let display = DisplayThread {
        clock,
        latency: startup.latency,
        shows_notices: !source.is_recording(),
        screen,
        mailbox: mailbox.clone(),
        stats: observer.video.clone(),
        markers: markers_out,
        status: status_out,
    };
    let display_thread = spawner.essential("display", move |stop| display.run(stop))?;

    let mut capture =
        CaptureThread { clock, mailbox, stats: observer.video.clone(), layout: layout_in, analysis: None };
    let mut study_thread = None;
    if !is_pass_through {
        let (to_analysis, mut analysis) = connect_analysis(&spawner, &observer, &startup, from_device, markers_in)?;
        let shared_memory = to_analysis.pictures.file()?;
        let ring = PictureRing::create(&shared_memory).context("cannot create shared memory")?;
        let study = StudyThread { observer: observer.clone(), shared_memory, ring };
        study_thread = spawner.optional(Component::Study, move |stop| study.run(stop));
        capture.analysis = Some(to_analysis);
        to_wait_for.extend(spawner.optional(Component::Analysis, move |stop| analysis.run(stop)));
        let Observer { settings, switchboard, study, faults, .. } = observer.clone();
        let pedal = PedalThread { clock, settings, switchboard, study, faults };
        spawner.optional(Component::Pedal, move |stop| pedal.run(stop));
    }
    let capture_settings = startup.capture.clone();
    let awaited = observer.clone();
    let capture = spawner.essential("capture-control", move |stop| {
        if source.is_recording() {
            await_models(&awaited, stop);
        }
        capture.run(&source, &capture_settings, stop)
    })?;

    let mut status = StatusThread { observer: observer.clone(), layout: layout_out, layer: status_in, is_keyed };
    spawner.optional(Component::Status, move |stop| status.run(stop));

    let Observer { settings, switchboard, analysis, .. } = observer.clone();
    let file = config_file.into();
    let reloader = Arc::new(Reloader { file, startup: startup.clone(), from_device, settings, switchboard, analysis });
    if let Some(listener) = listener {
        let server = Arc::new(Server { observer: observer.clone(), reloader: reloader.clone() });
        spawner.optional(Component::Control, move |stop| server.run(&listener, stop));
    }
    spawner.optional(Component::Reload, move |stop| reloader.run(&has_sighup, stop));

    to_wait_for.extend(start_service_threads(&spawner, &observer, startup));
    Ok(Running { stop: spawner.stop, observer, watchdog, display_thread, capture, study: study_thread, to_wait_for })
}

/// A recording can wait, and its first frames would otherwise go unanalysed.
fn await_models(observer: &Observer, stop: &Stop) {
    let is_loading = || !observer.is_pass_through && observer.analysis.load().health.is_loading();
    while is_loading() && observer.clock.now().since_start() < RECORDING_WAITS_FOR && stop.sleep(MODEL_POLL) {}
}

fn new_observer(
    spawner: &Spawner,
    startup: &StartupSettings,
    settings: Settings,
    source: &Source,
    is_pass_through: bool,
) -> Observer {
    let clock = spawner.clock;
    let from_device = source.may_be_a_device();
    let job = Job::new(&settings.live, settings.live.mode, from_device, settings.model_revision);
    let health = Health::new(startup.latency.max_result_age(), &job.modes);
    let settings = Arc::new(ArcSwap::from_pointee(settings));
    Observer {
        clock,
        switchboard: Switchboard::new(clock, settings.clone(), from_device, ArmFile::new(&startup.control.socket)),
        study: Study::new(clock, source.is_recording()),
        settings,
        video: Arc::default(),
        analysis: Arc::new(ArcSwap::from_pointee(AnalysisState::new(clock.now(), health))),
        faults: spawner.faults.clone(),
        is_pass_through,
    }
}

/// Makes both ends of the channels between capture and analysis, and starts the chime that analysis rings.
fn connect_analysis(
    spawner: &Spawner,
    observer: &Observer,
    startup: &StartupSettings,
    from_device: bool,
    markers: Input<Option<MarkerLayer>>,
) -> anyhow::Result<(ToAnalysis, AnalysisThread)> {
    let Observer { clock, settings, switchboard, study, video, analysis: state, faults, .. } = observer.clone();
    let (new_lesion, lesions) = sync_channel(1);
    let chime = ChimeThread { clock, settings: settings.clone(), faults, lesions };
    spawner.optional(Component::Chime, move |stop| chime.run(stop));

    let pictures = exchange::Writer::new().context("cannot create shared memory")?;
    let doorbell = Arc::new(Doorbell::new()?);
    let first_routing = Routing { survey: None, settings: settings.load().live.pipeline(switchboard.get().mode) };
    let (routing_in, routing_out) = triple_buffer(&first_routing);
    let (surveys_in, surveys_out) = triple_buffer(&SurveyRequest::default());
    let analysis = AnalysisThread {
        clock,
        max_result_age: startup.latency.max_result_age(),
        from_device,
        settings,
        switchboard,
        study,
        video,
        surveys: surveys_out,
        doorbell: doorbell.clone(),
        shared_memory: pictures.file()?,
        routing: routing_in,
        markers: MarkerPublisher::new(markers, new_lesion),
        state,
    };
    let router = Router::default();
    Ok((ToAnalysis { routing: routing_out, router, pictures, surveys: surveys_in, doorbell }, analysis))
}

/// Each has a thread to itself, since a write to an SD card can take seconds. Returns those to wait for at the end.
fn start_service_threads(spawner: &Spawner, observer: &Observer, startup: StartupSettings) -> Vec<Thread> {
    let mut to_wait_for = Vec::new();
    if startup.bypass.line.is_some() {
        let settings = startup.bypass.clone();
        let stats = observer.video.clone();
        to_wait_for.extend(spawner.optional(Component::Bypass, move |stop| bypass::run(&settings, &stats, stop)));
    }
    if let Some(publisher) = metrics::Publisher::new(&startup.metrics, observer.clone()) {
        to_wait_for.extend(spawner.optional(Component::Metrics, move |stop| publisher.run(stop)));
    }
    let settings = observer.settings.clone();
    let stats = observer.video.clone();
    spawner.optional(Component::LastGood, move |stop| last_good::keep(&startup, &settings, &stats, stop));
    to_wait_for
}
