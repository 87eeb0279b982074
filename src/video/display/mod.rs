//! Shows frames on a monitor, in a window, in a file or to a pipeline.
//!
//! All of it happens on the caller's thread and its helpers. There is no queue in which lag could build, and the
//! caller learns when each frame was shown.

pub(super) mod monitor;
mod negotiation;
mod sink;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::monitor::{Flip, Monitor, has_desktop};
use self::sink::{Sink, SinkPipeline};
use crate::config;
use crate::os::workers::Workers;
use crate::pixels::band::{NoOverlay, Overlay};
use crate::pixels::frame::FrameMut;
use crate::video::VideoError;
use crate::video::buffer::{Format, VideoFrame};

/// How soon [`Display::wait`] notices that a monitor's [`Screen`] has been closed.
const CLOSE_POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Debug)]
pub enum Output {
    /// As the `[display]` table says.
    Configured(config::Display),
    /// MP4, MOV, MKV or AVI, by the name's ending.
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayKind {
    Monitor,
    Window,
    /// A configured pipeline, or a file.
    Pipeline,
}

/// What became of a frame.
#[derive(Clone, Copy, Debug)]
pub enum Shown {
    /// A sink has taken it, at this time.
    Taken(Instant),
    Flipped(Flip),
    /// There is no monitor, or setting its mode took so long that the next frame is the better one to show.
    Nowhere,
}

/// Counts the times that the display has begun to change its format, which can take a monitor seconds.
#[derive(Clone, Default)]
pub struct ModeChanges(Arc<AtomicU64>);

impl ModeChanges {
    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn begin(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// The end of the display that the main thread keeps. Dropping it releases a [`Screen`] that is stuck in a sink.
pub struct Display {
    /// `None` for a monitor.
    pipeline: Option<SinkPipeline>,
    is_closed: Arc<AtomicBool>,
}

/// The end of the display that frames go into.
pub struct Screen {
    kind: DisplayKind,
    target: Target,
    workers: Workers,
    key_colour: Option<[u8; 3]>,
    mode_changes: ModeChanges,
    last_format: Option<Arc<Format>>,
    is_closed: Arc<AtomicBool>,
}

enum Target {
    Sink(Box<Sink>),
    Monitor(Box<Monitor>),
}

impl Output {
    /// Builds a configured pipeline without starting it.
    pub fn check(&self) -> Result<(), VideoError> {
        match self {
            Self::Configured(config::Display { pipeline: Some(sink), .. }) => sink::configured(sink).map(drop),
            Self::Configured(_) | Self::File(_) => Ok(()),
        }
    }
}

impl Display {
    pub fn open(output: &Output) -> Result<(Self, Screen), VideoError> {
        gstreamer::init().map_err(VideoError::Init)?;
        let key_colour = match output {
            Output::Configured(settings) => settings.key(),
            Output::File(_) => None,
        };
        let mode_changes = ModeChanges::default();
        let into_sink = |kind, pipeline| {
            let (pipeline, sink) = Sink::start(pipeline, key_colour)?;
            Ok::<_, VideoError>((kind, Some(pipeline), Target::Sink(sink.into())))
        };
        let (kind, pipeline, target) = match output {
            Output::File(path) => into_sink(DisplayKind::Pipeline, sink::recorder(path)?)?,
            Output::Configured(config::Display { pipeline: Some(sink), .. }) => {
                into_sink(DisplayKind::Pipeline, sink::configured(sink)?)?
            }
            Output::Configured(settings) if has_desktop() && !settings.names_a_monitor() => {
                into_sink(DisplayKind::Window, sink::configured("autovideosink")?)?
            }
            Output::Configured(settings) => {
                (DisplayKind::Monitor, None, Target::Monitor(Monitor::find(settings, mode_changes.clone())?.into()))
            }
        };
        // A file's encoder has more use for the other cores.
        let workers = if matches!(output, Output::File(_)) { Workers::default() } else { Workers::for_all_cores() };
        let display = Self { pipeline, is_closed: Arc::default() };
        let is_closed = display.is_closed.clone();
        Ok((display, Screen { kind, target, workers, key_colour, mode_changes, last_format: None, is_closed }))
    }

    /// Whether there is a muxer, whose file is of no use unless the stream is finished.
    pub fn records(&self) -> bool {
        self.pipeline.as_ref().is_some_and(SinkPipeline::records)
    }

    /// Waits up to `timeout` for the display to fail, or to finish after its [`Screen`] was closed.
    pub fn wait(&self, timeout: Duration) -> Option<Result<(), VideoError>> {
        if let Some(pipeline) = &self.pipeline {
            return pipeline.wait(timeout);
        }
        let began = Instant::now();
        while !self.is_closed.load(Relaxed) {
            std::thread::sleep(timeout.checked_sub(began.elapsed())?.min(CLOSE_POLL));
        }
        Some(Ok(()))
    }
}

impl Screen {
    /// Shows the frame under `overlay`, stamped `position`, and leaves its memory as it is. Returns when a sink has
    /// taken it, or a monitor has flipped to it.
    pub fn present(
        &mut self,
        frame: VideoFrame,
        position: Duration,
        overlay: &dyn Overlay,
    ) -> Result<Shown, VideoError> {
        self.last_format = Some(frame.format.clone());
        match &mut self.target {
            Target::Sink(sink) => sink.show(frame, position, overlay, &mut self.workers).map(Shown::Taken),
            Target::Monitor(monitor) => {
                Ok(monitor.show(frame, overlay, &mut self.workers)?.map_or(Shown::Nowhere, Shown::Flipped))
            }
        }
    }

    /// Lets `draw` mark the whole frame first, which may cost a copy.
    pub fn show(
        &mut self,
        mut frame: VideoFrame,
        position: Duration,
        draw: impl FnOnce(&mut FrameMut),
    ) -> Result<(), VideoError> {
        frame.write(draw)?;
        self.present(frame, position, &NoOverlay).map(drop)
    }

    /// A frame to paint a notice on, in the last frame's format or else one that suits the display.
    pub fn blank_frame(&self) -> Result<VideoFrame, VideoError> {
        let format = match (&self.last_format, &self.target) {
            (Some(format), _) => format.clone(),
            (None, Target::Sink(sink)) => sink.any_format()?,
            (None, Target::Monitor(monitor)) => monitor.any_format()?,
        };
        VideoFrame::blank(format)
    }

    pub fn kind(&self) -> DisplayKind {
        self.kind
    }

    /// Whether only the overlay is shown, on a key colour.
    pub fn is_keyed(&self) -> bool {
        self.key_colour.is_some()
    }

    pub fn mode_changes(&self) -> ModeChanges {
        self.mode_changes.clone()
    }

    /// Ends the stream, so that a file is completed, or lets go of the monitor.
    pub fn close(self) {
        match self.target {
            Target::Sink(sink) => sink.finish(),
            Target::Monitor(monitor) => drop(monitor),
        }
        self.is_closed.store(true, Relaxed);
    }
}

impl Shown {
    /// When it was shown, if it was.
    pub fn time(&self) -> Option<Instant> {
        match self {
            Self::Taken(time) => Some(*time),
            Self::Flipped(flip) => Some(flip.time),
            Self::Nowhere => None,
        }
    }
}
