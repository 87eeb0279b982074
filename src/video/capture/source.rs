//! Where video comes from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::{AppSrc, AppSrcCallbacks};
use gstreamer_video::{VideoCapsBuilder, VideoFormat};
use image::RgbImage;
use parking_lot::Mutex;

use super::Pace;
use crate::config;
use crate::os::withhold::{Private, Text};
use crate::video::buffer::Format;
use crate::video::{VideoError, element, launch};

/// The last element of every source's pipeline.
pub(super) const OUTLET: &str = "endocart-outlet";
pub(super) const SOURCE_ELEMENT: &str = "endocart-source";
/// The filter that holds a device to one of its formats.
pub(super) const DEVICE_FILTER: &str = "endocart-device-filter";
/// Pixels in the processor's memory, as frames or as single fields.
pub(super) const RAW: &str = "video/x-raw; video/x-raw(format:Interlaced)";
const FILE_SOURCES: [&str; 3] = ["filesrc", "multifilesrc", "imagesequencesrc"];

#[derive(Clone)]
pub enum Source {
    Device(PathBuf),
    File(PathBuf),
    Pipeline(String),
    Generated(Generator),
}

/// Paints the frame for a time onto a canvas.
type Painter = dyn FnMut(Duration, &mut RgbImage) + Send;

/// A video that is drawn as it plays.
#[derive(Clone)]
pub struct Generator {
    pub width: u32,
    pub height: u32,
    pub rate: u32,
    pub length: Duration,
    pub painter: Arc<Mutex<Painter>>,
}

impl From<&config::Capture> for Source {
    fn from(capture: &config::Capture) -> Self {
        match capture {
            config::Capture { file: Some(file), .. } => Self::File(file.clone()),
            config::Capture { pipeline: Some(pipeline), .. } => Self::Pipeline(pipeline.clone()),
            config::Capture { device, .. } => Self::Device(device.clone().unwrap_or(config::DEFAULT_DEVICE.into())),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Device(path) => Text::of_device_path(path).fmt(f),
            Self::File(path) => Private(path.display()).fmt(f),
            Self::Pipeline(_) => f.write_str("the capture pipeline"),
            Self::Generated(_) => f.write_str("the phantom"),
        }
    }
}

impl Source {
    /// Whether a gap between frames is only a slow decoder, and not a lost signal.
    pub fn is_recording(&self) -> bool {
        matches!(self, Self::File(_) | Self::Generated(_))
    }

    /// A device may come back, but a file would only fail again at the same place.
    pub fn failure_is_final(&self) -> bool {
        self.is_recording() || self.has_only_sources(&FILE_SOURCES)
    }

    /// Whether this may be a capture device. A pipeline is, unless its only sources are files and test rigs.
    pub fn may_be_a_device(&self) -> bool {
        !self.is_recording() && !self.has_only_sources(&[&FILE_SOURCES[..], &["videotestsrc", "shmsrc"]].concat())
    }

    /// Frames that another program sends come at its pace, even if the element does not call itself live.
    /// Holding them back would build lag.
    pub fn pace(&self) -> Pace {
        let is_fed = self
            .source_elements()
            .any(|name| ["fdsrc", "shmsrc", "tcpclientsrc", "tcpserversrc", "unixfdsrc"].contains(&name));
        if is_fed { Pace::AsFastAsTaken } else { Pace::RealTime }
    }

    /// Builds the pipeline without starting it.
    pub fn check(&self) -> Result<(), VideoError> {
        self.build().map(drop)
    }

    fn has_only_sources(&self, names: &[&str]) -> bool {
        self.source_elements().next().is_some() && self.source_elements().all(|name| names.contains(&name))
    }

    fn source_elements(&self) -> impl Iterator<Item = &str> {
        let description = if let Self::Pipeline(description) = self { description.as_str() } else { "" };
        description.split([' ', '!', '\n', '\t']).filter(|word| word.ends_with("src") && !word.contains(['=', '.']))
    }

    /// Paths are set as properties, so that nothing in a name is read as pipeline syntax.
    pub(super) fn build(&self) -> Result<gst::Pipeline, VideoError> {
        let build = |head: &str| launch(&format!("{head} ! capsfilter name={OUTLET} caps=\"{RAW}\""));
        let with_path = |head: &str, property: &str, path: &PathBuf| {
            let path = path.to_str().ok_or_else(|| VideoError::Stream("its name is not UTF-8".into()))?;
            build(head).inspect(|pipeline| element(pipeline, SOURCE_ELEMENT).set_property(property, path))
        };
        match self {
            Self::Device(path) => {
                with_path(&format!("v4l2src name={SOURCE_ELEMENT} ! capsfilter name={DEVICE_FILTER}"), "device", path)
            }
            // Hardware decoders hand over memory that the CPU cannot draw on.
            Self::File(path) => with_path(
                &format!("filesrc name={SOURCE_ELEMENT} ! decodebin force-sw-decoders=true"),
                "location",
                path,
            ),
            Self::Pipeline(description) => build(description),
            Self::Generated(generator) => {
                let pipeline = build(&format!("appsrc name={SOURCE_ELEMENT} format=time"))?;
                generator.clone().feed(&element(&pipeline, SOURCE_ELEMENT).downcast().expect("an appsrc"))?;
                Ok(pipeline)
            }
        }
    }
}

impl Generator {
    fn feed(self, source: &AppSrc) -> Result<(), VideoError> {
        let caps = VideoCapsBuilder::new().format(VideoFormat::Rgb).width(self.width as i32).height(self.height as i32);
        let format = Format::new(caps.framerate((self.rate as i32).into()).pixel_aspect_ratio(1.into()).build())?;
        source.set_caps(Some(&format.caps));
        let mut canvas = RgbImage::new(self.width, self.height);
        let mut number = 0;
        let next = move |source: &AppSrc, _| {
            let time = Duration::from_secs(number) / self.rate;
            number += 1;
            (self.painter.lock())(time, &mut canvas);
            let mut buffer = gst::Buffer::from_mut_slice(vec![0; format.info.size()]);
            buffer.make_mut().set_pts(gst::ClockTime::try_from(time).ok());
            let painted = format.write(&mut buffer, |frame| frame.copy_from(&(&canvas).into()));
            // Either fails only when the pipeline is already stopping.
            let _ =
                if painted.is_ok() && time < self.length { source.push_buffer(buffer) } else { source.end_of_stream() };
        };
        source.set_callbacks(AppSrcCallbacks::builder().need_data(next).build());
        Ok(())
    }
}
