//! Takes frames through the daemon's own stages, one after another on one thread, and times each.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::Serialize;

use crate::daemon::exchange::{Offer, Reader, Writer};
use crate::findings::read;
use crate::findings::tracker::Tracker;
use crate::inference::engine::Engine;
use crate::inference::select::EngineChoice;
use crate::latency::pictures::Pair;
use crate::latency::spread::{Spread, milliseconds, rounded};
use crate::latency::stage::Stage;
use crate::model::card::Card;
use crate::overlay::{self, Placement, StatusText, Style};
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::format::{Layout, PixelFormat};
use crate::pixels::frame::FrameBuf;
use crate::pixels::input::ModelInput;
use crate::scene::motion::{LumaThumbnail, Texture};
use crate::scene::survey::Surveyor;
use crate::scene::thumbnail::Thumbnail;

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

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub card: &'a Card,
    pub choice: &'a EngineChoice,
    pub style: &'a Style,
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

fn timed<T>(total: &mut f64, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = black_box(work());
    *total += milliseconds(began.elapsed());
    result
}

/// Every frame shows a lesion, which is the costly case.
pub fn time(subject: &Subject, engine: &mut dyn Engine, stage: &Stage, frames: u32) -> anyhow::Result<Times> {
    let (Subject { card, choice, style }, layout) = (*subject, stage.layout);
    let (mut frame, mut thumbnail, mut surveyor) = (FrameBuf::new(layout), Thumbnail::default(), Surveyor::default());
    let mut writer = Writer::new()?;
    let mut reader = Reader::new(&writer.file()?)?;
    let (mut input, mut tracker) = (ModelInput::new(card.input.width, card.input.height), Tracker::new(Duration::ZERO));
    let (mut status, mut earlier, mut samples) = (None, None, Vec::new());
    for number in (stage.script.episode_at(0).lesion).take((WARM_UP + frames) as usize) {
        let (mut t, now) = (Times::default(), PERIOD * number);
        stage.paint(number, &mut frame.view_mut());
        let survey = timed(&mut t.area, || {
            thumbnail.take(&frame.view());
            surveyor.observe(now, &thumbnail)
        });
        let area = survey.area.context("no picture area was found on the phantom's screen")?;
        let offer = Offer { captured: now, period: Some(PERIOD), mode: card.mode, layout, area };
        timed(&mut t.copy, || writer.offer(offer, &frame.view()));
        let (_, picture) = reader.newest();
        timed(&mut t.input, || input.write(&picture, engine.input()));
        let outputs = timed(&mut t.engine, || engine.run())?;
        let texture = timed(&mut t.motion, || Texture::new(&LumaThumbnail::of(&picture), area));
        let reading = timed(&mut t.findings, || {
            black_box(outputs.is_finite());
            tracker.observe(card, now, &texture, read::reading(card, outputs, area))
        });
        let marks = timed(&mut t.drawing, || overlay::markers(style, card, &reading, layout, area));
        // As live, a frame gets the markers of the one before it.
        let Some((marks, texture)) = earlier.replace((marks, texture)) else { continue };
        let places = timed(&mut t.motion, || marks.follow(&texture, &frame.view(), Duration::MAX));
        let status = status.get_or_insert_with(|| {
            let placement = Placement::find(layout, Some(area), surveyor.free_space());
            overlay::status(style, &StatusText::active(style, card, choice), &placement)
        });
        timed(&mut t.drawing, || {
            let pixels = &mut frame.view_mut();
            marks.apply_at(&places, pixels);
            [&status.corners, &status.text].into_iter().chain(status.spinner.first()).for_each(|it| it.apply(pixels));
        });
        samples.push(t);
    }
    let counted = &samples[samples.len() - frames as usize..];
    let median = |of: fn(&Times) -> f64| Spread::of(counted.iter().map(of)).p50.unwrap_or_default();
    let t = Times {
        copy: median(|t| t.copy),
        // The daemon looks for the area only in every sixth frame or so.
        area: rounded(median(|t| t.area) * PERIOD.div_duration_f64(Surveyor::INTERVAL)),
        input: median(|t| t.input),
        engine: median(|t| t.engine),
        findings: median(|t| t.findings),
        motion: median(|t| t.motion),
        drawing: median(|t| t.drawing),
        around: 0.0,
    };
    Ok(Times { around: rounded(t.copy + t.area + t.input + t.findings + t.motion + t.drawing), ..t })
}
