//! One row as tensors, as the cart would see it or with the recipe's random changes.

use endocart::model::card::InputSize;
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::Rect;
use endocart::pixels::input::ModelInput;
use fastrand::Rng;
use image::RgbImage;
use tch::{Device, Kind, Tensor};

use super::augment::happens;
use super::example::Example;
use super::manifest::{Label, Row};
use super::{augment, light, patch, video};
use crate::recipe::Augment;

/// The chance that a photograph from outside the body is made to look as it would through a scope.
const THROUGH_SCOPE: f32 = 0.6;

pub struct Sample {
    /// `[5, H, W]`: the image, the lesion and the wall.
    pub stack: Tensor,
    pub label: Label,
    pub lesion_known: bool,
    pub wall_known: bool,
}

/// Reads rows at one size.
pub struct Sampler {
    size: InputSize,
    input: ModelInput,
}

impl Sampler {
    pub fn new(size: InputSize) -> Self {
        Self { size, input: ModelInput::new(size.width, size.height) }
    }

    pub fn plain(&mut self, row: &Row) -> anyhow::Result<Sample> {
        let example = Example::open(row)?;
        Ok(self.cut(&example, example.area, example.label))
    }

    /// `distractors` are the rows that lend stool and tools.
    pub fn augmented(
        &mut self,
        row: &Row,
        settings: &Augment,
        distractors: &[&Row],
        rng: &mut Rng,
    ) -> anyhow::Result<Sample> {
        let mut example = Example::open(row)?;
        if happens(settings.video, rng) {
            video::degrade(&mut example.image, rng)?;
        }
        let (rect, label) = augment::crop(&example, settings, rng);
        let mut sample = self.cut(&example, rect, label);
        if sample.lesion_known && !row.outside {
            sample.patch(settings, rng);
            if !distractors.is_empty() && happens(settings.distractors, rng) {
                let donor = self.plain(distractors[rng.usize(..distractors.len())])?;
                let donor = patch::image(&donor.stack).flip(rng.i64(1..=2));
                sample.replace(patch::add_distractor(&sample.stack, &donor, rng));
            }
        }
        if happens(settings.distant, rng) {
            sample.stack = augment::zoom_out(&sample.stack, rng);
        }
        sample.relight(settings, rng);
        if row.outside && !row.greyed && happens(THROUGH_SCOPE, rng) {
            let seen = light::through_scope(&patch::image(&sample.stack), rng);
            sample.stack = augment::with_border(patch::with_image(&sample.stack, seen), rng);
        }
        sample.stack = augment::reframe(sample.stack, settings, rng);
        Ok(sample)
    }

    fn cut(&mut self, example: &Example, rect: Rect, label: Label) -> Sample {
        let (height, width) = (i64::from(self.size.height), i64::from(self.size.width));
        let mut resized = |image: &RgbImage| {
            let mut values = vec![0.0_f32; 3 * (height * width) as usize];
            self.input.write(&Frame::from(image).crop(rect), &mut values);
            Tensor::from_slice(&values).view([3, height, width])
        };
        let [lesion, wall] = [&example.lesion, &example.wall].map(|mask| match mask {
            Some(mask) => resized(mask).narrow(0, 0, 1),
            None => Tensor::zeros([1, height, width], (Kind::Float, Device::Cpu)),
        });
        Sample {
            stack: Tensor::cat(&[resized(&example.image), lesion, wall], 0),
            label,
            lesion_known: example.lesion.is_some(),
            wall_known: example.drawn_wall().is_some(),
        }
    }
}

impl Sample {
    /// A patch that found no place leaves the picture as it is.
    fn replace(&mut self, patched: Option<Tensor>) {
        if let Some(patched) = patched {
            self.stack = patched;
        }
    }

    /// A class is judged by colour, so it is no longer known once that has changed.
    fn forget_class(&mut self) {
        if let Label::Class(_) = self.label {
            self.label = Label::AnyLesion;
        }
    }

    fn patch(&mut self, settings: &Augment, rng: &mut Rng) {
        if happens(settings.erase, rng)
            && let Some(erased) = patch::erase(&self.stack, rng)
        {
            self.stack = erased;
            self.label = Label::Normal;
        }
        if happens(settings.erase, rng) {
            self.replace(patch::erase_nothing(&self.stack, rng));
        }
        if self.label != Label::Normal && happens(settings.redden, rng) {
            self.stack = patch::redden(&self.stack, rng);
            self.forget_class();
        }
        if happens(settings.redden / 2.0, rng) {
            self.stack = patch::redden_nothing(&self.stack, rng);
        }
    }

    fn relight(&mut self, settings: &Augment, rng: &mut Rng) {
        let mut image = augment::recolour(&patch::image(&self.stack), settings, rng);
        if happens(settings.other_light, rng) {
            image = light::change_light(&image, rng);
            self.forget_class();
        }
        if happens(settings.exposure, rng) {
            image = light::expose(&image, rng);
        }
        if happens(settings.sharpen, rng) {
            image = light::sharpen(&image, rng);
        }
        if happens(settings.defocus, rng) {
            image = light::defocus(&image, rng);
            if self.label != Label::Normal {
                // Nobody could outline a lesion through such a blur.
                self.label = Label::Unknown;
                self.lesion_known = false;
                self.stack = patch::with_lesion(&self.stack, patch::lesion(&self.stack).zeros_like());
            }
        }
        self.stack = patch::with_image(&self.stack, image);
    }
}
