//! The survey of a frame: where its picture is, of which modality that is, and whether it shows anything.

use std::time::Duration;

use image::RgbImage;

use super::area::{self, AreaTracker};
use super::content::{Content, ContentGate};
use super::free_space::{FreeSpace, FreeSpaceHistory};
use super::freeze::FreezeDetector;
use super::modality;
use super::thumbnail::Thumbnail;
use super::tiles::Tiles;
use crate::model::card::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Cells, Rect};
use crate::time::Timestamp;

/// Mucosa is at least this red, and a room seldom is.
const TISSUE_TINT: f32 = 0.12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    /// Of the frame that was surveyed.
    pub layout: Layout,
    /// `None` if there is no picture on the screen.
    pub area: Option<Rect>,
    /// The mode whose model is made for this kind of picture; `None` if that cannot be told.
    pub modality: Option<Mode>,
    pub content: Content,
    /// Whether the scope seems to be in a patient.
    pub is_tissue: bool,
    /// Whether a video's picture has stopped changing.
    pub is_frozen: bool,
}

impl Survey {
    /// Surveys one frame by itself. [`Surveyor`] does it for a video.
    pub fn of(thumbnail: &Thumbnail) -> Self {
        Self::measure(thumbnail, &thumbnail.to_rgb(), None)
    }

    /// A `fixed` area counts only if the frame holds it.
    fn measure(thumbnail: &Thumbnail, image: &RgbImage, fixed: Option<Rect>) -> Self {
        let layout = thumbnail.source();
        let fixed = fixed.filter(|area| layout.rect().contains_rect(area));
        let tiles = match fixed {
            Some(area) => Tiles::of(&crop(image, thumbnail.cells(area))),
            None => Tiles::of(image),
        };
        let modality = modality::of(&tiles);
        let area = fixed.or_else(|| area::find_in(thumbnail, image, &tiles, modality));
        let content = Content::of(image, area.map(|area| thumbnail.cells(area)));
        let is_tissue = matches!(content, Content::Picture | Content::RedOut)
            && (modality == Some(Mode::Eus) || tiles.tint().red > TISSUE_TINT);
        let survey = Self { layout, area, modality, content, is_tissue, is_frozen: false };
        if content.is_test_signal() { Self { area: fixed, modality: None, ..survey } } else { survey }
    }

    /// The picture area, or the whole frame where none was found.
    pub fn area_or_frame(&self) -> Rect {
        self.area.unwrap_or(self.layout.rect())
    }
}

fn crop(image: &RgbImage, cells: Cells) -> RgbImage {
    let cells = cells.to_rect().to_u32();
    image::imageops::crop_imm(image, cells.min_x(), cells.min_y(), cells.width(), cells.height()).to_image()
}

/// Surveys a video, holding its answers steady.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// The picture area, where the configuration gives it.
    pub fixed_area: Option<Rect>,
    areas: AreaTracker,
    gate: ContentGate,
    freeze: FreezeDetector,
    free_space: FreeSpaceHistory,
    modality: Option<Mode>,
    /// Since when every survey has seen the other modality.
    other_modality_since: Option<Timestamp>,
}

impl Surveyor {
    /// How often a video is surveyed.
    pub const INTERVAL: Duration = Duration::from_millis(100);
    /// How long the other modality must be seen before it counts: two surveys, even if the second is a frame early.
    const SWITCH_AFTER: Duration = Duration::from_millis(60);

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
        Survey::measure(thumbnail, &image, self.fixed_area)
    }

    pub fn observe(&mut self, now: Timestamp, thumbnail: &Thumbnail) -> Survey {
        let image = thumbnail.to_rgb();
        let seen = Survey::measure(thumbnail, &image, self.fixed_area);
        self.update_modality(now, &seen);
        let area = self.update_area(now, &seen, thumbnail, &image);
        let is_unchanged = area.is_some_and(|area| self.freeze.observe(now, &image, thumbnail.cells(area)));
        let is_frozen = is_unchanged && matches!(seen.content, Content::Picture | Content::RedOut);
        self.free_space.forget_unless_of(seen.layout.rect());
        // A test signal covers the screen only while it lasts, so the status need not keep off it.
        if !seen.content.is_test_signal() {
            self.free_space.observe(now, FreeSpace::of(&image, thumbnail.step(), seen.layout.rect()));
        }
        let content = self.gate.observe(now, seen.content);
        Survey { area, modality: self.modality, content, is_frozen, ..seen }
    }

    fn update_modality(&mut self, now: Timestamp, seen: &Survey) {
        let is_first = self.modality.is_none();
        let is_other = seen.modality.is_some() && seen.modality != self.modality;
        if !is_other || (seen.content == Content::Blank && !is_first) {
            self.other_modality_since = None;
            return;
        }
        let since = *self.other_modality_since.get_or_insert(now);
        if is_first || now.since(since) >= Self::SWITCH_AFTER {
            self.modality = seen.modality;
            self.other_modality_since = None;
            // The other modality has its own place on the screen.
            self.areas = AreaTracker::default();
        }
    }

    fn update_area(&mut self, now: Timestamp, seen: &Survey, thumbnail: &Thumbnail, image: &RgbImage) -> Option<Rect> {
        // An area counts only if it was looked for in the way that suits the modality in effect. With no modality,
        // it was looked for as an optical picture.
        let was_sought_rightly =
            seen.modality == self.modality || (seen.modality.is_none() && self.modality == Some(Mode::Colon));
        let found = if was_sought_rightly && seen.content != Content::Blank { seen.area } else { None };
        // A scan fades out on every side, so only an optical picture can be asked for an edge.
        let has_edges = |from: Rect, to: Rect| {
            self.modality == Some(Mode::Eus) || area::has_edges(image, thumbnail.cells(from), thumbnail.cells(to))
        };
        let tracked = self.areas.observe(now, seen.layout, found, has_edges);
        let is_fixed = self.fixed_area.is_some() && seen.area == self.fixed_area;
        if is_fixed { self.fixed_area } else { tracked }
    }
}
