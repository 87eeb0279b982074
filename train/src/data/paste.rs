//! Puts one picture's lesion into another: into a normal one, so that no source is always normal, or beside a lesion,
//! so that each is classed by itself.

use fastrand::Rng;
use tch::Tensor;

use super::augment::happens;
use super::manifest::Label;
use super::patch::{blend, cover_round, covers_lesion, image, lesion, with_image, with_lesion};

/// `host` with the lesion of `donor` and the mucosa round it, tinted to match. Both are `[channels, H, W]`: the
/// image, then the lesion, then other masks. `None` if the lesion is too large, or would land in the dark
/// or on the host's own.
pub fn lesion_into(host: &Tensor, donor: &Tensor) -> Option<Tensor> {
    let cover = cover_round(&lesion(donor))?;
    if covers_lesion(&cover, host) {
        return None;
    }
    let pasted = with_image(host, blend(&image(host), &image(donor), &cover)?);
    Some(with_lesion(&pasted, lesion(donor).maximum(&lesion(host))))
}

/// As `lesion_into`, with the donor mirrored if only that makes room.
fn lesion_beside(host: &Tensor, donor: &Tensor) -> Option<Tensor> {
    [&[][..], &[2], &[1], &[1, 2]].into_iter().find_map(|axes| lesion_into(host, &donor.flip(axes)))
}

/// Gives each of the normal `hosts` of a batch, by `chance`, the lesion and the label of another.
pub fn fill_normals(stacks: &mut [Tensor], labels: &mut [Label], hosts: &[usize], chance: f32, rng: &mut Rng) {
    let mut donors: Vec<usize> = (0..labels.len()).filter(|&index| labels[index] != Label::Normal).collect();
    for &host in hosts {
        if happens(chance, rng) {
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
