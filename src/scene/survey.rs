//! The survey of a frame: where its picture is, of which modality that is, and whether it shows anything.

use std::time::Duration;

use super::activity::Activity;
use super::area::{self, AreaTracker};
use super::content::{Content, ContentGate};
use super::free_space::{FreeSpace, FreeSpaceHistory};
use super::freeze::FreezeDetector;
use super::modality::ModalityTracker;
use super::screen::Screen;
use super::thumbnail::Thumbnail;
use crate::model::card::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::Rect;
use crate::time::Timestamp;

/// Mucosa in white light is at least this red, and a room seldom is.
const TISSUE_TINT: f32 = 0.12;
/// A picture that overlaps the area by this intersection over union is in its place.
const IN_PLACE_IOU: f32 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    /// Of the frame that was surveyed.
    pub layout: Layout,
    /// `None` if there is no picture on the screen.
    pub area: Option<Rect>,
    /// The part of it that is certainly picture. It is smaller while the area waits to shrink.
    pub certain_area: Rect,
    /// The mode whose model is made for this kind of picture; `None` if that cannot be told.
    pub modality: Option<Mode>,
    /// Whether this very frame looks like a scan. `modality` is slower to change.
    pub is_scan: bool,
    pub content: Content,
    /// Whether it is a scan, or has the colour of mucosa. It stands in for a model's `inside` output.
    pub looks_like_tissue: bool,
    /// Whether a video's picture has stopped changing.
    pub is_frozen: bool,
}

impl Survey {
    /// Surveys one frame by itself. [`Surveyor`] does it for a video.
    pub fn of(thumbnail: &Thumbnail) -> Self {
        Self::of_largest(&Screen::new(thumbnail, thumbnail.to_rgb(), None))
    }

    fn of_largest(screen: &Screen) -> Self {
        let largest = || screen.pictures(screen.modality()).first().map(|&picture| screen.in_frame(picture));
        Self::of_area(screen, screen.fixed_area.or_else(largest))
    }

    fn of_area(screen: &Screen, area: Option<Rect>) -> Self {
        let modality = screen.modality();
        let content = Content::of(&screen.image, area.map(|area| screen.cells(area)));
        let is_scan = modality == Some(Mode::Eus);
        let looks_like_tissue = is_scan || screen.tiles.tint().red > TISSUE_TINT;
        let certain_area = area.unwrap_or_default();
        let survey = Self {
            layout: screen.layout(),
            area,
            certain_area,
            modality,
            is_scan,
            content,
            looks_like_tissue,
            is_frozen: false,
        };
        if content.is_test_signal() { Self { area: screen.fixed_area, modality: None, ..survey } } else { survey }
    }

    /// The picture area, or the whole frame where none was found.
    pub fn area_or_frame(&self) -> Rect {
        self.area.unwrap_or(self.layout.rect())
    }
}

/// Surveys a video, holding its answers steady.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// The picture area, where the configuration gives it.
    pub fixed_area: Option<Rect>,
    activity: Activity,
    areas: AreaTracker,
    modality: ModalityTracker,
    gate: ContentGate,
    freeze: FreezeDetector,
    free_space: FreeSpaceHistory,
}

/// The picture that one survey of a video has chosen.
#[derive(Clone, Copy)]
struct Choice {
    area: Rect,
    /// Whether it was cut out of a larger region, the rest of which stands still.
    is_cut_out: bool,
}

impl Surveyor {
    /// How often a video is surveyed.
    pub const INTERVAL: Duration = Duration::from_millis(100);

    pub fn new(fixed_area: Option<Rect>) -> Self {
        Self { fixed_area, ..Self::default() }
    }

    /// Where the screen has lately been empty.
    pub fn free_space(&self) -> &FreeSpace {
        self.free_space.free_space()
    }

    /// As [`Survey::of`], but it uses the fixed area and maps the free space.
    pub fn still(&mut self, thumbnail: &Thumbnail) -> Survey {
        let image = thumbnail.to_rgb();
        self.free_space.observe(Timestamp::START, FreeSpace::of(&image, thumbnail.step(), thumbnail.source().rect()));
        Survey::of_largest(&Screen::new(thumbnail, image, self.fixed_area))
    }

