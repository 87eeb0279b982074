//! Builds and runs each engine that the cart may use, and compares its answers on the phantom with the CPU's.

use std::time::Instant;

use super::SEND_THE_FILE;
use crate::config::Config;
use crate::doctor::{Check, Topic};
use crate::inference::cache::Cache;
use crate::inference::comparison::{Agreement, Answers};
use crate::inference::model::Model;
use crate::inference::select::{self, Backend, Cpu, Loader};
use crate::inference::selftest;
use crate::inference::tensorrt::TensorRt;
use crate::model::card::{Mode, Precision};
use crate::os::machine::Machine;

const TOPIC: Topic = Topic("engine");

pub(super) fn compare_all(config: &Config, report: &mut impl FnMut(Check)) {
    let cpu = Cpu { threads: config.inference.threads };
    let tensorrt = TensorRt::open(Cache::new(&config.inference.cache));
    let mut backends: Vec<(Backend, &dyn Loader)> = vec![(Backend::Cpu, &cpu)];
    match &tensorrt {
        Ok(tensorrt) => backends.insert(0, (Backend::TensorRt, tensorrt)),
        Err(error) if Machine::this().is_jetson() => report(TOPIC.failure(error, "run `endocart doctor`")),
        Err(error) => report(TOPIC.warning(format!("TensorRT was not tried: {error:#}"), "run this on the Jetson")),
    }
    for mode in Mode::ALL {
        let models = match config.models.open(mode) {
            Ok(Some(models)) => models,
            Ok(None) => continue,
            Err(error) => return report(TOPIC.failure(error, "run `endocart check`")),
        };
        for &(backend, loader) in &backends {
            let model = models.for_backend(backend);
            for precision in select::precisions(model, backend, config.inference.precision) {
                let name = format!("{} on {backend} in {precision}", model.card.name);
                report(match compare(model, precision, loader, &cpu) {
                    Ok((agreement, timing)) if agreement.is_close() => {
                        TOPIC.ok(format!("{name}: {agreement}; {timing}"))
                    }
                    Ok((agreement, _)) => TOPIC.failure(format!("{name}: {agreement}"), SEND_THE_FILE),
                    Err(error) => TOPIC.failure(format!("{name}: {error:#}"), SEND_THE_FILE),
                });
            }
        }
    }
}

/// Against the model's truest precision on the CPU. Also says how long the engine took.
fn compare(model: &Model, precision: Precision, loader: &dyn Loader, cpu: &Cpu) -> anyhow::Result<(Agreement, String)> {
    let began = Instant::now();
    let mut engine = loader.load(model, precision, &mut |_| ())?;
    let loading = began.elapsed();
    selftest::check(model, &mut *engine)?;
    let found = Answers::on_the_phantom(&model.card, &mut *engine)?;
    let truest = if model.offers(Precision::Fp32) { Precision::Fp32 } else { precision };
    let expected = Answers::on_the_phantom(&model.card, &mut *cpu.load(model, truest, &mut |_| ())?)?;
    Ok((found.agreement_with(&expected), format!("it passes its self-test, and took {loading:.1?} to build or load")))
}
