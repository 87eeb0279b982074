//! Capture, display and video files: the only place that names GStreamer or V4L2.

mod buffer;
pub(crate) mod capture;
mod chime;
mod display;
mod files;
mod gstreamer_log;
pub mod plugins;
mod pool;
pub mod rig;

pub use buffer::VideoFrame;
pub use capture::{CaptureDevice, Generator, Outage, Reception, Source, Timings, capture_devices, supervise};
pub use chime::chime;
pub use display::monitor::{Card, Cards, Connector, Mode, display_cards, has_desktop};
pub use display::{Display, Output, Screen};
pub use files::decode;
use gstreamer as gst;

#[derive(Clone, Debug, thiserror::Error)]
pub enum VideoError {
    #[error("cannot start GStreamer: {0}")]
    Init(gst::glib::Error),
    #[error("cannot build the pipeline `{description}`: {cause}")]
    Parse { description: String, cause: gst::glib::Error },
    #[error("{0}")]
    Stream(String),
    #[error("the signal is not supported: {0}")]
    Unsupported(String),
}

impl From<gst::glib::BoolError> for VideoError {
    fn from(error: gst::glib::BoolError) -> Self {
        Self::Stream(error.message.into())
    }
}

/// Builds a pipeline of at least two elements.
fn launch(description: &str) -> Result<gst::Pipeline, VideoError> {
    use gst::prelude::*;
    gst::init().map_err(VideoError::Init)?;
    gstreamer_log::filter_harmless();
    let pipeline = gst::parse::launch_full(description, None, gst::ParseFlags::FATAL_ERRORS);
    let pipeline = pipeline.map_err(|cause| VideoError::Parse { description: description.into(), cause })?;
    pipeline.downcast().map_err(|_| VideoError::Stream(format!("`{description}` is not a pipeline")))
}

/// An element that we named in a pipeline's description.
fn element(pipeline: &gst::Pipeline, name: &str) -> gst::Element {
    gst::prelude::GstBinExt::by_name(pipeline, name).expect("the description names this element")
}

/// Waits for the pipeline to end or fail. Every other message is dropped, so that none pile up.
fn outcome(pipeline: &gst::Pipeline, timeout: std::time::Duration) -> Option<Result<(), VideoError>> {
    use gst::prelude::*;
    let kinds = [gst::MessageType::Error, gst::MessageType::Eos];
    let bus = pipeline.bus()?;
    // With no time to wait, the timed call does not look at all.
    let message =
        bus.pop_filtered(&kinds).or_else(|| bus.timed_pop_filtered(gst::ClockTime::try_from(timeout).ok(), &kinds))?;
    let gst::MessageView::Error(error) = message.view() else { return Some(Ok(())) };
    log::debug!("{}", error.debug().unwrap_or_default());
    let because = |flow: &str| error.debug().is_some_and(|debug| debug.contains(flow));
    Some(Err(if because("not-negotiated") {
        VideoError::Unsupported("no format suits both ends of the pipeline".into())
    } else if because("not-linked") {
        VideoError::Stream("there is no video stream, or it changes its codec".into())
    } else {
        VideoError::Stream(error.error().to_string().replace('\n', " "))
    }))
}

/// The reason that a failed pipeline gives on its bus, or else `otherwise`.
fn failure(pipeline: &gst::Pipeline, otherwise: &str) -> VideoError {
    outcome(pipeline, std::time::Duration::ZERO)
        .and_then(Result::err)
        .unwrap_or_else(|| VideoError::Stream(otherwise.into()))
}
