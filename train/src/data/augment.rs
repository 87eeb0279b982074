//! Random changes that a scope, a processor or a hand could have made.

use std::f32::consts::{PI, TAU};

use endocart::pixels::geometry::Rect;
use fastrand::Rng;
use tch::{Device, Kind, Tensor};

use super::example::Example;
use super::manifest::Label;
use crate::recipe::Augment;

pub fn happens(chance: f32, rng: &mut Rng) -> bool {
    chance > 0.0 && rng.f32() < chance
}

pub fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low + rng.f32() * (high - low)
}

/// A factor from 1/`most` to `most`, narrowed by `strength`.
pub fn factor(rng: &mut Rng, most: f32, strength: f32) -> f64 {
    most.powf(strength * between(rng, -1.0, 1.0)).into()
}

/// The part of the picture to train on, and its label.
pub fn crop(example: &Example, settings: &Augment, rng: &mut Rng) -> (Rect, Label) {
    let area = example.area;
    let random = |rng: &mut Rng, smallest: f32| {
        let side = between(rng, smallest, 1.0);
        let size = area
            .size
            .to_array()
            .map(|full| ((full as f32 * side * factor(rng, 1.1, 1.0) as f32) as u32).clamp(1, full));
        let corner =
            [area.min_x() + rng.u32(..=area.width() - size[0]), area.min_y() + rng.u32(..=area.height() - size[1])];
        Rect::new(corner.into(), size.into())
    };
    if settings.min_crop >= 1.0 && settings.beside_lesion == 0.0 {
        return (area, example.label);
    }
    if example.lesion.is_none() {
        // The lesion could be anywhere, so little may be cut away.
        return (random(rng, settings.min_crop.max(0.9)), example.label);
    }
    let lesion = example.lesion_bounds();
    // Normal images get the same small crops, or closeness alone would mean "normal".
    let beside = rng.f32() < settings.beside_lesion;
    if !beside && rng.f32() < 0.35 {
        return (area, example.label);
    }
    for _ in 0..40 {
        let rect = random(rng, if beside { 0.35 } else { settings.min_crop });
        let kept = lesion.and_then(|lesion| Some(lesion.intersection(&rect)?.area() as f32 / lesion.area() as f32));
        match kept {
            None if beside || lesion.is_none() => return (rect, Label::Normal),
            Some(share) if !beside && share > 0.5 => return (rect, example.label),
            _ => {}
        }
    }
    (area, example.label)
}

/// Changes tone, colour and sharpness. `image` is `[3, H, W]`.
pub fn recolour(image: &Tensor, settings: &Augment, rng: &mut Rng) -> Tensor {
    let grey = image.mean_dim(0, true, Kind::Float);
    let gains = [(); 3].map(|()| factor(rng, 1.12, settings.colour) as f32);
    let mut image =
        (&grey + (image - &grey) * factor(rng, 1.4, settings.colour)) * Tensor::from_slice(&gains).view([3, 1, 1]);
    let middle = grey.mean(Kind::Float);
    image = (&middle + (image - &middle) * factor(rng, 1.2, settings.tone)) * factor(rng, 1.3, settings.tone);
    image = image.clamp(1e-4, 1.0).pow_tensor_scalar(factor(rng, 1.3, settings.tone));
    if rng.f32() < settings.blur {
        image = blur(&image, rng);
    }
    if settings.uneven > 0.0 { roughen(image, settings.uneven, rng) } else { image }
}

/// Random values from -1 to 1 on a grid of `knots` a side, smoothly enlarged to the size of `like`.
pub fn field(channels: i64, knots: i64, like: &Tensor, rng: &mut Rng) -> Tensor {
    let values: Vec<f32> = (0..channels * knots * knots).map(|_| between(rng, -1.0, 1.0)).collect();
    let coarse = Tensor::from_slice(&values).view([1, channels, knots, knots]);
    coarse.upsample_bilinear2d(&like.size()[1..], true, None, None).squeeze_dim(0)
}

/// A real scan is brighter and sharper in some parts than in others, and has a grain of its own.
fn roughen(mut image: Tensor, chance: f32, rng: &mut Rng) -> Tensor {
    if rng.f32() < chance {
        image = image.lerp_tensor(&blur(&image, rng), &(field(1, 4, &image, rng) * 2.0 + 0.5).clamp(0.0, 1.0));
    }
    for (knots, most) in [(rng.i64(3..14), 0.6), (rng.i64(40..128), 0.4)] {
        if rng.f32() < chance {
            image *= field(1, knots, &image, rng) * f64::from(between(rng, 0.1, most)) + 1.0;
        }
    }
    image.clamp(0.0, 1.0)
}

