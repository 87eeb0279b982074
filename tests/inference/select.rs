use anyhow::{anyhow, ensure};
use endocart::inference::by_backend::ModelsByBackend;
use endocart::inference::engine::Engine;
use endocart::inference::model::Model;
use endocart::inference::select::Backend::{self, Cpu, TensorRt};
use endocart::inference::select::{self, Backends, EngineChoice, EngineId, LoadStage, Loader, Settings};
use endocart::model::card::Precision::{self, Fp16, Fp32, Int8};
use endocart::model::card::{InputSize, Mode};
use endocart::model::outputs::{Map, Outputs};
use endocart::pipeline::analyser::{Analyser, Untimed};
use endocart::pipeline::routing::Target;

use crate::support::model_with;

/// A back end that is sound in some precisions, answers NaN in others, and cannot load the rest.
struct Scripted {
    sound: &'static [Precision],
    nan: &'static [Precision],
}

struct Constant(Vec<f32>, Outputs);

impl Loader for Scripted {
    fn load(
        &self,
        model: &Model,
        precision: Precision,
        _: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Box<dyn Engine>> {
        ensure!(self.sound.contains(&precision) || self.nan.contains(&precision), "out of memory");
        let value = if self.nan.contains(&precision) { f32::NAN } else { 0.0 };
        let outputs = Outputs { lesion: Map { width: 1, height: 1, values: vec![value] }, ..Outputs::default() };
        let size = model.card.input;
        Ok(Box::new(Constant(vec![0.0; (3 * size.width * size.height) as usize], outputs)))
    }
}

impl Engine for Constant {
    fn input(&mut self) -> &mut [f32] {
        self.0.fill(f32::NAN);
        &mut self.0
    }

    fn run(&mut self) -> anyhow::Result<&Outputs> {
        ensure!(self.0.iter().all(|value| value.is_finite()), "the input was written at another size");
        Ok(&self.1)
    }
}

const ALL: &[Precision] = &[Int8, Fp16, Fp32];

fn loader(sound: &'static [Precision], nan: &'static [Precision]) -> Box<dyn Loader> {
    Box::new(Scripted { sound, nan })
}

/// What a machine makes of a model with one file of `stored` precision, when INT8 is wanted.
fn choose(machine: Backends, stored: Precision) -> anyhow::Result<EngineChoice> {
    let folder = tempfile::tempdir().unwrap();
    Ok(machine.load(&(&model_with(folder.path(), stored, b"")).into(), Int8, &[], &mut |_| ())?.1)
}

fn jetson(tensorrt: anyhow::Result<Box<dyn Loader>>) -> Backends {
    Backends { tensorrt: Some(tensorrt), cpu: Some(loader(ALL, &[])) }
}

fn choice(backend: Backend, precision: Precision, fallback: Option<&str>) -> EngineChoice {
    EngineChoice { backend, precision, fallback: fallback.map(Into::into) }
}

#[test]
fn a_jetson_steps_from_int8_to_fp16_to_the_cpu_and_says_why() {
    let cases = [
        (Ok(loader(ALL, &[])), choice(TensorRt, Int8, None)),
        (Ok(loader(&[Fp16], &[Int8])), choice(TensorRt, Fp16, Some("TensorRT int8 failed self-test"))),
        (Ok(loader(&[], &[Fp16])), choice(Cpu, Int8, Some("TensorRT int8 failed to load"))),
        (Err(anyhow!("no driver")), choice(Cpu, Int8, Some("TensorRT unavailable"))),
    ];
    for (tensorrt, expected) in cases {
        assert_eq!(choose(jetson(tensorrt), Int8).unwrap(), expected);
    }
}

#[test]
fn the_card_and_the_input_size_follow_the_model_that_really_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let [large, small] = [("large", 64, 0.9), ("small", 32, 0.6)].map(|(name, side, peak)| {
        let mut model = model_with(folder.path(), Int8, b"");
        model.card.name = name.into();
        model.card.input = InputSize { width: side, height: side };
        model.card.thresholds.peak = peak;
        model
    });
    let by_backend = ModelsByBackend { tensorrt: large.clone(), cpu: small.clone() };
    let cases = [
        (jetson(Ok(loader(ALL, &[]))), &large),
        (jetson(Ok(loader(&[Fp16], &[Int8]))), &large),
        (jetson(Ok(loader(&[], ALL))), &small),
        (jetson(Err(anyhow!("no driver"))), &small),
        (Backends { tensorrt: None, cpu: Some(loader(ALL, &[])) }, &small),
    ];
    for (machine, expected) in cases {
        let (engine, choice) = machine.load(&by_backend, Int8, &[], &mut |_| ()).unwrap();
        let mut analyser = Analyser::new(&by_backend, engine, choice);
        assert_eq!(analyser.card, expected.card);
        let picture = image::RgbImage::new(100, 80);
        analyser
            .analyse(&(&picture).into(), Target::new(Mode::Colon, euclid::rect(0, 0, 100, 80)), &mut Untimed)
            .unwrap();
    }
    let names = |setting| by_backend.possible(setting).iter().map(|model| &*model.card.name).collect::<Vec<_>>();
    assert_eq!([Backend::Auto, TensorRt, Cpu].map(names), [vec!["large", "small"], vec!["large"], vec!["small"]]);
}

