//! The training loop.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use fastrand::Rng;
use tch::{Device, Tensor};

use crate::checkpoint::{self, Checkpoint, RunIdentity};
use crate::data::batch::{Augmentation, Batch, plan};
use crate::data::manifest::{Row, Split};
use crate::data::{self, Set};
use crate::network::Learner;
use crate::network::losses::Terms;
use crate::network::run::Pass;
use crate::network::weights::Weights;
use crate::optimiser::{self, Optimiser};
use crate::progress::Progress;
use crate::recipe::Recipe;
use crate::{average, start};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(180);

pub struct Trainer<'a> {
    recipe: &'a Recipe,
    run: &'a Path,
    training: Vec<&'a Row>,
    validation: Vec<&'a Row>,
    identity: RunIdentity,
    pub learner: Learner,
    pub weights: Weights,
    average: Option<Weights>,
    optimiser: Optimiser,
    /// Steps are left out, evenly, if that is what it takes to end within this time.
    pub time_limit: Option<Duration>,
}

impl<'a> Trainer<'a> {
    /// Picks up the checkpoint in the folder `run`, or starts as the recipe says.
    pub fn new(
        recipe: &'a Recipe,
        learner: Learner,
        sets: &'a [Set],
        run: &'a Path,
        device: Device,
    ) -> anyhow::Result<Self> {
        let (training, validation) = (data::rows(sets, Split::Train), data::rows(sets, Split::Validation));
        data::check_images(sets)?;
        let identity = RunIdentity::of(recipe, &training)?;
        ensure!(identity.total_steps > 0, "there are too few training images with the labels that the schedule needs");
        log::info!("{} training and {} validation images, on {device:?}", training.len(), validation.len());

        std::fs::create_dir_all(run).with_context(|| format!("cannot create {}", run.display()))?;
        tch::manual_seed(recipe.schedule.seed as i64);
        let weights = Weights::random(&learner.network, device);
        weights.freeze(|name| {
            recipe.network.backbone.level(name).is_some_and(|level| level <= recipe.schedule.frozen_stages)
        });
        let average = recipe.schedule.average.map(|_| weights.copy());
        let mut optimiser = Optimiser::new(recipe.schedule.optimiser, &weights);
        if checkpoint::path(run).exists() {
            let checkpoint = Checkpoint::open_for(run, identity)?;
            checkpoint.restore_weights(&weights)?;
            average.iter().try_for_each(|average| checkpoint.restore_result(average))?;
            checkpoint.restore_optimiser(&mut optimiser)?;
            log::info!("resuming at step {} of {}", optimiser.steps, identity.total_steps);
        } else {
            start::apply(recipe, &learner.network, &weights, &training)?;
            average.iter().try_for_each(|average| average.fill(&weights.0, |_| true))?;
        }
        Ok(Self { recipe, run, training, validation, identity, learner, weights, average, optimiser, time_limit: None })
    }

