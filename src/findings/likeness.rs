//! Whether a finding shows the same lesion as an earlier view did.

use std::sync::Arc;

use super::Finding;
use crate::pixels::geometry::Bounds;
use crate::scene::motion::Texture;
use crate::scene::tiles::Tint;

/// Once the picture's motion is taken out, the two boxes share at least this much of the smaller.
const MIN_SHARED: f32 = 0.5;
/// The larger is at most this many times its size. An outline can take in a stalk, or leave it out.
const MAX_SIZE_RATIO: f32 = 4.0;
/// A lesion's colour changes by less than this as the light on it does.
pub const MAX_TINT_DISTANCE: f32 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Different,
    /// It does not look the same, but is too blurred to say that it is another.
    Unknown,
}

/// The last sharp view of a lesion.
#[derive(Debug)]
pub struct ReferenceView {
    texture: Arc<Texture>,
    bounds: Bounds,
    tint: Tint,
}

impl ReferenceView {
    /// `None` if the view is blurred.
    pub fn of(finding: &Finding, texture: &Arc<Texture>) -> Option<Self> {
        let view = Self { texture: texture.clone(), bounds: finding.bounds(), tint: finding.view.tint };
        (!finding.view.is_blurred).then_some(view)
    }

    /// It is the same lesion if the tissue on and round it is recognised, it lies at the same place on that tissue,
    /// and it has much the same size and colour.
    pub fn compare(&self, finding: &Finding, texture: &Texture) -> Likeness {
        let expected = self.texture.find(texture, self.bounds.center()).map(|shift| self.bounds.translate(shift));
        let has_place = expected.is_some_and(|expected| coincide(expected, finding.bounds()));
        if has_place && self.tint.distance(finding.view.tint) <= MAX_TINT_DISTANCE {
            Likeness::Same
        } else if finding.view.is_blurred {
            Likeness::Unknown
        } else {
            Likeness::Different
        }
    }
}

fn coincide(a: Bounds, b: Bounds) -> bool {
    let (smaller, larger) = (a.area().min(b.area()), a.area().max(b.area()));
    let shared = a.intersection(&b).map_or(0.0, |shared| shared.area());
    shared >= MIN_SHARED * smaller && larger <= MAX_SIZE_RATIO * smaller
}