#[test]
fn an_engine_that_keeps_crashing_gives_way_to_the_next_and_the_cpu_is_the_last_resort() {
    let folder = tempfile::tempdir().unwrap();
    let models = ModelsByBackend::from(&model_with(folder.path(), Int8, b""));
    let without = |mode, engines: &[(Backend, Precision)]| {
        let unreliable: Vec<_> =
            engines.iter().map(|&(backend, precision)| EngineId { mode, backend, precision }).collect();
        jetson(Ok(loader(ALL, &[]))).load(&models, Int8, &unreliable, &mut |_| ()).unwrap().1
    };
    let order = [(TensorRt, Int8), (TensorRt, Fp16), (Cpu, Int8), (Cpu, Fp32), (Cpu, Int8)];
    for (crashed, &(backend, precision)) in order.iter().enumerate().skip(1) {
        let expected = choice(backend, precision, Some("TensorRT int8 kept crashing"));
        assert_eq!(without(Mode::Colon, &order[..crashed]), expected);
    }
    assert_eq!(without(Mode::Eus, &order), choice(TensorRt, Int8, None), "another model's crashes were counted");
}

#[test]
fn without_a_gpu_the_cpu_is_no_fallback_until_it_steps_to_fp32() {
    let desktop = |cpu| Backends { tensorrt: None, cpu: Some(cpu) };
    assert_eq!(choose(desktop(loader(ALL, &[])), Int8).unwrap(), choice(Cpu, Int8, None));
    let stepped = choose(desktop(loader(ALL, &[Int8])), Int8).unwrap();
    assert_eq!(stepped, choice(Cpu, Fp32, Some("CPU int8 failed self-test")));
}

#[test]
fn a_model_with_no_int8_file_runs_in_floating_point_and_that_is_no_fallback() {
    let desktop = || Backends { tensorrt: None, cpu: Some(loader(ALL, &[])) };
    assert_eq!(choose(jetson(Ok(loader(ALL, &[]))), Fp32).unwrap(), choice(TensorRt, Fp16, None));
    assert_eq!(choose(desktop(), Fp32).unwrap(), choice(Cpu, Fp32, None));
    assert_eq!(choose(desktop(), Fp16).unwrap(), choice(Cpu, Fp16, None));
}

#[test]
fn when_nothing_passes_the_error_gives_each_back_ends_reason() {
    let machine = Backends { tensorrt: Some(Err(anyhow!("no driver"))), cpu: Some(loader(&[], ALL)) };
    let error = choose(machine, Int8).unwrap_err().to_string();
    assert!(error.contains("no driver") && error.contains("NaN"), "{error}");
}

#[test]
fn a_file_that_does_not_match_its_hash_is_never_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let model = model_with(folder.path(), Int8, b"as exported");
    std::fs::write(folder.path().join("model.onnx"), b"as copied").unwrap();
    for precision in [Int8, Fp16] {
        let error = select::load(&(&model).into(), &Settings { precision, ..Settings::default() }, &[], &mut |_| ())
            .err()
            .unwrap();
        assert!(error.to_string().starts_with("model.onnx does not match the SHA-256"), "{error}");
    }
}

#[test]
fn asking_for_tensorrt_by_name_never_yields_the_cpu() {
    let folder = tempfile::tempdir().unwrap();
    let _turn = crate::turn::take();
    let settings = Settings { backend: TensorRt, cache: folder.path().into(), ..Settings::default() };
    let model = model_with(folder.path(), Int8, b"not a model");
    let error = select::load(&(&model).into(), &settings, &[], &mut |_| ()).err().unwrap();
    let error = error.to_string();
    assert!(error.starts_with("TensorRT ") && !error.contains("CPU"), "{error}");
}
