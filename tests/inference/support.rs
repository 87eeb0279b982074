use std::fs;
use std::path::Path;

use endocart::inference::cpu::CpuEngine;
use endocart::inference::engine::Engine;
use endocart::inference::model::{Model, sha256};
use endocart::model::card::{Mode, ModelFile, Precision};
use endocart::model::outputs::likeliest;
use endocart::phantom::{self, Still};
use endocart::pixels::input::ModelInput;

/// Every card in `engines/`.
pub fn models() -> Vec<Model> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("engines")).unwrap();
    let mut cards: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    cards.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    cards.sort();
    assert!(!cards.is_empty(), "engines/ holds no card");
    cards.iter().map(|card| Model::open(card).unwrap()).collect()
}

pub fn small_colon_model() -> Model {
    Model::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("engines/colon.toml")).unwrap()
}

/// A model in `folder` with the small colon model's card, no reference, and `bytes` as its only file.
pub fn model_with(folder: &Path, precision: Precision, bytes: &[u8]) -> Model {
    fs::write(folder.join("model.onnx"), bytes).unwrap();
    let mut card = small_colon_model().card;
    card.files = [(precision, ModelFile { path: "model.onnx".into(), sha256: sha256(bytes) })].into();
    card.reference = None;
    Model::in_folder(card, folder)
}

pub fn on_cpu(model: &Model, precision: Precision) -> CpuEngine {
    CpuEngine::load(&model.card, &model.onnx(precision).unwrap(), 1).unwrap()
}

/// Phantom stills with a lesion in view.
pub fn stills(mode: Mode) -> Vec<Still> {
    let still = |seed| match mode {
        Mode::Colon => phantom::colon::still(seed),
        Mode::Eus => phantom::eus::still(seed),
    };
    (0..).map(still).filter(|still| still.lesion_box().is_some()).take(12).collect()
}

/// What an engine makes of some stills, over all cells of all their maps.
#[derive(Default)]
pub struct Answers {
    pub marked: Vec<bool>,
    pub truth: Vec<bool>,
    pub classes: Vec<Option<usize>>,
}

pub fn answers(model: &Model, engine: &mut dyn Engine, stills: &[Still]) -> Answers {
    let mut input = ModelInput::new(model.card.input.width, model.card.input.height);
    let mut answers = Answers::default();
    for still in stills {
        input.write(&(&still.image).into(), engine.input());
        let outputs = engine.run().unwrap();
        let lesion = &outputs.lesion;
        let truth = image::imageops::thumbnail(&still.lesion, lesion.width as u32, lesion.height as u32);
        answers.marked.extend(lesion.values.iter().map(|&value| f64::from(value) >= model.card.thresholds.lesion));
        answers.truth.extend(truth.iter().map(|&shade| shade > 127));
        answers.classes.push(outputs.classes.as_ref().and_then(|classes| likeliest(&classes.values)));
    }
    answers
}

/// NaN for two empty masks, so that marking nothing passes no comparison.
pub fn dice(a: &[bool], b: &[bool]) -> f64 {
    let both = a.iter().zip(b).filter(|&(&a, &b)| a && b).count();
    2.0 * both as f64 / a.iter().chain(b).filter(|&&cell| cell).count() as f64
}
