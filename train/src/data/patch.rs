//! Patches that change what a picture shows: a lesion erased or reddened, and stool or a tool pasted in.
//!
//! Each works on a stack `[channels, H, W]`: the image, then the lesion, then other masks.

use fastrand::Rng;
use tch::{Device, Kind, Tensor};

use super::augment::between;

/// Seams are worked out on a grid this many times coarser than the picture.
const COARSE: i64 = 8;
/// A patch over more of the picture than this would leave too little of it.
const LARGEST_SHARE: f64 = 0.15;
/// How many places are tried for a patch.
const TRIES: usize = 6;
/// A pixel whose mean value is under this is border or deep lumen.
const DARK: f64 = 0.1;

pub fn image(stack: &Tensor) -> Tensor {
    stack.narrow(0, 0, 3)
}

pub fn lesion(stack: &Tensor) -> Tensor {
    stack.narrow(0, 3, 1)
}

pub fn with_image(stack: &Tensor, image: Tensor) -> Tensor {
    Tensor::cat(&[image, stack.slice(0, 3, None, 1)], 0)
}

pub fn with_lesion(stack: &Tensor, lesion: Tensor) -> Tensor {
    Tensor::cat(&[image(stack), lesion, stack.slice(0, 4, None, 1)], 0)
}

fn coarse(maps: &Tensor) -> Tensor {
    maps.avg_pool2d([COARSE; 2], [COARSE; 2], [0; 2], false, false, None)
}

pub fn enlarged(maps: &Tensor, like: &Tensor) -> Tensor {
    maps.unsqueeze(0).upsample_bilinear2d(&like.size()[1..], false, None, None).squeeze_dim(0)
}

/// The mean of each channel, with each position counted by its `weights`.
fn weighted_mean(maps: &Tensor, weights: &Tensor) -> Tensor {
    (maps * weights).sum_dim_intlist([1, 2].as_slice(), true, Kind::Float) / (weights.sum(Kind::Float) + 1e-6)
}

fn brightness(image: &Tensor, weights: &Tensor) -> f64 {
    weighted_mean(image, weights).mean(Kind::Float).double_value(&[])
}

/// The weights of a patch on the coarse grid: 1 over `mask` and the mucosa round it, fading to 0. The seam lies well
/// outside the mask, or the model would learn to outline seams. `None` if the mask is empty or too large.
pub fn cover_round(mask: &Tensor) -> Option<Tensor> {
    let cells = coarse(mask);
    if !(1e-3..LARGEST_SHARE).contains(&cells.mean(Kind::Float).double_value(&[])) {
        return None;
    }
    let grown = cells.gt(0.0).to_kind(Kind::Float).max_pool2d([5; 2], [1; 2], [2; 2], [1; 2], false);
    Some(grown.avg_pool2d([3; 2], [1; 2], [1; 2], false, false, None))
}

pub fn covers_lesion(cover: &Tensor, stack: &Tensor) -> bool {
    (cover * coarse(&lesion(stack))).max().double_value(&[]) > 0.1
}

/// The image `host` with `donor` blended in under `cover`, tinted to match along the seam. `None` if the two differ
/// too much there, as when one of them is dark.
pub fn blend(host: &Tensor, donor: &Tensor, cover: &Tensor) -> Option<Tensor> {
    let seam = cover * (1.0 - cover);
    let colour_nearby = |image: &Tensor| spread(&(coarse(image) * &seam)) / spread(&seam);
    let gain = colour_nearby(host) / colour_nearby(donor).clamp_min(0.02);
    let applied = gain.lerp_tensor(&gain.ones_like(), &cover.eq(0.0).to_kind(Kind::Float));
    if !(applied.min().double_value(&[]) > 0.45 && applied.max().double_value(&[]) < 2.2) {
        return None;
    }
    let tinted = (donor * enlarged(&gain, host)).clamp_max(1.0);
    Some(host.lerp_tensor(&tinted, &enlarged(cover, host)))
}

/// A blur with long tails, so that every cell is reached and the nearest count most.
fn spread(maps: &Tensor) -> Tensor {
    let kernel = |length: i64| {
        let places = Tensor::arange(length, (Kind::Float, Device::Cpu));
        ((places.view([-1, 1]) - &places).square() / 9.0 + 1.0).reciprocal()
    };
    kernel(maps.size()[1]).matmul(maps).matmul(&kernel(maps.size()[2]))
}

/// A mask with one ellipse at a random place, whose radii are from `least` to `most` of the side.
fn blob(like: &Tensor, least: f32, most: f32, rng: &mut Rng) -> Tensor {
    let mut distance = |length: i64| {
        let (centre, radius) = (between(rng, 0.15, 0.85), between(rng, least, most));
        ((Tensor::linspace(0.0, 1.0, length, (Kind::Float, Device::Cpu)) - f64::from(centre)) / f64::from(radius))
            .square()
    };
    let (down, across) = (distance(like.size()[1]), distance(like.size()[2]));
    (down.view([1, -1, 1]) + across.view([1, 1, -1])).lt(1.0).to_kind(Kind::Float)
}

