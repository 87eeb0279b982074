//! The steps of a first run that use the capture device, the monitor and the heartbeat's pin.

use std::cell::{Cell, RefCell};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use super::SEND_THE_FILE;
use crate::config::{self, Config};
use crate::daemon::threads::Stop;
use crate::daemon::video_path::bypass;
use crate::daemon::video_path::stats::VideoStats;
use crate::daemon::{self, Options};
use crate::doctor::{Check, Topic, service};
use crate::latency::spread::{Spread, milliseconds};
use crate::overlay::{self, Style};
use crate::pixels::band::NoOverlay;
use crate::pixels::format::Layout;
use crate::pixels::frame::{FrameBuf, FrameMut};
use crate::video::{self, Display, Flip, Outage, Output, Shown, Source, VideoFrame};

/// Some dongles take seconds over their first frame.
const CAPTURE_FOR: Duration = Duration::from_secs(10);
const ENOUGH_FRAMES: usize = 120;
const SHOW_FOR: Duration = Duration::from_secs(5);
/// The test page's bar crosses the screen in this many frames, and is as wide as its step.
const BAR_STEPS: u32 = 120;
const BEAT_FOR: Duration = Duration::from_secs(3);
const DAEMON_FOR: Duration = Duration::from_secs(15);

/// What is noted of a captured frame. Its pixels are not kept.
struct Captured {
    layout: Layout,
    arrived: Instant,
    age: Duration,
    copying: Duration,
}

pub(super) fn capture(config: &Config) -> Check {
    const TOPIC: Topic = Topic("capture");
    let (sender, received) = channel();
    let mut copy: Option<FrameBuf> = None;
    let note = move |frame: VideoFrame| {
        let (layout, arrived, age) = (frame.layout(), Instant::now(), frame.captured.elapsed());
        copy.take_if(|copy| copy.view().layout != layout);
        let copy = copy.get_or_insert_with(|| FrameBuf::new(layout));
        if frame.read(|pixels| copy.view_mut().copy_from(pixels)).is_ok() {
            let _ = sender.send(Captured { layout, arrived, age, copying: arrived.elapsed() });
        }
    };
    let frames = RefCell::new(Vec::new());
    let outage = Cell::new(Outage::default());
    let began = Instant::now();
    let is_done = || {
        frames.borrow_mut().extend(received.try_iter());
        frames.borrow().len() >= ENOUGH_FRAMES || began.elapsed() > CAPTURE_FOR
    };
    let note_outage = |cause: Outage| outage.set(cause);
    if let Err(error) = video::supervise(&Source::from(&config.capture), &config.capture, note, note_outage, is_done) {
        return TOPIC.failure(error, "run `endocart check`");
    }
    let frames = frames.into_inner();
    let [first, .., last] = &frames[..] else {
        let outage = outage.get();
        return TOPIC
            .failure(format!("no frames: {outage}"), "switch the video processor on, and run `endocart devices`");
    };
    let Layout { format, colour, width, height } = last.layout;
    let hertz = (frames.len() - 1) as f64 / (last.arrived - first.arrived).as_secs_f64();
    TOPIC.ok(format!(
        "{} frames of {width}×{height} {format:?} at {hertz:.2} Hz, {colour:?}; the first after {:.2?}\n\
         age on arrival: {}\ncopying a frame: {}",
        frames.len(),
        first.arrived - began,
        spread(frames.iter().map(|frame| frame.age)),
        spread(frames.iter().map(|frame| frame.copying)),
    ))
}

pub(super) fn monitor(config: &Config) -> Check {
    const TOPIC: Topic = Topic("monitor");
    let began = Instant::now();
    let shown = match show_test_page(config::Display { picture: true, ..config.display.clone() }) {
        Ok(shown) => shown,
        Err(error) => return TOPIC.failure(error, "do as it says, or run `endocart doctor`"),
    };
    let flips: Vec<Flip> =
        shown.iter().filter_map(|shown| if let Shown::Flipped(flip) = shown { Some(*flip) } else { None }).collect();
    let [first, .., last] = &flips[..] else {
        return match shown.iter().filter_map(Shown::time).count() {
            0 => TOPIC.failure("no monitor took a frame", "connect one, and run `endocart devices`"),
            taken => TOPIC.warning(
                format!("a window or [display] pipeline took {taken} frames, so no mode was set and nothing flipped"),
                "to try the monitor, stop the desktop and take the pipeline out",
            ),
        };
    };
    let detail = format!(
        "{} flips at {}, the first after {:.2?}; scaled by a plane: {}; timed by the driver: {}\n\
         from flip to flip: {}\nfrom commit to flip: {}",
        flips.len(),
        last.mode,
        first.time - began,
        last.is_scaled_by_plane,
        flips.iter().all(|flip| flip.is_timed_by_driver),
        spread(flips.windows(2).map(|pair| pair[1].time - pair[0].time)),
        spread(flips.iter().map(|flip| flip.time.saturating_duration_since(flip.committed))),
    );
    TOPIC.ok(detail)
}

