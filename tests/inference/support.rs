use std::fs;
use std::path::Path;

use endocart::inference::comparison::Answers;
use endocart::inference::cpu::CpuEngine;
use endocart::inference::engine::Engine;
use endocart::inference::model::{Model, sha256};
use endocart::model::card::{ModelFile, Precision};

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

pub fn answers(model: &Model, engine: &mut dyn Engine) -> Answers {
    Answers::on_the_phantom(&model.card, engine).unwrap()
}
