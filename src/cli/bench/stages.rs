//! Takes frames through the pipeline and the daemon's drawing, one after another on one thread, and times each.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use serde::Serialize;

use crate::daemon::exchange::{FrameInfo, Writer};
use crate::daemon::video_path::compositor::Composition;
use crate::daemon::video_path::layers::{MarkerLayer, StatusLayer};
use crate::latency::pictures::Pair;
use crate::latency::spread::{Spread, milliseconds, rounded};
use crate::latency::stage::Stage;
use crate::overlay::{self, Placement, StatusText, Style};
use crate::pipeline::analyser::{Analyser, Step, StepTimer};
use crate::pipeline::{Pipeline, Settings};
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::format::{Layout, PixelFormat};
use crate::pixels::frame::FrameBuf;
use crate::scene::survey::Surveyor;
use crate::time::{MaxAge, Timestamp};

const PERIOD: Duration = Duration::from_nanos(16_666_667);
/// Frames that are not counted: enough to touch every buffer once.
const WARM_UP: u32 = 4;

pub struct Signal(Layout);

impl Signal {
    pub fn list(all: bool) -> Vec<Self> {
        let signal = |(width, height), format| {
            let is_rgb = matches!(format, PixelFormat::Bgrx | PixelFormat::Rgb);
            let colour = if is_rgb { Colour::RGB } else { Colour { matrix: Matrix::Bt709, full_range: false } };
            Self(Layout { format, colour, width, height })
        };
        let sizes = [(1920, 1080), (720, 576), (3840, 2160)];
        let signals = sizes.into_iter().flat_map(|size| PixelFormat::ALL.map(|format| signal(size, format)));
        signals.take(if all { usize::MAX } else { 1 }).collect()
    }

    /// Its lesion stays for longer than any run.
    pub fn stage(&self, pairs: &[Pair]) -> Stage {
        Stage::new(self.0, PERIOD, Duration::from_secs(3600), pairs)
    }
}

impl std::fmt::Display for Signal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}×{} {}", self.0.width, self.0.height, format!("{:?}", self.0.format).to_uppercase())
    }
}

/// `docs/performance.md` says what each stage covers.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Times {
    copy: f64,
    area: f64,
    input: f64,
    engine: f64,
    findings: f64,
    motion: f64,
    drawing: f64,
    /// All but the engine.
    around: f64,
}

impl Times {
    pub fn named(self) -> [(&'static str, f64); 8] {
        let Self { copy, area, input, engine, findings, motion, drawing, around } = self;
        [
            ("copy", copy),
            ("area", area),
            ("input", input),
            ("engine", engine),
            ("findings", findings),
            ("motion", motion),
            ("drawing", drawing),
            ("around", around),
        ]
    }
}

/// Adds the time since its last lap to one of a frame's [`Times`].
struct Stopwatch {
    times: Times,
    last_lap: Instant,
}

impl Stopwatch {
    fn start() -> Self {
        Self { times: Times::default(), last_lap: Instant::now() }
    }

    fn lap(&mut self, total: fn(&mut Times) -> &mut f64) {
        *total(&mut self.times) += milliseconds(self.last_lap.elapsed());
        self.last_lap = Instant::now();
    }
}

impl StepTimer for Stopwatch {
    fn finished(&mut self, step: Step) {
        self.lap(match step {
            Step::Survey => |times| &mut times.area,
            Step::Input => |times| &mut times.input,
            Step::Engine => |times| &mut times.engine,
            Step::Findings | Step::Tracking => |times| &mut times.findings,
            Step::Texture => |times| &mut times.motion,
        });
    }
}

/// Every frame shows a lesion, which is the costly case.
pub fn time(analyser: &mut Analyser, style: &Style, stage: &Stage, frames: u32) -> anyhow::Result<Times> {
    let layout = stage.layout;
    let mut frame = FrameBuf::new(layout);
    let mut pipeline = Pipeline::new(Settings::for_mode(analyser.card.mode));
    let mut shared_memory = Writer::new()?;
    let mut status = StatusLayer { markers_on: true, ..StatusLayer::default() };
    let mut last_markers = None;
    let mut samples = Vec::new();
    for number in stage.script.episode_at(0).lesion.take((WARM_UP + frames) as usize) {
        let time = Timestamp::START + PERIOD * number;
        stage.paint(number, &mut frame.view_mut());
        let mut stopwatch = Stopwatch::start();
        let outcome = pipeline.process(time, &frame.view(), std::slice::from_mut(analyser), &mut stopwatch)?;
        let target = outcome.target.map_err(|pause| anyhow!("the phantom's screen is not analysed: {pause:?}"))?;
        shared_memory.write(FrameInfo { captured: time, time, period: Some(PERIOD), layout, target }, &frame.view());
        stopwatch.lap(|times| &mut times.copy);

        // As live, a frame gets the markers of the one before it.
        status.updated = Some(time);
        let mut composition = Composition::new(time, MaxAge(Duration::MAX), false, &status, last_markers.as_ref());
        composition.place_markers(&frame.view());
        stopwatch.lap(|times| &mut times.motion);
        composition.apply(&mut frame.view_mut());
        let markers = overlay::markers(style, &analyser.card, &outcome.reading, layout, target.area);
        stopwatch.lap(|times| &mut times.drawing);
        last_markers =
            outcome.texture.map(|texture| MarkerLayer { captured: time, texture, markers, follow_motion: true });

        if samples.is_empty() {
            let placement = Placement::find(layout, Some(target.area), pipeline.free_space());
            let text = StatusText::active(style, &analyser.card, &analyser.choice);
            status.status = overlay::status(style, &text, &placement).into();
        }
        samples.push(stopwatch.times);
    }
    Ok(medians(&samples))
}

fn medians(samples: &[Times]) -> Times {
    let counted = &samples[WARM_UP as usize..];
    let median = |of: fn(&Times) -> f64| Spread::of(counted.iter().map(of)).p50.unwrap_or_default();
    // Only every sixth frame or so is surveyed, so this is each frame's share.
    let survey = Spread::of(samples.iter().map(|times| times.area).filter(|&time| time > 0.0)).p50.unwrap_or_default();
    let times = Times {
        copy: median(|times| times.copy),
        area: rounded(survey * PERIOD.div_duration_f64(Surveyor::INTERVAL)),
        input: median(|times| times.input),
        engine: median(|times| times.engine),
        findings: median(|times| times.findings),
        motion: median(|times| times.motion),
        drawing: median(|times| times.drawing),
        around: 0.0,
    };
    let around = times.copy + times.area + times.input + times.findings + times.motion + times.drawing;
    Times { around: rounded(around), ..times }
}
