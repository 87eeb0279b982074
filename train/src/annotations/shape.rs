//! The shapes that annotation tools draw, and their masks.

use std::f32::consts::TAU;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use endocart::pixels::geometry::{Bounds, Point, Rect};
use image::GrayImage;
use tiny_skia::{FillRule, Mask, PathBuilder, Transform};

use crate::data::manifest::MIN_BOX_SIDE;
use crate::data::mask;

const ELLIPSE_CORNERS: u16 = 96;
/// Tools let a shape be dragged past the picture's edge, but one with less than this share inside is a mistake.
const MIN_SHARE_INSIDE: f32 = 0.5;

/// Pixel (0, 0) spans 0..1 on both axes.
#[derive(Clone, Debug)]
pub enum Shape {
    Box(Bounds),
    Polygons(Vec<Vec<Point>>),
    /// In shares of the picture's width and height.
    Relative(Box<Shape>),
    /// The lengths of runs that are in turn outside and inside, over the pixels of `area`.
    Runs {
        area: Rect,
        lengths: Vec<u32>,
        is_by_column: bool,
    },
    /// Not black inside, with its corner here.
    Bitmap((u32, u32), GrayImage),
    MaskFile(PathBuf),
    /// A class for the whole picture, with no place.
    Tag,
    /// A point, a line or the like, by the tool's name for it.
    WithoutArea(String),
}

impl Shape {
    pub fn polygon(coordinates: &[f32]) -> Self {
        Self::Polygons(vec![points(coordinates)])
    }

    /// `degrees` turn it clockwise about its centre.
    pub fn turned_box(bounds: Bounds, degrees: f32) -> Self {
        if degrees == 0.0 {
            return Self::Box(bounds);
        }
        Self::turned(corners(bounds).into_iter(), bounds.center(), degrees)
    }

    pub fn ellipse(centre: Point, radii: [f32; 2], degrees: f32) -> Self {
        let angles = (0..ELLIPSE_CORNERS).map(|corner| TAU * f32::from(corner) / f32::from(ELLIPSE_CORNERS));
        let rim = angles.map(|angle| centre + euclid::vec2(radii[0] * angle.cos(), radii[1] * angle.sin()));
        Self::turned(rim, centre, degrees)
    }

    fn turned(points: impl Iterator<Item = Point>, centre: Point, degrees: f32) -> Self {
        let turn = euclid::Rotation2D::new(euclid::Angle::degrees(degrees));
        Self::Polygons(vec![points.map(|point| centre + turn.transform_vector(point - centre)).collect()])
    }

    /// The shape on a picture of this size, if it can be a lesion there. A box is rounded to whole pixels, which no
    /// spreadsheet writes with a decimal comma.
    pub fn in_pixels(&self, (width, height): (u32, u32)) -> anyhow::Result<Self> {
        let picture = Bounds::from_size([width as f32, height as f32].into());
        let scale = |point: &Point| Point::new(point.x * picture.width(), point.y * picture.height());
        match self {
            Self::Relative(shape) => match &**shape {
                Self::Box(bounds) => Self::Box(Bounds::new(scale(&bounds.min), scale(&bounds.max))),
                Self::Polygons(polygons) => {
                    Self::Polygons(polygons.iter().map(|it| it.iter().map(scale).collect()).collect())
                }
                other => other.clone(),
            }
            .in_pixels((width, height)),
            Self::Box(bounds) => Ok(Self::Box(part_inside(*bounds, picture)?.round())),
            Self::Polygons(polygons) => {
                ensure!(polygons.iter().any(|polygon| polygon.len() >= 3), "it is a polygon of under three corners");
                part_inside(Bounds::from_points(polygons.iter().flatten()), picture).map(|_| self.clone())
            }
            Self::WithoutArea(kind) => bail!("it is a `{kind}`, which has no area; redraw it, or use --ignore"),
            Self::Runs { .. } | Self::Bitmap(..) | Self::MaskFile(_) | Self::Tag => Ok(self.clone()),
        }
    }

    pub fn as_box(&self) -> Option<Bounds> {
        if let Self::Box(bounds) = self { Some(*bounds) } else { None }
    }
}

pub fn points(coordinates: &[f32]) -> Vec<Point> {
    coordinates.as_chunks().0.iter().map(|&point: &[f32; 2]| point.into()).collect()
}

fn corners(Bounds { min, max }: Bounds) -> [Point; 4] {
    [min, Point::new(max.x, min.y), max, Point::new(min.x, max.y)]
}

