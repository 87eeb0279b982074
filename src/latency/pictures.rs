//! The pictures that the rig shows: phantoms, or the user's own for a box that knows only real tissue.

use image::RgbImage;

use crate::model::card::Mode;
use crate::phantom::{self, Scene};
use crate::pixels::geometry::Rect;

/// Colon phantoms whose polyp is plain to see, and whose mucosa has nothing like one.
const COLON_SEEDS: [u64; 3] = [12, 3, 5];

/// A view without a lesion, and one with.
pub struct Pair {
    pub clear: RgbImage,
    pub lesion: RgbImage,
    /// Round the lesion, in pixels of its picture.
    pub bounds: Rect,
}

pub fn phantoms(mode: Mode) -> Vec<Pair> {
    let pair = |scene: &mut dyn Scene, clear: f32, lesion: f32| {
        let clear = scene.picture(clear);
        let lesion = scene.picture(lesion);
        let [x, y, width, height] = lesion.lesion_box().expect("the phantom shows its lesion at this time");
        Pair { clear: clear.image, lesion: lesion.image, bounds: euclid::rect(x, y, width, height) }
    };
    match mode {
        Mode::Colon => COLON_SEEDS.map(|seed| pair(&mut phantom::colon::Live::new(seed, 600, 480), 0.3, 2.05)).into(),
        Mode::Eus => {
            let mut scan = phantom::eus::Live::new(1, 700, 560);
            [0.0, 3.5, 7.0].map(|pass| pair(&mut scan, pass + 0.5, pass + 2.2)).into()
        }
    }
}
