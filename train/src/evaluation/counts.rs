//! The two-by-two table of each class, and the four figures that come of it.

use endocart::model::card::Card;

use super::case::Case;

/// The name of the table for finding a lesion, whatever its class.
pub const ANY: &str = "any lesion";

/// Images, by the truth and by what the cart would show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub true_positives: usize,
    pub false_positives: usize,
    pub false_negatives: usize,
    pub true_negatives: usize,
}

/// A figure's name, with its numerator and denominator.
pub type Rate = (&'static str, usize, usize);

impl Counts {
    /// From whether each image is a positive, and whether it was called one.
    fn of(calls: impl Iterator<Item = (bool, bool)>) -> Self {
        let mut counts = Self::default();
        for call in calls {
            match call {
                (true, true) => counts.true_positives += 1,
                (false, true) => counts.false_positives += 1,
                (true, false) => counts.false_negatives += 1,
                (false, false) => counts.true_negatives += 1,
            }
        }
        counts
    }

    pub fn named(self) -> [(&'static str, usize); 4] {
        [
            ("true positives", self.true_positives),
            ("false positives", self.false_positives),
            ("false negatives", self.false_negatives),
            ("true negatives", self.true_negatives),
        ]
    }

    pub fn rates(self) -> [Rate; 4] {
        let Self { true_positives, false_positives, false_negatives, true_negatives } = self;
        [
            ("sensitivity", true_positives, true_positives + false_negatives),
            ("specificity", true_negatives, true_negatives + false_positives),
            ("ppv", true_positives, true_positives + false_positives),
            ("npv", true_negatives, true_negatives + false_negatives),
        ]
    }
}

/// The table for any lesion, and then that of each class of lesion, where the labels allow.
///
/// A class is judged among the lesions whose class is known, as studies of CADx do. Polyp-free images would flatter
/// its specificity and its NPV.
pub fn tables<'a>(card: &'a Card, cases: &[&Case]) -> Vec<(&'a str, Counts)> {
    let of_gut = cases.iter().filter(|case| !case.row.outside);
    let any = Counts::of(of_gut.filter_map(|case| Some((case.has_lesion()?, case.is_marked()))));
    let classes = card.classes.iter().enumerate().filter(|&(class, _)| Some(class) != card.normal_class());
    let of_classes = classes.map(|(class, name)| {
        let call = |case: &&Case| Some((case.lesion_class()? == class, case.shown == Some(class)));
        (name.as_str(), Counts::of(cases.iter().filter_map(call)))
    });
    std::iter::once((ANY, any)).chain(of_classes).filter(|(_, counts)| *counts != Counts::default()).collect()
}

/// Each table's rates that have a denominator, as `<class> <rate>`.
pub fn figures(card: &Card, cases: &[&Case]) -> Vec<(String, f64)> {
    let mut figures = Vec::new();
    for (class, counts) in tables(card, cases) {
        let defined = counts.rates().into_iter().filter(|&(.., whole)| whole > 0);
        figures.extend(defined.map(|(rate, part, whole)| (format!("{class} {rate}"), part as f64 / whole as f64)));
    }
    figures
}
