//! `endocart model import`, on small models whose right answers are known.

use std::fs;
use std::path::Path;
use std::process::Output;

use endocart::inference::model::Model;
use endocart::inference::onnx::proto::{
    Attribute, Entry, FLOAT, Graph, ModelProto, Node, OperatorSet, Tensor, ValueInfo,
};
use endocart::pixels::geometry::Rect;
use serde_json::Value;

use crate::kit::*;

/// A size that is left open.
const ANY: i64 = -1;

fn model(opset: i64, input: &[i64], node: Vec<Node>, initializer: Vec<Tensor>) -> ModelProto {
    let output = vec![ValueInfo { name: node.last().unwrap().output[0].clone(), kind: None }];
    let graph =
        Graph { name: "foreign".into(), node, initializer, input: vec![ValueInfo::float("image", input)], output };
    let opset_import = vec![OperatorSet { domain: String::new(), version: opset }];
    ModelProto { ir_version: 7, graph: Some(graph), opset_import, ..Default::default() }
}

/// Gives logits for blue dye. `weights` holds three for each channel, which are followed by its bias.
fn segmenter(weights: &[[f32; 4]], is_channels_last: bool) -> ModelProto {
    let channels = weights.len() as i64;
    let (mixes, biases): (Vec<_>, Vec<_>) = weights.iter().map(|&[r, g, b, bias]| ([r, g, b], bias)).unzip();
    let tensors =
        vec![Tensor::new("w", FLOAT, &[channels, 3, 1, 1], &mixes), Tensor::new("b", FLOAT, &[channels], &biases)];
    let convolve = |from| Node::new("Conv", &[from, "w", "b"], "logits", vec![]);
    let transpose = |from, to, order: &[i64]| Node::new("Transpose", &[from], to, vec![Attribute::ints("perm", order)]);
    if is_channels_last {
        let nodes =
            vec![transpose("image", "x", &[0, 3, 1, 2]), convolve("x"), transpose("logits", "y", &[0, 2, 3, 1])];
        return model(11, &[1, 64, 64, 3], nodes, tensors);
    }
    model(17, &[ANY, 3, ANY, ANY], vec![convolve("image")], tensors)
}

/// Always answers with these candidates, and with others that score 0. Each is a box in pixels and two class scores.
fn detector(opset: i64, found: &[[f32; 6]]) -> ModelProto {
    const CANDIDATES: usize = 336;
    let feature = |feature: usize| (0..CANDIDATES).map(move |index| found.get(index).map_or(0.0, |one| one[feature]));
    let values: Vec<f32> = (0..6).flat_map(feature).collect();
    let tensors = vec![Tensor::new("boxes", FLOAT, &[1, 6, CANDIDATES as i64], &values)];
    let nodes = vec![
        Node::new("ReduceMean", &["image"], "mean", vec![Attribute::int("keepdims", 0)]),
        Node::new("Sub", &["mean", "mean"], "zero", vec![]),
        Node::new("Add", &["boxes", "zero"], "output0", vec![]),
    ];
    let names = Entry { key: "names".into(), value: "{0: 'adenoma', 1: 'hyperplastic'}".into() };
    ModelProto { metadata_props: vec![names], ..model(opset, &[1, 3, 128, 128], nodes, tensors) }
}

fn import(folder: &Path, model: &ModelProto, options: &str) -> Output {
    fs::write(folder.join("theirs.onnx"), model.to_bytes()).unwrap();
    let command = "model import theirs.onnx --out ours --force".split(' ').chain(options.split_whitespace());
    endocart(folder).args(command).output().unwrap()
}

/// What the imported model finds on a screen with a patch of dye on it.
fn analyze(folder: &Path, dye: Rect, precision: &str) -> Value {
    let mut screen = Screen::clear().image;
    screen
        .enumerate_pixels_mut()
        .filter(|(x, y, _)| dye.contains([*x, *y].into()))
        .for_each(|(.., pixel)| pixel.0 = [40, 60, 200]);
    screen.save(folder.join("screen.png")).unwrap();
    fs::write(
        folder.join("cart.toml"),
        format!("models.colon = 'ours/colon.toml'\ninference.precision = '{precision}'"),
    )
    .unwrap();
    let output = endocart(folder).args(["analyze", "--config", "cart.toml", "screen.png"]).output().unwrap();
    assert!(output.status.success() && stderr(&output).contains(precision), "{}", stderr(&output));
    json_lines(&output).remove(0)
}

#[track_caller]
fn assert_refused(output: &Output, reason: &str) {
    assert!(!output.status.success() && stderr(output).contains(reason), "{output:?}");
}