/// A Gaussian, round as from defocus or drawn out as from motion.
pub fn blur(image: &Tensor, rng: &mut Rng) -> Tensor {
    const REACH: i64 = 4;
    let (along, (sin, cos)) = (between(rng, 0.5, 2.5), between(rng, 0.0, PI).sin_cos());
    let across = between(rng, 0.4, along.min(1.5));
    let offsets = (-REACH..=REACH).flat_map(|y| (-REACH..=REACH).map(move |x| (x as f32, y as f32)));
    let weight = |(x, y): (f32, f32)| {
        (-0.5 * (((x * cos + y * sin) / along).powi(2) + ((y * cos - x * sin) / across).powi(2))).exp()
    };
    let kernel = Tensor::from_slice(&offsets.map(weight).collect::<Vec<_>>());
    let kernel = (&kernel / kernel.sum(Kind::Float)).view([1, 1, 2 * REACH + 1, -1]).repeat([3, 1, 1, 1]);
    image
        .unsqueeze(0)
        .replication_pad2d([REACH; 4])
        .conv2d::<Tensor>(&kernel, None, [1; 2], [0; 2], [1; 2], 3)
        .squeeze_dim(0)
}

/// Flips, turns and frames an image together with its masks, all stacked as `[channels, H, W]`.
pub fn reframe(mut stack: Tensor, settings: &Augment, rng: &mut Rng) -> Tensor {
    let (channels, height, width) = stack.size3().expect("a stack has three dimensions");
    if rng.f32() < settings.borders {
        stack = with_border(stack, rng);
    }
    if rng.bool() {
        stack = stack.flip(2);
    }
    if settings.any_way_up && rng.bool() {
        stack = stack.flip(1);
    }
    if rng.f32() < settings.rotate {
        let (sin, cos) = if settings.any_way_up { between(rng, 0.0, TAU) } else { between(rng, -0.25, 0.25) }.sin_cos();
        let zoom = between(rng, 0.9, 1.35);
        let shift = [(); 2].map(|()| between(rng, -0.08, 0.08));
        let theta =
            Tensor::from_slice(&[zoom * cos, -zoom * sin, shift[0], zoom * sin, zoom * cos, shift[1]]).view([1, 2, 3]);
        let mut grid = Tensor::affine_grid_generator(&theta, [1, channels, height, width], false);
        if settings.warp > 0.0 && rng.f32() < settings.warp {
            let knots = rng.i64(5..16);
            // A fifth of the way to the next knot at most, so that nothing folds over.
            grid += field(2, knots, &stack, rng).permute([1, 2, 0]) * (0.4 / knots as f64);
        }
        stack = stack.unsqueeze(0).grid_sampler(&grid, 0, 0, false).squeeze_dim(0);
    }
    stack
}

/// Shrinks a stack as if the scope had drawn back, and fills the room with its mirror images.
pub fn zoom_out(stack: &Tensor, rng: &mut Rng) -> Tensor {
    let scale = between(rng, 0.52, 0.75);
    let [height, width] = [stack.size()[1], stack.size()[2]];
    let shrunk = [height, width].map(|side| (side as f32 * scale) as i64);
    let small = stack.unsqueeze(0).internal_upsample_bilinear2d_aa(shrunk, false, None, None);
    let (rows, columns) = (height - shrunk[0], width - shrunk[1]);
    let (top, left) = (rng.i64(0..=rows), rng.i64(0..=columns));
    small.reflection_pad2d([left, columns - left, top, rows - top]).squeeze_dim(0)
}

/// Blacks out all but an octagon or a circle, and sometimes an inset. Each source frames its pictures in its
/// own way, and a model that could tell them apart by that would learn the source and not the lesion.
pub fn with_border(stack: Tensor, rng: &mut Rng) -> Tensor {
    let [height, width] = [stack.size()[1], stack.size()[2]];
    let axis = |length| Tensor::linspace(-1.0, 1.0, length, (Kind::Float, Device::Cpu));
    let (x, y) = (axis(width).view([1, -1]), axis(height).view([-1, 1]));
    let mut inside = match rng.bool() {
        true => (x.abs() + y.abs()).lt(f64::from(between(rng, 1.4, 1.85))),
        false => (x.square() + y.square()).lt(f64::from(between(rng, 1.1, 1.7))),
    };
    if rng.f32() < 0.3 {
        inside = inside.logical_and(&x.gt(f64::from(between(rng, -0.6, -0.3))).logical_or(&y.lt(0.4)));
    }
    stack * inside.to_kind(Kind::Float)
}
