//! What this machine's GStreamer has.

use gstreamer as gst;
use gstreamer::prelude::*;

pub fn version() -> String {
    gst::version_string().into()
}

/// The names of all elements.
pub fn elements() -> Vec<String> {
    if gst::init().is_err() {
        return Vec::new();
    }
    gst::Registry::get().features(gst::ElementFactory::static_type()).iter().map(|found| found.name().into()).collect()
}

/// Builds a pipeline without starting it.
pub fn check(description: &str) -> Result<(), super::VideoError> {
    super::launch(description).map(drop)
}

/// The element whose absence a parser's error is about.
pub fn missing_element(error: &gst::glib::Error) -> Option<&str> {
    if error.matches(gst::ParseError::NoSuchElement) { error.message().split('"').nth(1) } else { None }
}
