//! The shape of the bowel: a tube of radius 1 with crescent folds, seen from its axis.

use crate::phantom::grid::Grid;
use crate::phantom::maths::{hill, length};
use crate::phantom::random::Random;

/// How far along the tube anything is modelled; the light has given out by then.
pub const LENGTH: f32 = 9.0;
const DIRECTIONS: usize = 720;
const STEPS_PER_UNIT: f32 = 80.0;
/// No fold narrows the tube further, so a ray can start from here.
const NARROWEST: f32 = 0.5;

/// Where a ray meets the wall.
#[derive(Clone, Copy)]
pub struct Hit {
    pub angle: f32,
    /// Along the tube.
    pub depth: f32,
    /// From the lens.
    pub distance: f32,
    /// The cosine between the ray and the wall's normal. The lamp is beside the lens, so this is the shading too.
    pub facing: f32,
}

pub struct Tube {
    radius: Grid,
}

impl Tube {
    pub fn new(random: &mut Random) -> Self {
        let mut radius = Grid::new(DIRECTIONS, (LENGTH * STEPS_PER_UNIT) as usize);
        let mut folds = Vec::new();
        let mut depth = random.within(1.0..1.2);
        while depth < LENGTH {
            folds.push((depth, random.within(0.18..0.28), random.within(0.06..0.1), random.noise()));
            depth += random.within(0.35..0.65);
        }
        let swell = random.noise();
        let creases = random.noise();
        let corner = random.angle();
        for row in 0..DIRECTIONS {
            let angle = radius.angle_of(row);
            let (sin, cos) = angle.sin_cos();
            let cells = radius.row_mut(row as i32);
            // Three muscle bands pull the colon's section towards a triangle.
            let section = 1.0 + 0.05 * (3.0 * angle + corner).cos();
            for (step, cell) in cells.iter_mut().enumerate() {
                let depth = step as f32 / STEPS_PER_UNIT;
                *cell = section
                    + 0.03 * swell.at(1.3 * cos + 0.5 * depth, 1.3 * sin - 0.4 * depth)
                    + 0.001 * creases.at(2.0 * cos + 8.0 * depth, 2.0 * sin + 3.0 * depth);
            }
            for &(depth, height, width, shape) in &folds {
                let depth = depth + 0.15 * shape.round(angle, 3.5);
                let height = height * (0.8 + 0.4 * shape.variant(1).round(angle, 4.0)).clamp(0.0, 1.2);
                for (step, cell) in cells.iter_mut().enumerate() {
                    let away = (step as f32 / STEPS_PER_UNIT - depth) / width;
                    *cell -= height * (0.6 * hill(away) + 0.4 * hill(away / 2.2));
                }
            }
        }
        Self { radius }
    }

    /// Follows the ray that has moved `x` and `y` off the axis after one unit along it.
    pub fn hit(&self, x: f32, y: f32) -> Hit {
        let angle = y.atan2(x);
        let spread = length(x, y).max(1e-3);
        let row = self.radius.row_at(angle);
        let radius = |depth: f32| self.radius.sample(row, depth * STEPS_PER_UNIT);
        let gap = |depth: f32| radius(depth) - depth * spread;
        let mut near = (NARROWEST / spread).min(LENGTH);
        let mut far = near;
        let mut clear = gap(near);
        while clear > 0.0 && far < LENGTH {
            // Long strides in open space, short ones where a crest could be stepped over.
            near = far;
            far += (clear / (spread + 1.5)).max(0.015);
            clear = gap(far);
        }
        let before = gap(near);
        let depth = if clear < 0.0 && before > 0.0 { near + (far - near) * before / (before - clear) } else { far };
        let slope = (radius(depth + 0.02) - radius(depth - 0.02)) / 0.04;
        let ray = length(1.0, spread);
        Hit { angle, depth, distance: depth * ray, facing: ((spread - slope) / (ray * length(1.0, slope))).max(0.0) }
    }
}
