//! Shows frames on a monitor, in a window, in a file or to a pipeline.
//!
//! Frames are pushed straight from the caller's thread through a bare pad of ours. There is no queue in
//! which lag could build, and the caller learns how long the display took.

pub(super) mod monitor;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::{VideoInfo, VideoMeta};

use self::monitor::{Monitor, Recolour};
use crate::config;
use crate::pixels::frame::FrameMut;
use crate::video::buffer::{Format, VideoFrame, native_caps};
use crate::video::pool::Pool;
use crate::video::{VideoError, element, failure, launch, outcome_on};

const INLET: &str = "endocart-inlet";
const SHAPE: &str = "endocart-shape";
const ASPECT: &str = "endocart-aspect";
const FILE: &str = "endocart-file";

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

/// Counts the times that the display has begun to change its format, which can take a monitor seconds.
#[derive(Clone, Default)]
pub struct ModeChanges(Arc<AtomicU64>);

impl ModeChanges {
    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The display's pipeline. Dropping it releases a [`Screen`] that is stuck in it.
pub struct Display {
    pipeline: gst::Pipeline,
    bus: gst::Bus,
}

/// The end of the display that frames go into.
pub struct Screen {
    pad: gst::Pad,
    pipeline: gst::Pipeline,
    monitor: Option<Monitor>,
    link: Option<Link>,
    mode_changes: ModeChanges,
    /// The last frame's timestamp; muxers need them to rise.
    position: Option<Duration>,
}

/// What was negotiated with the sink.
struct Link {
    format: Arc<Format>,
    /// The sink's own memory. That is not pooled here, since a sink that finds it all taken waits for ever.
    allocator: Option<gst::Allocator>,
    pool: Pool,
    parameters: gst::AllocationParams,
    follows_strides: bool,
    recolour: Option<Recolour>,
}

impl Output {
    /// Builds a configured pipeline without starting it.
    pub fn check(&self) -> Result<(), VideoError> {
        match self {
            Self::Configured(config::Display { pipeline: Some(sink), .. }) => into_sink(sink).map(drop),
            Self::Configured(_) | Self::File(_) => Ok(()),
        }
    }
}

/// Both elements pass frames through untouched if the sink takes them as they are.
fn into_sink(sink: &str) -> Result<gst::Pipeline, VideoError> {
    launch(&format!("videoconvert name={INLET} ! videoscale ! capsfilter name={ASPECT} ! {sink}"))
}

/// A sink of another size would get a stretched picture, and a note in its caps that it may well ignore.
/// With the pixels' shape pinned, it gets borders.
fn keep_shape(pipeline: &gst::Pipeline, format: &Format) {
    let Some(filter) = pipeline.by_name(ASPECT) else { return };
    let taken = filter.static_pad("src").expect("a filter has a source pad").peer_query_caps(None);
    let pinned = gst::Caps::builder("video/x-raw").field("pixel-aspect-ratio", format.info.par()).build();
    filter.set_property("caps", if taken.can_intersect(&pinned) { pinned } else { gst::Caps::new_any() });
}

fn muxer(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "mp4" => Some("mp4mux"),
        "mov" => Some("qtmux"),
        "mkv" => Some("matroskamux"),
        "avi" => Some("avimux"),
        _ => None,
    }
}

