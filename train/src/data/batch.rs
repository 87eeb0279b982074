//! Which rows each step learns from, and their tensors.

use endocart::picture::frame::Frame;
use endocart::picture::input::ModelInput;
use fastrand::Rng;
use image::RgbImage;
use tch::{Device, Kind, Tensor};

use super::augment::happens;
use super::example::Example;
use super::manifest::{Label, Lesion, Row};
use super::{augment, paste, video};
use crate::recipe::{NetworkRecipe, Recipe, Schedule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Joint,
    Classify,
    Localise,
}

/// The steps of one epoch. They follow from the seed and the epoch alone, so a resumed run sees the same.
pub fn plan<'a>(rows: &[&'a Row], schedule: &Schedule, epoch: usize) -> Vec<(Task, Vec<&'a Row>)> {
    // Each row's turns are spread evenly over the epochs, and the rows are out of step with each other.
    let turns = |index: usize, row: &Row| {
        let by = |epoch: usize| ((epoch + index) as f64 * row.repeat) as usize;
        by(epoch + 1) - by(epoch)
    };
    let mut rows: Vec<&Row> =
        rows.iter().enumerate().flat_map(|(index, &row)| std::iter::repeat_n(row, turns(index, row))).collect();
    Rng::with_seed(schedule.seed ^ (epoch as u64) << 32).shuffle(&mut rows);
    let batches = |wanted: fn(&Row) -> bool| -> Vec<Vec<&Row>> {
        let rows: Vec<&Row> = rows.iter().copied().filter(|row| wanted(row)).collect();
        rows.chunks_exact(schedule.batch.min(rows.len()).max(2)).map(Vec::from).collect()
    };
    let Some(alternate) = schedule.alternate else {
        return batches(|_| true).into_iter().map(|batch| (Task::Joint, batch)).collect();
    };
    let mut masked = batches(|row| row.lesion != Lesion::NotAnnotated).into_iter().cycle();
    let mut steps = Vec::new();
    for (number, batch) in (1_usize..).zip(batches(|row| matches!(row.label, Label::Normal | Label::Class(_)))) {
        steps.push((Task::Classify, batch));
        if epoch >= alternate.classifier_epochs && number.is_multiple_of(alternate.class_steps) {
            steps.extend(masked.next().map(|batch| (Task::Localise, batch)));
        }
    }
    steps
}

pub struct Batch {
    pub task: Task,
    /// `[N, 3, H, W]`.
    pub images: Tensor,
    /// `[N, 1, H, W]`; zero where not known.
    pub lesion: Tensor,
    pub wall: Tensor,
    /// `[N]`, 1 or 0.
    pub lesion_known: Tensor,
    pub wall_known: Tensor,
    /// `[N, classes]`: 1 for each class that the label leaves possible.
    pub classes: Tensor,
    /// The part of `lesion` that was pasted beside the image's own, and its class. Both are zero where there is none.
    pub guest: Tensor,
    pub guest_classes: Tensor,
}

impl Batch {
    /// Reads and stacks `rows` as the cart would see them.
    pub fn plain(recipe: &Recipe, rows: &[&Row], device: Device) -> anyhow::Result<Self> {
        Self::load(recipe, rows, None, device)
    }

