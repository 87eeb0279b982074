//! Changes of light and optics that go beyond tone and colour. Each takes and gives an image `[3, H, W]`.

use fastrand::Rng;
use tch::{Device, Kind, Tensor};

use super::augment::{between, blur, factor, field};
use super::patch::enlarged;

/// Over- or underexposes, more on one side than on the other. It errs toward dark, since burnt-out detail is gone.
pub fn expose(image: &Tensor, rng: &mut Rng) -> Tensor {
    let gain = (field(1, 3, image, rng) * 0.5).exp() * factor(rng, 1.8, 1.0) * 0.85;
    (image * gain).clamp_max(1.0)
}

/// An unsharp mask, as a processor's edge enhancement or analogue video applies.
pub fn sharpen(image: &Tensor, rng: &mut Rng) -> Tensor {
    let detail = image - blur(image, rng);
    (image + detail * f64::from(between(rng, 0.5, 2.5))).clamp(0.0, 1.0)
}

/// The colours of narrow-band light, which shows green as red and blue as green and blue; or those of a blue dye.
pub fn change_light(image: &Tensor, rng: &mut Rng) -> Tensor {
    let tint = |gains: [f32; 3]| Tensor::from_slice(&gains).view([3, 1, 1]);
    if rng.bool() {
        let bands = image.index_select(0, &Tensor::from_slice(&[1_i64, 2, 2]));
        let gains = [between(rng, 0.9, 1.3), between(rng, 1.1, 1.4), between(rng, 0.9, 1.25)];
        return (bands * tint(gains)).clamp_max(1.0);
    }
    let dye = (field(1, 5, image, rng) + 0.5).clamp(0.0, 1.0);
    let dyed = image * tint([between(rng, 0.15, 0.5), between(rng, 0.7, 1.0), between(rng, 1.2, 1.7)]);
    image.lerp_tensor(&dyed.clamp_max(1.0), &dye)
}

/// A strong blur, as from a wet lens or a wall that is too near.
pub fn defocus(image: &Tensor, rng: &mut Rng) -> Tensor {
    let shrink = rng.i64(2..=5);
    let small = image.avg_pool2d([shrink; 2], [shrink; 2], [0; 2], true, false, None);
    enlarged(&blur(&small, rng), image)
}

/// Makes a photograph look as a room does through a scope: lit from the lens, often warm or out of focus, with glare.
pub fn through_scope(image: &Tensor, rng: &mut Rng) -> Tensor {
    let mut image = image * (spot(image, 0.45, 1.2, rng) * 1.2);
    if rng.f32() < 0.4 {
        image *= Tensor::from_slice(&[1.1, between(rng, 0.65, 1.0), between(rng, 0.5, 0.9)]).view([3, 1, 1]);
    }
    for _ in 0..rng.usize(..4) {
        image += spot(&image, 0.01, 0.1, rng) * 1.5;
    }
    let image = image.clamp_max(1.0);
    if rng.f32() < 0.4 { defocus(&image, rng) } else { image }
}

/// A Gaussian spot at a random place, whose radius is from `least` to `most` of the side.
fn spot(like: &Tensor, least: f32, most: f32, rng: &mut Rng) -> Tensor {
    let radius = f64::from(between(rng, least, most));
    let mut profile = |length: i64| {
        let offsets =
            Tensor::linspace(0.0, 1.0, length, (Kind::Float, Device::Cpu)) - f64::from(between(rng, 0.2, 0.8));
        (-(offsets / radius).square()).exp()
    };
    profile(like.size()[1]).view([1, -1, 1]) * profile(like.size()[2]).view([1, 1, -1])
}
