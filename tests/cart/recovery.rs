//! The faults that the virtual cart's driver cannot cause, from a source that does as it is told.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use endocart::pixels::format::PixelFormat;
use endocart::video::{self, Outage, Source};
use gstreamer::{self as gst, glib};
use gstreamer_video::gst_base::subclass::base_src::CreateSuccess;
use gstreamer_video::gst_base::{self, prelude::*, subclass::prelude::*};
use parking_lot::Mutex;
use rustix::process::Signal;

use crate::kit::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    Send(&'static str),
    Corrupt,
    SendTooLittle,
    /// Inside the call for a frame, deaf to GStreamer's requests to stop.
    Hang,
    Fail,
    RefuseToOpen,
}

static ACT: Mutex<Act> = Mutex::new(Act::RefuseToOpen);
static IS_RELEASED: AtomicBool = AtomicBool::new(false);
static ELEMENTS: AtomicUsize = AtomicUsize::new(0);
/// The grey of every frame that must never be delivered.
const POISON: u8 = 13;

#[derive(Default)]
struct Scripted;

glib::wrapper! {
    struct ScriptedSource(ObjectSubclass<Scripted>) @extends gst_base::BaseSrc, gst::Element, gst::Object;
}

#[glib::object_subclass]
impl ObjectSubclass for Scripted {
    const NAME: &'static str = "ScriptedSource";
    type Type = ScriptedSource;
    type ParentType = gst_base::BaseSrc;
}

impl ObjectImpl for Scripted {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_live(true);
        self.obj().set_format(gst::Format::Time);
        ELEMENTS.fetch_add(1, Relaxed);
    }

    fn dispose(&self) {
        ELEMENTS.fetch_sub(1, Relaxed);
    }
}

impl GstObjectImpl for Scripted {}

impl ElementImpl for Scripted {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> =
            LazyLock::new(|| gst::subclass::ElementMetadata::new("Scripted", "Source", "For tests", "endocart"));
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static PAD: LazyLock<gst::PadTemplate> = LazyLock::new(|| {
            gst::PadTemplate::new("src", gst::PadDirection::Src, gst::PadPresence::Always, &gst::Caps::new_any())
                .unwrap()
        });
        std::slice::from_ref(&PAD)
    }
}

impl BaseSrcImpl for Scripted {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        (*ACT.lock() != Act::RefuseToOpen).then_some(()).ok_or(gst::error_msg!(gst::ResourceError::Busy, ("busy")))
    }

    fn negotiate(&self) -> Result<(), gst::LoggableError> {
        Ok(())
    }

    fn create(&self, _: u64, _: Option<&mut gst::BufferRef>, _: u32) -> Result<CreateSuccess, gst::FlowError> {
        std::thread::sleep(Duration::from_millis(10));
        let act = *ACT.lock();
        let (format, grey) =
            if let Act::Send(format) = act { (format, 128) } else { ("video/x-raw,format=UYVY", POISON) };
        let caps = format!("{format},width=32,height=32,framerate=50/1").parse().unwrap();
        self.obj().set_caps(&caps).map_err(|_| gst::FlowError::NotNegotiated)?;
        let mut buffer = gst::Buffer::from_mut_slice(vec![grey; if act == Act::SendTooLittle { 100 } else { 4096 }]);
        match act {
            Act::Send(_) | Act::SendTooLittle => {}
            Act::Corrupt => buffer.make_mut().set_flags(gst::BufferFlags::CORRUPTED),
            Act::Hang => until(|| IS_RELEASED.load(Relaxed).then_some(())),
            Act::Fail | Act::RefuseToOpen => return Err(gst::FlowError::Error),
        }
        Ok(CreateSuccess::NewBuffer(buffer))
    }
}

#[test]
fn each_fault_is_named_and_outlived_and_leaves_nothing_behind() {
    gst::init().unwrap();
    gst::Element::register(None, "scriptedsrc", gst::Rank::NONE, ScriptedSource::static_type()).unwrap();
    let (seen, poisoned) = (Arc::new(Mutex::new(None)), Arc::new(AtomicUsize::new(0)));
    let (for_frames, for_outages, count) = (seen.clone(), seen.clone(), poisoned.clone());
    let deliver = move |frame: video::VideoFrame| {
        // As the daemon does, pass over a buffer that is too short.
        if let Ok(luma) = frame.read(|pixels| pixels.components(0, 0)[0]) {
            count.fetch_add(usize::from(luma == POISON), Relaxed);
            *for_frames.lock() = Some(Ok(frame.layout().format));
        }
    };
    let is_stopping = Arc::new(AtomicBool::new(false));
    let (stop, source) = (is_stopping.clone(), Source::Pipeline("scriptedsrc".into()));
    let report = move |outage| *for_outages.lock() = Some(Err(outage));
    let supervisor = std::thread::spawn(move || {
        video::supervise(&source, &Default::default(), deliver, report, || stop.load(Relaxed))
    });
    let expect = |act, expected| {
        println!("{act:?}");
        *ACT.lock() = act;
        until(|| (*seen.lock() == Some(expected)).then_some(()));
    };
    let faults = [
        (Act::RefuseToOpen, Outage::Failed),
        (Act::Corrupt, Outage::Corrupted),
        (Act::SendTooLittle, Outage::Corrupted),
        (Act::Hang, Outage::Stalled),
        (Act::Fail, Outage::Failed),
        (Act::Send("video/x-bayer,format=bggr"), Outage::Unsupported),
    ];
    for (fault, outage) in faults {
        expect(fault, Err(outage));
        // It returns in another format, and changes back in midstream.
        expect(Act::Send("video/x-raw,format=NV12"), Ok(PixelFormat::Nv12));
        expect(Act::Send("video/x-raw,format=UYVY"), Ok(PixelFormat::Uyvy));
    }
    // The call that hung returns at last, with a frame that is long out of date.
    IS_RELEASED.store(true, Relaxed);
    until(|| (ELEMENTS.load(Relaxed) == 1).then_some(()));
    is_stopping.store(true, Relaxed);
    supervisor.join().unwrap().unwrap();
    until(|| (ELEMENTS.load(Relaxed) == 0).then_some(()));
    assert_eq!(poisoned.load(Relaxed), 0);
}

#[test]
fn nothing_waits_for_a_log_that_nobody_reads() {
    // Each end of this source is logged, and so is each death of the analysis process.
    let settings = "capture.pipeline = 'videotestsrc is-live=true num-buffers=5 ! video/x-raw,framerate=60/1'\n\
                    display.pipeline = 'fakesink'";
    let (_unread, log) = full_pipe();
    let mut setup = Setup::new(settings).log_to(log);
    // GStreamer's own lines do not go through the logger.
    setup.command.env("RUST_LOG", "debug").env("GST_DEBUG", "4");
    let mut cart = setup.start();

    let first = cart.until_status(|status| status.analysis_pid.is_some() && status.frames.shown > 0);
    signal(first.analysis_pid.unwrap(), Signal::KILL);
    cart.until_status(|status| status.results.restarts > 0 && status.frames.shown > first.frames.shown + 30);
    assert!(cart.status().analysis_pid != first.analysis_pid);
    signal(cart.daemon.id(), Signal::TERM);
    assert!(cart.until_exit().success());
}