fn show_test_page(settings: config::Display) -> anyhow::Result<Vec<Shown>> {
    let (_display, mut screen) = Display::open(&Output::Configured(settings))?;
    let layout = screen.blank_frame()?.layout();
    let page = overlay::setup_page(&Style::default(), layout, None, &[("First run", "mode set and flips".into())]);
    let began = Instant::now();
    let mut shown = Vec::new();
    while began.elapsed() < SHOW_FOR {
        let mut frame = screen.blank_frame()?;
        frame.write(|pixels| {
            pixels.fill([0; 3]);
            draw_bar(pixels, shown.len() as u32);
            page.apply(pixels);
        })?;
        let outcome = screen.present(frame, began.elapsed(), &NoOverlay)?;
        // Only a monitor sets the pace.
        if !matches!(outcome, Shown::Flipped(_)) {
            std::thread::sleep(SHOW_FOR / BAR_STEPS);
        }
        shown.push(outcome);
    }
    screen.close();
    Ok(shown)
}

/// A flip that tears or comes late shows on a moving edge.
fn draw_bar(pixels: &mut FrameMut, step: u32) {
    let width = (pixels.layout.width / BAR_STEPS) & !1;
    let bar = euclid::rect(step % BAR_STEPS * width, 0, width, pixels.layout.height);
    pixels.crop_mut(bar).fill([u8::MAX; 3]);
}

pub(super) fn heartbeat(config: &Config) -> Check {
    const TOPIC: Topic = Topic("heartbeat");
    if config.bypass.line.is_none() {
        return TOPIC
            .warning("it was not tried, since there is no [bypass] line", "name a line, if the cart has a relay");
    }
    let (stats, stop) = (VideoStats::default(), Stop::default());
    let driven = std::thread::scope(|scope| {
        // The line beats only while frames are shown, so this stands in for them.
        scope.spawn(|| {
            let began = Instant::now();
            while began.elapsed() < BEAT_FOR && stop.sleep(Duration::from_millis(10)) {
                stats.seen_live.increment();
            }
            stop.request();
        });
        bypass::drive(&config.bypass, &stats, &stop)
    });
    match driven {
        Ok(()) => TOPIC.ok(format!(
            "the line was toggled for {BEAT_FOR:?}; only a meter or the relay shows that the pin followed"
        )),
        Err(error) => TOPIC.failure(error, "check [bypass]"),
    }
}

/// The whole daemon, for long enough to measure its delays. It stores nothing.
pub(super) fn daemon(config: Config) -> Vec<Check> {
    const TOPIC: Topic = Topic("daemon");
    let run = || {
        let folder = tempfile::tempdir()?;
        let control = config::Control { socket: folder.path().join("control") };
        let config =
            Config { control, record: config::Record::default(), metrics: config::Metrics::default(), ..config };
        let source = Source::from(&config.capture);
        let output = Output::Configured(config.display.clone());
        daemon::run(config, source, &output, Options { stop_after: Some(DAEMON_FOR), ..Options::default() })
    };
    match run() {
        Ok(status) => [TOPIC.ok(&status)].into_iter().chain(service::examine(&Ok(status), false)).collect(),
        Err(error) => vec![TOPIC.failure(error, SEND_THE_FILE)],
    }
}

fn spread(times: impl Iterator<Item = Duration>) -> String {
    let Spread { p50, max, .. } = Spread::of(times.map(milliseconds));
    format!("median {:.2} ms, longest {:.2} ms", p50.unwrap_or_default(), max.unwrap_or_default())
}
