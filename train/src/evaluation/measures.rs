//! The arithmetic of the figures.

use endocart::findings::outline::Outline;
use image::RgbImage;
use tiny_skia::{FillRule, Mask, PathBuilder, Transform};

/// Pixel counts of a marked region and the true one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overlap {
    both: f64,
    marked: f64,
    truth: f64,
}

impl std::ops::AddAssign for Overlap {
    fn add_assign(&mut self, other: Self) {
        self.both += other.both;
        self.marked += other.marked;
        self.truth += other.truth;
    }
}

impl Overlap {
    /// `marked` goes through the pixels of `truth` row by row.
    pub fn add(&mut self, marked: impl Iterator<Item = bool>, truth: &RgbImage) {
        for (marked, truth) in marked.zip(truth.pixels().map(|pixel| pixel[0] > 0)) {
            self.both += f64::from(marked && truth);
            self.marked += f64::from(marked);
            self.truth += f64::from(truth);
        }
    }

    /// Of the area inside `outlines`, in which one within another is a hole.
    pub fn of_outlines<'a>(outlines: impl IntoIterator<Item = &'a Outline>, truth: &RgbImage) -> Self {
        let mut path = PathBuilder::new();
        for (first, rest) in outlines.into_iter().filter_map(|outline| outline.split_first()) {
            path.move_to(first.x, first.y);
            rest.iter().for_each(|point| path.line_to(point.x, point.y));
            path.close();
        }
        let mut marked = Mask::new(truth.width(), truth.height()).expect("images are not empty");
        if let Some(path) = path.finish() {
            marked.fill_path(&path, FillRule::EvenOdd, false, Transform::identity());
        }
        let mut overlap = Self::default();
        overlap.add(marked.data().iter().map(|&cover| cover > 0), truth);
        overlap
    }

    pub fn dice(self) -> f64 {
        2.0 * self.both / (self.marked + self.truth).max(1.0)
    }

    pub fn precision(self) -> f64 {
        self.both / self.marked.max(1.0)
    }

    pub fn recall(self) -> f64 {
        self.both / self.truth.max(1.0)
    }
}

/// The ROC curve of scores, each with whether it belongs to a positive, as false and true positive rates. Empty
/// unless both kinds occur.
pub fn roc(mut cases: Vec<(f32, bool)>) -> Vec<(f64, f64)> {
    let count = |cases: &[(f32, bool)], wanted: bool| cases.iter().filter(|case| case.1 == wanted).count() as f64;
    let (negatives, positives) = (count(&cases, false), count(&cases, true));
    if negatives == 0.0 || positives == 0.0 {
        return Vec::new();
    }
    cases.sort_by(|a, b| b.0.total_cmp(&a.0));
    let passed = cases.chunk_by(|a, b| a.0 == b.0).scan((0.0, 0.0), |passed, tied| {
        *passed = (passed.0 + count(tied, false), passed.1 + count(tied, true));
        Some((passed.0 / negatives, passed.1 / positives))
    });
    std::iter::once((0.0, 0.0)).chain(passed).collect()
}

/// The area under the ROC curve of each class against the rest, averaged over the classes that occur. A case is
/// its true class and a score for every class. `None` unless two classes occur.
pub fn mean_auc(cases: &[(usize, impl AsRef<[f32]>)]) -> Option<f64> {
    let auc = |class: usize| {
        let curve = roc(cases.iter().map(|(truth, scores)| (scores.as_ref()[class], *truth == class)).collect());
        curve.windows(2).map(|ends| (ends[1].0 - ends[0].0) * ends[0].1.midpoint(ends[1].1)).reduce(|a, b| a + b)
    };
    mean((0..cases.first()?.1.as_ref().len()).filter_map(auc))
}

/// The calls whose confidence lies in the same tenth.
pub struct Bin {
    pub confidence: f64,
    pub right: f64,
    pub count: usize,
}

/// A call is a confidence and whether it was right.
pub fn reliability(calls: &[(f64, bool)]) -> Vec<Bin> {
    let bin = |tenth: usize| {
        let calls = calls.iter().filter(|call| ((call.0 * 10.0) as usize).min(9) == tenth);
        let (confidence, right) =
            (mean(calls.clone().map(|call| call.0))?, mean(calls.clone().map(|call| call.1.into()))?);
        Some(Bin { confidence, right, count: calls.count() })
    };
    (0..10).filter_map(bin).collect()
}

/// The expected calibration error: how far confidence lies from the share that is right, on average.
pub fn calibration_error(calls: &[(f64, bool)]) -> Option<f64> {
    let gaps = reliability(calls).into_iter().map(|bin| (bin.confidence - bin.right).abs() * bin.count as f64);
    Some(gaps.reduce(|a, b| a + b)? / calls.len() as f64)
}

/// The largest of `values` that has at most `share` of them below it.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let place = ((values.len() as f64 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// To the four decimals that a card or a report shows.
pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
