//! Tiny models with known behaviour. Each is written to a folder as `NAME.toml` and `NAME.onnx`.

use std::fs;
use std::path::Path;

use endocart::inference::model::sha256;
use endocart::inference::onnx::proto::{FLOAT, Graph, ModelProto, Node, OperatorSet, Tensor, ValueInfo};

const SIDE: i64 = 64;
const DYE_WEIGHTS: [f32; 3] = [-60.0, 0.0, 60.0];
const DYE_BIAS: f32 = -6.0;

/// Finds blue dye.
pub fn dye(folder: &Path) {
    write(folder, "dye", &onnx(dye_layers(), DYE_WEIGHTS, DYE_BIAS, SIDE));
}

/// As [`dye`], and says that a picture is from outside the body if it is blue on the whole.
pub fn dye_in_body(folder: &Path) {
    let mut layers = dye_layers();
    layers.extend([
        Node::new("GlobalAveragePool", &["blueness"], "mean", vec![]),
        Node::new("Flatten", &["mean"], "flat", vec![]),
        Node::new("Neg", &["flat"], "redness", vec![]),
        Node::new("Sigmoid", &["redness"], "inside", vec![]),
    ]);
    let mut model = ModelProto::from_bytes(&onnx(layers, DYE_WEIGHTS, DYE_BIAS, SIDE)).unwrap();
    model.graph.as_mut().unwrap().output.push(ValueInfo::float("inside", &[1, 1]));
    write(folder, "body", &model.to_bytes());
}

fn dye_layers() -> Vec<Node> {
    vec![
        Node::new("Conv", &["image", "weights", "bias"], "blueness", vec![]),
        Node::new("Sigmoid", &["blueness"], "lesion", vec![]),
    ]
}

/// Passes the self-test, whose picture has as much blue as red, and answers NaN for mucosa.
pub fn nan_on_mucosa(folder: &Path) {
    let layers = vec![
        Node::new("GlobalAveragePool", &["image"], "mean", vec![]),
        Node::new("Conv", &["mean", "weights", "bias"], "blueness", vec![]),
        Node::new("Sqrt", &["blueness"], "lesion", vec![]),
    ];
    write(folder, "nan", &onnx(layers, [-1.0, 0.0, 1.0], 0.05, 1));
}

/// As [`dye`], but it lacks its sigmoid.
pub fn logits(folder: &Path) {
    let layers = vec![Node::new("Conv", &["image", "weights", "bias"], "lesion", vec![])];
    write(folder, "logits", &onnx(layers, [-60.0, 0.0, 60.0], -6.0, SIDE));
}

/// A valid card, with the right hash, for these bytes.
pub fn write(folder: &Path, name: &str, onnx: &[u8]) {
    let card = format!(
        "format = 1\nname = '{name}'\nmode = 'colon'\nsimulated = true\ninput = {{ width = {SIDE}, height = {SIDE} }}\n\
         files.fp32 = {{ path = '{name}.onnx', sha256 = '{}' }}",
        sha256(onnx)
    );
    fs::write(folder.join(format!("{name}.onnx")), onnx).unwrap();
    fs::write(folder.join(format!("{name}.toml")), card).unwrap();
}

/// `weights` and `bias` are those of a convolution over red, green and blue.
fn onnx(node: Vec<Node>, weights: [f32; 3], bias: f32, output_side: i64) -> Vec<u8> {
    let graph = Graph {
        name: "test".into(),
        node,
        initializer: vec![
            Tensor::new("weights", FLOAT, &[1, 3, 1, 1], &weights),
            Tensor::new("bias", FLOAT, &[1], &[bias]),
        ],
        input: vec![ValueInfo::float("image", &[1, 3, SIDE, SIDE])],
        output: vec![ValueInfo::float("lesion", &[1, 1, output_side, output_side])],
    };
    let opset_import = vec![OperatorSet { domain: String::new(), version: 17 }];
    ModelProto { ir_version: 8, producer_name: "test".into(), graph: Some(graph), opset_import, ..Default::default() }
        .to_bytes()
}