    /// Trains to the end of the schedule, or until `last_step` steps are done. Says whether the run is complete.
    pub fn train(&mut self, last_step: Option<usize>) -> anyhow::Result<bool> {
        let (recipe, device, rows) = (self.recipe, self.weights.device(), self.training.clone());
        let (first, total) = (self.optimiser.steps, self.identity.total_steps);
        let last = last_step.map_or(total, |last| last.min(total));
        let mut progress = Progress::new(first, total);
        let (began, time_limit) = (Instant::now(), self.time_limit);
        let is_late = move |step: usize| {
            time_limit
                .is_some_and(|limit| began.elapsed() > limit.mul_f64((step + 1 - first) as f64 / (last - first) as f64))
        };
        let (mut saved, mut waited, mut taken) = (began, Duration::ZERO, 0);
        std::thread::scope(|scope| {
            let (sender, batches) = sync_channel(2);
            scope.spawn(move || {
                let distractors: Vec<&Row> = rows.iter().copied().filter(|row| row.lends_distractors).collect();
                let steps = (0..recipe.schedule.epochs).flat_map(|epoch| {
                    let steps = plan(&rows, &recipe.schedule, epoch);
                    let count = steps.len();
                    (1..).zip(steps).map(move |(number, step)| (step, epoch, number == count))
                });
                steps.enumerate().take(last).skip(first).try_for_each(|(step, ((task, rows), epoch, ends_epoch))| {
                    if is_late(step) && step + 1 < last && !ends_epoch {
                        return Some(());
                    }
                    let rng = Rng::with_seed(recipe.schedule.seed.rotate_left(32) ^ step as u64);
                    let augmentation = Augmentation { epoch, rng, distractors: &distractors };
                    let batch = Batch::load(recipe, &rows, Some(augmentation), device);
                    sender
                        .send((step, batch.map(|batch| Batch { task, ..batch }), ends_epoch.then_some(epoch + 1)))
                        .ok()
                })
            });
            let receive = || {
                let asked = Instant::now();
                batches.recv().ok().inspect(|_| waited += asked.elapsed())
            };
            for (step, batch, ends_epoch) in std::iter::from_fn(receive) {
                progress.step(step + 1, self.step(step, &batch?)?);
                taken += 1;
                if let Some(epoch) = ends_epoch {
                    progress.end_epoch(epoch, &self.validate()?);
                }
                if saved.elapsed() > CHECKPOINT_INTERVAL {
                    self.save()?;
                    saved = Instant::now();
                }
            }
            self.save()?;
            let share = 100.0 * waited.as_secs_f64() / began.elapsed().as_secs_f64();
            log::info!(
                "took {taken} of {} steps, and waited for data {share:.1}% of the time",
                last.saturating_sub(first)
            );
            Ok(self.optimiser.steps == total)
        })
    }

    fn save(&self) -> anyhow::Result<()> {
        checkpoint::save(self.run, self.identity, &self.weights, self.average.as_ref(), &self.optimiser)
    }

    fn losses(&self, batch: &Batch, pass: Pass) -> Terms {
        (self.learner.loss)(self.recipe, &self.learner.network.run(&self.weights, &batch.images, pass), batch)
    }

    fn step(&mut self, step: usize, batch: &Batch) -> anyhow::Result<f64> {
        let before = std::mem::replace(&mut self.optimiser.steps, step);
        let terms = self.losses(batch, Pass::training(self.weights.device()));
        let loss: Tensor = terms.into_iter().map(|(_, term)| term).sum();
        let value = loss.double_value(&[]);
        ensure!(value.is_finite(), "the loss is no longer a number; lower the rate and start a new run");
        loss.backward();
        let schedule = &self.recipe.schedule;
        let rate = schedule.rate_at(self.optimiser.steps as f64 / self.identity.total_steps as f64);
        if let Some(longest) = schedule.clip {
            optimiser::clip(&self.weights, longest);
        }
        self.optimiser.step(&self.weights, |name| rate * self.recipe.rate_share(name), schedule.weight_decay);
        if let Some((average, epochs)) = self.average.as_ref().zip(schedule.average) {
            let horizon = epochs * self.identity.total_steps as f64 / schedule.epochs as f64;
            average::update(average, &self.weights, before..step + 1, horizon);
        }
        Ok(value)
    }

    /// The mean of each loss term on the validation images.
    fn validate(&self) -> anyhow::Result<BTreeMap<&'static str, f64>> {
        let _no_gradients = tch::no_grad_guard();
        let device = self.weights.device();
        let mut means = BTreeMap::new();
        for rows in self.validation.chunks(self.recipe.schedule.batch) {
            let batch = Batch::plain(self.recipe, rows, device)?;
            for (name, term) in self.losses(&batch, Pass { norm_momentum: None, ..Pass::training(device) }) {
                *means.entry(name).or_default() +=
                    term.double_value(&[]) * rows.len() as f64 / self.validation.len() as f64;
            }
        }
        Ok(means)
    }
}