fn part_inside(bounds: Bounds, picture: Bounds) -> anyhow::Result<Bounds> {
    let is_lesion_sized = |part: &Bounds| part.width().max(part.height()) >= MIN_BOX_SIDE && !part.round().is_empty();
    let inside = bounds.intersection(&picture).filter(|inside| inside.area() >= MIN_SHARE_INSIDE * bounds.area());
    inside.filter(is_lesion_sized).with_context(|| {
        let Bounds { min, max } = bounds;
        let (width, height) = picture.size().to_tuple();
        format!("({}, {}) to ({}, {}) is no lesion's place on {width}x{height} pixels", min.x, min.y, max.x, max.y)
    })
}

/// All the shapes together, white on black. They are in pixels.
pub fn mask(shapes: &[Shape], (width, height): (u32, u32)) -> anyhow::Result<GrayImage> {
    let mut canvas = Mask::new(width, height).context("the picture is empty")?;
    for shape in shapes {
        match shape {
            Shape::Box(bounds) => fill(&mut canvas, &corners(*bounds)),
            Shape::Polygons(polygons) => polygons.iter().for_each(|polygon| fill(&mut canvas, polygon)),
            Shape::Runs { area, lengths, is_by_column } => fill_runs(&mut canvas, *area, lengths, *is_by_column)?,
            Shape::Bitmap(corner, bitmap) => stamp(&mut canvas, *corner, bitmap),
            Shape::MaskFile(path) => {
                let file = mask::read(path, None)?;
                file.check_size(path, (width, height))?;
                stamp(&mut canvas, (0, 0), &file.inside);
            }
            Shape::Relative(_) | Shape::Tag | Shape::WithoutArea(_) => {}
        }
    }
    ensure!(canvas.data().contains(&255), "its shapes cover no pixel");
    Ok(GrayImage::from_raw(width, height, canvas.take()).expect("it has this size"))
}

fn fill(canvas: &mut Mask, polygon: &[Point]) {
    let Some((first, rest)) = polygon.split_first() else { return };
    let mut path = PathBuilder::new();
    path.move_to(first.x, first.y);
    rest.iter().for_each(|point| path.line_to(point.x, point.y));
    path.close();
    if let Some(path) = path.finish() {
        canvas.fill_path(&path, FillRule::EvenOdd, false, Transform::identity());
    }
}

fn fill_runs(canvas: &mut Mask, area: Rect, lengths: &[u32], is_by_column: bool) -> anyhow::Result<()> {
    let ends_within = |start: u32, length: u32, side: u32| start.checked_add(length).is_some_and(|end| end <= side);
    ensure!(
        ends_within(area.origin.x, area.width(), canvas.width())
            && ends_within(area.origin.y, area.height(), canvas.height()),
        "its run-length mask is larger than the picture"
    );
    let total: u64 = lengths.iter().copied().map(u64::from).sum();
    ensure!(total == u64::from(area.area()), "the runs of its mask do not add up to the mask's size");
    let mut start = 0;
    for (index, &length) in lengths.iter().enumerate() {
        for at in (start..start + length).filter(|_| index % 2 == 1) {
            let (x, y) = if is_by_column {
                (at / area.height(), at % area.height())
            } else {
                (at % area.width(), at / area.width())
            };
            set(canvas, area.origin.x + x, area.origin.y + y);
        }
        start += length;
    }
    Ok(())
}

fn stamp(canvas: &mut Mask, (left, top): (u32, u32), bitmap: &GrayImage) {
    for (x, y, _) in bitmap.enumerate_pixels().filter(|(.., shade)| shade[0] > 0) {
        set(canvas, left.saturating_add(x), top.saturating_add(y));
    }
}

fn set(canvas: &mut Mask, x: u32, y: u32) {
    let width = canvas.width();
    if x < width && y < canvas.height() {
        canvas.data_mut()[(y * width + x) as usize] = 255;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turned_box_and_an_ellipse_keep_their_area() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..50 {
            let radii = [(); 2].map(|()| 15.0 + 20.0 * rng.f32());
            let centre = Point::new(55.0 + 10.0 * rng.f32(), 55.0 + 10.0 * rng.f32());
            let bounds = Bounds::new(centre, centre).inflate(radii[0], radii[1]);
            let degrees = 360.0 * rng.f32();
            for (shape, share) in
                [(Shape::turned_box(bounds, degrees), 1.0), (Shape::ellipse(centre, radii, degrees), TAU / 8.0)]
            {
                let pixels = mask(&[shape], (120, 120)).unwrap().iter().filter(|&&shade| shade == 255).count();
                assert!((pixels as f32 / (share * bounds.area()) - 1.0).abs() < 0.04, "{bounds:?} at {degrees}");
            }
        }
    }
}
