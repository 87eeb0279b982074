//! Says what the cart is doing: the status with its spinner, and the picture area's corners.

use std::f32::consts::TAU;

use euclid::vec2;

use super::labels::Message;
use super::patch::Patch;
use super::placement::{PANEL, Placement, StatusPlace};
use super::shape::{AMBER, BLACK, Ink, MARKER, PALE, Shape, WHITE};
use super::style::{Style, unit};
use crate::inference::select::EngineChoice;
use crate::model::card::{Card, Mode};
use crate::pixels::frame::FrameMut;
use crate::pixels::geometry::{Bounds, Point};

/// Steps in one turn of the spinner.
const PHASES: u8 = 16;
/// Straight pieces in a whole ring, and in the spinner's arc.
const RING_STEPS: u8 = 18;
const ARC_STEPS: u8 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Working,
    Waiting,
    Warning,
    /// Nothing is to be expected, so the spinner is a ring at rest.
    Idle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusText {
    pub state: Message,
    pub tone: Tone,
    /// The reason for the state, the model and its provenance, and then any notes.
    pub details: Vec<String>,
    /// Warnings that hold whatever the state.
    pub tags: Vec<Message>,
    /// A line in large letters, for the withdrawal timer.
    pub timer: Option<String>,
}

/// The status, drawn.
#[derive(Clone, Debug, Default)]
pub struct StatusPatches {
    pub text: Patch,
    pub corners: Patch,
    /// To be shown in turn.
    pub spinner: Vec<Patch>,
}

impl StatusPatches {
    /// With the spinner at rest.
    pub fn apply(&self, frame: &mut FrameMut) {
        for patch in [&self.corners, &self.text].into_iter().chain(self.spinner.first()) {
            patch.apply(frame);
        }
    }
}

impl StatusText {
    pub fn new(state: Message, tone: Tone, details: impl IntoIterator<Item = String>) -> Self {
        Self { state, tone, details: details.into_iter().collect(), tags: Vec::new(), timer: None }
    }

    /// For a model that is running.
    pub fn active(style: &Style, card: &Card, choice: &EngineChoice) -> Self {
        let mode = style.message(if card.mode == Mode::Colon { Message::Colon } else { Message::Eus });
        let provenance = style.message(if card.simulated { Message::Simulated } else { Message::ResearchOnly });
        let fallback = (choice.fallback.as_ref())
            .map(|reason| format!("{} {}: {reason}", choice.backend, choice.precision.to_string().to_uppercase()));
        let tone = if fallback.is_some() { Tone::Warning } else { Tone::Working };
        Self::new(
            Message::AnalysisOn,
            tone,
            [format!("{mode} · {}", card.name), provenance.into()].into_iter().chain(fallback),
        )
    }

    fn ink(&self) -> Ink {
        match self.tone {
            Tone::Working => MARKER,
            Tone::Waiting | Tone::Idle => WHITE,
            Tone::Warning => AMBER,
        }
    }
}

pub fn status(style: &Style, text: &StatusText, placement: &Placement) -> StatusPatches {
    let layout = placement.layout;
    let rect = placement.status.rect();
    let unit = unit(layout);
    let space = rect.to_f32().to_box2d();
    let (shapes, ring) = match placement.status {
        StatusPlace::Panel(_) => panel(style, text, space),
        StatusPlace::Band(_) => line(style, text, space, unit, None),
        StatusPlace::Within(_) => {
            let space = space.inflate(-18.0 * unit, -14.0 * unit);
            line(style, text, space, unit, Some(space.min + vec2(0.0, 4.0 * unit)))
        }
    };
    let (phases, steps) = if text.tone == Tone::Idle { (1, RING_STEPS) } else { (PHASES, ARC_STEPS) };
    let arc = |phase: u8| {
        let angles = (0..=steps)
            .map(|step| (f32::from(phase) / f32::from(PHASES) + f32::from(step) / f32::from(RING_STEPS)) * TAU);
        let points = angles.map(|angle| ring.center() + vec2(angle.cos(), angle.sin()) * ring.width() / 2.0);
        Patch::new(Shape::line(points, false, text.ink(), ring.width() / 5.0), layout, rect)
    };
    let corners = placement.picture.map(|picture| {
        let bounds = picture.to_f32().to_box2d().inflate(-4.0 * unit, -4.0 * unit);
        Patch::new(Shape::corners(bounds, 36.0 * unit, text.ink(), 3.0 * unit), layout, picture)
    });
    StatusPatches {
        text: Patch::new(shapes, layout, rect),
        corners: corners.unwrap_or_default(),
        spinner: (0..phases).map(arc).collect(),
    }
}

