//! Puts one picture's lesion into another: into a normal one, so that no source is always normal, or beside a lesion,
//! so that each is classed by itself.

use fastrand::Rng;
use tch::{Kind, Tensor};

use super::augment::happens;
use super::manifest::Label;

/// The seam is worked out on a grid this many times coarser than the picture.
const COARSE: i64 = 8;
/// A larger lesion would leave too little of the normal picture.
const LARGEST_SHARE: f64 = 0.15;

/// `host` with the lesion of `donor` and the mucosa round it, tinted to match. Both are `[channels, H, W]`: the
/// image, then the lesion, then other masks. `None` if the lesion is too large, or would land in the dark
/// or on the host's own.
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
    let own = host.narrow(0, 3, 1);
    if (&cover * &own).max().double_value(&[]) > 0.3 {
        return None;
    }
    let seam = &cover * (1.0 - &cover);
    let colour = |stack: &Tensor| {
        (stack.narrow(0, 0, 3) * &seam).sum_dim_intlist([1, 2].as_slice(), true, Kind::Float) / seam.sum(Kind::Float)
    };
    let gain = colour(host) / colour(donor).clamp_min(0.02);
    if !(gain.min().double_value(&[]) > 0.55 && gain.max().double_value(&[]) < 1.7) {
        return None;
    }
    let image = host.narrow(0, 0, 3).lerp_tensor(&(donor.narrow(0, 0, 3) * gain).clamp_max(1.0), &cover);
    Some(Tensor::cat(&[image, lesion.maximum(&own), host.slice(0, 4, None, 1)], 0))
}

/// As `lesion_into`, with the donor mirrored if only that makes room.
fn lesion_beside(host: &Tensor, donor: &Tensor) -> Option<Tensor> {
    [&[][..], &[2], &[1], &[1, 2]].into_iter().find_map(|axes| lesion_into(host, &donor.flip(axes)))
}

/// Gives each normal image of a batch, by `chance`, the lesion and the label of another.
pub fn fill_normals(stacks: &mut [Tensor], labels: &mut [Label], chance: f32, rng: &mut Rng) {
    let mut donors: Vec<usize> = (0..labels.len()).filter(|&index| labels[index] != Label::Normal).collect();
    for host in 0..labels.len() {
        if labels[host] == Label::Normal && happens(chance, rng) {
            rng.shuffle(&mut donors);
            let pasted =
                donors.iter().find_map(|&donor| Some((lesion_into(&stacks[host], &stacks[donor])?, labels[donor])));
            if let Some(pasted) = pasted {
                (stacks[host], labels[host]) = pasted;
            }
        }
    }
}

/// Gives each of the `classed` images of a batch, by `chance`, the lesion of another of them. Returns who gave to each.
pub fn make_pairs(stacks: &mut [Tensor], classed: &[usize], chance: f32, rng: &mut Rng) -> Vec<Option<usize>> {
    let single: Vec<Tensor> = stacks.iter().map(Tensor::shallow_clone).collect();
    let (mut donors, mut guests) = (classed.to_vec(), vec![None; stacks.len()]);
    for &host in classed {
        if happens(chance, rng) {
            rng.shuffle(&mut donors);
            let mut others = donors.iter().filter(|&&donor| donor != host);
            if let Some(pair) =
                others.find_map(|&donor| Some((lesion_beside(&single[host], &single[donor])?, Some(donor))))
            {
                (stacks[host], guests[host]) = pair;
            }
        }
    }
    guests
}
