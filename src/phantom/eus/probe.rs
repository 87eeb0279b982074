//! Sweeps the beam through the anatomy: how strong an echo comes back from each range in each direction.

use std::f32::consts::TAU;

use super::anatomy::Anatomy;
use super::instrument::{Fan, Instrument};
use crate::phantom::grid::Grid;
use crate::phantom::maths::{Point, amplitude, angle_between, direction, hill, length, mix, polar, ramp};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

pub const RAYS: usize = 360;
pub const SAMPLES: usize = 256;
/// The share of echoendoscopes that have a water-filled balloon round the tip.
const BALLOON_SHARE: f32 = 0.5;
const BALLOON_ECHO: f32 = -14.0;
/// The beam is refracted within this many millimetres of a tumour's edge.
const REFRACTING_RIM: f32 = 0.25;

/// Gas on the mucosa: a bright spot that hides what is behind it.
#[derive(Clone, Copy)]
struct Bubble {
    angle: f32,
    half_angle: f32,
    loss: f32,
    /// The echo of the comet tail that rings on behind it.
    tail: f32,
}

/// Levels are in decibels and lengths in millimetres.
pub struct Probe {
    /// Of the sheath, inside which nothing shows.
    pub radius: f32,
    /// Loss for each millimetre of tissue, net of the scanner's compensation.
    pub attenuation: f32,
    /// Loss for each millimetre of range, as the beam spreads.
    pub spreading: f32,
    /// How much dimmer a bright layer is when the beam runs along it.
    pub glancing: f32,
    /// Loss for each millimetre that the beam runs along a tumour's edge, which casts a shadow from each flank.
    refraction: f32,
    /// The radius of the balloon.
    balloon: Option<f32>,
    bubbles: Vec<Bubble>,
    /// Where each turn of the transducer starts and ends.
    seam: f32,
    /// How far the probe moves during a turn, which breaks the picture at the seam.
    slip: Point,
    seam_step: f32,
    specks: u32,
    haze: f32,
    debris: Noise,
}

/// One turn of the transducer. Rows follow the fan's rays, and the distances are as in `Tissue`.
pub struct Sweep {
    pub amplitude: Grid,
    pub off_wall: Grid,
    pub off_tumour: Grid,
}

/// Where and when a sweep is taken.
pub struct Pose<'a> {
    pub position: Point,
    pub seconds: f32,
    /// Millimetres between samples.
    pub step: f32,
    pub fan: Fan,
    /// How many samples of each ray reach the screen.
    pub shown: &'a [usize],
}

impl Probe {
    pub fn new(random: &mut Random, instrument: Instrument, depth: f32) -> Self {
        let bubble = |random: &mut Random| Bubble {
            angle: random.angle(),
            half_angle: random.scale(0.04..0.6),
            loss: random.within(8.0..35.0),
            tail: random.within(-45.0..-14.0),
        };
        // Only a mini-probe turns mechanically, and only an echoendoscope carries a balloon.
        let is_mini_probe = instrument == Instrument::MiniProbe;
        let seamed = f32::from(random.chance(0.5) && is_mini_probe);
        let has_balloon = random.chance(BALLOON_SHARE) && !is_mini_probe;
        let radius = random.within(instrument.specification().tip);
        Self {
            radius,
            attenuation: random.scale(0.3..1.7) * 20.0 / depth,
            spreading: random.within(0.0..11.0) / depth,
            glancing: random.within(7.0..26.0),
            refraction: if is_mini_probe { 0.0 } else { random.within(0.0..5.0) },
            balloon: has_balloon.then(|| radius + random.within(1.0..4.0)),
            bubbles: (0..random.count(0..4)).map(|_| bubble(random)).collect(),
            seam: random.angle(),
            slip: polar(random.angle(), seamed * random.within(0.1..0.7)),
            seam_step: seamed * random.either_way(4.0),
            specks: random.scale(8.0..700.0) as u32,
            haze: random.within(0.5..6.0),
            debris: random.noise(),
        }
    }

    /// Rinses all but the smallest bubbles out of a sector, as one does before freezing a picture.
    pub fn wash(&mut self, angle: f32, half_angle: f32) {
        self.bubbles.retain(|it| it.half_angle < 0.07 || angle_between(it.angle, angle) > half_angle + it.half_angle);
    }

    /// Puts a bubble within a sector, whose shadow hides up to about half of it.
    pub fn leave_bubble(&mut self, random: &mut Random, angle: f32, half_angle: f32) {
        self.bubbles.push(Bubble {
            angle: angle + random.either_way(half_angle),
            half_angle: half_angle * random.within(0.15..0.5),
            loss: random.within(8.0..25.0),
            tail: random.within(-45.0..-20.0),
        });
    }

