//! A processor's screen with a phantom on it, and what to look for in a frame that was shown.

use endocart::phantom::{self, Scene};
use endocart::pixels::geometry::Rect;
use image::{Rgb, RgbImage};

pub const WIDTH: u32 = 640;
pub const HEIGHT: u32 = 360;

pub fn overlap(a: Rect, b: Rect) -> f32 {
    endocart::pixels::geometry::iou(&a.to_f32().to_box2d(), &b.to_f32().to_box2d())
}

/// The mean difference between two pictures of one size, in grey levels.
#[track_caller]
pub fn difference(a: &RgbImage, b: &RgbImage) -> f64 {
    assert_eq!(a.dimensions(), b.dimensions());
    a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

pub struct Screen {
    pub image: RgbImage,
    pub area: Rect,
    pub lesion: Option<Rect>,
}

impl Screen {
    pub fn polyp() -> Self {
        Self::of(&phantom::colon::Live::new(12, 432, 344).picture(2.2))
    }

    pub fn clear() -> Self {
        Self::of(&phantom::colon::Live::new(12, 432, 344).picture(0.0))
    }

    pub fn of(still: &phantom::Still) -> Self {
        let mut image = RgbImage::new(WIDTH, HEIGHT);
        phantom::screen(&still.image, &mut image);
        // Stands for the patient's details.
        for (x, y) in (10..120).flat_map(|x| (30..80).map(move |y| (x, y))).filter(|(x, y)| x % 6 < 2 && y % 16 < 10) {
            image.put_pixel(x, y, Rgb([255; 3]));
        }
        let (left, top) = phantom::screen_corner(still.image.dimensions(), image.dimensions());
        let lesion = still.lesion_box().map(|[x, y, width, height]| euclid::rect(left + x, top + y, width, height));
        Self { image, area: euclid::rect(left, top, still.image.width(), still.image.height()), lesion }
    }
}

/// 75% colour bars, as a converter sends when it has no signal.
pub fn colour_bars(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, _| Rgb([2, 4, 1].map(|bit| 191 * u8::from((7 - 8 * x / width) & bit != 0))))
}

/// How many pixels within `rect` have the markers' green.
pub fn green(image: &RgbImage, rect: Rect) -> usize {
    let inside = image.enumerate_pixels().filter(|&(x, y, _)| rect.contains(euclid::point2(x, y)));
    inside.filter(|(_, _, pixel)| pixel[1] > pixel[0].saturating_add(80)).count()
}

pub fn around(rect: Rect, margin: i32) -> Rect {
    let grown = rect.to_i32().inflate(margin, margin).to_box2d();
    euclid::Box2D::new(grown.min.max(euclid::point2(0, 0)), grown.max).to_rect().to_u32()
}

pub fn is_marked(image: &RgbImage, lesion: Rect) -> bool {
    green(image, around(lesion, 12)) > lesion.width() as usize
}

/// How many pixels within `rect` have a warning's amber.
pub fn amber(image: &RgbImage, rect: Rect) -> usize {
    image.enumerate_pixels().filter(|&(x, y, pixel)| rect.contains([x, y].into()) && pixel.0 == [255, 200, 0]).count()
}

/// Whether a notice such as NO SIGNAL has replaced the picture.
pub fn is_notice(image: &RgbImage) -> bool {
    image.get_pixel(0, 0).0 == [16, 24, 48]
}