/// Tags, the state and the details, from top to bottom. Also gives the place of the spinner.
fn panel(style: &Style, text: &StatusText, space: Bounds) -> (Vec<Shape>, Bounds) {
    let unit = space.width() / PANEL[0];
    let space = space.inflate(-4.0 * unit, -6.0 * unit);
    let state_line = space.min.y + 104.0 * unit;
    let mut shapes = tags(style, text, space.min, space.width(), 36.0 * unit).0;
    let state = style.text(style.message(text.state), 36.0 * unit, space.width() - 46.0 * unit);
    shapes.extend(state.at(Point::new(space.min.x + 46.0 * unit, state_line), text.ink()));
    let mut height = space.max.y - state_line - 14.0 * unit;
    if let Some(timer) = &text.timer {
        let foot = Point::new(space.min.x, space.max.y - 10.0 * unit);
        shapes.extend(style.text(timer, 42.0 * unit, space.width()).at(foot, WHITE));
        height -= 46.0 * unit;
    }
    // The letters shrink until the lines fit.
    let (size, lines) = (8..=26_u8)
        .rev()
        .map(|size| f32::from(size) * unit)
        .map(|size| {
            (size, text.details.iter().flat_map(|detail| wrap(style, detail, size, space.width())).collect::<Vec<_>>())
        })
        .find(|(size, lines)| 1.35 * size * lines.len() as f32 <= height || *size < 9.0 * unit)
        .unwrap_or_default();
    for (number, line) in (1_u16..).zip(lines) {
        let start = Point::new(space.min.x, state_line + 6.0 * unit + 1.35 * size * f32::from(number));
        shapes.extend(style.text(&line, size, space.width()).at(start, PALE));
    }
    (
        shapes,
        Bounds::from_origin_and_size(
            Point::new(space.min.x + 3.0 * unit, state_line - 26.0 * unit),
            [26.0 * unit; 2].into(),
        ),
    )
}

/// Everything along the foot of `space`, but for tags that have a `corner` of their own.
fn line(style: &Style, text: &StatusText, space: Bounds, unit: f32, corner: Option<Point>) -> (Vec<Shape>, Bounds) {
    let size = 26.0 * unit;
    let baseline = space.max.y - 14.0 * unit;
    let ring = Bounds::from_origin_and_size(
        Point::new(space.min.x + 6.0 * unit, baseline - 20.0 * unit),
        [20.0 * unit; 2].into(),
    );
    let state = style.text(style.message(text.state), size, space.width() / 3.0);
    let mut x = ring.max.x + size / 2.0;
    let after = x + state.width() + size;
    let mut shapes: Vec<_> = state.at(Point::new(x, baseline), text.ink()).into_iter().collect();
    let (plates, width) = match corner {
        Some(corner) => (tags(style, text, corner, 0.8 * space.width(), 34.0 * unit).0, 0.0),
        None => tags(style, text, Point::new(after, baseline - 1.1 * size), space.width() / 3.0, size),
    };
    x = after + width;
    shapes.extend(plates);
    let mut right = space.max.x;
    if let Some(timer) = &text.timer {
        let timer = style.text(timer, size, space.width() / 4.0);
        let start = Point::new(right - timer.width(), baseline);
        right = start.x - size;
        shapes.extend(timer.at(start, WHITE));
    }
    shapes.extend(style.text(&text.details.join(" · "), size, right - x).at(Point::new(x, baseline), WHITE));
    (shapes, ring)
}

/// Dark letters on amber plates, which tell by their shape as well as their colour. Also gives their width.
fn tags(style: &Style, text: &StatusText, corner: Point, space: f32, size: f32) -> (Vec<Shape>, f32) {
    let wanted: f32 = text.tags.iter().map(|&tag| style.text(style.message(tag), size, f32::MAX).width() + size).sum();
    let size = size * (space / wanted).min(1.0);
    let mut shapes = Vec::new();
    let mut left = corner;
    for &tag in &text.tags {
        let letters = style.text(style.message(tag), size, f32::MAX);
        let plate = Bounds::from_origin_and_size(left, euclid::size2(letters.width() + 0.7 * size, 1.45 * size));
        shapes.extend(Shape::plate(plate, AMBER, 0.2 * size));
        shapes.extend(letters.at(left + vec2(0.35, 1.09) * size, BLACK).map(Shape::without_edge));
        left.x = plate.max.x + 0.3 * size;
    }
    (shapes, left.x - corner.x)
}

fn wrap(style: &Style, text: &str, size: f32, space: f32) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if style.text(&format!("{line} {word}"), size, f32::MAX).width() <= space => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}
