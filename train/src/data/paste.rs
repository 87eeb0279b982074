//! Puts one picture's lesion into a normal picture, so that no source is always normal.

use tch::{Kind, Tensor};

/// The seam is worked out on a grid this many times coarser than the picture.
const COARSE: i64 = 8;
/// A larger lesion would leave too little of the normal picture.
const LARGEST_SHARE: f64 = 0.15;

/// `host` with the lesion of `donor` and the mucosa round it, tinted to match. Both are `[channels, H, W]`: the
/// image, then the lesion, then other masks. `None` if the lesion is too large or would land in the dark.
pub fn lesion_into(host: &Tensor, donor: &Tensor) -> Option<Tensor> {
    let lesion = donor.narrow(0, 3, 1);
    if !(1e-3..LARGEST_SHARE).contains(&lesion.mean(Kind::Float).double_value(&[])) {
        return None;
    }
    // The seam lies well outside the lesion, or the model would learn to outline seams.
    let grown = lesion.unsqueeze(0).max_pool2d([COARSE; 2], [COARSE; 2], [0; 2], [1; 2], false);
    let grown = grown.max_pool2d([5; 2], [1; 2], [2; 2], [1; 2], false);
    let soft = grown.avg_pool2d([3; 2], [1; 2], [1; 2], false, false, None);
    let cover = soft.upsample_bilinear2d(&host.size()[1..], false, None, None).squeeze_dim(0);
    let seam = &cover * (1.0 - &cover);
    let colour = |stack: &Tensor| {
        (stack.narrow(0, 0, 3) * &seam).sum_dim_intlist([1, 2].as_slice(), true, Kind::Float) / seam.sum(Kind::Float)
    };
    let gain = colour(host) / colour(donor).clamp_min(0.02);
    if !(gain.min().double_value(&[]) > 0.55 && gain.max().double_value(&[]) < 1.7) {
        return None;
    }
    let image = host.narrow(0, 0, 3).lerp_tensor(&(donor.narrow(0, 0, 3) * gain).clamp_max(1.0), &cover);
    Some(Tensor::cat(&[image, lesion, host.slice(0, 4, None, 1)], 0))
}
