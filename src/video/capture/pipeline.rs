//! Runs a source once and hands over its frames.
//!
//! The pipeline ends in a bare pad of ours. An `appsink` would put a queue in front of us, in which lag could build.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::VideoMeta;
use parking_lot::Mutex;

use super::cached::CachedCopies;
use super::device::{Device, Quirks, Reception, offer};
use super::source::{DEVICE_FILTER, OUTLET, RAW, SOURCE_ELEMENT, Source};
use super::stream::{FlowStats, Stream};
use crate::config;
use crate::video::buffer::{VideoFrame, native_caps};
use crate::video::{VideoError, element, failure, outcome_on};

/// Longer than `v4l2src` takes to follow a change of the signal.
const V4L2_PAUSES_WITHIN: Duration = Duration::from_millis(400);
const PAUSE_POLL: Duration = Duration::from_millis(2);

/// How a source that is not live is played.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    RealTime,
    AsFastAsTaken,
}

#[derive(Debug)]
pub enum Ending {
    /// A recording has been played to its end.
    Finished,
    Failed(VideoError),
}

/// How the stream ended, as our own pad saw it.
type Ended = Arc<OnceLock<Result<(), VideoError>>>;

pub struct Capture {
    pipeline: gst::Pipeline,
    bus: gst::Bus,
    pad: gst::Pad,
    ending: Ended,
    pub(super) is_live: bool,
    pub(super) stats: Arc<FlowStats>,
}

impl Capture {
    /// `deliver` is called on the source's own thread.
    pub(super) fn start(
        source: &Source,
        pace: Pace,
        settings: &config::Capture,
        reception: Reception,
        deliver: impl FnMut(VideoFrame) + Send + 'static,
    ) -> Result<Self, VideoError> {
        let pipeline = source.build()?;
        let stats = Arc::new(FlowStats::new());
        let stream = Stream {
            pace,
            is_live: false,
            settings: settings.clone(),
            caps: None,
            normaliser: None,
            quirks: v4l2_source(&pipeline).and_then(|source| quirks_of(&source)).unwrap_or_default(),
            copies: CachedCopies::default(),
            segment: gst::FormattedSegment::new(),
            last: None,
            stats: stats.clone(),
            deliver: Box::new(deliver),
        };
        let stream = Arc::new(Mutex::new(stream));
        let ending = Arc::default();
        let pad = inlet(&pipeline, &stream, &ending, matches!(source, Source::Device(_)))?;
        let bus = pipeline.bus().expect("a pipeline has a bus");
        let mut capture = Self { pipeline, bus, pad, ending, is_live: false, stats };
        capture.pad.set_active(true)?;
        let outlet = element(&capture.pipeline, OUTLET).static_pad("src").expect("a filter has a source pad");
        outlet.link(&capture.pad).map_err(|error| VideoError::Stream(error.to_string()))?;
        if let Source::Device(_) = source {
            capture.change(gst::State::Ready)?;
            capture.select_device_format(settings, reception)?;
        }
        // A live source gives nothing until it plays, so it cannot race with this.
        capture.is_live = capture.change(gst::State::Paused)? == gst::StateChangeSuccess::NoPreroll;
        if capture.is_live {
            stream.lock().is_live = true;
        }
        capture.change(gst::State::Playing)?;
        Ok(capture)
    }

    fn change(&self, state: gst::State) -> Result<gst::StateChangeSuccess, VideoError> {
        self.pipeline.set_state(state).map_err(|_| failure(&self.pipeline, "the source does not start"))
    }

    /// Chooses among the open device's formats, and drops bad buffers before a decoder can hide their flags.
    fn select_device_format(&self, settings: &config::Capture, reception: Reception) -> Result<(), VideoError> {
        let [origin, filter, outlet] =
            [SOURCE_ELEMENT, DEVICE_FILTER, OUTLET].map(|name| element(&self.pipeline, name));
        if let Some(controls) = quirks_of(&origin).and_then(Quirks::controls) {
            origin.set_property("extra-controls", controls);
        }
        let pad = origin.static_pad("src").expect("a source has a source pad");
        let caps = offer::choose(&pad.query_caps(None), settings, reception)?;
        filter.set_property("caps", &caps);
        if caps.structure(0).is_some_and(|structure| structure.name() == offer::JPEG) {
            // The default, fast transform overflows on small sharp lettering, and garbles its blocks.
            let decoder = gst::ElementFactory::make("jpegdec").property_from_str("idct-method", "islow").build()?;
            self.pipeline.add(&decoder)?;
            filter.unlink(&outlet);
            gst::Element::link_many([&filter, &decoder, &outlet])?;
        }
        let stats = self.stats.clone();
        pad.add_probe(gst::PadProbeType::BUFFER, move |_, probed| match probed.buffer() {
            Some(buffer) if !stats.admits(buffer) => gst::PadProbeReturn::Drop,
            _ => gst::PadProbeReturn::Ok,
        });
        Ok(())
    }

