//! Whole runs of the real binary on phantom stills.

use endocart::inference::cpu::CpuEngine;
use endocart::inference::engine::Engine;
use endocart::inference::model::Model;
use endocart::inference::onnx::{self, proto};
use endocart::model::card::{Mode, Precision};
use endocart::model::outputs::Outputs;
use endocart::pixels::input::ModelInput;
use endocart::pixels::still;
use endocart_train::checkpoint::Checkpoint;
use endocart_train::data::example::Example;
use endocart_train::evaluation::Figures;
use endocart_train::export::{TOLERANCE, graph};
use endocart_train::network::{self, run::Pass, weights::Weights};
use endocart_train::recipe::Recipe;
use endocart_train::start::TYPICAL_WEIGHT;
use tch::Device;

use crate::fixture::{Project, TRANSFORMER, seeded, tensor};

/// The input made of the project's first still, and what an ONNX file answers.
fn answer(project: &Project, model: &Model, file: &[u8]) -> (Vec<f32>, Outputs) {
    let mut engine = CpuEngine::load(&model.card, file, 1).unwrap();
    let image = still::open(&project.path("set/images/000000.png")).unwrap();
    ModelInput::new(64, 64).write(&(&image).into(), engine.input());
    (engine.input().to_vec(), engine.run().unwrap().clone())
}

/// How far the answer of an ONNX file lies from that of the network in a run's checkpoint.
fn distance(project: &Project, run: &str, model: &Model, file: &[u8]) -> f64 {
    let network = network::build(&Recipe::open(&project.path("tiny.toml"), None).unwrap().network).network;
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    Checkpoint::open(&project.path(run)).unwrap().restore_weights(&weights).unwrap();
    let (input, mut outputs) = answer(project, model, file);
    let activations = network.run(&weights, &tensor([1, 3, 64, 64], &input), Pass::EXACT);
    let names: Vec<_> = outputs.named_mut().map(|(name, _)| name).collect();
    assert_eq!(names.len(), network.outputs.len());
    let differences = outputs.named_mut().flat_map(|(name, map)| {
        let expected = graph::values(&activations.output(name).detach());
        expected.into_iter().zip(map.values.clone()).map(|(a, b)| f64::from((a - b).abs()))
    });
    differences.fold(0.0, f64::max)
}

/// What TensorRT needs of Q/DQ, and would not always complain of.
fn assert_symmetric_int8(graph: &proto::Graph) {
    let stored = |name: &String| graph.initializer.iter().find(|tensor| tensor.name == *name);
    let nodes: Vec<_> = graph.node.iter().filter(|node| node.op_type.ends_with("uantizeLinear")).collect();
    assert!(nodes.len() > 40);
    for node in nodes {
        let [scale, zero] = [1, 2].map(|input| stored(&node.input[input]).unwrap());
        assert!(zero.data_type == proto::INT8 && zero.raw_data.iter().all(|&byte| byte == 0), "{}", node.name);
        assert!(scale.to_f32().unwrap().iter().all(|&scale| scale > 0.0), "{}", node.name);
        match stored(&node.input[0]) {
            Some(weight) => assert!(scale.dims == weight.dims[..1] && node.attribute[0].i == Some(0), "{}", node.name),
            None => assert!(scale.dims.is_empty(), "{}", node.name),
        }
    }
}

