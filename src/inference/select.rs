//! Chooses a back end and a precision for a model, loads it, and steps down until one passes the self-test.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};

use super::by_backend::ModelsByBackend;
use super::cpu::CpuEngine;
use super::engine::Engine;
use super::model::{Model, ModelError};
use super::{cache, selftest};
use crate::model::card::{Mode, Precision};
use crate::os::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Auto,
    TensorRt,
    Cpu,
}

/// The `[inference]` table of the configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "crate::text::any_case")]
    pub backend: Backend,
    #[serde(deserialize_with = "crate::text::any_case")]
    pub precision: Precision,
    /// Threads of the CPU back end.
    pub threads: usize,
    /// Where TensorRT's plans are kept.
    pub cache: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self { backend: Backend::Auto, precision: Precision::Int8, threads: 1, cache: cache::default_folder() }
    }
}

/// What loading is busy with, for the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoadStage {
    Loading,
    /// Says which engine a crash from here on is to be blamed on.
    Trying(EngineId),
    /// TensorRT is building a plan, which can take minutes.
    Building,
}

/// One way to run one mode's model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineId {
    pub mode: Mode,
    /// Never `Auto`.
    pub backend: Backend,
    pub precision: Precision,
}

/// What runs a model in the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineChoice {
    /// Never `Auto`.
    pub backend: Backend,
    pub precision: Precision,
    /// Why this is not what the settings asked for, in a few words for the screen. The log has the rest.
    pub fallback: Option<String>,
}

/// A back end that is ready to load models.
pub trait Loader {
    fn load(
        &self,
        model: &Model,
        precision: Precision,
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Box<dyn Engine>>;
}

/// The back ends that a machine offers.
pub struct Backends {
    /// `None` where TensorRT is neither there nor expected, and an error where it should have been there.
    pub tensorrt: Option<anyhow::Result<Box<dyn Loader>>>,
    /// `None` where the settings rule it out.
    pub cpu: Option<Box<dyn Loader>>,
}

/// Returns an engine that has passed the self-test. It runs the model for the back end in the [`EngineChoice`].
/// `unreliable` are the engines that have crashed too often.
pub fn load(
    models: &ModelsByBackend,
    settings: &Settings,
    unreliable: &[EngineId],
    stage: &mut dyn FnMut(LoadStage),
) -> anyhow::Result<(Box<dyn Engine>, EngineChoice)> {
    stage(LoadStage::Loading);
    let (engine, choice) = Backends::probe(settings).load(models, settings.precision, unreliable, stage)?;
    let card = &models.for_backend(choice.backend).card;
    let simulated = if card.simulated { ", trained on simulated images," } else { "" };
    log::info!("`{}`{simulated} runs on {} in {}", card.name, choice.backend, choice.precision);
    Ok((engine, choice))
}

/// Fails if the settings allow only TensorRT, and this machine cannot open it.
pub fn check_backend(settings: &Settings) -> anyhow::Result<()> {
    if settings.backend == Backend::TensorRt {
        open_tensorrt(settings).context("[inference] backend is \"tensorrt\"")?;
    }
    Ok(())
}

/// Fails if no back end can load the model and pass its self-test. The CPU is asked first whatever the settings
/// say, since it answers in seconds and a TensorRT build takes minutes.
pub fn check_model(models: &ModelsByBackend, settings: &Settings) -> anyhow::Result<()> {
    let model = if settings.backend == Backend::TensorRt { &models.tensorrt } else { &models.cpu };
    let try_on = |backends: Backends| backends.load(&model.into(), settings.precision, &[], &mut |_| ()).map(drop);
    let on_cpu = try_on(Backends { tensorrt: None, cpu: Some(Box::new(Cpu { threads: 1 })) });
    if on_cpu.is_ok() || settings.backend == Backend::Cpu {
        return on_cpu;
    }
    match open_tensorrt(settings) {
        Ok(tensorrt) => try_on(Backends { tensorrt: Some(Ok(tensorrt)), cpu: None }),
        Err(_) => on_cpu,
    }
}

impl Backends {
    fn probe(settings: &Settings) -> Self {
        let tensorrt = match (settings.backend != Backend::Cpu).then(|| open_tensorrt(settings)) {
            Some(Err(error)) if settings.backend == Backend::Auto && !Machine::this().is_jetson() => {
                log::info!("TensorRT is not used: {error:#}");
                None
            }
            opened => opened,
        };
        let cpu = (settings.backend != Backend::TensorRt).then(|| Box::new(Cpu { threads: settings.threads }) as _);
        Self { tensorrt, cpu }
    }

