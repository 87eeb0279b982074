//! Losses that both networks use. Each gives one value for each image.

use tch::{Kind, Reduction, Tensor};

use crate::data::batch::Batch;
use crate::recipe::LossWeights;

/// The weighted parts of a loss, by name.
pub type Terms = Vec<(&'static str, Tensor)>;

/// Cross-entropy toward whichever classes are `possible` (1 or 0). With one class possible this is the
/// usual loss; with several it teaches "one of these"; with all it is zero.
pub fn class_loss(logits: &Tensor, possible: &Tensor) -> Tensor {
    logits.logsumexp(1, false) - (logits + (possible - 1.0) * 1e4).logsumexp(1, false)
}

/// Zhang et al., equations 6 and 9: cross-entropy and Dice, at the size of the mask.
pub fn mask_loss(logits: &Tensor, mask: &Tensor) -> Tensor {
    let logits = enlarge(logits, mask);
    cross_entropy(&logits, mask) + dice_loss(&logits.sigmoid(), mask)
}

/// Cross-entropy on the two values that decide a mark: the highest logit in the lesion, and the highest clear of
/// it. A mean over pixels hardly notices a small false peak, and Dice has no slope on an empty mask.
pub fn peak_loss(logits: &Tensor, mask: &Tensor) -> Tensor {
    let cover = mask.adaptive_avg_pool2d(&logits.size()[2..]);
    let near = near_lesion(&cover);
    let highest_outside = |region: &Tensor| logits.masked_fill(region, -1e4).amax([1, 2, 3], false);
    let outside = cover.lt(0.5);
    let has_lesion = outside.logical_not().to_kind(Kind::Float).amax([1, 2, 3], false);
    highest_outside(&near).softplus() + (-highest_outside(&outside)).softplus() * has_lesion
}

/// The cells within four of a lesion, where a mark is a matter of outline and not a false positive.
pub fn near_lesion(cover: &Tensor) -> Tensor {
    let across = cover.max_pool2d([1, 9], [1; 2], [0, 4], [1; 2], false);
    across.max_pool2d([9, 1], [1; 2], [4, 0], [1; 2], false).gt(0.0)
}

/// Cross-entropy within a band round the lesion's edge, which counts the same however small the lesion is.
pub fn edge_loss(logits: &Tensor, mask: &Tensor) -> Tensor {
    let cover = mask.adaptive_avg_pool2d(&logits.size()[2..]);
    let around = cover.avg_pool2d([7; 2], [1; 2], [3; 2], false, false, None);
    let band = &around * (1.0 - &around);
    let loss = logits.binary_cross_entropy_with_logits::<Tensor>(&cover, None, None, Reduction::None);
    let sum = |maps: &Tensor| maps.sum_dim_intlist([1, 2, 3].as_slice(), false, Kind::Float);
    sum(&(loss * &band)) / (sum(&band) + 1.0)
}

/// For an image with no lesion, a loss that is a half when `area` of the picture is marked. Dice would be a half for
/// one pixel, and so spend its slope on maps that are already empty.
pub fn false_mark_loss(logits: &Tensor, area: f64) -> Tensor {
    let marked = logits.sigmoid().mean_dim([1, 2, 3].as_slice(), false, Kind::Float);
    &marked / (&marked + area)
}

/// The terms on the `lesion` map that the recipe asks for.
pub fn lesion_terms(logits: &Tensor, batch: &Batch, weights: &LossWeights) -> Terms {
    let mask = |logits: &Tensor, mask: &Tensor| {
        let loss = mask_loss(logits, mask);
        let Some(area) = weights.false_mark else { return loss };
        let empty = cross_entropy(logits, &logits.zeros_like()) + false_mark_loss(logits, area);
        loss.where_self(&batch.has_lesion().gt(0.0), &empty)
    };
    type Loss<'a> = &'a dyn Fn(&Tensor, &Tensor) -> Tensor;
    let all: [(_, Loss, _); 3] =
        [("mask", &mask, weights.mask), ("peak", &peak_loss, weights.peak), ("edge", &edge_loss, weights.edge)];
    let wanted = all.into_iter().filter(|&(_, _, weight)| weight != 0.0);
    wanted
        .map(|(name, loss, weight)| (name, mean_where(&loss(logits, &batch.lesion), &batch.lesion_known) * weight))
        .collect()
}

/// Zhang et al., equation 7.
pub fn cross_entropy(logits: &Tensor, target: &Tensor) -> Tensor {
    let loss = logits.binary_cross_entropy_with_logits::<Tensor>(target, None, None, Reduction::None);
    loss.mean_dim([1, 2, 3].as_slice(), false, Kind::Float)
}

/// Zhang et al., equation 8, with a smoothing of 1.
pub fn dice_loss(probabilities: &Tensor, mask: &Tensor) -> Tensor {
    let sum = |maps: Tensor| maps.sum_dim_intlist([1, 2, 3].as_slice(), false, Kind::Float);
    1.0 - (sum(probabilities * mask) * 2.0 + 1.0) / (sum(probabilities + mask) + 1.0)
}

pub fn enlarge(maps: &Tensor, like: &Tensor) -> Tensor {
    maps.upsample_bilinear2d(&like.size()[2..], false, None, None)
}

/// The mean over the images for which `known` is 1; zero if there are none.
pub fn mean_where(losses: &Tensor, known: &Tensor) -> Tensor {
    (losses * known).sum(Kind::Float) / known.sum(Kind::Float).clamp_min(1.0)
}

/// Class logits averaged over each image's mask.
pub fn pool_over(attention: &Tensor, mask: &Tensor) -> Tensor {
    let cover = mask.adaptive_avg_pool2d(&attention.size()[2..]);
    let sum = |maps: &Tensor| maps.sum_dim_intlist([2, 3].as_slice(), false, Kind::Float);
    sum(&(attention * &cover)) / (sum(&cover) + 1e-6)
}
