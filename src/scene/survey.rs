//! One look at a frame: where its picture is, what kind of picture that is, and whether it shows anything.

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
use crate::pixels::geometry::Rect;
use crate::time::Timestamp;

/// Mucosa is at least this red, and a room seldom is.
const TISSUE_TINT: f32 = 0.12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    /// Of the frame that was looked at.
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
    /// A still stands alone.
    pub fn of(thumbnail: &Thumbnail) -> Self {
        Self::measure(thumbnail, &thumbnail.to_rgb(), None)
    }

    /// A `fixed` area counts only if the frame holds it.
    fn measure(thumbnail: &Thumbnail, image: &RgbImage, fixed: Option<Rect>) -> Self {
        let layout = thumbnail.source();
        let fixed = fixed.filter(|area| layout.rect().contains_rect(area));
        let tiles = match fixed.map(|area| thumbnail.cells(area).to_rect().to_u32()) {
            Some(cells) => Tiles::of(
                &image::imageops::crop_imm(image, cells.min_x(), cells.min_y(), cells.width(), cells.height())
                    .to_image(),
            ),
            None => Tiles::of(image),
        };
        let modality = modality::of(&tiles);
        let area = fixed.or_else(|| area::find_in(thumbnail, image, &tiles, modality));
        let content = Content::of(image, area.map(|area| thumbnail.cells(area)));
        let is_tissue = matches!(content, Content::Picture | Content::RedOut)
            && (modality == Some(Mode::Eus) || tiles.tint().red > TISSUE_TINT);
        let is_picture = !content.is_test_signal();
        Self {
            layout,
            area: area.filter(|_| is_picture || fixed.is_some()),
            modality: modality.filter(|_| is_picture),
            content,
            is_tissue,
            is_frozen: false,
        }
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
    areas: AreaTracker,
    gate: ContentGate,
    freeze: FreezeDetector,
    free_space: FreeSpaceHistory,
    modality: Option<Mode>,
    /// Since when every look has seen the other kind.
    other_since: Option<Timestamp>,
}

impl Surveyor {
    /// How often a video is looked at.
    pub const INTERVAL: Duration = Duration::from_millis(100);
    /// How long the other kind must be seen before it counts: two looks, even if the second comes a frame early.
    const SWITCH_AFTER: Duration = Duration::from_millis(60);

    pub fn new(fixed_area: Option<Rect>) -> Self {
        Self { fixed_area, ..Self::default() }
    }

    /// Where the screen has lately been empty.
    pub fn free_space(&self) -> &FreeSpace {
        self.free_space.free_space()
    }

    /// As [`Survey::of`], with the fixed area and the room.
    pub fn still(&mut self, thumbnail: &Thumbnail) -> Survey {
        let image = thumbnail.to_rgb();
        self.free_space.observe(Timestamp::START, FreeSpace::of(&image, thumbnail.step(), thumbnail.source().rect()));
        Survey::measure(thumbnail, &image, self.fixed_area)
    }

    pub fn observe(&mut self, now: Timestamp, thumbnail: &Thumbnail) -> Survey {
        let image = thumbnail.to_rgb();
        let seen = Survey::measure(thumbnail, &image, self.fixed_area);
        let is_other = seen.modality.is_some()
            && seen.modality != self.modality
            && (seen.content != Content::Blank || self.modality.is_none());
        self.other_since = is_other.then(|| self.other_since.unwrap_or(now));
        let due = |since: Timestamp| self.modality.is_none() || now.since(since) >= Self::SWITCH_AFTER;
        if self.other_since.is_some_and(due) {
            // The other kind has its own place on the screen.
            (self.modality, self.other_since, self.areas) = (seen.modality, None, AreaTracker::default());
        }
        // An odd look, or one that cannot tell a scan, says nothing of where the picture is.
        let trusted = seen.modality == self.modality || (seen.modality.is_none() && self.modality == Some(Mode::Colon));
        let found = seen.area.filter(|_| trusted && seen.content != Content::Blank);
        // A scan fades out on every side, so only an optical picture can be asked for an edge.
        let has_edge = |from: Rect, to: Rect| {
            self.modality == Some(Mode::Eus) || area::has_edges(&image, thumbnail.cells(from), thumbnail.cells(to))
        };
        let held = self.areas.observe(now, seen.layout, found, has_edge);
        let area = self.fixed_area.filter(|&fixed| seen.area == Some(fixed)).or(held);
        let is_frozen = area.is_some_and(|area| self.freeze.observe(now, &image, thumbnail.cells(area)));
        self.free_space.forget_unless_of(seen.layout.rect());
        // A test signal covers the screen only while it lasts, and is nothing to keep off.
        if !seen.content.is_test_signal() {
            self.free_space.observe(now, FreeSpace::of(&image, thumbnail.step(), seen.layout.rect()));
        }
        let content = self.gate.observe(now, seen.content);
        let is_frozen = is_frozen && matches!(seen.content, Content::Picture | Content::RedOut);
        Survey { area, modality: self.modality, content, is_frozen, ..seen }
    }
}
