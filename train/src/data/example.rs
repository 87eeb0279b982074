//! One row's pixels.

use std::path::Path;

use anyhow::{Context, ensure};
use endocart::pipeline::analyser::Analyser;
use endocart::pipeline::{self, Settings, StillOutcome};
use endocart::pixels::colour::luma;
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::Rect;
use endocart::scene::area;
use endocart::scene::thumbnail::Thumbnail;
use image::RgbImage;
use image::imageops::{flip_horizontal_in_place, flip_vertical_in_place};

use super::manifest::{Label, Lesion, Row};
use super::mask::{self, Mask, Values};

/// By what share of the image's side a box may stick out of it, as one does that was drawn up to the edge.
const BOX_OVERHANG: f32 = 0.02;

/// Masks are white on black and have the image's size, so that they go through the same resizing.
pub struct Example {
    pub image: RgbImage,
    /// The picture area, found as the cart finds it.
    pub area: Rect,
    /// `None` if nobody has said where the lesion is.
    pub lesion: Option<RgbImage>,
    pub wall: Option<RgbImage>,
    pub label: Label,
}

impl Example {
    pub fn open(row: &Row) -> anyhow::Result<Self> {
        let mut image = row.open_image()?;
        if row.greyed {
            image.pixels_mut().for_each(|pixel| pixel.0 = [luma(pixel.0) as u8; 3]);
        }
        let mut lesion = (row.label == Label::Normal).then(|| RgbImage::new(image.width(), image.height()));
        for part in row.lesion.parts() {
            draw(part, lesion.get_or_insert_with(|| RgbImage::new(image.width(), image.height())))?;
        }
        let label = match (row.label, lesion.as_ref().map(|mask| mask.contains(&255))) {
            (Label::Unknown, Some(true)) => Label::AnyLesion,
            (Label::Unknown, Some(false)) => Label::Normal,
            (Label::Normal, Some(true)) => {
                anyhow::bail!("{} is labelled normal but has a lesion marked", row.name())
            }
            (Label::AnyLesion | Label::Class(_), Some(false)) => {
                anyhow::bail!("{} is labelled as a lesion but its mask or box is empty", row.name())
            }
            (label, _) => label,
        };
        row.lesion.parts().iter().try_for_each(|part| check_box(part, &image)).with_context(|| row.name())?;
        let wall = row.wall.as_ref().map(|path| open_wall(path, &image)).transpose()?;
        let frame = Frame::from(&image);
        let area = area::find(&Thumbnail::of(&frame)).unwrap_or(frame.layout.rect());
        Ok(Self { image, area, lesion, wall, label })
    }

    /// Takes the image through the cart's own pipeline, which finds its area and may refuse to analyse it.
    pub fn process<'a>(&self, analyser: &'a mut Analyser) -> anyhow::Result<StillOutcome<'a>> {
        let settings = Settings::for_mode(analyser.card.mode);
        pipeline::process_still(&Frame::from(&self.image), &settings, std::slice::from_mut(analyser))
    }

    /// Swaps left and right, or else top and bottom.
    pub fn mirror(&mut self, sideways: bool) {
        if sideways {
            self.area.origin.x = self.image.width() - self.area.max_x();
        } else {
            self.area.origin.y = self.image.height() - self.area.max_y();
        }
        let flip = if sideways { flip_horizontal_in_place } else { flip_vertical_in_place };
        [&mut self.image].into_iter().chain(&mut self.lesion).chain(&mut self.wall).for_each(flip);
    }

    /// The wall's mask, unless it is empty, which says only that nobody could draw the wall.
    pub fn drawn_wall(&self) -> Option<&RgbImage> {
        self.wall.as_ref().filter(|wall| wall.contains(&255))
    }

    /// The box round all lesion pixels.
    pub fn lesion_bounds(&self) -> Option<Rect> {
        let pixels = self.lesion.as_ref()?.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] > 0);
        pixels.map(|(x, y, _)| Rect::new([x, y].into(), [1, 1].into())).reduce(|a, b| a.union(&b))
    }
}

/// Adds one mask or box to what is drawn already.
fn draw(part: &Lesion, canvas: &mut RgbImage) -> anyhow::Result<()> {
    match part {
        Lesion::Mask(path) => add(path, &mask::read(path, None)?, canvas),
        Lesion::PartOfMask(path, values) => add(path, &mask::read(path, Some(values))?, canvas),
        Lesion::Box(bounds) => {
            // The pixels whose centres lie in the box.
            let pixels =
                |from: f32, to: f32, side: u32| (from - 0.5).ceil() as u32..((to - 0.5).ceil() as u32).min(side);
            for y in pixels(bounds.min.y, bounds.max.y, canvas.height()) {
                pixels(bounds.min.x, bounds.max.x, canvas.width()).for_each(|x| canvas[(x, y)].0 = [255; 3]);
            }
            Ok(())
        }
        Lesion::NotAnnotated | Lesion::Several(_) => part.parts().iter().try_for_each(|part| draw(part, canvas)),
    }
}

fn add(path: &Path, mask: &Mask, canvas: &mut RgbImage) -> anyhow::Result<()> {
    mask.check_size(path, canvas.dimensions())?;
    for (pixel, &shade) in canvas.pixels_mut().zip(mask.inside.as_raw()) {
        pixel.0 = [pixel[0].max(shade); 3];
    }
    Ok(())
}

/// Every layer of a wall is wall, so several values are no reason for doubt.
fn open_wall(path: &Path, image: &RgbImage) -> anyhow::Result<RgbImage> {
    let mut wall = RgbImage::new(image.width(), image.height());
    let mask = mask::read(path, None).or_else(|_| mask::read(path, Some(&Values::Any)))?;
    add(path, &mask, &mut wall)?;
    Ok(wall)
}

/// A box that leaves its image is most often two corners, given as a corner and a size.
fn check_box(part: &Lesion, image: &RgbImage) -> anyhow::Result<()> {
    let Lesion::Box(bounds) = part else { return Ok(()) };
    let (width, height) = image.dimensions();
    let fits = |end: f32, side: u32| end <= side as f32 * (1.0 + BOX_OVERHANG) + 1.0;
    ensure!(
        fits(bounds.max.x, width) && fits(bounds.max.y, height),
        "its box reaches to ({}, {}), outside its {width}x{height} pixels",
        bounds.max.x,
        bounds.max.y
    );
    Ok(())
}