    /// Steps down through back ends and precisions until an engine passes its self-test.
    pub fn load(
        self,
        models: &ModelsByBackend,
        wanted: Precision,
        unreliable: &[EngineId],
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<(Box<dyn Engine>, EngineChoice)> {
        let mut failures = Failures::default();
        let tensorrt = self.tensorrt.transpose().unwrap_or_else(|error| {
            failures.note(Backend::TensorRt, "TensorRT unavailable".into(), error);
            None
        });
        let mut steps = VecDeque::new();
        for (backend, loader) in [(Backend::TensorRt, &tensorrt), (Backend::Cpu, &self.cpu)] {
            let Some(loader) = loader else { continue };
            let model = models.for_backend(backend);
            for precision in precisions(model, backend, wanted) {
                let id = EngineId { mode: model.card.mode, backend, precision };
                steps.push_back((loader, id, unreliable.contains(&id)));
            }
        }
        while let Some((loader, id, is_unreliable)) = steps.pop_front() {
            let EngineId { backend, precision, .. } = id;
            if is_unreliable {
                failures.note(backend, format!("{backend} {precision} kept crashing"), anyhow!("it is stepped past"));
                // A crash on the GPU can cost a build each time. The CPU is the last resort, and is always tried again.
                if backend == Backend::Cpu {
                    steps.push_back((loader, id, false));
                }
                continue;
            }
            stage(LoadStage::Trying(id));
            let model = models.for_backend(backend);
            let loaded = loader.load(model, precision, stage).and_then(|mut engine| {
                selftest::check(model, &mut *engine)?;
                Ok(engine)
            });
            match loaded {
                Ok(engine) => return Ok((engine, EngineChoice { backend, precision, fallback: failures.briefly() })),
                Err(error) if is_damaged_model(&error) => return Err(error),
                Err(error) => {
                    let what = if error.is::<selftest::Failure>() { "failed self-test" } else { "failed to load" };
                    failures.note(backend, format!("{backend} {precision} {what}"), error);
                }
            }
        }
        Err(failures.into_error())
    }
}

/// The precisions to try on a back end: the wanted one if the model has it, then the safe one.
pub fn precisions(model: &Model, backend: Backend, wanted: Precision) -> Vec<Precision> {
    // The CPU computes an FP16 file in float32 anyway, so there it only loses accuracy.
    let full = (backend == Backend::Cpu || wanted == Precision::Fp32) && model.offers(Precision::Fp32);
    let mut precisions = vec![wanted, if full { Precision::Fp32 } else { Precision::Fp16 }];
    precisions.dedup();
    precisions.retain(|&precision| model.offers(precision));
    precisions
}

/// No other back end or precision can mend the model's own files.
fn is_damaged_model(error: &anyhow::Error) -> bool {
    use selftest::Failure;
    matches!(error.downcast_ref(), Some(ModelError::File { .. } | ModelError::Hash { .. }))
        || matches!(error.downcast_ref(), Some(Failure::Model(_) | Failure::Picture { .. }))
}

/// The first failure on each back end. Those after it are mostly the same fault again, and are only logged.
#[derive(Default)]
struct Failures(Vec<(Backend, String, anyhow::Error)>);

impl Failures {
    fn note(&mut self, backend: Backend, brief: String, error: anyhow::Error) {
        log::warn!("{brief}: {error:#}");
        if self.0.iter().all(|(noted, ..)| *noted != backend) {
            self.0.push((backend, brief, error));
        }
    }

    fn briefly(self) -> Option<String> {
        self.0.into_iter().next().map(|(_, brief, _)| brief)
    }

    fn into_error(self) -> anyhow::Error {
        let reasons: Vec<_> = self.0.iter().map(|(_, brief, error)| format!("{brief}: {error:#}")).collect();
        anyhow!(reasons.join("; and "))
    }
}

pub struct Cpu {
    pub threads: usize,
}

impl Loader for Cpu {
    fn load(
        &self,
        model: &Model,
        precision: Precision,
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Box<dyn Engine>> {
        stage(LoadStage::Loading);
        Ok(Box::new(CpuEngine::load(&model.card, &model.onnx(precision)?, self.threads)?))
    }
}

#[cfg(feature = "tensorrt")]
fn open_tensorrt(settings: &Settings) -> anyhow::Result<Box<dyn Loader>> {
    Ok(Box::new(super::tensorrt::TensorRt::open(cache::Cache::new(&settings.cache))?))
}

#[cfg(not(feature = "tensorrt"))]
fn open_tensorrt(_: &Settings) -> anyhow::Result<Box<dyn Loader>> {
    Err(anyhow!("this program is built without the `tensorrt` feature"))
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::TensorRt => "TensorRT",
            Self::Cpu => "CPU",
        })
    }
}
