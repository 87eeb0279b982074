//! `endocart run`. `docs/architecture.md` has a picture of its threads.
//!
//! [`wiring`] gives each thread the handles that it needs, and [`threads`] says what happens when one fails.

pub mod analysis;
mod arm_file;
pub mod controls;
pub mod exchange;
pub mod observer;
mod picture_ring;
pub mod process;
pub mod recorder;
pub mod service;
pub mod settings;
pub mod status;
pub mod status_screen;
pub mod study;
pub mod switchboard;
pub mod switches;
pub mod threads;
pub mod validate;
pub mod video_path;
mod wiring;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::controls::server::{self, BindError};
use self::service::crash_loop::RunRecord;
use self::service::start::{self, NoDisplay};
use self::settings::Settings;
use self::status::Status;
use self::threads::Thread;
use self::wiring::{Parts, Running};
use crate::config::Config;
use crate::os::{fault_injection, logging, privacy, systemd};
use crate::time::budgets::RECORDER_GRACE;
use crate::video::{Display, Output, Source};

/// How soon the main thread notices a signal, or that an essential thread has ended.
const TICK: Duration = Duration::from_millis(20);
/// How long the display gets to finish, and how long if it has a file to complete.
const DISPLAY_GRACE: Duration = Duration::from_millis(800);
const RECORDING_GRACE: Duration = Duration::from_secs(30);
/// How long the other threads then get to end.
const THREAD_GRACE: Duration = Duration::from_millis(800);
/// The same after a failure, when a frozen picture may be on the monitor until the process has ended.
const GRACE_AFTER_FAILURE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Options {
    /// The configuration file, for a reload.
    pub file: Option<PathBuf>,
    /// That file is at fault, and the settings are the last good ones.
    pub is_last_good: bool,
    /// Runs without a control socket if another daemon has it.
    pub may_run_beside_another: bool,
    /// Ends by itself after so long.
    pub stop_after: Option<Duration>,
}

/// Runs until SIGTERM or SIGINT, or until a recording ends, and returns the last status.
pub fn run(config: Config, source: Source, output: &Output, options: Options) -> anyhow::Result<Status> {
    logging::never_wait()?;
    fault_injection::arm_if_asked();
    privacy::keep_pixels_off_disk();
    let has_sighup = flag_for(&[SIGHUP])?;
    let (startup, live) = config.split();
    let settings = Settings::new(live, options.is_last_good)?;
    let (listener, _socket_file) = match server::bind(&startup.control.socket) {
        Ok(bound) => Some(bound),
        Err(error @ BindError::InUse(_)) if !options.may_run_beside_another => return Err(error.into()),
        Err(error) => {
            log::warn!("`endocart status` will not work: {error}");
            None
        }
    }
    .unzip();
    let (display, screen) = start::open_display(|| Display::open(output)).context(NoDisplay)?;
    // Only now, so that a signal still ends a start that hangs in the sink.
    let is_signalled = flag_for(&[SIGTERM, SIGINT])?;

    let record = RunRecord::begin();
    let is_pass_through = record.is_crash_loop;
    if is_pass_through {
        log::error!(
            "the daemon keeps crashing, so it only passes the picture through; restart the service to try again"
        );
    }
    let config_file = options.file;
    let parts = Parts { startup, settings, config_file, source, screen, listener, has_sighup, is_pass_through };
    let running = wiring::start(parts)?;

    let mut display_ended = None;
    let began = Instant::now();
    while display_ended.is_none() && !running.stop.is_requested() && !is_signalled.load(Relaxed) {
        display_ended = display.wait(TICK);
        if options.stop_after.is_some_and(|limit| began.elapsed() > limit) {
            is_signalled.store(true, Relaxed);
        }
    }
    let status = shut_down(running, display, display_ended, is_signalled.load(Relaxed))?;
    record.end_cleanly();
    Ok(status)
}

fn flag_for(signals: &[i32]) -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

/// Stops every thread, and fails if an essential one did. `display_ended` is how the sink ended, if it has.
fn shut_down(
    running: Running,
    display: Display,
    display_ended: Option<Result<(), crate::video::VideoError>>,
    is_signalled: bool,
) -> anyhow::Result<Status> {
    let Running { stop, observer, watchdog, display_thread, capture, study, to_wait_for } = running;
    let last_status = observer.status();
    stop.request();
    systemd::report_stopping();
    let recorder_deadline = Instant::now() + RECORDER_GRACE;
    let wait_for_others = |grace| {
        let deadline = Instant::now() + grace;
        to_wait_for.into_iter().for_each(|thread| drop(thread.join_by(deadline)));
    };
    if let Some(Err(error)) = watchdog.join_by(Instant::now() + GRACE_AFTER_FAILURE) {
        // A sink that is stuck cannot be stopped either. Ending the process releases it.
        std::mem::forget(display);
        wait_for_others(GRACE_AFTER_FAILURE);
        return Err(error);
    }

    let is_recording = display.records();
    let deadline = Instant::now() + if is_recording { RECORDING_GRACE } else { DISPLAY_GRACE };
    let shown = display_thread.join_by(deadline);
    // Only a display thread that ended well has told the sink to finish.
    let timeout =
        if matches!(shown, Some(Ok(()))) { deadline.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
    let display_ended = display_ended.or_else(|| display.wait(timeout));
    let closing = Thread::spawn("closing", move || {
        drop(display);
        Ok(())
    })?;
    let deadline = Instant::now() + THREAD_GRACE;
    let captured = capture.join_by(deadline);
    closing.join_by(deadline);
    wait_for_others(deadline.saturating_duration_since(Instant::now()).max(GRACE_AFTER_FAILURE));
    if let Some(study) = study {
        study.join_by(recorder_deadline);
    }

    let is_finished = display_ended.transpose().context("the display failed")?.is_some();
    captured.transpose()?;
    // A display that a signal cut off in mid-frame reports that, and it is no fault.
    if !is_signalled {
        shown.transpose()?;
    }
    ensure!(is_finished || !is_recording, "the display did not finish its recording, which may not play");
    Ok(Status { frames: observer.video.frames(), ..last_status })
}
