//! What each figure of a report means.

use maud::{Markup, html};

/// A term, and the words by which the names of its figures are known.
type Term = (&'static str, &'static [&'static str], &'static str);

const TERMS: &[Term] = &[
    (
        "Marked",
        &["marked", "any lesion"],
        "The cart would draw at least one finding on the image, anywhere. An image that it would not analyse is not \
         marked. “Lesion marked” is the share of images with a lesion that are marked, and “normal marked” that of images \
         without one.",
    ),
    (
        "True and false positives and negatives",
        &["any lesion", "ppv", "npv"],
        "Counts of images, not of lesions or patients. For “any lesion”, a positive is an image of the gut with a lesion, \
         and it is called positive if it is marked. For a class, only images whose lesion has a known class count. A \
         positive has that class, and it is called positive if its largest finding shows that label. A lesion that is \
         missed, or shown without a label, is called negative for every class.",
    ),
    ("Sensitivity", &["sensitivity"], "TP / (TP + FN): the share of positives that are called positive."),
    ("Specificity", &["specificity"], "TN / (TN + FP): the share of negatives that are called negative."),
    (
        "PPV",
        &["ppv"],
        "Positive predictive value, TP / (TP + FP): the share of positive calls that are right. It holds only for these \
         images' share of positives.",
    ),
    (
        "NPV",
        &["npv"],
        "Negative predictive value, TN / (TN + FN): the share of negative calls that are right. It too depends on the \
         share of positives.",
    ),
    (
        "Located",
        &["located"],
        "The share of images with a drawn lesion in which at least a quarter of some finding lies on it.",
    ),
    (
        "Small, flat, red",
        &[", small", ", flat", ", red"],
        "Lesions that cover under 2% of the picture; that have almost no change of brightness across their edge; and \
         that are redder than the mucosa round them.",
    ),
    (
        "At high or low sensitivity",
        &["at high", "at low"],
        "With the cart's sensitivity setting so set, in place of the card's own thresholds.",
    ),
    (
        "Sensitivity at 2% or 5% false positives",
        &["% false positives"],
        "The share of lesions that are located at the score which that share of the lesion-free gut images exceed.",
    ),
    (
        "Dice",
        &["dice"],
        "Twice the area that the outlines share with the truth, over the sum of both areas, averaged over images. A miss \
         counts as 0.",
    ),
    ("Box Dice", &["box dice"], "The Dice of the outlines with the box round each true lesion, in place of its mask."),
    (
        "Found at IoU",
        &["iou"],
        "The share of images in which a finding's box overlaps that of the largest lesion with at least this \
         intersection over union.",
    ),
    (
        "Class given, class right",
        &["class given", "class right"],
        "Of images whose lesion has a known class, the share whose largest finding has a label; has the right label; \
         and, of those with a label, has the right one.",
    ),
    (
        "AUC",
        &["auc"],
        "The area under the ROC curve of each class against the rest, averaged. A lesion that is missed counts, with \
         equal probabilities.",
    ),
    (
        "Picture accuracy, picture AUC",
        &["picture"],
        "Of the model's class for the whole picture, before any threshold, as papers report a classifier.",
    ),
    (
        "Calibration error",
        &["calibration"],
        "The mean gap between a probability and how often it is right, in ten bins: of a finding's score, or else of its \
         likeliest class.",
    ),
    (
        "Called inside, called outside",
        &["called"],
        "The share of gut images, and of images from outside the body, that the model places rightly.",
    ),
    (
        "Wall Dice",
        &["wall dice"],
        "The Dice of the outlined wall with the true wall, over the images that have one drawn.",
    ),
    (
        "Wall precision, wall recall",
        &["wall"],
        "The share of the outlined wall that is true wall, and of the true wall that is outlined, averaged over images.",
    ),
];

/// The terms that these figures use.
pub fn define<'a>(figures: impl Iterator<Item = &'a String> + Clone) -> Markup {
    let is_used = |words: &[&str]| figures.clone().any(|figure| words.iter().any(|word| figure.contains(word)));
    html! { dl {
        @for (term, words, meaning) in TERMS { @if is_used(words) { dt { (term) } dd { (meaning) } } }
        dt { "Group" }
        dd { "A patient or a sequence, as the manifest gives it." }
        dt { "95% interval" }
        dd {
            "The middle 95% of 1,000 bootstrap resamplings of whole groups. A figure of exactly 0 or 1 gets the exact "
            "binomial bound for its number of groups. With under about ten groups an interval is too narrow."
        }
    }}
}
