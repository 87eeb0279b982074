//! Turns echo strengths into grey levels as a scanner does: interference, ring-down and log compression.

use super::probe::{Pose, RAYS, SAMPLES};
use crate::phantom::grid::Grid;
use crate::phantom::maths::{amplitude, hill, mix};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

/// The pulse's echoes between the transducer and its sheath.
struct Rings {
    echo: f32,
    spacing: f32,
    /// Decibels lost from each ring to the next.
    decay: f32,
    /// The glow between the rings, relative to them.
    glow: f32,
}

/// Levels are in decibels and lengths in millimetres.
pub struct Receiver {
    /// The levels shown as black and as white.
    pub black: f32,
    pub white: f32,
    /// How much of the speckle the scanner's averaging removes, from 0 to 1.
    pub smoothing: f32,
    /// The pulse's standard deviation, in samples.
    pulse: f32,
    /// The beam's standard deviation at the probe, and in rays at any range.
    aperture: f32,
    divergence: f32,
    hiss: f32,
    rings: Rings,
    scatterers: Noise,
}

impl Receiver {
    pub fn new(random: &mut Random, water: f32) -> Self {
        Self {
            black: water - random.within(1.0..12.0),
            white: random.within(-16.0..-2.0),
            smoothing: random.scale(0.02..0.35),
            pulse: random.within(0.55..1.3),
            aperture: random.within(0.04..0.13),
            divergence: random.scale(0.6..2.4),
            hiss: water + random.within(-12.0..1.0),
            rings: Rings {
                echo: random.within(-24.0..-3.0),
                spacing: random.within(0.35..0.8),
                decay: random.within(4.0..15.0),
                glow: random.within(-26.0..-9.0),
            },
            scatterers: random.noise(),
        }
    }

    /// Brightness from 0 to 1. The speckle renews itself gradually, once for each unit of `shimmer`.
    pub fn brightness(&self, echoes: &Grid, pose: &Pose, sheath: f32, shimmer: f32) -> Grid {
        let step = pose.step;
        let beam = Beam::new(self, pose);
        let hiss = amplitude(self.hiss);
        // Scatterers of random phase add up within the beam, and their interference is the speckle.
        let [real, imaginary] = [0, 1].map(|part| {
            let [from, to] =
                [0, 2].map(|next| self.scatterers.variant((shimmer as u32).wrapping_mul(2).wrapping_add(part + next)));
            let (new, old) = (shimmer.fract() * std::f32::consts::FRAC_PI_2).sin_cos();
            beam.gather(echoes, |ray, sample, echo| {
                (echo + hiss) * (old * from.white(sample, ray) + new * to.white(sample, ray))
            })
        });
        let mut grey = beam.gather(echoes, |_, _, echo| echo + hiss);
        let rings: [f32; SAMPLES] = std::array::from_fn(|sample| self.rings.power(sample as f32 * step - sheath));
        for ray in 0..RAYS as i32 {
            let uneven = amplitude(9.0 * self.scatterers.round(grey.angle_of(ray as usize), 7.0));
            let real = real.row(ray);
            let imaginary = imaginary.row(ray);
            for (sample, cell) in grey.row_mut(ray).iter_mut().enumerate() {
                let speckled = (real[sample].powi(2) + imaginary[sample].powi(2)) * beam.power_gain[sample];
                let power = mix(speckled, *cell * *cell, self.smoothing) + uneven * rings[sample];
                *cell = (10.0 / std::f32::consts::LN_10 * power.ln() - self.black) / (self.white - self.black);
            }
            grey.row_mut(ray).iter_mut().take((sheath / step) as usize).for_each(|cell| *cell = 0.0);
        }
        grey
    }
}

impl Rings {
    fn power(&self, beyond_sheath: f32) -> f32 {
        let ring = beyond_sheath.max(0.0) / self.spacing;
        amplitude(self.echo - self.decay * ring + self.glow * (1.0 - hill(2.2 * (ring.fract() - 0.35)))).powi(2)
    }
}

/// The scanner's point spread. Its width is nearly a fixed angle, so speckle lengthens into arcs with range.
struct Beam {
    along: [f32; 5],
    /// At each range, how much of one ray carries into the next.
    carry: [f32; SAMPLES],
    /// At each range, what restores the power that blurring takes from random scatterers.
    power_gain: [f32; SAMPLES],
}

impl Beam {
    fn new(receiver: &Receiver, pose: &Pose) -> Self {
        let taps = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|at: f32| (-0.5 * (at / receiver.pulse).powi(2)).exp());
        let along = taps.map(|tap| tap / taps.iter().sum::<f32>());
        let carry = std::array::from_fn(|sample| {
            let ray_spacing = (sample + 1) as f32 * pose.step * pose.fan.ray_spacing();
            let variance = (receiver.aperture / ray_spacing).min(10.0).powi(2) + receiver.divergence.powi(2);
            // A decay run both ways has variance 2c / (1 - c)².
            (variance + 1.0 - (2.0 * variance + 1.0).sqrt()) / variance
        });
        let kept_along: f32 = along.iter().map(|tap| tap * tap).sum();
        let kept_across = |c: f32| (1.0 - c) * (1.0 + c * c) / (1.0 + c).powi(3);
        // Two parts, each drawn evenly from -1 to 1, have a power of two thirds.
        Self { along, carry, power_gain: carry.map(|c| 1.5 / (kept_along * kept_across(c))) }
    }

    /// What the beam collects at each place, given what `source` makes of each ray, sample and echo.
    fn gather(&self, echoes: &Grid, source: impl Fn(i32, i32, f32) -> f32) -> Grid {
        let mut field = Grid::new(RAYS, SAMPLES);
        let mut padded = [0.0; SAMPLES + 4];
        for ray in 0..RAYS as i32 {
            for (sample, (cell, &echo)) in padded[2..].iter_mut().zip(echoes.row(ray)).enumerate() {
                *cell = source(ray, sample as i32, echo);
            }
            let cells = field.row_mut(ray);
            for (shift, tap) in self.along.into_iter().enumerate() {
                cells.iter_mut().zip(&padded[shift..]).for_each(|(cell, value)| *cell += tap * value);
            }
        }
        self.blur_across(&mut field);
        field
    }

    fn blur_across(&self, field: &mut Grid) {
        // Starting early settles the filter, so that no line shows where the turn closes.
        const RUN_UP: i32 = 40;
        for way in [1, -1] {
            let mut state = [0.0; SAMPLES];
            for ray in -RUN_UP..RAYS as i32 {
                let cells = field.row_mut(way * ray);
                for ((state, &cell), &carry) in state.iter_mut().zip(&*cells).zip(&self.carry) {
                    *state = mix(cell, *state, carry);
                }
                if ray >= 0 {
                    cells.copy_from_slice(&state);
                }
            }
        }
    }
}
