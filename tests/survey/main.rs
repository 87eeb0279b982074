//! The picture's area, kind, content and motion, on phantoms and on the real images under `ENDOCART_DATA`.

mod areas;
mod content;
mod kinds;
#[path = "../kit/mod.rs"]
mod kit;
mod motion;
mod pictures;

use std::path::{Path, PathBuf};
use std::time::Duration;

use endocart::model::card::Mode;
use endocart::phantom::{self, Scene};
use endocart::pipeline::{Settings, routing};
use endocart::pixels::geometry::Rect;
use endocart::pixels::still;
use endocart::scene::area;
use endocart::scene::survey::{Survey, Surveyor};
use endocart::scene::thumbnail::Thumbnail;
use endocart::time::Timestamp;
use image::imageops::{FilterType, replace, resize};
use image::{Rgb, RgbImage};
use kit::{around, data, overlap};

const SCREEN: (u32, u32) = (1280, 720);
const OPTICAL_SETS: [&str; 6] = ["kvasir", "clinicdb", "bkai", "polypgen-normal", "polypgen-polyp", "cp-child"];

type Recolouring = fn([f32; 3]) -> [f32; 3];
const TINTS: [(&str, Recolouring); 4] = [
    ("as it is", |pixel| pixel),
    ("sepia", |[r, g, b]| [r * 1.15, g * 0.95, b * 0.65]),
    ("blue", |[r, g, b]| [r * 0.75, g * 0.9, b * 1.15]),
    ("dim", |pixel| pixel.map(|value| value * 0.6)),
];
const LIGHTS: [(&str, Recolouring); 5] = [
    ("as it is", |pixel| pixel),
    ("green", |[r, g, b]| [g * 0.9, r * 0.8, b]),
    ("cyan", |[r, g, b]| [g * 0.6, (r + g) * 0.5, (r + b) * 0.5]),
    ("pale", |[r, g, b]| [r, g, b].map(|value| 0.3 * value + 0.7 * (r + g + b) / 3.0 + 30.0)),
    ("dark", |pixel| pixel.map(|value| value * 0.25)),
];

/// Whether most of a scan is nearly black. The survey and the motion search see only its few bright parts.
fn is_dim(scan: &RgbImage) -> bool {
    const NEARLY_BLACK: u8 = 32;
    2 * scan.pixels().filter(|pixel| pixel[1] < NEARLY_BLACK).count() > scan.pixels().len()
}

/// The time of a video's survey, by its number.
fn survey_time(number: u32) -> Timestamp {
    Timestamp::START + Surveyor::INTERVAL * number
}

/// Where a surveyed picture goes in `auto` mode.
fn target(survey: &Survey) -> Option<(Mode, Rect)> {
    routing::decide(survey, &Settings { mode: None, has_model: [true; 2], ..Settings::for_mode(Mode::Colon) }).ok()
}

fn images(set: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> = std::fs::read_dir(set.join("images")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    paths.sort();
    paths.into_iter()
}

fn thumbnail(image: &RgbImage) -> Thumbnail {
    Thumbnail::of(&image.into())
}

fn kind(image: &RgbImage) -> Option<Mode> {
    Survey::of(&thumbnail(image)).modality
}

fn recoloured(image: &RgbImage, change: Recolouring) -> RgbImage {
    let mut image = image.clone();
    image.pixels_mut().for_each(|pixel| pixel.0 = change(pixel.0.map(f32::from)).map(|value| value as u8));
    image
}

/// The picture on a processor's screen with lines of patient text beside it, and where the picture lies.
fn on_screen(picture: &RgbImage) -> (RgbImage, Rect) {
    let picture = resize(picture, picture.width() * 640 / picture.height(), 640, FilterType::Triangle);
    let mut screen = RgbImage::new(SCREEN.0, SCREEN.1);
    phantom::screen(&picture, &mut screen);
    let mut rng = fastrand::Rng::with_seed(1);
    for (left, top) in (0..18).flat_map(|letter| (0..8).map(move |line| (20 + 14 * letter, 40 + 30 * line))) {
        let strokes = rng.u8(1..);
        let inked =
            |x: u32, y: u32| strokes >> (x / 2) & 1 == 1 && x % 4 < 2 || strokes >> (y / 2) & 1 == 1 && y % 6 < 2;
        replace(&mut screen, &RgbImage::from_fn(10, 14, |x, y| Rgb([230 * u8::from(inked(x, y)); 3])), left, top);
    }
    (screen, Rect::new(phantom::screen_corner(picture.dimensions(), SCREEN).into(), picture.dimensions().into()))
}

/// As indigo carmine looks where it lies thick, from `from` of the way down the picture.
fn dyed(picture: &RgbImage, from: f32) -> RgbImage {
    let mut picture = picture.clone();
    let first_row = (from * picture.height() as f32) as u32;
    for (_, _, pixel) in picture.enumerate_pixels_mut().filter(|&(_, y, _)| y >= first_row) {
        let light = pixel.0.map(f32::from).iter().sum::<f32>() / 3.0;
        pixel.0 = [0.3, 0.8, 1.35].map(|share| (share * light) as u8);
    }
    picture
}

fn noisy(image: &RgbImage, amount: i16, rng: &mut fastrand::Rng) -> RgbImage {
    let mut image = image.clone();
    image.iter_mut().for_each(|value| *value = (i16::from(*value) + rng.i16(-amount..=amount)).clamp(0, 255) as u8);
    image
}

/// As a processor's edge enhancement does.
fn sharpened(image: &RgbImage, gain: f32) -> RgbImage {
    let (mut image, smooth) = (image.clone(), image::imageops::fast_blur(image, 2.0));
    for (value, &smooth) in image.iter_mut().zip(smooth.iter()) {
        *value = (f32::from(*value) + gain * (f32::from(*value) - f32::from(smooth))) as u8;
    }
    image
}

fn inset(screen: &mut RgbImage, picture: &RgbImage) {
    replace(screen, &resize(picture, 280, 240, FilterType::Triangle), 10, 460);
}
