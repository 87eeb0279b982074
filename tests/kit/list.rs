//! Moving screens for procedures, which `models::dye_in_body` reads: a room, the gut, and the gut with a lesion.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use endocart::phantom::{self, Scene};
use endocart::video::Recording;
use image::{Rgb, RgbImage};

use super::screen::{HEIGHT, Screen, WIDTH};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shot {
    /// Cyan, which nothing else is.
    Room,
    /// The phantom of this seed.
    Gut(u64),
    /// The same with a blue disc of [`LESION_RADIUS`] at this x of the screen, and at half its height.
    Lesion(u64, u32),
}

pub const LESION_RADIUS: u32 = 40;

/// Four screens that differ a little, so that the picture is not frozen when they are played in a loop.
pub fn screens(shot: Shot) -> [RgbImage; 4] {
    let seed = match shot {
        Shot::Room => 1,
        Shot::Gut(seed) | Shot::Lesion(seed, _) => seed,
    };
    let mut scene = phantom::colon::Live::new(seed, 432, 344);
    [0.0, 0.2, 0.4, 0.6].map(|seconds| {
        let mut still = scene.picture(seconds);
        if shot == Shot::Room {
            still.image.pixels_mut().for_each(|pixel| *pixel = Rgb([pixel[0] / 4, pixel[0], pixel[0]]));
        }
        let mut screen = Screen::of(&still).image;
        for (x, y, pixel) in screen.enumerate_pixels_mut() {
            if let Shot::Lesion(_, centre) = shot
                && x.abs_diff(centre).pow(2) + y.abs_diff(HEIGHT / 2).pow(2) < LESION_RADIUS.pow(2)
            {
                *pixel = Rgb([40, 40, 220]);
            }
        }
        screen
    })
}

pub fn shows_a_room(image: &RgbImage) -> bool {
    image.pixels().filter(|pixel| pixel[1] > pixel[0].saturating_add(80)).count() > 100
}

/// Each shot lasts so many seconds, at ten frames a second. A long one has fewer.
pub fn write_video(path: &Path, shots: &[(Shot, u32)]) {
    let mut video = Recording::start(File::create(path).unwrap(), (WIDTH, HEIGHT)).unwrap();
    let mut start = 0;
    for &(shot, seconds) in shots {
        let tenths = (0..10 * seconds)
            .filter(|&tenth| seconds < 60 || tenth < 10 || tenth % 50 == 0 || tenth + 10 > 10 * seconds);
        for (tenth, screen) in tenths.zip(screens(shot).iter().cycle()) {
            video.add(Duration::from_millis(100 * u64::from(start + tenth)), &screen.into(), 1).unwrap();
        }
        start += 10 * seconds;
    }
    video.finish().unwrap();
}

/// A source that plays, for ever, whatever [`put_on_air`] has last put in its folder.
pub fn looped_source() -> String {
    format!(
        "multifilesrc location=%d.rgb loop=true ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=10/1"
    )
}

pub fn put_on_air(folder: &Path, shot: Shot) {
    for (number, screen) in screens(shot).iter().enumerate() {
        std::fs::write(folder.join("next"), screen.as_raw()).unwrap();
        std::fs::rename(folder.join("next"), folder.join(format!("{number}.rgb"))).unwrap();
    }
}