    pub fn sweep(&self, anatomy: &Anatomy, pose: &Pose) -> Sweep {
        let grid = || Grid::new(RAYS, SAMPLES);
        let mut sweep = Sweep { amplitude: grid(), off_wall: grid(), off_tumour: grid() };
        for ray in 0..RAYS {
            self.trace(anatomy, pose, ray, &mut sweep);
        }
        self.add_specks(anatomy, pose, &mut sweep.amplitude);
        sweep
    }

    fn trace(&self, anatomy: &Anatomy, pose: &Pose, ray: usize, sweep: &mut Sweep) {
        let angle = pose.fan.angle_of(ray);
        let turn = (angle - self.seam).rem_euclid(TAU) / TAU - 0.5;
        let start = [0, 1].map(|axis| pose.position[axis] + turn * self.slip[axis]);
        let heading = polar(angle, 1.0);
        let cover = |bubble: &Bubble| hill(angle_between(angle, bubble.angle) / bubble.half_angle);
        let bubble = self.bubbles.iter().map(|bubble| (cover(bubble), bubble)).find(|&(cover, _)| cover > 0.0);
        let tumour_attenuation = anatomy.tumour.map_or(0.0, |(tumour, _)| tumour.attenuation);
        let mut loss = turn * self.seam_step + 1.5 * self.debris.round(angle, 40.0);
        let mut depth_before = 0.0;
        let mut since_wall = 0.0;
        let row = ray as i32;
        let off_wall = sweep.off_wall.row_mut(row);
        let off_tumour = sweep.off_tumour.row_mut(row);
        for (sample, cell) in sweep.amplitude.row_mut(row).iter_mut().enumerate().take(pose.shown[ray]) {
            let range = sample as f32 * pose.step;
            let point = [start[0] + range * heading[0], start[1] + range * heading[1]];
            let tissue = anatomy.at(point);
            off_wall[sample] = tissue.off_wall;
            off_tumour[sample] = tissue.off_tumour;
            let facing = ((tissue.depth - depth_before) * tissue.upright / pose.step).powi(2).min(1.0);
            depth_before = tissue.depth;
            let mut echo = tissue.echo;
            if tissue.off_tumour < 0.0 {
                loss += tumour_attenuation * pose.step;
            } else if tissue.depth > 0.0 {
                echo -= self.glancing * (1.0 - facing) * ramp(-48.0, -12.0, echo);
                loss += self.attenuation * pose.step * if tissue.off_wall < 0.0 { 0.6 } else { 1.0 };
            } else {
                echo += self.haze * self.debris.at(0.3 * point[0], 0.3 * point[1] + 0.2 * pose.seconds);
                if let Some(balloon) = self.balloon {
                    echo = mix(echo, BALLOON_ECHO, hill((range - balloon) / 0.3));
                }
            }
            if tissue.off_tumour.abs() < REFRACTING_RIM {
                loss += self.refraction * pose.step;
            }
            echo -= loss + self.spreading * range;
            if let Some((cover, bubble)) = bubble
                && (since_wall > 0.0 || tissue.depth > -0.3)
            {
                since_wall += pose.step;
                let ringing = bubble.tail + 16.0 * hill(since_wall - 0.4) - 1.6 * since_wall - 30.0 * (1.0 - cover);
                echo = (echo - bubble.loss * cover * ramp(0.3, 1.2, since_wall)).max(ringing);
            }
            *cell = amplitude(echo);
        }
    }

    /// Mucus and microbubbles adrift in the water. Each is a point, which the beam then draws out into an arc.
    fn add_specks(&self, anatomy: &Anatomy, pose: &Pose, echoes: &mut Grid) {
        let reach = 0.7 * pose.step * SAMPLES as f32;
        for speck in 0..self.specks as i32 {
            let draw = |property: i32| self.debris.white(speck, property);
            let offset = [0, 1].map(|axis| reach * draw(axis) + (0.6 * pose.seconds + 9.0 * draw(axis + 2)).sin());
            let sample = (length(offset[0], offset[1]) / pose.step) as usize;
            let in_water = anatomy.at([0, 1].map(|axis| pose.position[axis] + offset[axis])).depth < 0.0;
            let angle = direction(offset);
            let row = pose.fan.ray_at(angle) as i32;
            if in_water
                && pose.fan.covers(angle)
                && let Some(cell) = echoes.row_mut(row).get_mut(sample)
            {
                *cell += amplitude(-24.0 + 22.0 * draw(4).powi(2));
            }
        }
    }
}
