//! The wiring of `endocart run`. `docs/architecture.md` has a picture of its threads.

pub mod analysis;
mod bypass;
mod chime;
pub mod control;
mod dresser;
pub mod exchange;
mod health;
mod intake;
pub mod last_good;
#[cfg(test)]
mod long_run;
mod marker;
pub mod metrics;
pub mod pedal;
mod presenter;
mod protocol;
pub mod sandbox;
pub mod service;
mod settings;
mod setup;
mod shared;
pub mod status;
mod supervisor;
pub mod switches;
mod timeliness;
pub mod vet;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::config::Config;
use crate::os::privacy;
use crate::video::{Display, Output, Source};
use shared::Shared;
use status::Status;

/// How often the status on screen is brought up to date.
const TICK: Duration = Duration::from_millis(20);
/// How long the display gets to finish, and how long if it has a file to complete.
const DISPLAY_GRACE: Duration = Duration::from_millis(800);
const RECORDING_GRACE: Duration = Duration::from_secs(30);
/// How long the threads then get to end.
const THREAD_GRACE: Duration = Duration::from_millis(800);

/// Nothing has been started yet, so [`run`] can be called again.
#[derive(Debug, thiserror::Error)]
#[error("cannot open the display")]
struct NoDisplay;

/// Where a configuration came from.
#[derive(Default)]
pub struct Origin {
    /// For a reload.
    pub file: Option<std::path::PathBuf>,
    /// The file is at fault, and this is the last one that was not. The screen says so until a reload succeeds.
    pub is_last_good: bool,
}

/// Runs until SIGTERM or SIGINT, or until a recording ends, and returns the last status.
pub fn run(config: Config, source: Source, output: &Output, origin: Origin) -> anyhow::Result<Status> {
    crate::os::logging::never_wait()?;
    privacy::keep_pixels_off_disk();
    let must_reload = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGHUP, must_reload.clone())?;
    let settings = settings::Settings::new(config)?;
    let (display, screen) = service::retry_at_boot(|| Display::open(output)).context(NoDisplay)?;
    // Only now, so that a signal still ends a start that hangs in the sink.
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, signalled.clone())?;
    }

    let shared = Arc::new(Shared::new(settings, origin));
    let is_monitor = matches!(output, Output::Configured(display) if display.pipeline.is_none());
    let offers = exchange::Writer::new().context("cannot create shared memory")?;
    let (markers_in, markers) = triple_buffer::triple_buffer(&None);
    let (mut dressing_in, dressing) = triple_buffer::triple_buffer(&Default::default());
    let _socket = control::serve(&shared).inspect_err(|error| log::warn!("`endocart status` will not work: {error:#}"));

    let (new_lesion, new_lesions) = std::sync::mpsc::sync_channel(1);
    let marker = marker::Marker::new(markers_in, new_lesion);
    let supervisor = supervisor::Supervisor::new(shared.clone(), offers.file()?, source.may_be_a_device(), marker);
    let presenter = presenter::Presenter::new(shared.clone(), screen, source.is_recording(), markers, dressing);
    let video = spawn("display", &shared, move |_| presenter.run())?;
    let capture = spawn("intake", &shared, move |shared| intake::run(shared, &source, offers))?;
    let analysis = spawn("supervisor", &shared, move |_| supervisor.run())?;

    let watchdog = spawn("watchdog", &shared, move |shared| watch_display(shared, is_monitor))?;
    if shared.config.bypass.line.is_some() {
        spawn("bypass", &shared, |shared| bypass::run(shared, &shared.config.bypass))?;
    }
    spawn("systemd", &shared, |shared| service::attend(shared))?;
    // Each has a thread to itself, since a write to an SD card can take seconds.
    for (name, chore) in [("metrics", metrics::publish as fn(&Shared)), ("last-good", last_good::keep)] {
        let shared = shared.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || chore(&shared))?;
    }

    spawn("chime", &shared, move |shared| chime::run(shared, &new_lesions))?;
    spawn("pedal", &shared, |shared| pedal::run(shared))?;
    // Not on this thread, since a slow disk would then leave the status on screen stale.
    spawn("reload", &shared, move |shared| {
        while shared.sleep(Duration::from_millis(100)) {
            if must_reload.swap(false, std::sync::atomic::Ordering::Relaxed) {
                let _logged = settings::reload(shared);
            }
        }
        Ok(())
    })?;

    let is_signalled = || signalled.load(std::sync::atomic::Ordering::Relaxed);
    let mut dresser = dresser::Dresser::default();
    let mut shown = None;
    while !shared.is_stopping() && !is_signalled() && shown.is_none() {
        if let Some(dressing) = dresser.update(&shared) {
            dressing_in.write(dressing);
        }
        shown = display.wait(TICK);
    }
    shared.stop();
    let status = shared.status();
    let records = display.records();
    let shown = shown.or_else(|| display.wait(if records { RECORDING_GRACE } else { DISPLAY_GRACE }));
    // On a thread, since a sink that is stuck in a write cannot be stopped either.
    let closing = spawn("closing", &shared, move |_| {
        drop(display);
        Ok(())
    })?;
    let deadline = Instant::now() + THREAD_GRACE;
    let [watchdog, analysis, capture, video, closing] =
        [watchdog, analysis, capture, video, closing].map(|thread| finish(thread, deadline));
    watchdog?;
    let is_finished = shown.transpose().context("the display failed")?.is_some();
    // A display that was cut off in mid-frame reports that, and it is no fault.
    analysis.and(capture).and(closing).and(if is_signalled() { Ok(()) } else { video })?;
    anyhow::ensure!(is_finished || !records, "the display did not finish its recording, which may not play");
    Ok(Status { frames: shared.status().frames, ..status })
}

/// A monitor that takes no frames keeps showing the last one as if it were live; only letting go of it ends that.
/// A pipeline may just be waiting for its reader.
fn watch_display(shared: &Shared, is_monitor: bool) -> anyhow::Result<()> {
    let mut was_stalled = false;
    while shared.sleep(Duration::from_millis(100)) {
        let is_stalled = shared.video.lock().display_is_stalled(shared.now());
        anyhow::ensure!(!(is_stalled && is_monitor), "the monitor stopped taking frames");
        if is_stalled && !was_stalled {
            log::warn!("the display has stopped taking frames");
        }
        was_stalled = is_stalled;
    }
    Ok(())
}

/// Starts a thread whose end, by return or by panic, stops the daemon: half a daemon could show a frozen picture.
fn spawn(
    name: &str,
    shared: &Arc<Shared>,
    work: impl FnOnce(&Arc<Shared>) -> anyhow::Result<()> + Send + 'static,
) -> std::io::Result<JoinHandle<anyhow::Result<()>>> {
    struct StopOnDrop(Arc<Shared>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.stop();
        }
    }
    let guard = StopOnDrop(shared.clone());
    std::thread::Builder::new().name(name.into()).spawn(move || {
        let guard = guard;
        work(&guard.0)
    })
}

/// A thread that is stuck in a driver is left behind, since the process is about to end.
fn finish(thread: JoinHandle<anyhow::Result<()>>, deadline: Instant) -> anyhow::Result<()> {
    while !thread.is_finished() {
        if Instant::now() > deadline {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    thread.join().map_err(|_| anyhow::anyhow!("a thread panicked"))?
}
