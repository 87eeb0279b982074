//! One row's pixels.

use std::path::Path;

use anyhow::ensure;
use endocart::pipeline::analyser::Analyser;
use endocart::pipeline::{self, Settings, StillOutcome};
use endocart::pixels::colour::luma;
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::{Point, Rect};
use endocart::pixels::still;
use endocart::scene::area;
use endocart::scene::thumbnail::Thumbnail;
use image::buffer::ConvertBuffer;
use image::imageops::{flip_horizontal_in_place, flip_vertical_in_place};
use image::{DynamicImage, Rgb, RgbImage, Rgba};

use super::manifest::{Label, Lesion, Row};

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
        let mut image = still::open(&row.image)?;
        if row.greyed {
            image.pixels_mut().for_each(|pixel| pixel.0 = [luma(pixel.0) as u8; 3]);
        }
        let (width, height) = image.dimensions();
        let lesion = match &row.lesion {
            Lesion::Mask(path) => Some(open_mask(path, &image)?),
            Lesion::Box(bounds) => Some(RgbImage::from_fn(width, height, |x, y| {
                shade(bounds.contains(Point::new(x as f32 + 0.5, y as f32 + 0.5)))
            })),
            Lesion::NotAnnotated => (row.label == Label::Normal).then(|| RgbImage::new(width, height)),
        };
        let label = match (row.label, lesion.as_ref().map(|mask| mask.contains(&255))) {
            (Label::Unknown, Some(true)) => Label::AnyLesion,
            (Label::Unknown, Some(false)) => Label::Normal,
            (Label::Normal, Some(true)) => {
                anyhow::bail!("{} is labelled normal but has a lesion marked", row.image.display())
            }
            (Label::AnyLesion | Label::Class(_), Some(false)) => {
                anyhow::bail!("{} is labelled as a lesion but its mask or box is empty", row.image.display())
            }
            (label, _) => label,
        };
        let wall = row.wall.as_ref().map(|path| open_mask(path, &image)).transpose()?;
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

/// Whatever is more than half as bright as the mask's brightest value, in any channel, is inside. That reads
/// masks of 0 and 255, in colour, and with JPEG's ripples. In a mask of small numbers, all but 0 is inside.
fn open_mask(path: &Path, image: &RgbImage) -> anyhow::Result<RgbImage> {
    const LARGEST_NUMBER: u16 = 16 * 257;
    let mask = match still::open_as_stored(path)? {
        // The general conversion goes through floating point, and would take a tenth of a small network's step.
        DynamicImage::ImageLuma8(grey) => grey.convert(),
        other => other.into_rgba16(),
    };
    let (found, expected) = (mask.dimensions(), image.dimensions());
    ensure!(found == expected, "{} measures {found:?}, but its image measures {expected:?}", path.display());
    let is_opaque = |pixel: &Rgba<u16>| pixel[3] > 0;
    let mut levels: Vec<u16> =
        mask.pixels().map(|pixel| if is_opaque(pixel) { pixel[0].max(pixel[1]).max(pixel[2]) } else { 0 }).collect();
    // Drawn in black on a clear layer.
    if levels.iter().all(|&level| level == 0) && !mask.pixels().all(is_opaque) {
        levels = mask.pixels().map(|pixel| pixel[3]).collect();
    }
    let outside = levels.iter().max().filter(|&&brightest| brightest > LARGEST_NUMBER).map_or(0, |top| top / 2);
    Ok(RgbImage::from_fn(found.0, found.1, |x, y| shade(levels[(y * found.0 + x) as usize] > outside)))
}

fn shade(inside: bool) -> Rgb<u8> {
    Rgb([if inside { 255 } else { 0 }; 3])
}
