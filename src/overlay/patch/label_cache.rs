//! Lettering that is rasterised once and then copied. A label says the same for hundreds of results in a row.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Patch;
use crate::overlay::shape::{Ink, Shape};
use crate::pixels::format::Layout;
use crate::pixels::geometry::Point;

/// More than a few labels need, at four places each. When it is reached, all are forgotten.
const CAPACITY: usize = 64;

/// All that decides how some shapes look, apart from where they are.
#[derive(Debug, PartialEq)]
pub struct Appearance {
    pub wording: String,
    pub ink: Ink,
    pub size: f32,
}

#[derive(Debug)]
struct CachedLabel {
    appearance: Appearance,
    at: [isize; 2],
    patch: Patch,
}

/// Clones share one cache. No video thread takes its lock.
#[derive(Clone, Debug, Default)]
pub struct LabelCache(Arc<Mutex<Vec<CachedLabel>>>);

impl LabelCache {
    /// Adds to `patch` what `shapes` would, which are laid out from `at`, to the nearest pixel.
    pub fn add<S: IntoIterator<Item = Shape>>(
        &self,
        patch: &mut Patch,
        appearance: Appearance,
        at: Point,
        shapes: impl FnOnce() -> S,
    ) {
        let Some(layout) = patch.layout else { return };
        let at = at.round().cast::<isize>().to_array();
        let mut label_cache = self.0.lock();
        // A move by an odd number of pixels would split the groups that share a colour.
        let fits = |cached: &CachedLabel| {
            cached.appearance == appearance
                && cached.patch.layout == Some(layout)
                && (0..2).all(|axis| (at[axis] - cached.at[axis]) % 2 == 0)
        };
        let index = label_cache.iter().position(fits).unwrap_or_else(|| {
            if label_cache.len() == CAPACITY {
                label_cache.clear();
            }
            label_cache.push(CachedLabel { appearance, at, patch: Patch::new(shapes(), layout, layout.rect()) });
            label_cache.len() - 1
        });
        let cached = &label_cache[index];
        patch.append(&cached.patch, layout, [at[0] - cached.at[0], at[1] - cached.at[1]]);
    }
}

impl Patch {
    /// What the shift takes past the frame's top or left edge is left out; drawing clips the rest.
    fn append(&mut self, other: &Self, layout: Layout, [across, down]: [isize; 2]) {
        for run in other.runs.iter().flatten() {
            let plane = &layout.format.planes()[run.plane];
            let column = run.column as isize + across / plane.width as isize * plane.bytes.len() as isize;
            let kept = run.bytes.start + column.min(0).unsigned_abs().min(run.bytes.len())..run.bytes.end;
            if let Some(row) = run.row.checked_add_signed(down / plane.height as isize) {
                self.keep.extend_from_slice(&other.keep[kept.clone()]);
                self.ink.extend_from_slice(&other.ink[kept.clone()]);
                self.push_run(run.plane, row, column.max(0) as usize, kept.len());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::overlay::Style;
    use crate::overlay::shape::MARKER;
    use crate::pixels::format::PixelFormat;
    use crate::pixels::frame::FrameMut;

    #[test]
    fn a_cached_label_draws_what_its_shapes_would_wherever_it_goes() {
        let (style, label_cache, mut rng) = (Style::default(), LabelCache::default(), fastrand::Rng::with_seed(9));
        let mut rasterised = 0;
        for format in PixelFormat::ALL.into_iter().cycle().take(200) {
            let layout = Layout { format, ..Layout::rgb(160, 80) };
            let at = Point::new(6.0 + 80.0 * rng.f32(), 24.0 + 44.0 * rng.f32());
            let shape = || style.text("SM", 18.0, 100.0).at(at, MARKER);
            let mut cached = Patch::new([], layout, layout.rect());
            label_cache.add(&mut cached, Appearance { wording: "SM".into(), ink: MARKER, size: 18.0 }, at, || {
                rasterised += 1;
                shape()
            });
            let [a, b] = [cached, Patch::new(shape(), layout, layout.rect())].map(|patch| {
                let mut bytes = vec![128; layout.packed_len()];
                patch.apply(&mut FrameMut::packed(layout, &mut bytes));
                bytes
            });
            // Rounding can move one of a pixel's sixteen samples.
            assert!(a.iter().zip(&b).all(|(a, b)| a.abs_diff(*b) <= 32), "{format:?} {at:?}");
        }
        assert!(rasterised <= 4 * PixelFormat::ALL.len());
    }
}