fn trains_resumes_exports_and_fine_tunes(mode: Mode, network: &[(&str, &str)], figure: &str) {
    let project = Project::new(mode);
    let start = format!("start.model = \"whole/{mode}.toml\"");
    let write = |name, change| project.write_recipe(name, &[network, &[change]].concat());
    project.write_recipe("tiny.toml", network);
    project.run("train tiny.toml --run whole");
    let card = project.path(format!("whole/{mode}.toml"));
    let model = Model::open(&card).unwrap();
    assert!(model.card.simulated && model.card.reference.is_some());
    for (precision, limit) in [(Precision::Fp32, TOLERANCE), (Precision::Fp16, 0.02), (Precision::Int8, 0.3)] {
        let distance = distance(&project, "whole", &model, &model.onnx(precision).unwrap());
        assert!(distance <= limit, "{precision} lies {distance} from the network");
    }

    // The break falls within the first of two epochs.
    project.run("train tiny.toml --run broken --until-step 2");
    assert!(!project.path(format!("broken/{mode}.toml")).exists());
    assert!(project.run("train tiny.toml --run broken")[1].contains("resuming at step 2 of 6"));
    let checkpoint = |run: &str| std::fs::read(project.path(run).join("checkpoint.safetensors")).unwrap();
    assert!(checkpoint("whole") == checkpoint("broken"));
    write("longer.toml", ("epochs = 2", "epochs = 3"));
    project.assert_refused("train longer.toml --run whole", "another schedule");

    let [printed, _] = project.run("eval tiny.toml --run whole --split train --precision fp32 --record");
    let figures: Figures = serde_json::from_str(&printed).unwrap();
    for (name, value) in &figures {
        let is_count = (name.ends_with("positives") || name.ends_with("negatives")) && !name.contains('%');
        assert!(if is_count { value.fract() == 0.0 } else { (0.0..=1.0).contains(value) }, "{name} is {value}");
    }
    assert_eq!(Model::open(&card).unwrap().card.figures[&format!("train fp32 {figure}")], figures[figure]);
    project.assert_refused("eval tiny.toml --run whole --split test --precision fp32", "no labelled images");

    // A bundled model has its INT8 file and no other.
    let mut bundled = model.card.clone();
    bundled.files.retain(|&precision, _| precision == Precision::Int8);
    std::fs::write(&card, toml::to_string(&bundled).unwrap()).unwrap();
    write("tune.toml", ("start = \"random\"", &start));
    project.run("train tune.toml --run tuned --until-step 0");
    let mut int8 = proto::ModelProto::from_bytes(&model.onnx(Precision::Int8).unwrap()).unwrap().graph.unwrap();
    assert_symmetric_int8(&int8);
    onnx::dequantise(&mut int8).unwrap();
    assert!(distance(&project, "tuned", &model, &graph::to_file(int8)) <= TOLERANCE);
    let tuned = tch::Tensor::read_safetensors(project.path("tuned/checkpoint.safetensors")).unwrap();
    for (_, weight) in tuned.iter().filter(|(name, _)| name == "encoder.layer.1.mlp.fc2.weight") {
        assert!((weight.std(false).double_value(&[]) / TYPICAL_WEIGHT - 1.0).abs() < 0.05);
    }
    project.assert_refused("train tune.toml --run whole", "another start");
    assert!(project.run("train tune.toml --run tuned --until-step 3")[1].contains("epoch 1: loss"));
}

#[test]
fn a_colon_model_trains_resumes_exports_and_fine_tunes() {
    trains_resumes_exports_and_fine_tunes(Mode::Colon, &[], "set/dice");
}

#[test]
fn a_transformer_trains_resumes_exports_and_fine_tunes() {
    let schedule = ("batch = 4", "batch = 4, clip = 1, backbone_rate = 0.5, level_rate = 0.5");
    trains_resumes_exports_and_fine_tunes(Mode::Colon, &[TRANSFORMER, schedule], "set/dice");
}

#[test]
fn an_eus_model_trains_resumes_exports_and_fine_tunes() {
    trains_resumes_exports_and_fine_tunes(Mode::Eus, &[], "set/auc");
}

#[test]
fn plain_grad_cam_exports_as_the_network_computes_it() {
    let project = Project::new(Mode::Colon);
    project.write_recipe("tiny.toml", &[("decoder = 8", "decoder = 0, grad_cam = true, attention_bias = -3.0")]);
    project.run("train tiny.toml");
    let model = Model::open(&project.path("runs/tiny/colon.toml")).unwrap();
    assert!(distance(&project, "runs/tiny", &model, &model.onnx(Precision::Fp32).unwrap()) <= TOLERANCE);
}

#[test]
fn another_seed_is_another_run() {
    let project = Project::new(Mode::Eus);
    project.run("train tiny.toml --run own --until-step 1");
    project.run("train tiny.toml --run other --until-step 1 --seed 1");
    let [own, other] = ["own", "other"].map(|run| {
        let tensors = tch::Tensor::read_safetensors(project.path(run).join("checkpoint.safetensors")).unwrap();
        tensors.into_iter().find(|(name, _)| name == "classifier.weight").unwrap().1
    });
    assert_ne!(own, other);
    project.assert_refused("train tiny.toml --run own --seed 1", "choose a new --run");
}

#[test]
fn a_colon_model_without_a_decoder_trains_by_turns_and_exports_its_attention_map() {
    let project = Project::new(Mode::Colon);
    let manifest = std::fs::read_to_string(project.path("set/manifest.csv")).unwrap();
    std::fs::write(project.path("set/manifest.csv"), manifest.replace(",polyp,", ",neoplastic,")).unwrap();
    let alternate = ("batch = 4", "batch = 4, alternate = { classifier_epochs = 1, class_steps = 2 }");
    project.write_recipe("tiny.toml", &[("decoder = 8", "decoder = 0"), alternate]);
    project.run("train tiny.toml");
    assert_eq!(Checkpoint::open(&project.path("runs/tiny")).unwrap().steps, 7);
    let model = Model::open(&project.path("runs/tiny/colon.toml")).unwrap();
    let file = model.onnx(Precision::Fp32).unwrap();
    assert!(distance(&project, "runs/tiny", &model, &file) <= TOLERANCE);
    assert_eq!(answer(&project, &model, &file).1.lesion.width, 16);
}

