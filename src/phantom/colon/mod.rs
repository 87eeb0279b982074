//! A white-light view down a colon, with or without a polyp.

mod mucosa;
mod panorama;
mod polyp;
mod scope;
mod tube;

use std::f32::consts::TAU;

use self::panorama::{Layout, Panorama};
use self::polyp::Polyp;
use self::scope::Scope;
use super::maths::ramp;
use super::random::Random;
use super::{NORMAL_SHARE, Scene, Still};

/// The label of a picture with a polyp.
pub const POLYP: &str = "polyp";
const STILL_SIZE: (u32, u32) = (448, 384);

/// One picture, different for every seed.
pub fn still(seed: u64) -> Still {
    let mut random = Random::new(seed);
    let (width, height) = STILL_SIZE;
    let size = [width as f32 / height as f32, 1.0];
    let has_polyp = !random.chance(NORMAL_SHARE);
    let centre = size.map(|side| side * random.within(0.27..0.73));
    let radius = random.scale(0.08..0.2);
    // The lumen lies across the picture from the polyp, which is then on near, well-lit wall.
    let towards = (0.5 - centre[1]).atan2(size[0] / 2.0 - centre[0]) + random.either_way(0.8);
    let apart = radius + random.within(0.28..0.5);
    let lumen = [centre[0] + apart * towards.cos(), centre[1] + apart * towards.sin()];
    let layout = Layout { size, pixels_per_unit: height as f32, lumen, polyp: has_polyp.then_some((centre, radius)) };
    Scope::new(width, height).view(&Panorama::new(&layout, &mut random), [0.0; 2])
}

/// How the live view moves. Lengths are in picture heights and times in seconds.
struct Sweep {
    period: f32,
    /// When the view is first turned furthest towards the polyp.
    first_look: f32,
    /// How far it turns.
    travel: f32,
    /// The sway of the hand, either way.
    drift: f32,
    polyp_radius: f32,
}

const SWEEP: Sweep = Sweep { period: 3.5, first_look: 2.05, travel: 0.52, drift: 0.025, polyp_radius: 0.125 };

/// A scope that turns to a polyp and away again: none for the first second, then one for 2 s in every 3.5 s.
pub struct Live {
    panorama: Panorama,
    scope: Scope,
    pixels_per_unit: f32,
    phases: [f32; 2],
}

impl Live {
    /// Does all the rendering, so it takes a moment. A side of zero counts as one pixel.
    pub fn new(seed: u64, width: u32, height: u32) -> Self {
        let (width, height) = (width.max(1), height.max(1));
        let mut random = Random::new(seed);
        let aspect = width as f32 / height as f32;
        let margin = 2.0 * SWEEP.drift;
        let just_out_of_view = aspect + margin + Polyp::REACH * SWEEP.polyp_radius;
        let layout = Layout {
            size: [aspect + margin + SWEEP.travel, 1.0 + margin],
            pixels_per_unit: height as f32,
            lumen: [aspect - random.within(0.42..0.52), random.within(0.32..0.45)],
            polyp: Some(([just_out_of_view, random.within(0.5..0.65)], SWEEP.polyp_radius)),
        };
        Self {
            panorama: Panorama::new(&layout, &mut random),
            scope: Scope::new(width, height),
            pixels_per_unit: layout.pixels_per_unit,
            phases: [random.angle(), random.angle()],
        }
    }
}

impl Scene for Live {
    fn picture(&mut self, seconds: f32) -> Still {
        let turn = ramp(-0.42, 1.0, (TAU * (seconds - SWEEP.first_look) / SWEEP.period).cos());
        let sway = |rate: f32, phase: f32| SWEEP.drift * (1.0 + (rate * seconds + phase).sin());
        let corner = [SWEEP.travel * turn + sway(1.1, self.phases[0]), sway(1.45, self.phases[1])];
        self.scope.view(&self.panorama, corner.map(|at| at * self.pixels_per_unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::phantom::NORMAL;

    #[test]
    fn a_still_depends_on_its_seed_alone() {
        let first = still(1);
        assert!(first == still(1) && first.image != still(2).image);
        assert_eq!((first.image.dimensions(), first.lesion.dimensions()), (STILL_SIZE, STILL_SIZE));
        assert!(first.lesion.iter().all(|&value| value == 0 || value == 255));
    }

    #[test]
    fn the_polyp_stays_away_for_a_second_then_comes_and_goes() {
        let mut live = Live::new(3, 120, 96);
        let shown: Vec<bool> = (0..80).map(|tenth| live.picture(tenth as f32 / 10.0).label != NORMAL).collect();
        assert!(!shown[..=10].contains(&true));
        for cycle in shown[10..].chunks(35) {
            assert!((17..=22).contains(&cycle.iter().filter(|&&shown| shown).count()), "{cycle:?}");
        }
    }

    #[test]
    fn a_live_picture_depends_on_the_time_alone_at_any_size() {
        for (width, height) in [(90, 72), (31, 77), (0, 0)] {
            let mut live = Live::new(4, width, height);
            let first = live.picture(2.0);
            live.picture(43_200.0);
            assert!(first == live.picture(2.0));
        }
    }
}
