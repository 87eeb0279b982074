//! Which rows each step learns from, and their tensors.

use fastrand::Rng;
use tch::{Device, Kind, Tensor};

use super::manifest::{Label, Lesion, Row};
use super::paste;
use super::sample::{Sample, Sampler};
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
    pub inside: Tensor,
    /// `[N, classes]`: 1 for each class that the label leaves possible.
    pub classes: Tensor,
    /// The part of `lesion` that was pasted beside the image's own, and its class. Both are zero where there is none.
    pub guest: Tensor,
    pub guest_classes: Tensor,
}

/// What a training step's random changes need.
pub struct Augmentation<'a> {
    pub epoch: usize,
    pub rng: Rng,
    /// The rows that lend stool and tools.
    pub distractors: &'a [&'a Row],
}

impl Batch {
    /// Reads and stacks `rows` as the cart would see them.
    pub fn plain(recipe: &Recipe, rows: &[&Row], device: Device) -> anyhow::Result<Self> {
        Self::load(recipe, rows, None, device)
    }

    /// Reads and stacks `rows`, with the recipe's random changes if there is an `augmentation`.
    pub fn load(
        recipe: &Recipe,
        rows: &[&Row],
        mut augmentation: Option<Augmentation>,
        device: Device,
    ) -> anyhow::Result<Self> {
        let size = augmentation.as_ref().map_or(recipe.network.input, |step| recipe.input_at(step.epoch));
        let mut sampler = Sampler::new(size);
        let (mut stacks, mut flags, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let Sample { stack, label, lesion_known, wall_known } = match &mut augmentation {
                Some(step) => sampler.augmented(row, &recipe.augment, step.distractors, &mut step.rng)?,
                None => sampler.plain(row)?,
            };
            stacks.push(stack);
            flags.extend([lesion_known, wall_known, !row.outside].map(f32::from));
            labels.push(label);
        }
        let own = Tensor::stack(&stacks, 0).narrow(1, 3, 1);
        let mut guests = vec![None; rows.len()];
        if let Some(Augmentation { epoch, rng, .. }) = &mut augmentation {
            let classed: Vec<usize> = (0..rows.len())
                .filter(|&index| matches!(labels[index], Label::Class(_)) && rows[index].lesion != Lesion::NotAnnotated)
                .collect();
            let normal: Vec<usize> =
                (0..rows.len()).filter(|&index| labels[index] == Label::Normal && !rows[index].outside).collect();
            paste::fill_normals(&mut stacks, &mut labels, &normal, recipe.augment.paste, rng);
            if let Some(pairs) = recipe.augment.pairs.filter(|pairs| *epoch >= pairs.from_epoch) {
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
        let [flags, classes, guest_classes] = [flags, classes, guest_classes]
            .map(|values| Tensor::from_slice(&values).view([rows.len() as i64, -1]).to(device));
        let guest = (stack.narrow(1, 3, 1) - own.to(device)) * guest_classes.amax(1, false).view([-1, 1, 1, 1]);
        Ok(Self {
            task: Task::Joint,
            images: stack.narrow(1, 0, 3),
            lesion: stack.narrow(1, 3, 1),
            wall: stack.narrow(1, 4, 1),
            lesion_known: flags.select(1, 0),
            wall_known: flags.select(1, 1),
            inside: flags.select(1, 2),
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
