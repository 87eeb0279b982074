//! Markers follow the picture, and are dropped at a cut.

use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::{Point, Shift};
use endocart::scene::motion::Texture;

use crate::*;

/// What a scope with an octagonal mask sees of `scene` when it has turned by `by`.
fn view(scene: &RgbImage, by: Shift) -> Texture {
    let (width, height) = (scene.width() * 2 / 3, scene.height() * 2 / 3);
    let image = RgbImage::from_fn(width, height, |x, y| {
        let is_inside =
            (2.0 * x as f32 / width as f32 - 1.0).abs() + (2.0 * y as f32 / height as f32 - 1.0).abs() < 1.6;
        let (x, y) = ((x + width / 4) as f32 + by.x, (y + height / 4) as f32 + by.y);
        if is_inside { *scene.get_pixel(x as u32, y as u32) } else { Rgb([0; 3]) }
    });
    let frame = Frame::from(&image);
    Texture::of(&frame, frame.layout.rect())
}

/// The mean error of the shift as a share of the pan, and how many cuts were missed.
fn pan_and_cut(scenes: &[RgbImage]) -> (f32, usize) {
    let (mut rng, mut error, mut travel, mut missed) = (fastrand::Rng::with_seed(3), 0.0, 0.0, 0);
    for (scene, other) in scenes.iter().zip(scenes.iter().cycle().skip(1)) {
        let start = view(scene, Shift::zero());
        let size = start.area.size.to_f32();
        let place = Point::new(size.width * (0.25 + 0.5 * rng.f32()), size.height * (0.25 + 0.5 * rng.f32()));
        assert_eq!(start.shift(&start, place), Some(Shift::zero()));
        let pan = (Shift::new(size.width * (rng.f32() - 0.5), size.height * (rng.f32() - 0.5)) * 0.35).round();
        error += (start.shift(&view(scene, pan), place).unwrap_or_default() + pan).length();
        travel += pan.length();
        missed += usize::from(start.shift(&view(other, Shift::zero()), place).is_some());
    }
    println!("error {:.3} of the pan; {missed} of {} cuts missed", error / travel, scenes.len());
    (error / travel, missed)
}

#[test]
fn pans_over_both_phantoms_are_followed() {
    let colon: Vec<_> = (0..12).map(|seed| phantom::colon::still(seed).image).collect();
    // A pan over a dim scan is often lost, as docs/eus.md says.
    let scans = (0..).map(|seed| phantom::eus::still(seed).image).filter(|scan| !is_dim(scan));
    for scenes in [colon, scans.take(48).collect()] {
        assert!(pan_and_cut(&scenes).0 < 0.15);
    }
}

#[test]
fn pans_over_real_pictures_are_followed_and_cuts_between_them_are_seen() {
    let Some(data) = data(".") else { return };
    let paths = ["kvasir", "bkai"].into_iter().flat_map(|set| images(&data.join(set)).step_by(8));
    let scenes: Vec<_> = paths.map(|path| still::open(&path).unwrap()).collect();
    let (error, missed) = pan_and_cut(&scenes);
    assert!(error < 0.1 && missed * 50 <= scenes.len());
}

#[test]
fn any_place_in_any_picture_gives_a_shift_within_reach() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let (width, height) = (rng.u32(1..300), rng.u32(1..300));
        let [a, b] = [(); 2].map(|()| RgbImage::from_fn(width, height, |_, _| Rgb([rng.u8(..); 3])));
        let [a, b] = [&a, &b].map(|image| Texture::of(&image.into(), euclid::rect(0, 0, width, height)));
        let shift = a.shift(&b, Point::new(rng.f32() - 0.4, rng.f32() - 0.4) * 2000.0).unwrap_or_default();
        assert!(shift.x.abs() <= width as f32 / 3.0 && shift.y.abs() <= height as f32 / 3.0);
    }
}
