//! Smooth random fields that can be read at any point, in any order.

use super::maths::{mix, split};

/// Value noise between -1 and 1, whose features are about one unit wide.
#[derive(Clone, Copy)]
pub struct Noise {
    seed: u32,
}

impl Noise {
    pub fn new(seed: u32) -> Self {
        Self { seed }
    }

    /// Another field, unrelated to this one.
    pub fn variant(self, index: u32) -> Self {
        Self::new(self.seed.wrapping_add(index.wrapping_mul(0x632b_e5ab)))
    }

    /// The value at a lattice point, which is independent of its neighbours.
    pub fn white(self, x: i32, y: i32) -> f32 {
        let mut hash = self.seed ^ (x as u32).wrapping_mul(0x9e37_79b1) ^ (y as u32).wrapping_mul(0x85eb_ca77);
        hash = (hash ^ (hash >> 16)).wrapping_mul(0x7feb_352d);
        hash = (hash ^ (hash >> 15)).wrapping_mul(0x846c_a68b);
        hash as i32 as f32 / i32::MAX as f32
    }

    pub fn at(self, x: f32, y: f32) -> f32 {
        let (column, across) = split(x);
        let (row, down) = split(y);
        let ease = |share: f32| share * share * (3.0 - 2.0 * share);
        let along = |row: i32| mix(self.white(column, row), self.white(column.wrapping_add(1), row), ease(across));
        mix(along(row), along(row.wrapping_add(1)), ease(down))
    }

    /// With finer detail added, each octave turned so that the lattice does not show.
    pub fn rough(self, x: f32, y: f32) -> f32 {
        0.65 * self.at(0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x)
            + 0.35 * self.variant(1).at(2.0 * x - 0.7 * y, 2.0 * y + 0.7 * x)
    }

    /// Along a closed loop, with about `features` ups and downs in a turn.
    pub fn round(self, angle: f32, features: f32) -> f32 {
        let (sin, cos) = angle.sin_cos();
        let radius = features / std::f32::consts::TAU;
        self.at(0.3 + radius * cos, 0.6 + radius * sin)
    }
}