#[test]
fn segmenters_of_each_kind_mark_what_they_were_made_to() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    // Blue less red, and for ImageNet's normalisation the same in its units.
    let plain = [-60.0, 0.0, 60.0, -6.0];
    let normalised = [-60.0 * 0.229, 0.0, 60.0 * 0.225, -6.0 + 60.0 * (0.406 - 0.485)];
    let mut external = segmenter(&[normalised], false);
    let weights = &mut external.graph.as_mut().unwrap().initializer[0];
    fs::write(folder.path().join("weights.bin"), [vec![0; 8], std::mem::take(&mut weights.raw_data)].concat()).unwrap();
    weights.external_data = [("location", "weights.bin"), ("offset", "8")]
        .map(|(key, value)| Entry { key: key.into(), value: value.into() })
        .into();
    weights.data_location = 1;

    let dye = euclid::rect(350, 120, 100, 80);
    for (model, options, note) in [
        (external, "--size 96x64 --normalise imagenet", "1 tensors in other files"),
        (segmenter(&[[0.0; 4], [60.0, 0.0, -60.0, -6.0]], true), "--bgr", "need a softmax"),
    ] {
        let output = import(folder.path(), &model, options);
        assert!(output.status.success() && stdout(&output).contains(note), "{output:?}");
        let _ = fs::remove_file(folder.path().join("weights.bin"));
        let line = analyze(folder.path(), dye, "fp32");
        assert!(overlap(json_rect(&line["findings"][0]["box"]), dye) > 0.85, "{options}: {line}");
        assert!(Model::open(&folder.path().join("ours/colon.toml")).unwrap().card.reference.is_some());
    }

    assert_refused(&import(folder.path(), &segmenter(&[plain], false), ""), "--size");
    assert_refused(
        &import(folder.path(), &segmenter(&[plain], false), "--size 64x64 --activation none"),
        "no probabilities",
    );
    assert_refused(&import(folder.path(), &segmenter(&[plain; 3], true), ""), "--classes");
    assert_refused(&import(folder.path(), &segmenter(&[[0.0, 0.0, 0.0, -9.0]], true), ""), "marks nothing");
    let again = ["model", "import", "theirs.onnx", "--out", "ours"];
    assert_refused(&endocart(folder.path()).args(again).output().unwrap(), "colon.toml exists");
}

#[test]
fn a_detectors_best_boxes_become_findings_with_their_scores_and_classes() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let candidates = [
        [40.0, 44.0, 48.0, 40.0, 0.7, 0.0],
        [100.3, 96.0, 24.0, 32.5, 0.01, 0.6],
        [36.0, 40.0, 48.0, 40.0, 0.9, 0.02],
        [100.0, 20.0, 20.0, 20.0, 0.1, 0.1],
    ];
    for (opset, precision) in [(12, "fp32"), (18, "fp16")] {
        let output = import(folder.path(), &detector(opset, &candidates), "");
        assert!(output.status.success(), "{output:?}");
        let line = analyze(folder.path(), Rect::zero(), precision);
        let area = json_rect(&line["area"]).to_f32();
        let findings = line["findings"].as_array().unwrap();
        assert_eq!(findings.len(), 2, "{line}");
        for (finding, (index, class)) in findings.iter().zip([(2, "adenoma"), (1, "hyperplastic")]) {
            let [x, y, width, height, first, second] = candidates[index];
            let expected = euclid::rect(x - width / 2.0, y - height / 2.0, width, height);
            let expected =
                expected.scale(area.width() / 128.0, area.height() / 128.0).translate(area.origin.to_vector());
            assert!(overlap(json_rect(&finding["box"]), expected.round().to_u32()) > 0.97, "{finding}");
            assert!((finding["score"].as_f64().unwrap() - f64::from(first.max(second))).abs() < 0.002, "{finding}");
            assert!(finding["probabilities"][class].as_f64().unwrap() > 0.9, "{finding}");
        }
    }
}

#[test]
fn a_card_is_refused_for_logits_for_unhashed_weights_and_for_thresholds_that_nothing_can_pass() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    let check = |name: &str| {
        fs::write(at("cart.toml"), format!("models.colon = '{name}.toml'")).unwrap();
        endocart(folder.path()).args(["check", "--config", "cart.toml"]).output().unwrap()
    };
    models::logits(folder.path());
    assert_refused(&check("logits"), "no probability");

    models::dye(folder.path());
    let mut split = ModelProto::from_bytes(&fs::read(at("dye.onnx")).unwrap()).unwrap();
    let location = Entry { key: "location".into(), value: "../weights.bin".into() };
    split.graph.as_mut().unwrap().initializer[0].external_data = vec![location];
    models::write(folder.path(), "split", &split.to_bytes());
    assert_refused(&check("split"), "weights in other files");
    assert_refused(&import(folder.path(), &split, ""), "outside its own folder");

    let card = fs::read_to_string(at("dye.toml")).unwrap();
    let silencing = ["area", "lesion", "peak", "score", "inside"].map(|key| format!("thresholds.{key} = 1"));
    for line in silencing.iter().map(String::as_str).chain(["calibration = { bias = -9, lesion = 1 }"]) {
        fs::write(at("dye.toml"), format!("{card}\n{line}")).unwrap();
        assert!(Model::open(&at("dye.toml")).unwrap_err().to_string().contains("nothing could be marked"), "{line}");
    }
}