    pub fn observe(&mut self, now: Timestamp, thumbnail: &Thumbnail) -> Survey {
        let (image, frame) = (thumbnail.to_rgb(), thumbnail.source().rect());
        let free_space = FreeSpace::of(&image, thumbnail.step(), frame);
        let mut screen = Screen::new(thumbnail, image, self.fixed_area);
        self.activity.observe(&screen.image);
        screen.prefer_what_moves(&self.activity, self.modality.mode());
        let screen = &screen;
        let choice = self.choose(screen);
        let seen = Survey::of_area(screen, choice.map(|choice| choice.area));
        self.update_modality(now, screen, &seen);
        let area = screen.fixed_area.or_else(|| self.update_area(now, screen, &seen, choice));
        let is_unchanged = area.is_some_and(|area| self.freeze.observe(now, &screen.image, screen.cells(area)));
        let is_frozen = is_unchanged && matches!(seen.content, Content::Picture | Content::RedOut);
        self.free_space.forget_unless_of(frame);
        // A test signal covers the screen only while it lasts, so the status need not keep off it.
        if !seen.content.is_test_signal() {
            self.free_space.observe(now, free_space);
        }
        let content = self.gate.observe(now, seen.content);
        let certain_area = screen.fixed_area.or(self.areas.certain()).unwrap_or_default();
        Survey { area, certain_area, modality: self.modality.mode(), content, is_frozen, ..seen }
    }

    fn choose(&mut self, screen: &Screen) -> Option<Choice> {
        if let Some(area) = screen.fixed_area {
            return Some(Choice { area, is_cut_out: false });
        }
        // The other modality has its own place on the screen.
        let held = self.areas.held(screen.layout()).filter(|_| self.was_sought_rightly(screen));
        let held = held.map(|area| screen.cells(area));
        let picture = self.activity.choose(&screen.pictures(screen.modality()), held)?;
        let part = self.activity.live_part(&screen.image, picture, held).filter(|&part| screen.is_picture_sized(part));
        Some(Choice { area: screen.in_frame(part.unwrap_or(picture)), is_cut_out: part.is_some() })
    }

    /// Whether pictures were looked for in the way that suits the modality in effect. Where the screen's modality
    /// cannot be told, they are looked for as optical ones.
    fn was_sought_rightly(&self, screen: &Screen) -> bool {
        screen.modality().unwrap_or(Mode::Colon) == self.modality.mode().unwrap_or(Mode::Colon)
    }

    fn update_modality(&mut self, now: Timestamp, screen: &Screen, seen: &Survey) {
        let says_nothing =
            seen.modality.is_none() || (seen.content == Content::Blank && self.modality.mode().is_some());
        let appearance = if says_nothing { None } else { screen.appearance };
        let held = screen.fixed_area.or(self.areas.held(seen.layout));
        let is_in_place = seen.area.zip(held).is_some_and(|(seen, held)| area::overlap(seen, held) >= IN_PLACE_IOU);
        if self.modality.observe(now, appearance, is_in_place) {
            self.areas = AreaTracker::default();
        }
    }

    fn update_area(&mut self, now: Timestamp, screen: &Screen, seen: &Survey, choice: Option<Choice>) -> Option<Rect> {
        let found = if self.was_sought_rightly(screen) && seen.content != Content::Blank { seen.area } else { None };
        if let (Some(part), Some(Choice { is_cut_out: true, .. })) = (found, choice) {
            self.areas.cut_down_to(part);
        }
        // A scan fades out on every side, so only an optical picture can be asked for an edge.
        let is_scan = self.modality.mode() == Some(Mode::Eus);
        let has_edges = |from, to| is_scan || area::has_edges(&screen.image, screen.cells(from), screen.cells(to));
        self.areas.observe(now, seen.layout, found, has_edges)
    }
}