#[test]
fn a_model_that_saw_no_wall_labels_exports_no_wall() {
    let project = Project::new(Mode::Eus);
    let manifest = std::fs::read_to_string(project.path("set/manifest.csv")).unwrap();
    std::fs::write(project.path("set/manifest.csv"), manifest.replacen(",wall\n", ",unused\n", 1)).unwrap();
    project.run("train tiny.toml --until-step 1");
    project.run("export tiny.toml --precision int8 --out model");
    let model = Model::open(&project.path("model/eus.toml")).unwrap();
    assert_eq!(model.card.files.keys().collect::<Vec<_>>(), [&Precision::Int8]);
    assert_eq!(answer(&project, &model, &model.onnx(Precision::Int8).unwrap()).1.wall, None);
}

#[test]
fn faults_are_named_before_training_starts() {
    let project = Project::new(Mode::Colon);
    project.write_recipe("card.toml", &[("simulated = true", "thresholds.peak = 90")]);
    project.assert_refused("train card.toml", "card.toml: [thresholds] peak must be from 0 to 1");
    project.assert_refused("export tiny.toml", "checkpoint.safetensors");
    std::fs::write(project.path("set/images/000003.png"), "not a picture").unwrap();
    project.assert_refused("train tiny.toml", "000003.png");
    assert!(!project.path("runs").exists());
}

#[test]
fn a_checkpoint_serves_only_the_network_and_labels_that_it_was_trained_with() {
    let project = Project::new(Mode::Eus);
    project.run("train tiny.toml --run first --until-step 0");
    project.write_recipe("swapped.toml", &[(r#""MM", "SM""#, r#""SM", "MM""#)]);
    project.assert_refused("export swapped.toml --run first", "another network");
    project.write_recipe("renamed.toml", &[(r#"name = "tiny""#, r#"name = "other""#)]);
    assert!(project.run("train renamed.toml --run first --until-step 0")[1].contains("resuming"));
    let manifest = std::fs::read_to_string(project.path("set/manifest.csv")).unwrap();
    std::fs::write(project.path("set/manifest.csv"), manifest.replacen(",wall\n", ",unused\n", 1)).unwrap();
    project.assert_refused("train tiny.toml --run first", "other data");
}

#[test]
fn a_checkpoint_that_does_not_name_its_start_resumes() {
    let project = Project::new(Mode::Colon);
    project.run("train tiny.toml --until-step 1");
    let path = project.path("runs/tiny/checkpoint.safetensors");
    let mut tensors = tch::Tensor::read_safetensors(&path).unwrap();
    assert_eq!(tensors.extract_if(.., |(name, _)| name == "start").count(), 1);
    tch::Tensor::write_safetensors(&tensors, &path).unwrap();
    assert!(project.run("train tiny.toml --until-step 2")[1].contains("resuming at step 1"));
}

#[test]
fn the_bundled_model_is_fine_tuned_as_the_manual_says_and_its_data_keeps_its_credit() {
    let project = Project::new(Mode::Colon);
    let manual = include_str!("../../../docs/own-data.md").split("```toml").nth(1).unwrap();
    let engines = concat!(env!("CARGO_MANIFEST_DIR"), "/../engines/");
    let recipe = manual.split("```").next().unwrap().replace("engines/", engines).replace("ours/", "set/");
    std::fs::write(project.path("ours.toml"), &recipe).unwrap();
    project.run("train ours.toml --until-step 1");
    project.run("export ours.toml --precision int8");
    let credits = Model::open(&project.path("runs/ours/colon.toml")).unwrap().card.provenance.data;
    assert!(credits[0] == "Our endoscopy unit" && credits[1].starts_with("Kvasir"), "{credits:?}");

    std::fs::write(project.path("shallow.toml"), recipe.replace("depth = 8", "depth = 6")).unwrap();
    project.assert_refused("train shallow.toml", "greater than the recipe's");
}

#[test]
fn a_recipe_is_never_overwritten_and_a_patient_is_never_on_both_sides() {
    let project = Project::new(Mode::Eus);
    project.write_recipe("eus.toml", &[]);
    project.assert_refused("train eus.toml --run .", "would be overwritten");
    let manifest = std::fs::read_to_string(project.path("set/manifest.csv")).unwrap();
    std::fs::write(project.path("set/manifest.csv"), manifest.replace(",15,train,", ",14,test,")).unwrap();
    project.assert_refused("train tiny.toml", r#"more than one split: {"14"}"#);
}

#[test]
fn a_sixteen_bit_mask_of_zeros_and_ones_is_read() {
    let project = Project::new(Mode::Eus);
    let recipe = Recipe::open(&project.path("tiny.toml"), None).unwrap();
    let row = &endocart_train::data::open(&recipe).unwrap()[0].rows[0];
    let (path, expected) = (row.wall.as_ref().unwrap(), Example::open(row).unwrap().wall);
    let mut mask = image::open(path).unwrap().into_luma16();
    mask.iter_mut().for_each(|value| *value = u16::from(*value > 0));
    mask.save(path).unwrap();
    assert!(Example::open(row).unwrap().wall == expected && expected.unwrap().contains(&255));
}