fn recorder(path: &Path) -> Result<gst::Pipeline, VideoError> {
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

impl Display {
    pub fn open(output: &Output) -> Result<(Self, Screen), VideoError> {
        match output {
            Output::File(path) => Self::start(recorder(path)?, None),
            Output::Configured(config::Display { pipeline: Some(sink), .. }) => Self::start(into_sink(sink)?, None),
            Output::Configured(settings) => Self::on(Monitor::find(settings)?),
        }
    }

    fn on(monitor: Monitor) -> Result<(Self, Screen), VideoError> {
        Self::start(launch(&format!("identity name={INLET} ! {}", monitor.description()))?, Some(monitor))
    }

    fn start(pipeline: gst::Pipeline, monitor: Option<Monitor>) -> Result<(Self, Screen), VideoError> {
        pipeline.iterate_recurse().into_iter().flatten().for_each(|element| show_at_once(&element));
        pipeline.connect_deep_element_added(|_, _, element| show_at_once(element));
        let pad = gst::Pad::builder(gst::PadDirection::Src).build();
        pad.set_active(true)?;
        let inlet = element(&pipeline, INLET).static_pad("sink").expect("a filter has a sink pad");
        pad.link(&inlet).map_err(|error| VideoError::Stream(error.to_string()))?;
        let display = Self { pipeline: pipeline.clone(), bus: pipeline.bus().expect("a pipeline has a bus") };
        pipeline.set_state(gst::State::Playing).map_err(|_| failure(&pipeline, "the display does not start"))?;
        pad.push_event(gst::event::StreamStart::builder("endocart").group_id(gst::GroupId::next()).build());
        Ok((
            display,
            Screen { pad, pipeline, monitor, link: None, mode_changes: ModeChanges::default(), position: None },
        ))
    }

    /// Whether there is a muxer, whose file is of no use unless the stream is finished.
    pub fn records(&self) -> bool {
        let mut factories =
            self.pipeline.iterate_recurse().into_iter().flatten().filter_map(|element| element.factory());
        factories.any(|factory| factory.has_type(gst::ElementFactoryType::MUXER))
    }

    /// Waits up to `timeout` for the display to fail, or to finish after its [`Screen`] was closed.
    pub fn wait(&self, timeout: Duration) -> Option<Result<(), VideoError>> {
        outcome_on(&self.bus, timeout)
    }
}

impl Drop for Display {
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

impl Screen {
    /// Lets `draw` mark the frame and shows it, stamped `position`. Returns when the sink has taken it.
    pub fn show(
        &mut self,
        frame: VideoFrame,
        position: Duration,
        draw: impl FnOnce(&mut FrameMut),
    ) -> Result<(), VideoError> {
        let link = self.negotiate(&frame.format)?;
        if frame.is_writable() && (link.follows_strides || frame.is_plainly_laid_out()) {
            let VideoFrame { mut buffer, format, .. } = frame;
            format.write(&mut buffer, draw)?;
            return self.push(buffer, position);
        }
        // Copying straight into the sink's own memory saves the copy that the sink would make.
        let mut buffer = link.allocate()?;
        let flags = frame.buffer.flags() - gst::BufferFlags::TAG_MEMORY;
        buffer.make_mut().set_flags(flags);
        frame.read(|source| {
            frame.format.write(&mut buffer, |copy| {
                copy.copy_from(source);
                draw(copy);
            })
        })??;
        drop(frame);
        self.push(buffer, position)
    }

    /// Shows a frame that `paint` makes from nothing, in the last frame's format.
    pub fn show_blank(&mut self, position: Duration, paint: impl FnOnce(&mut FrameMut)) -> Result<(), VideoError> {
        let format = match &self.link {
            Some(link) => link.format.clone(),
            None => self.any_format()?,
        };
        let mut buffer = self.negotiate(&format)?.allocate()?;
        format.write(&mut buffer, paint)?;
        self.push(buffer, position)
    }

    pub fn kind(&self) -> DisplayKind {
        match &self.monitor {
            Some(monitor) if monitor.is_window() => DisplayKind::Window,
            Some(_) => DisplayKind::Monitor,
            None => DisplayKind::Pipeline,
        }
    }

    pub fn mode_changes(&self) -> ModeChanges {
        self.mode_changes.clone()
    }

    /// False while frames go nowhere, for want of a monitor.
    pub fn is_seen(&self) -> bool {
        self.monitor.as_ref().is_none_or(Monitor::is_connected)
    }

    /// Ends the stream, so that a file is completed.
    pub fn close(self) {
        self.pad.push_event(gst::event::Eos::new());
    }

    /// A format that the sink takes, as near to 1080p60 as may be.
    fn any_format(&self) -> Result<Arc<Format>, VideoError> {
        let mut caps =
            self.pad.peer_query_caps(None).intersect_with_mode(&native_caps(), gst::CapsIntersectMode::First);
        let structure = caps
            .make_mut()
            .structure_mut(0)
            .ok_or_else(|| VideoError::Unsupported("the display takes no raw video".into()))?;
        structure.fixate_field_nearest_int("width", 1920);
        structure.fixate_field_nearest_int("height", 1080);
        structure.fixate_field_nearest_fraction("framerate", 60);
        if structure.has_field("pixel-aspect-ratio") {
            structure.fixate_field_nearest_fraction("pixel-aspect-ratio", 1);
        }
        caps.fixate();
        Format::new(caps)
    }

    fn negotiate(&mut self, format: &Arc<Format>) -> Result<&Link, VideoError> {
        let changed = self.monitor.as_mut().is_some_and(Monitor::has_moved)
            || self.link.as_ref().is_none_or(|link| !Arc::ptr_eq(&link.format, format));
        if self.pad.check_reconfigure() || changed {
            let reads_only_bt601 = self.monitor.as_ref().is_some_and(Monitor::reads_only_bt601);
            let recolour = if reads_only_bt601 { Recolour::new(format.layout.colour) } else { None };
            let mut caps = format.caps.clone();
            if recolour.is_some() {
                caps.make_mut().set("colorimetry", "bt601");
            }
            if changed {
                self.mode_changes.0.fetch_add(1, Relaxed);
                let info = VideoInfo::from_caps(&caps)?;
                self.monitor.iter_mut().try_for_each(|monitor| monitor.adapt(&self.pipeline, &info))?;
                keep_shape(&self.pipeline, format);
            }
            self.pad.push_event(gst::event::Caps::new(&caps));
            if self.link.is_none() {
                self.pad.push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
            }
            let mut query = gst::query::Allocation::new(Some(&caps), false);
            self.pad.peer_query(&mut query);
            let (allocator, parameters) = query.allocation_params().next().unwrap_or_default();
            let follows_strides = query.find_allocation_meta::<VideoMeta>().is_some();
            // Such an allocator serves only its own pool.
            let allocator = allocator
                .filter(|allocator| allocator.object_flags().bits() & gst::ffi::GST_ALLOCATOR_FLAG_CUSTOM_ALLOC == 0);
            self.link = Some(Link {
                format: format.clone(),
                allocator,
                pool: Pool::new(format)?,
                parameters,
                follows_strides,
                recolour,
            });
        }
        Ok(self.link.as_ref().expect("set above"))
    }

    fn push(&mut self, mut buffer: gst::Buffer, position: Duration) -> Result<(), VideoError> {
        let position = self.position.map_or(position, |last| position.max(last + Duration::from_millis(1)));
        self.position = Some(position);
        if let Some(Link { format, recolour: Some(recolour), .. }) = &self.link {
            format.write(&mut buffer, |frame| recolour.apply(frame))?;
        }
        let stamped = buffer.make_mut();
        stamped.set_pts(gst::ClockTime::try_from(position).ok());
        stamped.set_dts(None);
        stamped.set_duration(self.link.as_ref().and_then(|link| gst::ClockTime::try_from(link.format.period()?).ok()));
        match self.pad.push(buffer) {
            Ok(_) => {
                self.monitor.iter_mut().for_each(Monitor::set_rate);
                Ok(())
            }
            Err(gst::FlowError::NotNegotiated) => {
                let caps = self.pad.current_caps().map(|caps| caps.to_string()).unwrap_or_default();
                Err(VideoError::Stream(format!("the display does not take {caps}")))
            }
            Err(flow) => Err(failure(&self.pipeline, &format!("the display stopped: {flow}"))),
        }
    }
}

impl Link {
    fn allocate(&self) -> Result<gst::Buffer, VideoError> {
        let Some(allocator) = &self.allocator else { return self.pool.take() };
        let mut buffer = gst::Buffer::new();
        buffer.make_mut().append_memory(allocator.alloc(self.format.info.size(), Some(&self.parameters))?);
        Ok(buffer)
    }
}