/// The image with what lies under `cover` replaced by lesion-free mucosa from elsewhere in it.
fn hide(stack: &Tensor, cover: &Tensor, rng: &mut Rng) -> Option<Tensor> {
    let (height, width) = (stack.size()[1], stack.size()[2]);
    (0..TRIES).find_map(|_| {
        let mirrored = stack.narrow(0, 0, 4).flip(rng.i64(1..=2));
        let donor = mirrored.roll([rng.i64(-height / 4..height / 4), rng.i64(-width / 4..width / 4)], [1, 2]);
        let is_dark = coarse(&image(&donor)).mean_dim(0, true, Kind::Float).lt(DARK);
        if covers_lesion(cover, &donor) || (cover * is_dark).max().double_value(&[]) > 0.5 {
            return None;
        }
        blend(&image(stack), &image(&donor), cover)
    })
}

/// The same picture without its lesion: a normal image that differs from a lesion image in nothing else.
pub fn erase(stack: &Tensor, rng: &mut Rng) -> Option<Tensor> {
    let erased = hide(stack, &cover_round(&lesion(stack))?, rng)?;
    Some(with_lesion(&with_image(stack, erased), lesion(stack).zeros_like()))
}

/// Patches a lesion-free place as [`erase`] would, so that a seam says nothing of whether there is a lesion.
pub fn erase_nothing(stack: &Tensor, rng: &mut Rng) -> Option<Tensor> {
    let mut covers = (0..TRIES).filter_map(|_| cover_round(&blob(stack, 0.03, 0.13, rng)));
    let cover = covers.find(|cover| !covers_lesion(cover, stack))?;
    Some(with_image(stack, hide(stack, &cover, rng)?))
}

/// Makes the lesion darker and redder, as a congested or bleeding one is.
pub fn redden(stack: &Tensor, rng: &mut Rng) -> Tensor {
    stain(stack, &lesion(stack), rng)
}

/// Stains a lesion-free place as [`redden`] would, so that redness alone does not make a lesion.
pub fn redden_nothing(stack: &Tensor, rng: &mut Rng) -> Tensor {
    let place = blob(stack, 0.04, 0.2, rng) * (1.0 - lesion(stack));
    stain(stack, &place, rng)
}

fn stain(stack: &Tensor, place: &Tensor, rng: &mut Rng) -> Tensor {
    let absorbed = [between(rng, 0.05, 0.45), 0.65, between(rng, 0.45, 0.65)];
    let strength = enlarged(&coarse(place), stack) * f64::from(between(rng, 0.4, 1.0));
    with_image(stack, image(stack) * (1.0 - strength * Tensor::from_slice(&absorbed).view([3, 1, 1])))
}

/// Pastes in a piece of whatever is not mucosa in the lesion-free image `donor`: stool, bubbles or a tool.
pub fn add_distractor(stack: &Tensor, donor: &Tensor, rng: &mut Rng) -> Option<Tensor> {
    let foreign = foreign_matter(donor);
    let pieces = (0..TRIES).map(|_| coarse(&blob(stack, 0.08, 0.22, rng)) * &foreign);
    let amount = |piece: &Tensor| piece.sum(Kind::Float).double_value(&[]);
    let cover = pieces.max_by(|a, b| amount(a).total_cmp(&amount(b)))?;
    let under = |image: &Tensor| brightness(&coarse(image), &cover);
    let (light, donor_light) = (under(&image(stack)), under(donor));
    if light < DARK || donor_light < DARK {
        return None;
    }
    let lit = (donor * (light / donor_light).powf(0.7)).clamp_max(1.0);
    let beside_lesion = enlarged(&cover, stack) * (1.0 - lesion(stack));
    Some(with_image(stack, image(stack).lerp_tensor(&lit, &beside_lesion)))
}

/// On the coarse grid, 1 where an image is yellower or greyer than it is on the whole. Redder places are left out:
/// they would teach that a red lesion is harmless.
fn foreign_matter(image: &Tensor) -> Tensor {
    /// With less of its light in the red than this, a cell shows text or an inset.
    const LEAST_RED: f64 = 0.3;
    /// A shift of this much in the green or the blue share counts fully.
    const FULL_SHIFT: f64 = 0.025;
    let cells = coarse(image);
    let total = cells.sum_dim_intlist(0, true, Kind::Float);
    let shares = &cells / total.clamp_min(1e-3);
    let is_scene = total.gt(3.0 * DARK).logical_and(&shares.narrow(0, 0, 1).gt(LEAST_RED)).to_kind(Kind::Float);
    let shift = (&shares - weighted_mean(&shares, &is_scene)).narrow(0, 1, 2).amax(0, true);
    (shift / FULL_SHIFT).clamp(0.0, 1.0) * is_scene
}
