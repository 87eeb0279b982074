//! Two models on the same images.

use std::collections::BTreeMap;

use super::figures::{Estimates, differences};
use super::{Evaluation, Figures, flatten};

pub struct Comparison<'a> {
    pub own: &'a Evaluation,
    pub other: &'a Evaluation,
    /// For each set, the own model's figures less the other's.
    pub sets: Vec<(String, Estimates)>,
}

impl<'a> Comparison<'a> {
    /// Both must have examined the same rows in the same order.
    pub fn new(own: &'a Evaluation, other: &'a Evaluation) -> Self {
        let of_set = |(set, _): &(String, Estimates)| {
            (set.clone(), differences((&own.card, &own.cases_of(set)), (&other.card, &other.cases_of(set))))
        };
        Self { own, other, sets: own.sets.iter().map(of_set).collect() }
    }

    /// The other model's as `against/<set>/<figure>`, and `difference/<set>/<figure>`.
    pub fn figures(&self) -> Figures {
        let under = |prefix: &'static str| move |(name, value)| (format!("{prefix}/{name}"), value);
        let against = self.other.figures().into_iter().map(under("against"));
        against.chain(flatten(&self.sets).into_iter().map(under("difference"))).collect()
    }

    /// How many images both models mark, only the own, only the other, and neither: for images with a lesion (`true`)
    /// and for those without.
    pub fn agreement(&self) -> BTreeMap<bool, [usize; 4]> {
        let mut counts = BTreeMap::new();
        for (own, other) in self.own.cases.iter().zip(&self.other.cases) {
            if let Some(has_lesion) = own.has_lesion() {
                let cell = 2 * usize::from(!own.is_marked()) + usize::from(!other.is_marked());
                counts.entry(has_lesion).or_insert([0; 4])[cell] += 1;
            }
        }
        counts
    }
}