    /// Waits up to `timeout`; `None` means that the source still runs.
    pub fn wait(&self, timeout: Duration) -> Option<Ending> {
        let ended = self.ending.get().cloned();
        let reported = outcome_on(&self.bus, if ended.is_some() { Duration::ZERO } else { timeout });
        // Errors come first, since a failing source also ends its stream. Our own says more than GStreamer's.
        Some(match (ended, reported) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => {
                Ending::Failed(self.ending.get().cloned().and_then(Result::err).unwrap_or(error))
            }
            (None, _) => return None,
            _ if self.is_live => Ending::Failed(VideoError::Stream("the live stream ended".into())),
            _ => Ending::Finished,
        })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // Before GStreamer 1.20.5, stopping `v4l2src` while it follows a change of the signal can crash the process.
        // So its thread is first left to pause by itself, which it does when its next buffer is refused.
        if let Some(source) = v4l2_source(&self.pipeline).and_then(|source| source.static_pad("src")) {
            let _ = self.pad.set_active(false);
            let began = Instant::now();
            while source.task_state() == gst::TaskState::Started && began.elapsed() < V4L2_PAUSES_WITHIN {
                std::thread::sleep(PAUSE_POLL);
            }
        }
        let _ = self.pipeline.set_state(gst::State::Null);
        let _ = self.pad.set_active(false);
    }
}

/// That of a device, or one in a configured pipeline.
fn v4l2_source(pipeline: &gst::Pipeline) -> Option<gst::Element> {
    pipeline.iterate_all_by_element_factory_name("v4l2src").into_iter().flatten().next()
}

fn quirks_of(v4l2_source: &gst::Element) -> Option<Quirks> {
    let path = v4l2_source.property::<Option<String>>("device")?;
    Some(Device::open(Path::new(&path)).ok()?.quirks)
}

fn inlet(
    pipeline: &gst::Pipeline,
    stream: &Arc<Mutex<Stream>>,
    ending: &Ended,
    is_device: bool,
) -> Result<gst::Pad, VideoError> {
    let mut taken = native_caps();
    taken.make_mut().append(RAW.parse()?);
    let template = gst::PadTemplate::new("sink", gst::PadDirection::Sink, gst::PadPresence::Always, &taken)?;
    let pipeline = pipeline.downgrade();
    let for_frames = stream.clone();
    let for_events = stream.clone();
    let failed = ending.clone();
    let ended = ending.clone();
    let pad = gst::Pad::builder_from_template(&template)
        .chain_function(move |_, _, buffer| {
            let running = pipeline.upgrade().and_then(|pipeline| pipeline.current_running_time());
            for_frames.lock().take(buffer, running).map(|()| gst::FlowSuccess::Ok).map_err(|error| {
                let _ = failed.set(Err(error));
                gst::FlowError::NotNegotiated
            })
        })
        .event_function(move |_, _, event| {
            let mut stream = for_events.lock();
            match event.view() {
                gst::EventView::Caps(caps) if stream.caps.as_deref() == Some(caps.caps()) => {}
                // `v4l2src` also renegotiates when the lock is lost, and the monitor would change its mode for noise.
                gst::EventView::Caps(_) if is_device && stream.normaliser.is_some() => {
                    let _ = ended.set(Err(VideoError::Stream("its format has changed".into())));
                    stream.caps = None;
                    stream.normaliser = None;
                }
                gst::EventView::Caps(caps) => {
                    stream.caps = Some(caps.caps_owned());
                    stream.normaliser = None;
                }
                gst::EventView::Segment(segment) => {
                    stream.segment = segment.segment().downcast_ref().cloned().unwrap_or_default()
                }
                gst::EventView::Eos(_) => drop(ended.set(Ok(()))),
                _ => {}
            }
            true
        })
        .query_function(move |pad, parent, query| match query.view_mut() {
            // Without this, a source with padded rows copies every frame, and one with fields loses half of each.
            gst::QueryViewMut::Allocation(allocation) => {
                allocation.add_allocation_meta::<VideoMeta>(None);
                true
            }
            // In our order and not the asker's, so that a source with a choice sends what needs no conversion.
            gst::QueryViewMut::Caps(asked) => {
                let first = gst::CapsIntersectMode::First;
                let caps = asked.filter().map_or(taken.clone(), |filter| taken.intersect_with_mode(filter, first));
                asked.set_result(&caps);
                true
            }
            _ => gst::Pad::query_default(pad, parent, query),
        });
    Ok(pad.build())
}
