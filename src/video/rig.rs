//! The two ends of the latency rig. Unlike capture and display, they mend nothing: frames go as they are.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::{AppSink, AppSinkCallbacks};
use gstreamer_video::prelude::*;
use gstreamer_video::{VideoFrameRef, VideoSink};

use super::buffer::{Format, native_caps};
use super::{VideoError, element, failure, launch, outcome};
use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameMut};

const END: &str = "endocart-rig";

pub fn gstreamer_version() -> String {
    gst::version_string().into()
}

/// A playing pipeline. Dropping it stops it, which also releases a [`Stimulus`] that is stuck in its sink.
pub struct Running(gst::Pipeline);

impl Running {
    fn start(pipeline: gst::Pipeline) -> Result<Self, VideoError> {
        let running = Self(pipeline);
        running.0.set_state(gst::State::Playing).map_err(|_| failure(&running.0, "it does not start"))?;
        Ok(running)
    }

    /// Why it has stopped, if it has.
    pub fn fault(&self) -> Option<VideoError> {
        Some(outcome(&self.0, Duration::ZERO)?.err().unwrap_or(VideoError::Stream("its stream ended".into())))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.set_state(gst::State::Null);
    }
}

/// Sends frames into a sink, in the format that the sink asks for, or else as 1080p60 UYVY.
pub struct Stimulus {
    pad: gst::Pad,
    pipeline: gst::Pipeline,
    format: Arc<Format>,
    allocator: gst::Allocator,
    parameters: gst::AllocationParams,
    is_screen: bool,
    sent: u32,
}

/// A frame that waits to be sent.
pub struct Prepared(gst::Buffer);

impl Stimulus {
    pub fn open(sink: &str) -> Result<(Running, Self), VideoError> {
        let pipeline = launch(&format!("videoconvert name={END} ! {sink}"))?;
        let pad = gst::Pad::builder(gst::PadDirection::Src).build();
        pad.set_active(true)?;
        let inlet = element(&pipeline, END).static_pad("sink").expect("a filter has a sink pad");
        pad.link(&inlet).map_err(|error| VideoError::Stream(error.to_string()))?;
        let running = Running::start(pipeline.clone())?;
        let elements: Vec<_> = pipeline.iterate_recurse().into_iter().flatten().collect();
        // The rig keeps the time; a sink that waited for timestamps would add a delay of its own.
        for sink in elements.iter().filter(|element| element.element_flags().contains(gst::ElementFlags::SINK)) {
            let flags = ["sync", "enable-last-sample"].into_iter();
            let present = flags.filter(|name| sink.has_property_with_type(name, bool::static_type()));
            present.for_each(|name| sink.set_property(name, false));
        }
        let format = Format::new(nearest_to_1080p60(pad.peer_query_caps(None))?)?;
        pad.push_event(gst::event::StreamStart::builder(END).group_id(gst::GroupId::next()).build());
        pad.push_event(gst::event::Caps::new(&format.caps));
        pad.push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
        let mut query = gst::query::Allocation::new(Some(&format.caps), false);
        pad.peer_query(&mut query);
        let (allocator, parameters) = query.allocation_params().next().unwrap_or_default();
        let allocator = allocator
            .filter(|allocator| allocator.object_flags().bits() & gst::ffi::GST_ALLOCATOR_FLAG_CUSTOM_ALLOC == 0)
            .or_else(|| gst::Allocator::find(None))
            .expect("there is a default allocator");
        let is_screen = elements.iter().any(|element| element.is::<VideoSink>());
        Ok((running, Self { pad, pipeline, format, allocator, parameters, is_screen, sent: 0 }))
    }

    pub fn layout(&self) -> Layout {
        self.format.layout
    }

    pub fn period(&self) -> Duration {
        self.format.period().unwrap_or(Duration::from_secs(1) / 60)
    }

    pub fn is_interlaced(&self) -> bool {
        self.format.info.is_interlaced()
    }

    /// Whether the sink is a video output, which takes a frame at its next vertical blank.
    pub fn is_screen(&self) -> bool {
        self.is_screen
    }

    /// Paints a frame in the sink's own memory, where it offers that, so that sending it copies nothing.
    pub fn prepare(&self, paint: impl FnOnce(&mut FrameMut)) -> Result<Prepared, VideoError> {
        let mut buffer = gst::Buffer::new();
        buffer.make_mut().append_memory(self.allocator.alloc(self.format.info.size(), Some(&self.parameters))?);
        self.format.write(&mut buffer, paint)?;
        Ok(Prepared(buffer))
    }

    /// Returns when the sink has taken the frame.
    pub fn send(&mut self, Prepared(mut buffer): Prepared) -> Result<(), VideoError> {
        let stamped = buffer.make_mut();
        stamped.set_pts(gst::ClockTime::try_from(self.period() * self.sent).ok());
        stamped.set_duration(gst::ClockTime::try_from(self.period()).ok());
        self.sent += 1;
        self.pad.push(buffer).map(drop).map_err(|flow| failure(&self.pipeline, &format!("it stopped: {flow}")))
    }
}

fn nearest_to_1080p60(offered: gst::Caps) -> Result<gst::Caps, VideoError> {
    let mut caps = offered.intersect_with_mode(&native_caps(), gst::CapsIntersectMode::First);
    let filter = caps.make_mut().structure_mut(0).ok_or(VideoError::Unsupported("it takes no raw video".into()))?;
    filter.fixate_field_str("format", "UYVY");
    filter.fixate_field_nearest_int("width", 1920);
    filter.fixate_field_nearest_int("height", 1080);
    filter.fixate_field_nearest_fraction("framerate", 60);
    if filter.has_field("interlace-mode") {
        filter.fixate_field_str("interlace-mode", "progressive");
    }
    if filter.has_field("pixel-aspect-ratio") {
        filter.fixate_field_nearest_fraction("pixel-aspect-ratio", 1);
    }
    caps.fixate();
    Ok(caps)
}

/// Plays a source, and calls `look` on its thread with each frame and the moment at which it came.
/// A frame that does not fit its own caps is given as `None`.
pub fn sense(
    source: &str,
    mut look: impl FnMut(Instant, Option<&Frame>) + Send + 'static,
) -> Result<Running, VideoError> {
    let pipeline = launch(&format!(
        "{source} ! videoconvert ! appsink name={END} sync=false async=false enable-last-sample=false"
    ))?;
    let sink: AppSink = element(&pipeline, END).downcast().expect("an appsink");
    sink.set_caps(Some(&native_caps()));
    let mut known: Option<Arc<Format>> = None;
    let take = move |sink: &AppSink| {
        let arrived = Instant::now();
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
        let (caps, buffer) = sample.caps().zip(sample.buffer()).ok_or(gst::FlowError::NotNegotiated)?;
        let format = match known.take().filter(|format| *format.caps == *caps) {
            Some(format) => format,
            None => Format::new(caps.to_owned()).map_err(|_| gst::FlowError::NotNegotiated)?,
        };
        let format = known.insert(format);
        let mapped = VideoFrameRef::from_buffer_ref_readable(buffer, &format.info).ok();
        let frame = mapped.as_ref().map(|mapped| {
            let [a, b, c, _] = mapped.planes_data();
            let strides = std::array::from_fn(|plane| mapped.plane_stride().get(plane).map_or(0, |&it| it as usize));
            Frame { layout: format.layout, planes: [a, b, c], strides }
        });
        look(arrived, frame.as_ref());
        Ok(gst::FlowSuccess::Ok)
    };
    sink.set_callbacks(AppSinkCallbacks::builder().new_sample(take).build());
    Running::start(pipeline)
}
