//! Capture and display: the only place that names GStreamer or V4L2.

mod buffer;
pub(crate) mod capture;
mod chime;
mod display;
mod gstreamer_log;
pub mod plugins;
mod pool;
mod recording;
pub mod rig;

use std::path::PathBuf;
use std::time::Duration;

pub use buffer::VideoFrame;
pub use capture::{CaptureDevice, Generator, Outage, Reception, Source, Timings, capture_devices, supervise};
pub use chime::chime;
pub use display::monitor::{Card, Cards, Connector, Flip, Mode, display_cards, has_desktop};
pub use display::{Display, DisplayKind, ModeChanges, Output, Screen, Shown};
use gstreamer as gst;
use gstreamer::prelude::*;
pub use recording::Recording;

use crate::os::withhold::{Private, Text};

/// Elements whose errors name no file, only a device or a mode.
const HARDWARE_ELEMENTS: [&str; 5] = ["v4l2src", "kmssink", "nvvidconv", "nvdrmvideosink", "alsasink"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum VideoError {
    #[error("cannot start GStreamer: {0}")]
    Init(gst::glib::Error),
    #[error("cannot build the pipeline `{description}`: {cause}")]
    Parse { description: Private<String>, cause: Private<gst::glib::Error> },
    /// In the words of the element that failed, which may quote a file's name.
    #[error("{0}")]
    Element(Text),
    #[error("{0}")]
    Stream(String),
    #[error("the signal is not supported: {0}")]
    Unsupported(String),
}

/// A device node that is there, but cannot be opened or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{node}: {reason}")]
pub struct UnreadableDevice {
    pub node: PathBuf,
    pub reason: String,
}

impl UnreadableDevice {
    pub fn new(node: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self { node: node.into(), reason: reason.to_string() }
    }
}

impl VideoError {
    fn parse(description: &str, cause: gst::glib::Error) -> Self {
        Self::Parse { description: Private(description.into()), cause: Private(cause) }
    }

    fn is_private(&self) -> bool {
        matches!(self, Self::Parse { .. } | Self::Element(Text::Private(_)))
    }
}

impl From<gst::glib::BoolError> for VideoError {
    fn from(error: gst::glib::BoolError) -> Self {
        Self::Stream(error.message.into())
    }
}

/// Builds a pipeline of at least two elements.
fn launch(description: &str) -> Result<gst::Pipeline, VideoError> {
    gst::init().map_err(VideoError::Init)?;
    gstreamer_log::filter_harmless();
    let pipeline = gst::parse::launch_full(description, None, gst::ParseFlags::FATAL_ERRORS);
    let pipeline = pipeline.map_err(|cause| VideoError::parse(description, cause))?;
    pipeline.downcast().map_err(|_| VideoError::Stream("a pipeline needs at least two elements".into()))
}

/// An element that we named in a pipeline's description.
fn element(pipeline: &gst::Pipeline, name: &str) -> gst::Element {
    pipeline.by_name(name).expect("the description names this element")
}

/// Waits for the pipeline to end or fail. Every other message is dropped, so that none pile up.
fn outcome(pipeline: &gst::Pipeline, timeout: Duration) -> Option<Result<(), VideoError>> {
    outcome_on(&pipeline.bus()?, timeout)
}

/// As [`outcome`]. A thread that waits again and again keeps the bus, since asking for it locks the pipeline.
fn outcome_on(bus: &gst::Bus, timeout: Duration) -> Option<Result<(), VideoError>> {
    let kinds = [gst::MessageType::Error, gst::MessageType::Eos];
    // With no time to wait, the timed call does not look at all.
    let message =
        bus.pop_filtered(&kinds).or_else(|| bus.timed_pop_filtered(gst::ClockTime::try_from(timeout).ok(), &kinds))?;
    let gst::MessageView::Error(error) = message.view() else { return Some(Ok(())) };
    let details = error.debug().unwrap_or_default();
    log::debug!("{}", Private(&details));
    // GStreamer gives the flow error that stopped a stream only in these details.
    Some(Err(if details.contains("not-negotiated") {
        VideoError::Unsupported("no format suits both ends of the pipeline".into())
    } else if details.contains("not-linked") {
        VideoError::Stream("there is no video stream, or it changes its codec".into())
    } else {
        let text = error.error().to_string().replace('\n', " ");
        let factory = error.src().and_then(|source| source.downcast_ref::<gst::Element>()?.factory());
        let is_hardware = factory.is_some_and(|factory| HARDWARE_ELEMENTS.contains(&factory.name().as_str()));
        VideoError::Element(if is_hardware { Text::Public(text) } else { Text::Private(text) })
    }))
}

/// The reason that a failed pipeline gives on its bus, or else `otherwise`.
fn failure(pipeline: &gst::Pipeline, otherwise: &str) -> VideoError {
    outcome(pipeline, Duration::ZERO).and_then(Result::err).unwrap_or_else(|| VideoError::Stream(otherwise.into()))
}
