//! A GStreamer sink: a window, a file or a configured pipeline. Frames are pushed into it through a bare pad of ours.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer::prelude::*;

use super::negotiation::{self, Agreement};
use crate::os::workers::Workers;
use crate::pixels::band::Overlay;
use crate::pixels::pass::{Pass, Plan};
use crate::video::buffer::{Format, VideoFrame};
use crate::video::pool::Pool;
use crate::video::{VideoError, element, failure, launch, outcome_on};

const INLET: &str = "endocart-inlet";
const SHAPE: &str = "endocart-shape";
const OUTLET: &str = "endocart-sink-filter";
const FILE: &str = "endocart-file";
/// Stores that straddle two cache lines are slow.
const CACHE_LINE: usize = 64;

/// Dropping it stops the pipeline.
pub struct SinkPipeline {
    pipeline: gst::Pipeline,
    bus: gst::Bus,
}

pub struct Sink {
    pad: gst::Pad,
    pipeline: gst::Pipeline,
    key_colour: Option<[u8; 3]>,
    link: Option<Link>,
    /// The last frame's timestamp; muxers need them to rise.
    position: Option<Duration>,
}

/// What was negotiated for one format of the source.
struct Link {
    source: Arc<Format>,
    pushed: Arc<Format>,
    pass: Pass,
    /// The sink's own memory. That is not pooled here, since a sink that finds it all taken waits for ever.
    allocator: Option<gst::Allocator>,
    parameters: gst::AllocationParams,
    pool: Pool,
}

/// The two converters pass frames through untouched, unless the sink wants a format that our own pass does not make.
pub fn configured(sink: &str) -> Result<gst::Pipeline, VideoError> {
    launch(&format!("videoconvert name={INLET} ! videoscale ! capsfilter name={OUTLET} ! {sink}"))
}

pub fn muxer(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "mp4" => Some("mp4mux"),
        "mov" => Some("qtmux"),
        "mkv" => Some("matroskamux"),
        "avi" => Some("avimux"),
        _ => None,
    }
}

pub fn recorder(path: &Path) -> Result<gst::Pipeline, VideoError> {
    let (muxer, name) = muxer(path)
        .zip(path.to_str())
        .ok_or_else(|| VideoError::Stream("a video's name must end in .mp4, .mov, .mkv or .avi".into()))?;
    // H.264 needs even sides. The queue lets the encoder work beside the caller.
    let pipeline = launch(&format!(
        "queue name={INLET} max-size-buffers=8 max-size-bytes=0 ! videoconvert ! videoscale \
         ! capsfilter name={SHAPE} caps=video/x-raw,format=I420,width=[2,8192,2],height=[2,8192,2] \
         ! x264enc speed-preset=ultrafast tune=zerolatency pass=qual quantizer=20 bitrate=50000 ! {muxer} ! filesink name={FILE}"
    ))?;
    element(&pipeline, FILE).set_property("location", name);
    // A file cannot change its size in midstream, so later frames are scaled to that of the first.
    element(&pipeline, SHAPE).static_pad("src").expect("a filter has a source pad").connect_caps_notify(|pad| {
        if let (Some(mut caps), Some(filter)) = (pad.current_caps(), pad.parent_element()) {
            caps.make_mut().iter_mut().for_each(|structure| structure.remove_field("framerate"));
            filter.set_property("caps", caps);
        }
    });
    Ok(pipeline)
}

impl SinkPipeline {
    pub fn records(&self) -> bool {
        let mut factories =
            self.pipeline.iterate_recurse().into_iter().flatten().filter_map(|element| element.factory());
        factories.any(|factory| factory.has_type(gst::ElementFactoryType::MUXER))
    }

    pub fn wait(&self, timeout: Duration) -> Option<Result<(), VideoError>> {
        outcome_on(&self.bus, timeout)
    }
}

impl Drop for SinkPipeline {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

/// A sink that waited for a frame's timestamp would only add delay, and one that kept the last frame would
/// starve the capture device of buffers.
fn show_at_once(element: &gst::Element) {
    if element.element_flags().contains(gst::ElementFlags::SINK) {
        for property in ["sync", "enable-last-sample"]
            .into_iter()
            .filter(|name| element.has_property_with_type(name, bool::static_type()))
        {
            element.set_property(property, false);
        }
    }
}

impl Sink {
    pub fn start(pipeline: gst::Pipeline, key_colour: Option<[u8; 3]>) -> Result<(SinkPipeline, Self), VideoError> {
        pipeline.iterate_recurse().into_iter().flatten().for_each(|element| show_at_once(&element));
        pipeline.connect_deep_element_added(|_, _, element| show_at_once(element));
        let pad = gst::Pad::builder(gst::PadDirection::Src).build();
        pad.set_active(true)?;
        let inlet = element(&pipeline, INLET);
        if key_colour.is_some() {
            // Filtering the chroma for a YUV sink would smear the key colour into the overlay's edges.
            inlet.set_property_from_str("chroma-mode", "none");
        }
        let inlet = inlet.static_pad("sink").expect("a filter has a sink pad");
        pad.link(&inlet).map_err(|error| VideoError::Stream(error.to_string()))?;
        let running = SinkPipeline { pipeline: pipeline.clone(), bus: pipeline.bus().expect("a pipeline has a bus") };
        pipeline.set_state(gst::State::Playing).map_err(|_| failure(&pipeline, "the display does not start"))?;
        pad.push_event(gst::event::StreamStart::builder("endocart").group_id(gst::GroupId::next()).build());
        Ok((running, Self { pad, pipeline, key_colour, link: None, position: None }))
    }

