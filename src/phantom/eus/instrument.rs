//! The three kinds of EUS instrument, and the part of a turn that each one scans.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use super::probe::RAYS;
use crate::phantom::maths::angle_between;
use crate::phantom::random::Random;

/// The direction in which a linear-array echoendoscope looks: down the picture.
pub const DOWN: f32 = FRAC_PI_2;
/// The angle traced beyond each side of a sector, so that blurring does not bring in the other side.
const SECTOR_MARGIN: f32 = 0.08;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instrument {
    /// A thin rotating probe of 12 to 20 MHz, passed through an endoscope's channel.
    MiniProbe,
    /// An echoendoscope with a ring of elements round its tip.
    Radial,
    /// An echoendoscope with a convex array, which scans a sector.
    Linear,
}

/// Lengths are in millimetres.
pub struct Specification {
    /// From the transducer's centre to the nearer edge of the picture, or to the far edge of a sector.
    pub depth: Range<f32>,
    /// The radius of the sheath or the tip, inside which nothing shows.
    pub tip: Range<f32>,
    /// Half the side of the picture, as a share of the depth.
    pub half_view: f32,
    /// The longest stretch of water before the target, as a share of the depth.
    pub water_path: f32,
    /// The share of pictures with colour Doppler.
    pub doppler: f32,
}

impl Instrument {
    pub fn random(random: &mut Random) -> Self {
        match random.within(0.0..1.0) {
            ..0.5 => Self::MiniProbe,
            ..0.75 => Self::Radial,
            _ => Self::Linear,
        }
    }

    pub fn specification(self) -> Specification {
        match self {
            Self::MiniProbe => {
                Specification { depth: 14.0..29.0, tip: 0.7..1.5, half_view: 1.0, water_path: 0.5, doppler: 0.0 }
            }
            Self::Radial => {
                Specification { depth: 22.0..34.0, tip: 3.0..5.5, half_view: 1.0, water_path: 0.3, doppler: 0.25 }
            }
            Self::Linear => {
                Specification { depth: 28.0..50.0, tip: 4.0..6.0, half_view: 0.55, water_path: 0.2, doppler: 0.3 }
            }
        }
    }
}

/// The directions that a scan covers.
#[derive(Clone, Copy)]
pub enum Fan {
    Turn,
    /// Centred on [`DOWN`].
    Sector {
        half_angle: f32,
    },
}

impl Fan {
    pub fn covers(self, angle: f32) -> bool {
        match self {
            Self::Turn => true,
            Self::Sector { half_angle } => angle_between(angle, DOWN) <= half_angle,
        }
    }

    /// The angle between neighbouring rays.
    pub fn ray_spacing(self) -> f32 {
        self.traced().1 / RAYS as f32
    }

    pub fn angle_of(self, ray: usize) -> f32 {
        self.traced().0 + ray as f32 * self.ray_spacing()
    }

    /// The ray, with its fraction, that has a direction which the scan covers.
    pub fn ray_at(self, angle: f32) -> f32 {
        (angle - self.traced().0).rem_euclid(TAU) / self.ray_spacing()
    }

    /// The direction of the first ray, and the angle that all of them span.
    fn traced(self) -> (f32, f32) {
        match self {
            Self::Turn => (0.0, TAU),
            Self::Sector { half_angle } => (DOWN - half_angle - SECTOR_MARGIN, 2.0 * (half_angle + SECTOR_MARGIN)),
        }
    }
}