    /// Reads and stacks `rows`. For training, in an epoch and with a source of chance, they are augmented.
    pub fn load(
        recipe: &Recipe,
        rows: &[&Row],
        training: Option<(usize, Rng)>,
        device: Device,
    ) -> anyhow::Result<Self> {
        let (epoch, mut rng) = training.unzip();
        let size = epoch.map_or(recipe.network.input, |epoch| recipe.input_at(epoch));
        let mut input = ModelInput::new(size.width, size.height);
        let (mut stacks, mut known, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let mut example = Example::open(row)?;
            if let Some(rng) = &mut rng
                && happens(recipe.augment.video, rng)
            {
                video::degrade(&mut example.image, rng)?;
            }
            let (rect, label) = match &mut rng {
                Some(rng) => augment::crop(&example, &recipe.augment, rng),
                None => (example.area, example.label),
            };
            let mut prepare = |image: Option<&RgbImage>| {
                let mut values = vec![0.0_f32; 3 * (size.width * size.height) as usize];
                if let Some(image) = image {
                    input.write(&Frame::from(image).crop(rect), &mut values);
                }
                Tensor::from_slice(&values).view([3, size.height.into(), size.width.into()])
            };
            let [lesion, wall] = [&example.lesion, &example.wall].map(|mask| prepare(mask.as_ref()).narrow(0, 0, 1));
            let image = prepare(Some(&example.image));
            stacks.push(match &mut rng {
                Some(rng) => {
                    let image = augment::recolour(&image, &recipe.augment, rng);
                    augment::reframe(Tensor::cat(&[image, lesion, wall], 0), &recipe.augment, rng)
                }
                None => Tensor::cat(&[image, lesion, wall], 0),
            });
            known.extend([example.lesion.is_some(), example.wall.is_some()].map(f32::from));
            labels.push(label);
        }
        let own = Tensor::stack(&stacks, 0).narrow(1, 3, 1);
        let mut guests = vec![None; rows.len()];
        if let Some((epoch, rng)) = epoch.zip(rng.as_mut()) {
            let classed: Vec<usize> = (0..rows.len())
                .filter(|&index| matches!(labels[index], Label::Class(_)) && rows[index].lesion != Lesion::NotAnnotated)
                .collect();
            paste::fill_normals(&mut stacks, &mut labels, recipe.augment.paste, rng);
            if let Some(pairs) = recipe.augment.pairs.filter(|pairs| epoch >= pairs.from_epoch) {
                guests = paste::make_pairs(&mut stacks, &classed, pairs.chance, rng);
            }
        }
        let possible = |label| possible_classes(label, &recipe.network);
        let classes = labels.iter().flat_map(|&label| possible(label)).collect();
        let of_guest = |guest: &Option<usize>| {
            let present = f32::from(guest.is_some());
            possible(guest.map_or(Label::Unknown, |donor| labels[donor])).map(move |possible| possible * present)
        };
        let guest_classes = guests.iter().flat_map(of_guest).collect();
        let stack = Tensor::stack(&stacks, 0).to(device);
        let [known, classes, guest_classes] = [known, classes, guest_classes]
            .map(|values| Tensor::from_slice(&values).view([rows.len() as i64, -1]).to(device));
        let guest = (stack.narrow(1, 3, 1) - own.to(device)) * guest_classes.amax(1, false).view([-1, 1, 1, 1]);
        Ok(Self {
            task: Task::Joint,
            images: stack.narrow(1, 0, 3),
            lesion: stack.narrow(1, 3, 1),
            wall: stack.narrow(1, 4, 1),
            lesion_known: known.select(1, 0),
            wall_known: known.select(1, 1),
            classes,
            guest,
            guest_classes,
        })
    }

    /// `[N]`: 1 where a lesion is marked.
    pub fn has_lesion(&self) -> Tensor {
        self.lesion.amax([1, 2, 3], false).gt(0.5).to_kind(Kind::Float)
    }
}

fn possible_classes(label: Label, network: &NetworkRecipe) -> impl Iterator<Item = f32> {
    let normal = network.normal_class();
    (0..network.classes.len()).map(move |class| {
        f32::from(match label {
            Label::Unknown => true,
            Label::Normal => normal.is_none_or(|normal| class == normal),
            Label::AnyLesion => Some(class) != normal,
            Label::Class(labelled) => class == labelled,
        })
    })
}

/// About `count` unchanged images, spread over `rows`, in batches that each mix all sets.
pub fn sample_images(recipe: &Recipe, rows: &[&Row], count: usize, device: Device) -> anyhow::Result<Vec<Tensor>> {
    let mut rows = rows.to_vec();
    Rng::with_seed(recipe.schedule.seed).shuffle(&mut rows);
    rows.truncate(count);
    rows.chunks(8).map(|rows| Ok(Batch::plain(recipe, rows, device)?.images)).collect()
}