    /// Returns when the sink has taken the frame, with the time.
    pub fn show(
        &mut self,
        frame: VideoFrame,
        position: Duration,
        overlay: &dyn Overlay,
        workers: &mut Workers,
    ) -> Result<Instant, VideoError> {
        let is_new = self.link.as_ref().is_none_or(|link| !Arc::ptr_eq(&link.source, &frame.format));
        if self.pad.check_reconfigure() || is_new {
            self.link = Some(self.negotiate(&frame.format, workers)?);
        }
        let link = self.link.as_mut().expect("set above");
        let mut buffer = link.allocate()?;
        frame.read(|source| {
            link.pushed.write(&mut buffer, |target| link.pass.run(source, overlay, target, workers))
        })??;

        let position = self.position.map_or(position, |last| position.max(last + Duration::from_millis(1)));
        self.position = Some(position);
        let stamped = buffer.make_mut();
        stamped.set_pts(gst::ClockTime::try_from(position).ok());
        stamped.set_duration(frame.period().and_then(|period| gst::ClockTime::try_from(period).ok()));
        drop(frame);
        match self.pad.push(buffer) {
            Ok(_) => Ok(Instant::now()),
            Err(gst::FlowError::NotNegotiated) => {
                Err(VideoError::Stream(format!("the display does not take {}", link.pushed.caps)))
            }
            Err(flow) => Err(failure(&self.pipeline, &format!("the display stopped: {flow}"))),
        }
    }

    pub fn any_format(&self) -> Result<Arc<Format>, VideoError> {
        negotiation::any_format(&self.pad.peer_query_caps(None))
    }

    pub fn finish(self) {
        self.pad.push_event(gst::event::Eos::new());
    }

    fn negotiate(&self, source: &Arc<Format>, workers: &Workers) -> Result<Link, VideoError> {
        let pushed = self.agree_on_format(source)?;
        self.pad.push_event(gst::event::Caps::new(&pushed.caps));
        if self.link.is_none() {
            self.pad.push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
        }
        let mut query = gst::query::Allocation::new(Some(&pushed.caps), false);
        self.pad.peer_query(&mut query);
        let (allocator, parameters) = query.allocation_params().next().unwrap_or_default();
        let alignment = parameters.align().max(CACHE_LINE - 1);
        let parameters =
            gst::AllocationParams::new(parameters.flags(), alignment, parameters.prefix(), parameters.padding());
        // Such an allocator serves only its own pool.
        let allocator = allocator
            .filter(|allocator| allocator.object_flags().bits() & gst::ffi::GST_ALLOCATOR_FLAG_CUSTOM_ALLOC == 0);
        let stretch = source.pixel_aspect() / pushed.pixel_aspect();
        let pass = Pass::new(Plan::fitted(source.layout, pushed.layout, stretch, self.key_colour), workers);
        Ok(Link { source: source.clone(), pool: Pool::new(&pushed)?, pushed, pass, allocator, parameters })
    }

    /// The format to push. A file's pipeline has no filter of ours, and gets the source's own.
    fn agree_on_format(&self, source: &Arc<Format>) -> Result<Arc<Format>, VideoError> {
        let Some(filter) = self.pipeline.by_name(OUTLET) else { return Ok(source.clone()) };
        let taken = filter.static_pad("src").expect("a filter has a source pad").peer_query_caps(None);
        let Agreement { pushed, delivered } = negotiation::agree(source, &taken, self.key_colour.is_some())?;
        filter.set_property("caps", delivered);
        // Setting the filter asks for the negotiation that is under way.
        self.pad.check_reconfigure();
        Ok(pushed)
    }
}

impl Link {
    /// Writing straight into the sink's own memory saves the copy that the sink would make.
    fn allocate(&self) -> Result<gst::Buffer, VideoError> {
        let Some(allocator) = &self.allocator else { return self.pool.take() };
        let mut buffer = gst::Buffer::new();
        buffer.make_mut().append_memory(allocator.alloc(self.pushed.info.size(), Some(&self.parameters))?);
        Ok(buffer)
    }
}
