//! A thumbnail, made ready for the survey's questions.

use image::RgbImage;

use super::activity::Activity;
use super::modality::Appearance;
use super::thumbnail::Thumbnail;
use super::tiles::{self, Tiles};
use super::{area, colour_map, content, ground, ultrasound};
use crate::model::card::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Cells, Rect};

/// A smaller share of the frame is an icon or a thumbnail, not the picture.
const MIN_PICTURE_SHARE: f32 = 0.06;
/// A live picture with less than this share of all pictures' tiles is an inset, and does not decide the modality.
const MIN_LIVE_SHARE: f32 = 0.3;

pub struct Screen<'a> {
    thumbnail: &'a Thumbnail,
    /// With a black ground, whatever colour the screen's has.
    pub image: RgbImage,
    /// The picture area that the configuration gives, if the frame holds it.
    pub fixed_area: Option<Rect>,
    /// Of the fixed area, or else of the whole screen.
    pub tiles: Tiles,
    pub appearance: Option<Appearance>,
}

impl<'a> Screen<'a> {
    /// `image` is the thumbnail's.
    pub fn new(thumbnail: &'a Thumbnail, mut image: RgbImage, fixed_area: Option<Rect>) -> Self {
        // Bars would pass for a ground of several colours.
        if !content::has_bars(&image) {
            ground::paint_black(&mut image);
        }
        let fixed_area = fixed_area.filter(|area| thumbnail.source().rect().contains_rect(area));
        let mut tiles = match fixed_area {
            Some(area) => Tiles::of(&crop(&image, thumbnail.cells(area))),
            None => Tiles::of(&image),
        };
        colour_map::remove(&mut tiles);
        Self { thumbnail, image, fixed_area, appearance: Appearance::of(&tiles), tiles }
    }

    /// Beside a frozen picture of the other modality, the live one decides. `held` is the modality in effect, which
    /// stays so while any of its picture moves.
    pub fn prefer_what_moves(&mut self, activity: &Activity, held: Option<Mode>) {
        if self.fixed_area.is_some() || !activity.is_known() {
            return;
        }
        let mut live = self.tiles.clone();
        for (index, tile) in live.all.iter_mut().enumerate() {
            let corner = euclid::point2(index % self.tiles.columns, index / self.tiles.columns) * tiles::SIDE;
            if !activity.moves(Cells::from_origin_and_size(corner, euclid::size2(tiles::SIDE, tiles::SIDE))) {
                *tile = None;
            }
        }
        let count = |tiles: &Tiles| tiles.all.iter().flatten().count() as f32;
        let Some(appearance) = Appearance::of(&live) else { return };
        let decides = Some(appearance.mode()) == held || count(&live) >= MIN_LIVE_SHARE * count(&self.tiles);
        if decides && Some(appearance.mode()) != self.modality() {
            self.appearance = Some(appearance);
            self.tiles = live;
        }
    }

    pub fn layout(&self) -> Layout {
        self.thumbnail.source()
    }

    pub fn modality(&self) -> Option<Mode> {
        self.appearance.map(Appearance::mode)
    }

    /// The pictures on the screen, largest first. The modality decides how they are looked for.
    pub fn pictures(&self, modality: Option<Mode>) -> Vec<Cells> {
        let mut pictures = match modality {
            Some(Mode::Eus) => ultrasound::find(&self.image, &self.tiles).into_iter().collect(),
            _ => area::optical_pictures(&self.image),
        };
        pictures.retain(|&picture| self.is_picture_sized(picture));
        pictures
    }

    pub fn is_picture_sized(&self, cells: Cells) -> bool {
        self.in_frame(cells).area() as f32 >= MIN_PICTURE_SHARE * self.layout().rect().area() as f32
    }

    pub fn cells(&self, area: Rect) -> Cells {
        self.thumbnail.cells(area)
    }

    /// With an even corner, as formats with shared colour need.
    pub fn in_frame(&self, cells: Cells) -> Rect {
        let frame = self.layout().rect();
        let in_pixels = |cell: usize| cell as u32 * self.thumbnail.step();
        let left = in_pixels(cells.min.x) & !1;
        let top = in_pixels(cells.min.y) & !1;
        let right = in_pixels(cells.max.x).min(frame.width());
        let bottom = in_pixels(cells.max.y).min(frame.height());
        euclid::rect(left, top, right - left, bottom - top)
    }
}

fn crop(image: &RgbImage, cells: Cells) -> RgbImage {
    let cells = cells.to_rect().to_u32();
    image::imageops::crop_imm(image, cells.min_x(), cells.min_y(), cells.width(), cells.height()).to_image()
}
